// The targets whose code is checked, by name.
#pragma once

#include "target/Target.h"

#include <array>

namespace tensmith::codegen {

inline constexpr std::array kTargets = {"host",        "x86_sse2", "x86_avx512",    "x86_vnni",    "arm_neon",
                                        "arm_dotprod", "arm_i8mm", "other_compact", "other_riscv", "other_wasm"};

Target targetNamed(llvm::StringRef name);

/// The plans and vector widths of an x86 target, with the instructions that this processor has.
Target onHostInstructions(Target target);

} // namespace tensmith::codegen
