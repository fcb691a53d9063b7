// A model's files and its modules, which are read only when something needs them.
#pragma once

#include "driver/source/Archive.h"
#include "driver/source/Frontend.h"
#include "driver/source/Options.h"

#include <memory>
#include <optional>

namespace tensmith::driver {

class Library;

/// A module whose weights Source::releaseDeadWeights keeps. It must not outlive its Source.
using HeldModule = std::shared_ptr<const passes::OwnedModule>;

/// Whatever needs a module throws if a file is truncated or inconsistent.
class Source {
public:
  /// Throws unless the content is that of a known format.
  explicit Source(const std::string& path, Loading loading = {});
  /// A copy of a module in the caller's context, which must outlive it. It has an empty file, and frees no weights.
  explicit Source(mlir::ModuleOp module);
  /// A main file and its companions, likewise in the caller's context.
  Source(std::vector<File> files, mlir::MLIRContext& context);

  /// The name of its row in Formats.cpp, such as "tflite".
  llvm::StringRef formatName() const { return format_.name; }
  const MappedFile& file() const { return *files_.front(); }
  /// That file, then its companions.
  llvm::ArrayRef<File> files() const { return files_; }
  const Loading& loading() const { return loading_; }
  /// A hash of the tags and of every file's content.
  Digest digest();

  /// Puts a frontend in place of the format's own, before anything is read.
  void adopt(std::unique_ptr<Frontend> frontend) { frontend_ = std::move(frontend); }

  /// See Frontend.
  llvm::StringRef dialect() { return frontend().dialect(); }
  std::vector<Fact> facts(llvm::StringRef signature = "") { return frontend().facts(signature); }
  /// The model in its own dialect. A TensorFlow graph is cut to the request.
  HeldModule edge(const Request& request = {}) { return hold(frontend().edge(request)); }

  /// Whether module() depends on the request. TensorFlow's ops are imported for the shapes that they are fed.
  bool importsEachRequest() { return !frontend().separateSignatures().empty(); }
  /// The keys of all signatures. The default, if there is one, comes first.
  std::vector<std::string> signatures();
  /// The hub module, with its labels. It is shared, so clone it before changing it.
  HeldModule module(const Request& request = {});
  /// A new module: passes::select of that one. Only if importsEachRequest() have the feeds been applied to it.
  HeldModule select(const Request& request);
  /// The same where no values are at hand. If an op needs that of a constant which is fed, such as an axis, it gets
  /// the graph's own, and a run checks that the input has it.
  HeldModule selectAheadOfTime(Request request);
  Tensor defaultOf(llvm::StringRef input) { return frontend().defaultOf(input); }
  /// Null unless the model is a compiled library, which has no module.
  Library* library();
  bool imported() const { return frontend_ != nullptr; }

  mlir::MLIRContext& context();
  HeldModule hold(passes::OwnedModule module);
  /// Frees the constants that no held module has. No other module of this source may be in use.
  void releaseDeadWeights();
  /// See MappedFile::evict.
  void evictFiles() const;

private:
  Frontend& frontend();

  std::vector<File> files_;
  Loading loading_;
  const Format& format_;
  std::optional<Digest> digest_;
  std::unique_ptr<mlir::MLIRContext> context_;
  mlir::MLIRContext* borrowedContext_ = nullptr;
  std::vector<std::weak_ptr<const passes::OwnedModule>> held_;
  std::unique_ptr<Frontend> frontend_;
  /// The module that was imported last, and what for.
  HeldModule module_;
  Digest moduleKey_;
};

} // namespace tensmith::driver
