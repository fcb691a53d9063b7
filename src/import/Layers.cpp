#include "import/Layers.h"

#include "import/Expression.h"
#include "import/Layout.h"

namespace tensmith::import {

using hub::Fn;
using mlir::Value;

Value channelsLast(hub::Builder& builder, Value input) {
  const int64_t rank = hub::rankOf(input);
  return moveAxis(builder, input, normalizeAxis(1, rank), rank - 1);
}

Value channelsFirst(hub::Builder& builder, Value input) {
  const int64_t rank = hub::rankOf(input);
  return moveAxis(builder, input, rank - 1, normalizeAxis(1, rank));
}

Value alongAxis(hub::Builder& builder, Value vector, int64_t axis, int64_t rank) {
  if (hub::rankOf(vector) != 1)
    fail("expected a vector with an entry for each channel, but found the shape {}", toString(hub::shapeOf(vector)));
  return insertAxes(builder, vector, 1, rank - 1 - normalizeAxis(axis, rank));
}

Value softmaxAlong(hub::Builder& builder, Value input, int64_t axis, bool logarithm) {
  const auto last = [&](Value rows) {
    return builder.make<hub::SoftmaxOp>(hub::elementTypeOf(rows), rows, llvm::APFloat(1.0F), logarithm);
  };
  if (axis == -1) return last(input);
  const int64_t rank = hub::rankOf(input);
  axis = normalizeAxis(axis, rank);
  return moveAxis(builder, last(moveAxis(builder, input, axis, rank - 1)), rank - 1, axis);
}

Value resampleAlong(hub::Builder& builder, Value input, int64_t axis, Value positions, Value weights) {
  const Value factors = insertAxes(builder, weights, 2, hub::rankOf(input) - 1 - axis);
  const Value terms = builder.map(Fn::Mul, {gather(builder, input, positions, axis), factors});
  return builder.reduce(hub::Reduce::Sum, terms, axis + 1, false);
}

Value normalizeBatch(Builder& builder, Value input, int64_t axis, const BatchNormalization& terms) {
  const Value spread = builder.map(Fn::Add, {terms.variance, builder.scalarLike(terms.variance, terms.epsilon)});
  Value factor = builder.map(Fn::Rsqrt, spread);
  if (terms.scale) factor = builder.map(Fn::Mul, {factor, terms.scale});
  Value shift = builder.map(Fn::Mul, {terms.mean, factor});
  shift = terms.offset ? builder.map(Fn::Sub, {terms.offset, shift}) : builder.map(Fn::Neg, shift);
  const int64_t rank = hub::rankOf(input);
  const Value scaled = builder.map(Fn::Mul, {input, alongAxis(builder, factor, axis, rank)});
  return builder.map(Fn::Add, {scaled, alongAxis(builder, shift, axis, rank)});
}

//===--- Local response normalisation ---===//

Value sumNeighbours(Builder& builder, Value input, int64_t radius) {
  constexpr int64_t kMaxRadius = 1024;
  const int64_t axis = normalizeAxis(-1, hub::rankOf(input));
  if (radius < 0) fail("its radius {} is negative", radius);
  if (const int64_t channels = hub::shapeOf(input)[axis]; channels != kFree) radius = std::min(radius, channels);
  if (radius > kMaxRadius) unsupported("its radius {} is past the limit of {}", radius, kMaxRadius);
  Shape amounts(2 * axis, 0);
  amounts.append(2, radius);
  const Value padded = builder.pad(input, amounts);
  Value sum = builder.sliceAxis(padded, axis, 2 * radius, kPastEnd);
  for (int64_t first = 0; first < 2 * radius; ++first)
    sum = builder.map(Fn::Add, {sum, builder.sliceAxis(padded, axis, first, first - 2 * radius)});
  return sum;
}

Value responseEnergy(Builder& builder, Value input, const ResponseNormalization& options) {
  const Value sum = sumNeighbours(builder, builder.map(Fn::Square, input), options.radius);
  const Value scaled = builder.map(Fn::Mul, {sum, builder.scalarLike(input, options.alpha)});
  return builder.map(Fn::Add, {scaled, builder.scalarLike(input, options.bias)});
}

Value normalizeResponse(Builder& builder, Value input, const ResponseNormalization& options) {
  const Value energy = responseEnergy(builder, input, options);
  const auto factor = [&] {
    // The usual exponents need only roots.
    if (options.beta != 0.5 && options.beta != 0.75)
      return builder.map(Fn::Pow, {energy, builder.scalarLike(input, -options.beta)});
    const Value root = builder.map(Fn::Rsqrt, energy);
    return options.beta == 0.5 ? root : builder.map(Fn::Mul, {root, builder.map(Fn::Sqrt, root)});
  };
  return builder.map(Fn::Mul, {input, factor()});
}

Value normalizeResponseWhole(Builder& builder, Value input, const ResponseNormalization& options) {
  const auto real = [&](double value) { return builder.ir.getF32FloatAttr(static_cast<float>(value)); };
  const mlir::DictionaryAttr attributes =
      builder.ir.getDictionaryAttr({{"radius", builder.ir.getI64IntegerAttr(options.radius)},
                                    {"bias", real(options.bias)},
                                    {"alpha", real(options.alpha)},
                                    {"beta", real(options.beta)}});
  return builder.composite("LOCAL_RESPONSE_NORMALIZATION", attributes, input, [&](mlir::ValueRange inputs) {
    return Values{normalizeResponse(builder, inputs[0], options)};
  })[0];
}

//===--- Fake quantisation ---===//

Levels::Levels(int64_t bits, bool narrow) : first(narrow ? 1 : 0) {
  if (bits < 2 || bits > 16) fail("it must have from 2 to 16 bits, but has {}", bits);
  last = static_cast<float>((1 << bits) - 1);
}

NudgedRange nudge(Builder& builder, float low, float high, Levels levels) {
  if (!std::isless(low, high)) fail("its range from {} to {} is empty", low, high);
  const Value bottom = builder.real(low);
  return nudge(builder, bottom, builder.real(high), levels);
}

NudgedRange nudge(Builder& builder, Value low, Value high, Levels levels) {
  const Expression bottom(builder, low);
  const Expression step = (Expression(builder, high) - bottom) / (levels.last - levels.first);
  const Expression exact = levels.first - select(equal(step, 0), 0, bottom / step);
  const Expression zero = clamp(exact, levels.first, levels.last).map(Fn::RoundAway);
  return {foldKnown(builder, (levels.first - zero) * step), foldKnown(builder, (levels.last - zero) * step),
          foldKnown(builder, step)};
}

Value fakeQuantize(Builder& builder, Value input, const NudgedRange& range) {
  const Expression low(builder, range.low);
  const Expression step(builder, range.step);
  const Expression inverse(builder, foldKnown(builder, select(equal(step, 0), 0, 1 / step)));
  const Expression above = clamp(Expression(builder, input), low, Expression(builder, range.high)) - low;
  return (above * inverse).map(Fn::RoundAway) * step + low;
}

} // namespace tensmith::import
