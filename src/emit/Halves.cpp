// A bfloat16 is the upper half of an f32. A float16 has 13 fewer bits of fraction, and an exponent bias that is less by
// 112. Its denormals are normal numbers of f32, so nothing here depends on those of f32, which are flushed.
#include "emit/Halves.h"

#include "emit/Arithmetic.h"

namespace tensmith::emit {
namespace {

constexpr int kDroppedBits = 13;
constexpr double kRebias = 112 << 23;
constexpr double kInfinityBits = 0x7f800000;

/// bits / 2^count, with ties to even.
Value roundedShift(const Value& bits, int count) {
  const Value odd = bitAnd(shiftRight(bits, count), 1);
  return shiftRight(add(add(bits, (1 << (count - 1)) - 1), odd), count);
}

} // namespace

Value widenHalf(const Value& half) {
  Code& code = *half.code;
  const Value bits = code.convert(code.bitcast(half, DType::U16), DType::I32);
  if (half.type == DType::BF16) return code.bitcast(shiftLeft(bits, 16), DType::F32);
  const Value size = bitAnd(bits, 0x7fff);
  const Value normal = add(shiftLeft(size, kDroppedBits), kRebias);
  const Value denormal = code.bitcast(multiply(code.convert(size, DType::F32), 0x1p-24), DType::I32);
  const Value wide = select(less(size, 0x400), denormal, select(less(size, 0x7c00), normal, add(normal, kRebias)));
  return code.bitcast(bitOr(wide, shiftLeft(bitXor(bits, size), 16)), DType::F32);
}

Value narrowToHalf(const Value& real, DType type) {
  Code& code = *real.code;
  const Value bits = code.bitcast(real, DType::I32);
  const Value size = bitAnd(bits, 0x7fffffff);
  Value narrow;
  if (type == DType::BF16) {
    narrow = roundedShift(size, 16);
  } else {
    // Adding a half rounds to a multiple of 2^-24, and leaves their number in the low bits.
    const Value denormal = bitAnd(code.bitcast(add(magnitude(real), 0.5), DType::I32), 0x7ff);
    const Value normal = atMost(roundedShift(subtract(size, kRebias), kDroppedBits), 0x7c00);
    narrow = select(less(size, kRebias + (1 << 23)), denormal, normal);
  }
  narrow = select(less(kInfinityBits, size), type == DType::BF16 ? 0x7fc0 : 0x7e00, narrow);
  const Value sign = bitAnd(shiftRight(bits, 16), 0x8000);
  return code.bitcast(code.convert(bitOr(narrow, sign), DType::U16, /*fits=*/true), type);
}

} // namespace tensmith::emit
