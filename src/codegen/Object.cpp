#include "codegen/Object.h"

#include "runtime/Abi.h"
#include "runtime/Bitcode.h"
#include "support/Error.h"
#include "support/Stage.h"
#include "target/Backend.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>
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
  // The linker resets every option to its initial value, perhaps while another thread compiles.
  const auto set = [](llvm::StringRef name, bool value) {
    if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name))
      static_cast<llvm::cl::opt<bool>*>(option)->setInitialValue(value);
  };
  // Reassociating a tile's sums, or hoisting its loads, needs registers that the tile has left none of.
  set("x86-machine-combiner", false);
  // A tile's addresses are one register and constants. Strength reduction gives each a register of its own.
  set("disable-lsr", true);
}

/// The convention that passes floats in their own registers, where the processor has them.
llvm::StringRef riscVAbiOf(const Target& target) {
  if (target.pointerBytes == 8) return target.has("d") ? "lp64d" : target.has("f") ? "lp64f" : "lp64";
  return target.has("d") ? "ilp32d" : target.has("f") ? "ilp32f" : "ilp32";
}

std::unique_ptr<llvm::TargetMachine> machineFor(const Target& target) {
  static std::once_flag once;
  std::call_once(once, configureLlvm);
  const llvm::Triple triple(target.triple);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  // Plain memcpy, where Arm's own convention has __aeabi_memcpy.
  options.EABIVersion = llvm::EABI::GNU;
  if (target.architecture == Architecture::RiscV) options.MCOptions.ABIName = riscVAbiOf(target);
  if (target.architecture == Architecture::Arm)
    options.FloatABIType = triple.isHardFloatABI() ? llvm::FloatABI::Hard : llvm::FloatABI::Soft;
  // Without a loader to relocate them, tables of addresses can stay in flash.
  const bool bare = triple.isOSUnknown() || triple.isWasm();
  const auto model = bare && triple.isRISCV() ? llvm::CodeModel::Medium : llvm::CodeModel::Small;
  return std::unique_ptr<llvm::TargetMachine>(backendFor(triple).createTargetMachine(
      triple, target.cpu, target.features, options, bare && !triple.isX86() ? llvm::Reloc::Static : llvm::Reloc::PIC_,
      model, llvm::CodeGenOptLevel::Default));
}

void aimAt(llvm::Module& module, const llvm::TargetMachine& machine) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
}

void aimAt(llvm::Function& function, const Target& target) {
  function.addFnAttr("target-cpu", target.cpu);
  function.addFnAttr("target-features", target.features);
  function.addFnAttr("tune-cpu", target.tuning.empty() ? target.cpu : target.tuning);
  function.addFnAttr("prefer-vector-width", std::to_string(8 * target.vectorBytes));
  function.removeFnAttr("frame-pointer");
  if (target.has("soft-float")) function.addFnAttr("use-soft-float", "true");
  if (target.compact) function.addFnAttr(llvm::Attribute::OptimizeForSize);
  const llvm::Triple triple(target.triple);
  if (triple.isOSWindows()) function.setUWTableKind(llvm::UWTableKind::Default);
  if (triple.isOSDarwin()) function.addFnAttr("frame-pointer", "non-leaf");
}

/// Only what `into` needs, if `needed`.
void link(llvm::Module& into, std::unique_ptr<llvm::Module> part, bool needed) {
  if (llvm::Linker::linkModules(into, std::move(part), needed ? llvm::Linker::LinkOnlyNeeded : llvm::Linker::None))
    fail("the generated code cannot be linked; this is a fault in Tensmith");
}

} // namespace

ObjectFile::ObjectFile(const Target& target)
    : target_(target), machine_(machineFor(target)), context_(std::make_unique<llvm::LLVMContext>()),
      module_(std::make_unique<llvm::Module>("tensmith", *context_)) {
  context_->setDiscardValueNames(true);
  aimAt(*module_, *machine_);
}

ObjectFile::~ObjectFile() = default;

void ObjectFile::add(mlir::ModuleOp module, const Target& target, llvm::StringRef entry) {
  mlir::registerBuiltinDialectTranslation(*module.getContext());
  mlir::registerLLVMDialectTranslation(*module.getContext());
  std::unique_ptr<llvm::Module> code = mlir::translateModuleToLLVMIR(module, *context_, "tensmith");
  if (!code) fail("the generated code is malformed; this is a fault in Tensmith");
  aimAt(*code, *machine_);
  for (llvm::Function& function : *code)
    if (!function.isDeclaration()) aimAt(function, target);
  code->getFunction(runtime::kEntrySymbol)->setName(entry);
  if (module_->empty())
    module_ = std::move(code);
  else
    link(*module_, std::move(code), /*needed=*/false);
}

void ObjectFile::exportFromRuntime(llvm::StringRef function, llvm::StringRef name) {
  module_->getOrInsertFunction(function, llvm::Type::getVoidTy(*context_));
  exports_.emplace_back(function, name);
}

void ObjectFile::linkRuntime() {
  llvm::StringSet<> own;
  bool needed = false;
  for (const llvm::Function& function : *module_) {
    if (!function.isDeclaration()) own.insert(function.getName());
    needed |= function.isDeclaration() && function.getName().starts_with("tensmith_");
  }
  if (!needed) return;
  const llvm::Triple& triple = machine_->getTargetTriple();
  const llvm::StringRef architecture =
      llvm::Triple::getArchTypeName(triple.isThumb() ? llvm::Triple::arm : triple.getArch());
  std::unique_ptr<llvm::Module> runtime =
      llvm::cantFail(llvm::parseBitcodeFile({runtime::bitcodeFor(architecture), "runtime"}, *context_));
  aimAt(*runtime, *machine_);
  while (!runtime->named_metadata_empty()) runtime->eraseNamedMetadata(&*runtime->named_metadata_begin());
  // Nothing but the exports may be seen from outside, so that several objects link into one program.
  for (llvm::Function& function : *runtime) {
    function.setComdat(nullptr);
    if (function.isDeclaration()) function.setDSOLocal(false);
  }
  link(*module_, std::move(runtime), /*needed=*/true);
  for (llvm::Function& function : *module_)
    if (!function.isDeclaration() && !own.contains(function.getName())) {
      aimAt(function, target_);
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
    }
  for (const auto& [function, name] : exports_) {
    llvm::Function& exported = *module_->getFunction(function);
    exported.setLinkage(llvm::GlobalValue::ExternalLinkage);
    exported.setVisibility(llvm::GlobalValue::DefaultVisibility);
    exported.setName(name);
  }
  if (llvm::GlobalVariable* tables = module_->getGlobalVariable("tensmith_library"))
    tables->setLinkage(llvm::GlobalValue::InternalLinkage);
}

std::string ObjectFile::generate(Output output) {
  const Stage stage("generating code");
  linkRuntime();
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  passes.add(llvm::createEarlyCSEPass());
  const auto type = output == Output::Object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
  if (machine_->addPassesToEmitFile(passes, stream, nullptr, type))
    fail("LLVM cannot write code for {}", target_.triple);
  passes.run(*module_);
  return std::string(bytes);
}

} // namespace tensmith::codegen
