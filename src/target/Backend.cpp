#include "target/Backend.h"

#include "support/Error.h"

#include <llvm/Support/TargetSelect.h>

#include <mutex>

namespace tensmith {

const llvm::Target& backendFor(const llvm::Triple& triple) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeAArch64AsmParser();
  });
  std::string reason;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, reason);
  if (backend == nullptr) fail("cannot generate code for '{}': x86-64 and AArch64 are supported", triple.str());
  return *backend;
}

} // namespace tensmith
