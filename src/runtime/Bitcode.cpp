#include "runtime/Bitcode.h"

namespace tensmith::runtime {
namespace {

alignas(4) constexpr unsigned char kX86[] = {
#embed "x86_64.bc"
};
alignas(4) constexpr unsigned char kAArch64[] = {
#embed "aarch64.bc"
};
alignas(4) constexpr unsigned char kArm[] = {
#embed "arm.bc"
};
alignas(4) constexpr unsigned char kRiscV32[] = {
#embed "riscv32.bc"
};
alignas(4) constexpr unsigned char kRiscV64[] = {
#embed "riscv64.bc"
};
alignas(4) constexpr unsigned char kWasm[] = {
#embed "wasm32.bc"
};

template <size_t kSize>
std::string_view viewOf(const unsigned char (&bytes)[kSize]) {
  return {reinterpret_cast<const char*>(bytes), kSize};
}

} // namespace

std::string_view bitcodeFor(std::string_view architecture) {
  if (architecture == "x86_64") return viewOf(kX86);
  if (architecture == "aarch64") return viewOf(kAArch64);
  if (architecture == "arm") return viewOf(kArm);
  if (architecture == "riscv32") return viewOf(kRiscV32);
  if (architecture == "riscv64") return viewOf(kRiscV64);
  if (architecture == "wasm32") return viewOf(kWasm);
  return {};
}

} // namespace tensmith::runtime
