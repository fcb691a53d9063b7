// The code of carried/ as LLVM bitcode, of which each generated object takes what it uses.
#pragma once

#include <string_view>

namespace tensmith::runtime {

/// `architecture` is x86_64, aarch64, arm, riscv32, riscv64 or wasm32; for any other, the result is empty.
std::string_view bitcodeFor(std::string_view architecture);

} // namespace tensmith::runtime
