#include "passes/quantization/FixedPoint.h"

#include "support/Error.h"

#include <cmath>
#include <numbers>

namespace tensmith::passes {
namespace {

constexpr int64_t kOne = int64_t{1} << 31;

int widthOf(const Term& x) { return 8 * static_cast<int>(sizeOf(x.type())); }

/// `real` as a Qm of x's type. An i16 is the i32, rounded again.
Term fixed(const Term& x, double real, int integerBits = 0) {
  const double raw = std::round(std::ldexp(real, 31 - integerBits));
  return x.like(std::min(std::llround(std::ldexp(raw, widthOf(x) - 32)), static_cast<long long>(maximumOf(x.type()))));
}

/// exp(x) for a Q0 in [-1/4, 0), by four terms of the series around -1/8.
Term expNearZero(const Term& x) {
  const Term d = x + fixed(x, 0.125);
  const Term square = highMul(d, d);
  const Term upper = highMul(roundingShift(highMul(square, square), 2) + highMul(square, d), fixed(x, 1.0 / 3));
  const Term centre = fixed(x, std::exp(-0.125));
  const Term change = highMul(centre, d + roundingShift(upper + square, 1));
  return x.type() == DType::I16 ? saturate(change.to(DType::I32) + centre.to(DType::I32), DType::I16) : change + centre;
}

/// 2 / (1 + x) as a Q2, for a Q0 in [0, 1), by three Newton steps from the best straight line.
Term twoOverOnePlus(const Term& x) {
  const Term half = (x >> 1) + fixed(x, 0.5);
  Term estimate = highMul(half, fixed(x, -32.0 / 17, 2)) + fixed(x, 48.0 / 17, 2);
  for (int step = 0; step < 3; ++step)
    estimate = estimate + (highMul(estimate, fixed(x, 1, 2) - highMul(half, estimate)) << 2);
  return estimate;
}

Term oneOverOnePlus(const Term& x) { return saturatingShift(twoOverOnePlus(x), 1); }

/// -|x|, which never overflows.
Term negativeMagnitude(const Term& x) { return select(x < 0, x, -x); }

} // namespace

Multiplier multiplierOf(hub::Builder& builder, llvm::ArrayRef<double> reals) {
  const Shape shape = reals.size() == 1 ? Shape() : Shape{std::ssize(reals)};
  const Tensor mantissas(DType::I32, shape);
  const Tensor shifts(DType::I32, shape);
  for (auto [real, mantissa, shift] : llvm::zip(reals, mantissas.values<int32_t>(), shifts.values<int32_t>())) {
    if (!std::isfinite(real)) fail("its scales give the multiplier {}, which must be finite", real);
    int exponent = 0;
    int64_t fraction = std::llround(std::frexp(real, &exponent) * kOne);
    if (fraction == kOne) {
      fraction /= 2;
      ++exponent;
    }
    if (exponent < -31) continue;
    mantissa = static_cast<int32_t>(fraction);
    shift = std::min(exponent, 31);
  }
  return {{builder, mantissas}, {builder, shifts}};
}

Term highMul(const Term& x, const Term& y) { return Term::apply(hub::Fn::DoublingHighMul, {x, y}); }

Term roundingShift(const Term& x, const Term& count) {
  const int last = widthOf(x) - 1;
  if (count.range().high <= last) return Term::apply(hub::Fn::RoundingShiftRight, {x, count});
  const Term typed = count.constant() ? x.like(count) : count;
  return select(typed > last, 0, Term::apply(hub::Fn::RoundingShiftRight, {x, min(typed, last)}));
}

Term saturatingShift(const Term& x, const Term& count) {
  const Range limits = Range::of(x.type());
  const Term largest = x.like(limits.high) >> count;
  return select(x > largest, limits.high, select(x < -largest, limits.low, x << count));
}

Term rescale(const Term& x, const Multiplier& multiplier) {
  const auto& [mantissa, shift] = multiplier;
  const Range shifts = shift.range();
  const Range mantissas = mantissa.range();
  if (mantissas.low == kOne / 2 && mantissas.high == kOne / 2 && shifts.low == shifts.high && shifts.low > 0)
    return x * (int64_t{1} << (shifts.low - 1));
  const Term product = highMul(shifts.high > 0 ? x << max(shift, 0) : x, mantissa);
  return shifts.low < 0 ? roundingShift(product, max(-shift, 0)) : product;
}

Multiplier shortened(const Multiplier& multiplier) {
  return {min(((multiplier.mantissa >> 15) + 1) >> 1, 0x7fff) << 16, multiplier.shift};
}

Term rescaleWide(const Term& x, const Multiplier& multiplier) {
  const auto [mantissa, shift] = shortened(multiplier);
  // The mantissa's 16 spare bits can take the whole shift, and then the product's rounding is the only one.
  if (x.type() == DType::I32 && Range{-16, 0}.covers(shift.range())) return highMul(x, mantissa >> -shift);
  const Term count = max(15 - shift, 1).to(DType::I64);
  const Term product = x.to(DType::I64) * (mantissa >> 16).to(DType::I64);
  return ((product + (1 << (count - 1))) >> count).to(DType::I32);
}

Multiplier reciprocal(const Term& x, int integerBits) {
  const Term zeros = leadingZeros(x);
  return {oneOverOnePlus((x << zeros) & (kOne - 1)), zeros - integerBits};
}

Multiplier inverseSqrt(const Term& x) {
  // An even shift brings x into [2^27, 2^29), and five Newton steps in Q3 start from 1.
  const Term pairs = (((leadingZeros(x) - 1) >> 1) - 1).within({-2, 14});
  const Term half = roundingShift(select(pairs < 0, x >> 2, x << (pairs + pairs)) >> 1, 1);
  Term estimate = fixed(x, 1, 3);
  for (int step = 0; step < 5; ++step) {
    const Term cube = saturatingShift(highMul(highMul(estimate, estimate), estimate), 6);
    estimate = saturatingShift(highMul(estimate, fixed(x, 1.5, 3)) - highMul(half, cube), 3);
  }
  const Term mantissa = highMul(estimate, fixed(x, std::numbers::sqrt2 / 2)) << max(pairs - 11, 0);
  const Term tiny = x < 2;
  return {select(tiny, kOne - 1, mantissa), select(tiny, 0, min(pairs - 11, 0))};
}

Term expOfNegative(const Term& x, int integerBits) {
  // x is a part in [-1/4, 0) less a multiple of 1/4, each of whose bits is one constant factor.
  const int fractionBits = widthOf(x) - 1 - integerBits;
  const int64_t quarter = int64_t{1} << (fractionBits - 2);
  const Term part = (x & (quarter - 1)) - quarter;
  const Term quarters = part - x;
  Term result = expNearZero(part << integerBits);
  for (int bit = -2; bit < std::min(integerBits, 5); ++bit) {
    const Term factor = fixed(x, std::exp(-std::exp2(bit)));
    result = select(equal(quarters & (int64_t{1} << (fractionBits + bit)), 0), result, highMul(result, factor));
  }
  if (integerBits > 5) result = select(x < fixed(x, -32, integerBits), 0, result);
  return select(equal(x, 0), fixed(x, 1), result);
}

Term logistic(const Term& x, int integerBits) {
  const Term upper = oneOverOnePlus(expOfNegative(negativeMagnitude(x), integerBits));
  return select(equal(x, 0), fixed(x, 0.5), select(x < 0, fixed(x, 1) - upper, upper));
}

Term tanh(const Term& x, int integerBits) {
  // One more integer bit doubles x, and tanh |x| = 2 / (1 + exp(-2 |x|)) - 1.
  const Term decay = expOfNegative(negativeMagnitude(x), integerBits + 1);
  const Term upper = saturatingShift(twoOverOnePlus(decay) - fixed(x, 1, 2), 2);
  return select(equal(x, 0), 0, select(x < 0, -upper, upper));
}

Term logarithm(const Term& x, int integerBits, int resultBits) {
  const int sumBits = resultBits + 1;
  const double root = std::sqrt(std::numbers::sqrt2);
  const Term rootHalf = fixed(x, std::numbers::sqrt2 / 2);

  // x is r * 2^power with r near 2^(-1/4). There are two candidates, half a power apart.
  const Term zeros = leadingZeros(x);
  const Term otherZeros = leadingZeros(highMul(x, rootHalf)) - 1;
  const Term r = min(saturatingShift(highMul(x << (zeros - 1), rootHalf), 1), saturatingShift(x, otherZeros));
  const Term quarter = fixed(x, 0.25, sumBits);
  const Term power = max(((integerBits - zeros) << (31 - sumBits)) + quarter,
                         ((integerBits - otherZeros) << (31 - sumBits)) - quarter);

  // A rational function of the distance q gives the rest.
  const Term centre = fixed(x, 1 / root);
  const Term mean = (r >> 1) + ((centre + 1) >> 1);
  const Term q = (r - centre) << 1;
  const Term square = highMul(q, q);
  const Term above = highMul(q, r) + highMul(highMul(q, square), fixed(x, 11.0 / 240 * root));
  const Term inner = q + fixed(x, 2 / root - root) + highMul(square, fixed(x, root / 20));
  const Term below = highMul(mean, inner) + highMul(q, fixed(x, root / 4));
  const Term rest = highMul(roundingShift(above, sumBits), oneOverOnePlus(below));
  return saturatingShift(highMul(power, fixed(x, std::numbers::ln2)) + rest, 1);
}

} // namespace tensmith::passes
