#include "codegen/Targets.h"

#include <llvm/ADT/StringMap.h>

namespace tensmith::codegen {

Target targetNamed(llvm::StringRef name) {
  if (name == "host") return Target::host();
  if (name == "other_riscv") return Target::named("riscv64-linux-gnu", "generic-rv64", "+m,+a,+f,+d,+c");
  if (name == "other_wasm") return Target::named("wasm32", "generic", "+simd128");
  if (name == "other_compact") {
    Target host = Target::host();
    host.compact = true;
    return host;
  }
  const llvm::StringMap<const char*> processors = {{"x86_sse2", "x86-64"},         {"x86_avx512", "cascadelake"},
                                                   {"x86_vnni", "alderlake"},      {"arm_neon", "cortex-a53"},
                                                   {"arm_dotprod", "neoverse-n1"}, {"arm_i8mm", "neoverse-v1"}};
  return Target::named(name.starts_with("x86") ? "x86_64-linux-gnu" : "aarch64-linux-gnu", processors.at(name));
}

Target onHostInstructions(Target target) {
  const Target host = Target::host();
  target.cpu = host.cpu;
  target.features = host.features;
  target.fusedMultiplyAdd = host.fusedMultiplyAdd;
  return target;
}

} // namespace tensmith::codegen
