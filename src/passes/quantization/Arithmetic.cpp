// Quantised elementwise arithmetic, comparisons and changes of scale.
#include "dialects/hub/Constants.h"
#include "passes/quantization/Site.h"

#include <cmath>

namespace tensmith::passes {
namespace {

using hub::Fn;

/// The centred operands of a sum or difference, as multiples of one `step`.
struct Aligned {
  Term x, y;
  double step;
};

Aligned align(Site& site, const Term& x, const Affine& a, const Term& y, const Affine& b, int fractionBits) {
  const double unit = 2.0 * std::max(a.scale, b.scale);
  const auto convert = [&](const Term& stored, const Affine& affine) {
    const Term steps = stored.to(DType::I32) - affine.zeroPoint;
    if (2.0 * affine.scale == unit) return steps << (fractionBits - 1);
    return rescale(steps << fractionBits, site.multiplier(affine.scale / unit));
  };
  return {convert(x, a), convert(y, b), std::ldexp(unit, -fractionBits)};
}

//===--- Sums ---===//

/// TFLite's sum or difference, in steps of the result.
Term referenceSum(Site& site, const Term& x, const Affine& a, const Term& y, const Affine& b, int sign) {
  const Aligned terms = align(site, x, a, y, b, sizeOf(a.type) == 1 && sizeOf(b.type) == 1 ? 20 : 15);
  return rescale(sign > 0 ? terms.x + terms.y : terms.x - terms.y, site.multiplier(terms.step / site.result().scale));
}

/// The result before its clamp is (first * x + second * y + offset) >> shift, for stored x and y.
struct Plane {
  int64_t first, second, offset;
  int shift;
};

/// The finest plane whose values fit an i32, unless that is too coarse to come within a step.
std::optional<Plane> nearestPlane(const Affine& a, const Affine& b, const Affine& result, int sign) {
  const double first = double{a.scale} / result.scale;
  const double second = double{b.scale} / result.scale;
  const double largest = 256 * (first + second) + std::abs(result.zeroPoint) + 2;
  if (!(largest < (1 << 20))) return std::nullopt;
  Plane plane{.shift = 30 - std::ilogb(largest)};
  plane.first = std::llround(std::ldexp(first, plane.shift));
  plane.second = std::llround(std::ldexp(second, plane.shift)) * sign;
  plane.offset = (2 * result.zeroPoint + 1) * (int64_t{1} << (plane.shift - 1)) - plane.first * a.zeroPoint -
                 plane.second * b.zeroPoint;
  return plane;
}

/// The offset with which the plane, clamped to `bounds`, gives `wanted` for each of the 256 x 256 pairs.
std::optional<int64_t> exactOffset(const Plane& plane, Range xs, Range ys, llvm::ArrayRef<int32_t> wanted,
                                   Range bounds) {
  const int64_t step = int64_t{1} << plane.shift;
  Range offsets{plane.offset - step / 2, plane.offset + step / 2};
  for (int64_t x = xs.low; x <= xs.high && offsets.low <= offsets.high; ++x)
    for (int64_t y = ys.low; y <= ys.high; ++y) {
      const int64_t result = wanted[(x - xs.low) * 256 + y - ys.low];
      const int64_t least = result * step - plane.first * x - plane.second * y;
      if (result > bounds.low) offsets.low = std::max(offsets.low, least);
      if (result < bounds.high) offsets.high = std::min(offsets.high, least + step - 1);
    }
  return offsets.low <= offsets.high ? std::optional(offsets.low) : std::nullopt;
}

/// A plane near `guess` that equals TFLite's three rescales for every pair of 8-bit operands. Most sums have one.
std::optional<Plane> exactPlane(Site& site, const Plane& guess, const Affine& a, const Affine& b, int sign) {
  const Term xs(site, allValuesOf(a.type).reshaped({256, 1}));
  const Term steps = referenceSum(site, xs, a, Term(site, allValuesOf(b.type)), b, sign);
  const Range bounds = site.bounds();
  const Tensor wanted = clamp(steps + site.result().zeroPoint, bounds.low, bounds.high).constant();
  for (const int64_t first : {0, 1, -1})
    for (const int64_t second : {0, 1, -1}) {
      const Plane plane{guess.first + first, guess.second + second, guess.offset, guess.shift};
      if (const auto offset =
              exactOffset(plane, Range::of(a.type), Range::of(b.type), wanted.values<int32_t>(), bounds))
        return Plane{plane.first, plane.second, *offset, plane.shift};
    }
  return std::nullopt;
}

/// Below this many elements, a cheaper sum does not repay the search for it.
constexpr int64_t kPlaneSearchElements = 1024;

Term sum(Site& site, hub::MapOp op, int sign) {
  const Affine a = affineOf(op.getOperand(0));
  const Affine b = affineOf(op.getOperand(1));
  const Affine result = site.result();
  const Term x = site.stored(op.getOperand(0));
  const Term y = site.stored(op.getOperand(1));
  std::optional<Plane> plane;
  if (sizeOf(a.type) == 1 && sizeOf(b.type) == 1) plane = nearestPlane(a, b, result, sign);
  if (plane && !site.isFast()) {
    const bool large = hub::hasStaticShape(op) && elementCount(hub::shapeOf(op)) >= kPlaneSearchElements;
    plane = large ? exactPlane(site, *plane, a, b, sign) : std::nullopt;
  }
  if (plane) {
    const Term total = x.to(DType::I32) * plane->first + (y.to(DType::I32) * plane->second + plane->offset);
    return clamp(total >> plane->shift, site.bounds().low, site.bounds().high).to(result.type);
  }
  if (!site.isFast()) return site.narrow(referenceSum(site, x, a, y, b, sign));
  const auto steps = [&](mlir::Value operand, double scale) {
    return site.centered(operand).to(DType::F32) * (scale / result.scale);
  };
  return site.narrow(steps(op.getOperand(0), a.scale) + steps(op.getOperand(1), sign * b.scale));
}

//===--- Other functions of two operands ---===//

Term product(Site& site, mlir::Value x, mlir::Value y) {
  const Term steps = site.centered(x) * site.centered(y);
  // TFLite narrows the product of two int16 for its LSTM cell, and takes them as Q0 whatever their scales say.
  if (hub::dtypeOf(x) == DType::I16 && sizeOf(site.result().type) == 1)
    return site.narrow(roundingShift(highMul(site.stored(x), site.stored(y).to(DType::I16)), 8).to(DType::I32));
  return site.narrow(site.scaled(steps, affineOf(x).scale * affineOf(y).scale / site.result().scale));
}

Term quotient(Site& site, mlir::Value x, mlir::Value y) {
  const Affine divisor = affineOf(y);
  const Multiplier ratio = site.multiplier(affineOf(x).scale / (divisor.scale * site.result().scale));
  const auto magnitude = [&](const Term& stored) { return max(abs(stored.to(DType::I32) - divisor.zeroPoint), 1); };
  const Multiplier inverse{
      tabulate(site.stored(y), [&](const Term& stored) { return reciprocal(magnitude(stored), 31).mantissa; }),
      leadingZeros(magnitude(site.stored(y))) - 31};
  const Term dividend = select(site.centered(y) < 0, -site.centered(x), site.centered(x));
  const Term headroom = leadingZeros(max(dividend, -1 - dividend)) - 1;
  const Term fraction = highMul(dividend << headroom, inverse.mantissa);
  const Term shift = ratio.shift + inverse.shift - headroom;
  const Term steps = highMul(fraction, ratio.mantissa);
  // A shift to the left can only saturate the result.
  return site.narrow(select(shift > 0, steps, roundingShift(steps, max(-shift, 0))));
}

Term squaredDifference(Site& site, mlir::Value x, mlir::Value y) {
  const Aligned terms = align(site, site.stored(x), affineOf(x), site.stored(y), affineOf(y), 7);
  const Term difference = terms.x - terms.y;
  return site.narrow(site.scaled(difference * difference, terms.step * terms.step / site.result().scale));
}

/// A quantised slope multiplies in integers, and a constant float one joins the multiplier.
Lowered leakyRelu(Site& site, mlir::Value input, mlir::Value slope) {
  const Tensor real = hub::constantOf(slope);
  const bool quantized = isActivation(slope);
  if (!quantized && !(real && real.rank() == 0 && isFloat(real.type()))) return std::nullopt;
  const float from = affineOf(input).scale;
  const float to = site.result().scale;
  const float factor = quantized ? affineOf(slope).scale : static_cast<float>(real.realAt(0));
  const Term x = site.centered(input);
  const Term below = site.scaled(quantized ? x * site.centered(slope) : x, from * factor / to);
  return site.narrow(select(x < 0, below, site.scaled(x, from / to)));
}

/// TFLite compares 8-bit values as multiples of 1/256, so near values may tie, and wider ones as they are stored.
Lowered comparison(Site& site, Fn fn, mlir::Value x, mlir::Value y) {
  if (hub::dtypeOf(x) != hub::dtypeOf(y)) return std::nullopt;
  const auto key = [&](mlir::Value value) {
    const Affine affine = affineOf(value);
    if (sizeOf(affine.type) > 1) return site.stored(value);
    return rescale(site.centered(value) << 8, site.multiplier(affine.scale));
  };
  return Term::apply(fn, {key(x), key(y)});
}

Lowered lowerBinary(Site& site, hub::MapOp op) {
  const mlir::Value x = op.getOperand(0);
  const mlir::Value y = op.getOperand(1);
  if (op.getFn() == Fn::Prelu && isActivation(op)) return leakyRelu(site, x, y);
  if (!isActivation(y)) return std::nullopt;
  if (hub::dtypeOf(op.getResult()) == DType::Bool) return comparison(site, op.getFn(), x, y);
  if (!isActivation(op)) return std::nullopt;
  switch (op.getFn()) {
  case Fn::Add: return sum(site, op, 1);
  case Fn::Sub: return sum(site, op, -1);
  case Fn::Mul: return product(site, x, y);
  case Fn::Div: return quotient(site, x, y);
  case Fn::SquaredDifference:
    return sizeOf(hub::dtypeOf(x)) == 1 && sizeOf(hub::dtypeOf(y)) == 1 ? Lowered(squaredDifference(site, x, y))
                                                                        : std::nullopt;
  default: return std::nullopt;
  }
}

/// Fn::Quantize from another quantised type. Only its i32 result is wider than an activation.
Lowered changeScale(Site& site, mlir::Value input, mlir::Value result) {
  if (channelsOf(input).axis || channelsOf(result).axis) return std::nullopt;
  const double ratio = double{affineOf(input).scale} / site.result().scale;
  if (isActivation(result)) return site.requantize(input, ratio);
  return site.narrow(rescale(site.centered(input), site.multiplier(ratio)));
}

} // namespace

Lowered lowerMap(Site& site, hub::MapOp op) {
  const Fn fn = op.getFn();
  const mlir::Value x = op.getOperand(0);
  if (fn == Fn::Dequantize) return site.dequantize(x).to(hub::dtypeOf(op.getResult()));
  if (fn == Fn::Quantize) {
    if (!hub::isQuantized(x)) return site.quantize(site.stored(x));
    Lowered direct = changeScale(site, x, op);
    return direct ? direct : site.quantize(site.dequantize(x));
  }
  if (!isActivation(x)) return std::nullopt;
  if (op.getNumOperands() == 2) return lowerBinary(site, op);
  if (!isActivation(op)) return std::nullopt;
  const float ratio = affineOf(x).scale / site.result().scale;
  if (fn == Fn::Clamp) return clampRange(op) ? Lowered(site.requantize(x, ratio)) : std::nullopt;
  if (fn != Fn::Abs) return lowerCurve(site, op);
  const Term magnitude = abs(site.centered(x));
  return site.narrow(ratio == 1 ? magnitude : site.scaled(magnitude, ratio));
}

Lowered lowerConcat(Site& site, hub::ConcatOp op) {
  if (!isActivation(op) || !llvm::all_of(op.getInputs(), isActivation)) return std::nullopt;
  const Affine to = site.result();
  const auto parts = llvm::map_to_vector(op.getInputs(), [&](mlir::Value input) {
    const Affine from = affineOf(input);
    if (from.sameAs(to)) return site.stored(input).value();
    const float ratio = from.scale * (1 / to.scale);
    const Term steps = site.stored(input).to(DType::F32) * ratio + static_cast<float>(-from.zeroPoint) * ratio;
    return site.narrow(roundAway(steps)).value();
  });
  return site.stored(site.concat(parts, op.getAxis()));
}

Lowered lowerPowerOfTwoSum(Site& site, hub::CompositeOp op) {
  if (op.getNumOperands() != 2) return std::nullopt;
  const std::optional<int> result = exponentOf(site.result().scale);
  llvm::SmallVector<Term, 2> terms;
  for (const mlir::Value input : op.getInputs()) {
    const std::optional<int> exponent = exponentOf(affineOf(input).scale);
    if (!result || !exponent || *exponent > *result) return std::nullopt;
    terms.push_back(roundingShift(site.centered(input), *result - *exponent));
  }
  return site.narrow(op.getSourceOp() == "ADD" ? terms[0] + terms[1] : terms[0] - terms[1]);
}

} // namespace tensmith::passes
