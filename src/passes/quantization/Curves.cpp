// Quantised functions of one operand that become a table.
#include "passes/quantization/Site.h"

#include <array>
#include <cmath>
#include <numbers>

namespace tensmith::passes {
namespace {

using hub::Fn;
using Curve = std::function<float(float)>;

/// The functions that TFLite samples, with its f32 formulas. Outside its domain, a function takes an end of `result`.
Curve sampledCurve(Fn fn, const Affine& result) {
  const float lowest = static_cast<float>(result.range.low - result.zeroPoint) * result.scale;
  const float highest = static_cast<float>(result.range.high) * result.scale;
  switch (fn) {
  case Fn::Tanh: return [](float x) { return std::tanh(x); };
  case Fn::Logistic: return [](float x) { return 1 / (1 + std::exp(-x)); };
  case Fn::Exp: return [](float x) { return std::exp(x); };
  case Fn::Log: return [=](float x) { return x > 0 ? std::log(x) : lowest; };
  case Fn::Rsqrt: return [=](float x) { return x > 0 ? 1 / std::sqrt(x) : highest; };
  case Fn::Elu: return [](float x) { return x < 0 ? std::expm1(x) : x; };
  case Fn::Gelu: return [](float x) { return 0.5F * x * std::erfc(x * (-std::numbers::sqrt2_v<float> / 2)); };
  case Fn::GeluTanh:
    return [](float x) {
      constexpr auto slope = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
      return 0.5F * x * (1 + std::tanh(slope * (x + 0.044715F * x * x * x)));
    };
  default: return nullptr;
  }
}

Tensor sampledTable(const Curve& curve, const Affine& from, const Affine& to) {
  const float inverse = 1 / to.scale;
  llvm::SmallVector<int64_t, 256> entries;
  for (const int64_t x : llvm::seq_inclusive(minimumOf(from.type), maximumOf(from.type))) {
    const float steps = std::round(curve(from.scale * static_cast<float>(x - from.zeroPoint)) * inverse);
    entries.push_back(std::llround(std::fmin(std::fmax(steps + to.zeroPoint, to.range.low), to.range.high)));
  }
  return Tensor::ofIntegers(to.type, std::ssize(entries), entries);
}

Tensor interpolatedCurve(const Curve& curve, const Affine& from, const Affine& to) {
  const auto real = [](const Affine& affine, int64_t x) {
    return affine.scale * static_cast<float>(x - affine.zeroPoint);
  };
  return interpolatedTable<float>(curve, real(from, INT16_MIN), real(from, INT16_MAX),
                                  real(to, INT16_MAX) - real(to, INT16_MIN));
}

/// 65536 * logistic(i / 24), raised by half of what a chord to the next knot would lose. The last is the limit.
std::array<int64_t, 256> logisticKnots() {
  const auto curve = [](double i) { return 65536 / (1 + std::exp(-i / 24)); };
  std::array<int64_t, 256> knots{};
  for (int i = 0; i < 255; ++i)
    knots[i] = std::llround(curve(i) + (curve(i + 0.5) - (curve(i) + curve(i + 1)) / 2) / 2);
  knots.back() = 65535;
  return knots;
}

/// The int16 logistic, or tanh(x) = 2 logistic(2x) - 1, as a Q0. Both interpolate between the same knots.
Tensor sigmoidTable(float scale, bool isTanh) {
  // x * factor >> shift counts steps of 1 / (3 * 4096).
  double factor = scale * 4096.0 * 3.0;
  int shift = 0;
  const int excess = exponentOf(scale).value_or(0) + 12;
  if (excess == 0 || (isTanh && excess == 1))
    factor = 3 << excess;
  else
    for (; factor <= 32767.0 / 2 && shift <= 30; ++shift) factor *= 2;
  const auto multiplier = static_cast<int64_t>(std::min(factor, 0x1p31));

  const std::array<int64_t, 256> knots = logisticKnots();
  const int bits = isTanh ? 8 : 9;
  const Tensor table(DType::I16, {65536});
  for (auto [position, entry] : llvm::enumerate(table.values<int16_t>())) {
    const int64_t x = ((static_cast<int64_t>(position) + INT16_MIN) * multiplier + (int64_t{1} << shift >> 1)) >> shift;
    const int64_t knot = std::abs(x) >> bits;
    const int64_t between = std::abs(x) - (knot << bits);
    int64_t y = int64_t{isTanh ? 0xffff : 0xfffe} << bits;
    if (knot < 255) y = (knots[knot] << bits) + between * (knots[knot + 1] - knots[knot]);
    if (x < 0) y = (int64_t{65536} << bits) - y - 1;
    entry = static_cast<int16_t>(isTanh ? ((y + 128) >> 8) - 32768 : (y + 512) >> 10);
  }
  return table;
}

/// x * clamp(x + 3, 0, 6) / 6 in 16-bit fixed point, for a centred x.
Term hardSwish(Site& site, const Term& x, float scale) {
  const float fineScale = scale / 128;
  const Term fine = (x << 7).to(DType::I16);
  const auto times = [](const Term& value, const Multiplier& by) {
    return highMul(value, (shortened(by).mantissa >> 16).to(DType::I16));
  };
  const auto shiftLeft = [](const Term& value, const Term& count) {
    return saturate(value.to(DType::I32) << min(count, 16), DType::I16);
  };
  // The gate is x / 3 as a Q0, moved from [-1, 1] to [0, 1].
  const Multiplier toGate = site.multiplier(fineScale / (3.0F / 32768));
  const Term third = times(shiftLeft(fine, max(toGate.shift - 1, 0)), toGate);
  const Term held = shiftLeft(third, clamp(toGate.shift, 0, 1)).to(DType::I32);
  const Term gate = (roundingShift(held, max(-toGate.shift, 0)) + 32768) >> 1;
  const Multiplier toResult = site.multiplier(fineScale / site.result().scale);
  const Term product = gate * times(fine, toResult).to(DType::I32) / 32768;
  return roundingShift(product, max(-toResult.shift, 0)) << clamp(toResult.shift, 0, 15);
}

/// 1 / sqrt(x) for a centred x; the largest result where x is not positive.
Term inverseRoot(Site& site, const Term& x, float scale) {
  constexpr int kFractionBits = 20;
  const Multiplier root = inverseSqrt(max(x, 1));
  const Term fraction = rescale(x.like(1), {root.mantissa, root.shift + kFractionBits});
  const Multiplier ratio = site.multiplier(1.0 / (std::sqrt(scale) * site.result().scale));
  return select(x > 0, rescale(fraction, {ratio.mantissa, ratio.shift - kFractionBits}), 1 << 16);
}

} // namespace

template <class Real>
Tensor interpolatedTable(llvm::function_ref<Real(Real)> function, Real low, Real high, Real resultSpan) {
  constexpr int kPieces = 512;
  const Real step = (high - low) / kPieces;
  const auto sample = [&](Real x) { return function(x) * (65536 / resultSpan); };
  const auto hold = [](Real y) { return static_cast<int16_t>(std::fmin(std::fmax(y, INT16_MIN), INT16_MAX)); };
  // Each knot moves by half of the error in the middle of its piece.
  std::array<int16_t, kPieces + 1> knots{};
  for (int i = 0; i < kPieces; ++i) {
    const Real start = std::round(sample(low + i * step));
    const Real chord = std::round((sample(low + (i + 1) * step) + start) / 2);
    const Real error = chord - std::round(sample(low + i * step + step / 2));
    knots[i] = hold(std::isfinite(error) ? start - std::round(error / 2) : start);
  }
  knots.back() = hold(std::round(sample(high)));
  const Tensor table(DType::I16, {65536});
  for (auto [position, entry] : llvm::enumerate(table.values<int16_t>())) {
    const int16_t start = knots[position / 128];
    const auto rise = static_cast<int16_t>(knots[position / 128 + 1] - start);
    entry = static_cast<int16_t>(start + ((rise * static_cast<int>(position % 128) + 64) >> 7));
  }
  return table;
}

template Tensor interpolatedTable(llvm::function_ref<double(double)>, double, double, double);

Lowered lowerCurve(Site& site, hub::MapOp op) {
  const Fn fn = op.getFn();
  const Affine from = affineOf(op.getOperand(0));
  const Affine to = site.result();
  const Term x = site.stored(op.getOperand(0));
  const Curve curve = sampledCurve(fn, to);
  if (sizeOf(from.type) == 1 && (fn == Fn::HardSwish || fn == Fn::Rsqrt))
    return tabulate(x, [&](const Term& stored) {
      const auto formula = fn == Fn::HardSwish ? hardSwish : inverseRoot;
      return site.narrow(formula(site, stored.to(DType::I32) - from.zeroPoint, from.scale));
    });
  if (!curve) return std::nullopt;
  if (from.type == DType::I16 && to.type == DType::I16 && from.zeroPoint == 0 && to.zeroPoint == 0) {
    if (fn != Fn::Tanh && fn != Fn::Logistic) return lookup(x, interpolatedCurve(curve, from, to));
    if (exponentOf(to.scale) == -15) return lookup(x, sigmoidTable(from.scale, fn == Fn::Tanh));
  }
  return lookup(x, sampledTable(curve, from, to));
}

} // namespace tensmith::passes
