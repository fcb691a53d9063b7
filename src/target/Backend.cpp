#include "target/Backend.h"

#include "support/Error.h"

#include <llvm/Support/TargetSelect.h>

#include <mutex>

#define TENSMITH_START_BACKEND(name)                                                                                   \
  static std::once_flag started##name;                                                                                 \
  std::call_once(started##name, [] {                                                                                   \
    LLVMInitialize##name##TargetInfo();                                                                                \
    LLVMInitialize##name##Target();                                                                                    \
    LLVMInitialize##name##TargetMC();                                                                                  \
    LLVMInitialize##name##AsmPrinter();                                                                                \
    LLVMInitialize##name##AsmParser();                                                                                 \
  })

namespace tensmith {

const llvm::Target& backendFor(const llvm::Triple& triple) {
  using llvm::Triple;
  // The registry is one list, which no thread may read while another adds to it.
  static std::mutex registry;
  const std::scoped_lock lock(registry);
  const Triple::ArchType architecture = triple.getArch();
  if (architecture == Triple::x86_64 && !triple.isX32()) {
    TENSMITH_START_BACKEND(X86);
  } else if (architecture == Triple::aarch64) {
    TENSMITH_START_BACKEND(AArch64);
  } else if (architecture == Triple::arm || architecture == Triple::thumb) {
    TENSMITH_START_BACKEND(ARM);
  } else if (architecture == Triple::riscv32 || architecture == Triple::riscv64) {
    TENSMITH_START_BACKEND(RISCV);
  } else if (architecture == Triple::wasm32) {
    TENSMITH_START_BACKEND(WebAssembly);
  } else {
    fail("cannot generate code for '{}': the architectures are x86_64, aarch64, arm and thumb, riscv32, riscv64 and "
         "wasm32",
         triple.str());
  }
  std::string reason;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, reason);
  if (backend == nullptr) fail("cannot generate code for '{}': {}", triple.str(), reason);
  return *backend;
}

} // namespace tensmith
