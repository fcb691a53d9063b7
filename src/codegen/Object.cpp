#include "codegen/Object.h"

#include "support/Error.h"
#include "target/Backend.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Pass.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Export.h>

#include <mutex>

namespace tensmith::codegen {
namespace {

/// These have no other interface than LLVM's command line.
void configureLlvm() {
  const auto set = [](llvm::StringRef name, llvm::StringRef value) {
    if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name)) option->addOccurrence(0, name, value);
  };
  // Reassociating a tile's sums, or hoisting its loads, needs registers that the tile has left none of.
  set("x86-machine-combiner", "false");
  // A tile's addresses are one register and constants. Strength reduction gives each a register of its own.
  set("disable-lsr", "true");
}

std::unique_ptr<llvm::TargetMachine> machineFor(const Target& target) {
  static std::once_flag once;
  std::call_once(once, configureLlvm);
  const llvm::Triple triple(target.triple);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(
      backendFor(triple).createTargetMachine(triple, target.cpu, target.features, options, llvm::Reloc::PIC_,
                                             llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

} // namespace

std::string generate(mlir::ModuleOp module, const Target& target, Output output) {
  mlir::registerBuiltinDialectTranslation(*module.getContext());
  mlir::registerLLVMDialectTranslation(*module.getContext());
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  const std::unique_ptr<llvm::Module> code = mlir::translateModuleToLLVMIR(module, context, "tensmith");
  if (!code) fail("the generated code is malformed; this is a fault in Tensmith");
  const std::unique_ptr<llvm::TargetMachine> machine = machineFor(target);
  code->setTargetTriple(machine->getTargetTriple());
  code->setDataLayout(machine->createDataLayout());
  for (llvm::Function& function : *code)
    if (!function.isDeclaration()) function.addFnAttr("prefer-vector-width", std::to_string(8 * target.vectorBytes));

  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  passes.add(llvm::createEarlyCSEPass());
  const auto type = output == Output::Object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
  if (machine->addPassesToEmitFile(passes, stream, nullptr, type)) fail("LLVM cannot write code for {}", target.triple);
  passes.run(*code);
  return std::string(bytes);
}

} // namespace tensmith::codegen
