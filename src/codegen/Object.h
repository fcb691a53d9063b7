// From MLIR's LLVM dialect to machine code.
#pragma once

#include "target/Target.h"

#include <mlir/IR/BuiltinOps.h>

#include <memory>
#include <string>

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace tensmith::codegen {

enum class Output : uint8_t { Object, Assembly };

/// The LLVM module of one object file.
class ObjectFile {
public:
  /// The runtime's code is made for `target`, which must be the least of those that are added.
  explicit ObjectFile(const Target& target);
  ~ObjectFile();

  /// Takes in the code of `module` for `target`, with its entry point under a new name.
  void add(mlir::ModuleOp module, const Target& target, llvm::StringRef entry);
  llvm::Module& module() { return *module_; }
  /// Makes a function of the runtime part of the object, under a new name.
  void exportFromRuntime(llvm::StringRef function, llvm::StringRef name);

  /// Brings in what is needed of the runtime. The emitters have already vectorised, unrolled and shared what they need,
  /// so LLVM only tidies up, selects instructions and allocates registers. Call it once.
  std::string generate(Output output = Output::Object);

private:
  void linkRuntime();

  Target target_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  std::unique_ptr<llvm::LLVMContext> context_;
  std::unique_ptr<llvm::Module> module_;
  std::vector<std::pair<std::string, std::string>> exports_;
};

} // namespace tensmith::codegen
