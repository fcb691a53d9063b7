// The fixed-point arithmetic of TFLite's reference kernels. Every rounding here decides result bits.
//
// Qm is a signed i16 or i32 with m integer bits. The product of a Qm and a Qn is a Q(m + n).
#pragma once

#include "passes/quantization/Term.h"

namespace tensmith::passes {

/// The real number mantissa * 2^(shift - 31). Both are i32, and broadcast against what they multiply.
struct Multiplier {
  Term mantissa, shift;
};

/// A scalar for one real number, and a vector for several. Throws if one is not finite.
Multiplier multiplierOf(hub::Builder& builder, llvm::ArrayRef<double> reals);

/// The product of two fixed-point numbers, with ties upward.
Term highMul(const Term& x, const Term& y);
/// x / 2^count, with ties away from zero, for any count that is not negative.
Term roundingShift(const Term& x, const Term& count);
/// x * 2^count, held within x's type.
Term saturatingShift(const Term& x, const Term& count);

/// An i32 times the multiplier, rounded twice: in the product, then in the shift.
Term rescale(const Term& x, const Multiplier& multiplier);
/// The multiplier that rescaleWide applies, whose mantissa has only 15 bits.
Multiplier shortened(const Multiplier& multiplier);
/// The rescale of TFLite's 64-bit sums: an i32 or i64 times the shortened multiplier, rounded once, as an i32.
Term rescaleWide(const Term& x, const Multiplier& multiplier);

/// 1 / x for a positive i32 x that has `integerBits`.
Multiplier reciprocal(const Term& x, int integerBits);
/// 1 / sqrt(x) for a whole i32 x; 0 counts as 1.
Multiplier inverseSqrt(const Term& x);

/// Each takes a Qm, with m = `integerBits`, and gives a Q0 of the same type.
Term expOfNegative(const Term& x, int integerBits);
Term logistic(const Term& x, int integerBits);
Term tanh(const Term& x, int integerBits);
/// The natural logarithm of an i32 x >= 1, with `resultBits` integer bits.
Term logarithm(const Term& x, int integerBits, int resultBits);

} // namespace tensmith::passes
