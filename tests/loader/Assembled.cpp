#include "loader/Assembled.h"

#include "support/Error.h"
#include "target/Backend.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>

namespace tensmith::loader {

codegen::Program assemble(const std::string& body, const std::string& declarations) {
  const std::string text = declarations + R"(
    define i32 @tensmith_entry(ptr %frame) {
      %fields = load [4 x ptr], ptr %frame
      %weights = extractvalue [4 x ptr] %fields, 0
      %arena = extractvalue [4 x ptr] %fields, 1
      %arguments = extractvalue [4 x ptr] %fields, 2
      %results = extractvalue [4 x ptr] %fields, 3
      %argument = load ptr, ptr %arguments
      %result = load ptr, ptr %results
    )" + body + "}";
  llvm::LLVMContext context;
  llvm::SMDiagnostic problem;
  const std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(text, problem, context);
  if (!module) fail("{}: {}", problem.getMessage(), problem.getLineContents());

  const llvm::Triple triple(Target::host().triple);
  const std::unique_ptr<llvm::TargetMachine> machine(
      backendFor(triple).createTargetMachine(triple, "", "", {}, llvm::Reloc::PIC_));
  module->setDataLayout(machine->createDataLayout());
  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile);
  passes.run(*module);
  return {.object = object.str().str()};
}

} // namespace tensmith::loader
