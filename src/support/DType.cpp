#include "support/DType.h"

#include <llvm/ADT/APFloat.h>

#include <array>
#include <bit>
#include <limits>

namespace tensmith {
namespace {

struct Description {
  llvm::StringLiteral name;
  int64_t bytes;
};

constexpr std::array<Description, 16> kDescriptions = {{
    {"bool", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
    {"complex64", 8},
    {"complex128", 16},
    {"string", 0},
}};

uint16_t narrow(float value, const llvm::fltSemantics& semantics) {
  llvm::APFloat number(value);
  bool inexact = false;
  number.convert(semantics, llvm::APFloat::rmNearestTiesToEven, &inexact);
  return static_cast<uint16_t>(number.bitcastToAPInt().getZExtValue());
}

} // namespace

llvm::StringRef nameOf(DType type) { return kDescriptions[static_cast<size_t>(type)].name; }
int64_t sizeOf(DType type) { return kDescriptions[static_cast<size_t>(type)].bytes; }

int64_t minimumOf(DType type) { return isSigned(type) ? -maximumOf(type) - 1 : 0; }

int64_t maximumOf(DType type) {
  if (type == DType::Bool) return 1;
  if (sizeOf(type) >= 8) return std::numeric_limits<int64_t>::max();
  return (int64_t{1} << (8 * sizeOf(type) - (isSigned(type) ? 1 : 0))) - 1;
}

float halfToFloat(uint16_t bits) {
  const uint32_t sign = static_cast<uint32_t>(bits & 0x8000) << 16;
  const uint32_t magnitude = bits & 0x7fff;
  if (magnitude < 0x400)
    return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
  const uint32_t rebias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
  return std::bit_cast<float>(sign | ((magnitude << 13) + (rebias << 23)));
}

uint16_t floatToHalf(float value) { return narrow(value, llvm::APFloat::IEEEhalf()); }
float bfloatToFloat(uint16_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }
uint16_t floatToBfloat(float value) { return narrow(value, llvm::APFloat::BFloat()); }

} // namespace tensmith
