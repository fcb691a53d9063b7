// What all signatures of a model share to get from hub IR to loaded code: the source, the settings and the cache.
#pragma once

#include "driver/run/Cache.h"
#include "driver/source/Options.h"
#include "driver/source/Source.h"
#include "loader/Executable.h"

namespace tensmith::driver {

struct Compiled {
  std::shared_ptr<loader::Executable> executable;
  /// The variables that follow its own arguments and results, as in passes::Specialization.
  std::vector<size_t> variables;
};

struct Activity {
  /// The programs that were generated, and those that came from the disk cache.
  int64_t compiled = 0;
  int64_t loaded = 0;
  /// Whether the model's file had to be parsed.
  bool imported = false;
};

class Compiler {
public:
  Compiler(const std::string& path, Options options);
  /// Uses no disk cache.
  Compiler(mlir::ModuleOp module, Options options);

  const Options& options() const { return options_; }
  const Target& target() const { return codegen_.target; }
  Source& source() { return source_; }
  const Cache& cache() const { return cache_; }
  /// Covers the model, the build and all options that can change an entry. Every key is derived from it.
  const Digest& key() const { return key_; }
  Activity activity() const { return {compiled_, loaded_, source_.imported()}; }

  /// `stage` names the subfolder of the dump; the entry point's first stage has none.
  passes::Options passOptions(llvm::StringRef stage = "") const;

  /// Has no executable if the cache has no such entry.
  Compiled load(const Digest& key);
  /// Generates code for `function`, and leaves it in the cache.
  Compiled compile(const Digest& key, mlir::func::FuncOp function, std::vector<size_t> variables,
                   llvm::StringRef stage);

private:
  struct Record;
  void start();
  Compiled link(Record record, loader::Region weights);
  std::string dumpFolderFor(llvm::StringRef stage) const;

  Options options_;
  Source source_;
  codegen::Options codegen_;
  loader::LoadOptions loading_;
  Cache cache_;
  Digest key_;
  std::vector<std::weak_ptr<const loader::Executable>> linked_;
  int64_t compiled_ = 0;
  int64_t loaded_ = 0;
};

} // namespace tensmith::driver
