// A model file and its hub module, which is imported only when something needs it.
#pragma once

#include "driver/Archive.h"
#include "passes/Pipeline.h"
#include "support/MappedFile.h"

#include <memory>
#include <optional>

namespace tensmith::driver {

/// A module whose weights Source::releaseDeadWeights keeps. It must not outlive its Source.
using HeldModule = std::shared_ptr<const passes::OwnedModule>;

class Source {
public:
  /// Throws unless the file's content is that of a known format.
  explicit Source(const std::string& path);

  /// "tflite" or "mlir".
  llvm::StringRef formatName() const;
  const MappedFile& file() const { return *file_; }
  /// A hash of the file's content.
  Digest digest();

  /// Throws if the file is truncated or inconsistent.
  mlir::ModuleOp module();
  bool imported() const { return module_ != nullptr; }

  HeldModule hold(passes::OwnedModule module);
  /// Frees the constants that no held module has. No other module of this source may be in use.
  void releaseDeadWeights();

private:
  struct Format;
  static const Format& formatOf(const MappedFile& file);

  std::shared_ptr<const MappedFile> file_;
  const Format& format_;
  std::optional<Digest> digest_;
  std::unique_ptr<mlir::MLIRContext> context_;
  std::vector<std::weak_ptr<const passes::OwnedModule>> held_;
  HeldModule module_;
};

} // namespace tensmith::driver
