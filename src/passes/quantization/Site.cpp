#include "passes/quantization/Site.h"

#include "dialects/hub/Constants.h"
#include "support/Error.h"

#include <mlir/Dialect/Quant/IR/QuantTypes.h>

#include <cmath>

namespace tensmith::passes {
namespace {

Range storageRange(mlir::Value value) {
  const auto type = mlir::cast<mlir::quant::QuantizedType>(hub::elementTypeOf(value));
  return {type.getStorageTypeMin(), type.getStorageTypeMax()};
}

} // namespace

std::optional<Range> clampRange(mlir::Operation* op) {
  auto map = mlir::dyn_cast<hub::MapOp>(op);
  if (!map || map.getFn() != hub::Fn::Clamp || !isActivation(map)) return std::nullopt;
  const Affine result = affineOf(map);
  llvm::SmallVector<int64_t, 2> ends;
  for (const mlir::Value bound : map.getInputs().drop_front()) {
    const Tensor real = hub::constantOf(bound);
    if (!real || real.rank() != 0 || !isFloat(real.type()) || std::isnan(real.realAt(0))) return std::nullopt;
    const double stored = std::round(static_cast<float>(real.realAt(0)) / result.scale) + result.zeroPoint;
    ends.push_back(static_cast<int64_t>(std::clamp<double>(stored, result.range.low, result.range.high)));
  }
  return Range{ends[0], ends[1]};
}

std::optional<int> exponentOf(float scale) {
  const float exponent = std::log2(scale);
  if (!(std::abs(exponent - std::round(exponent)) < 1e-3F)) return std::nullopt;
  return static_cast<int>(std::round(exponent));
}

Channels channelsOf(mlir::Value value) {
  const mlir::Type element = hub::elementTypeOf(value);
  if (auto type = mlir::dyn_cast<mlir::quant::UniformQuantizedType>(element))
    return {{type.getScale()}, {type.getZeroPoint()}};
  auto type = mlir::dyn_cast<mlir::quant::UniformQuantizedPerAxisType>(element);
  if (!type) fail("it mixes quantised tensors with {} that has no uniform scale", nameOf(hub::dtypeOf(value)));
  const int64_t axis = type.getQuantizedDimension();
  const ShapeRef shape = hub::shapeOf(value);
  if (axis >= std::ssize(shape) || (shape[axis] != kFree && shape[axis] != std::ssize(type.getScales())))
    fail("{} scales do not fit axis {} of the shape {}", type.getScales().size(), axis, toString(shape));
  return {llvm::to_vector<1>(type.getScales()), llvm::to_vector<1>(type.getZeroPoints()), axis};
}

Affine affineOf(mlir::Value value) {
  const Channels channels = channelsOf(value);
  if (channels.axis) fail("it needs one scale for a tensor, but one has {}", channels.scales.size());
  const auto scale = static_cast<float>(channels.scales[0]);
  if (!(scale > 0) || std::isinf(scale)) fail("the scale {:e} is outside the range of float32", channels.scales[0]);
  return {scale, channels.zeroPoints[0], hub::dtypeOf(value), storageRange(value)};
}

bool isActivation(mlir::Value value) {
  return mlir::isa<mlir::quant::UniformQuantizedType>(hub::elementTypeOf(value)) &&
         llvm::is_contained({DType::I8, DType::U8, DType::I16}, hub::dtypeOf(value));
}

Term Site::alongChannels(mlir::Value value, const Tensor& entries) {
  const std::optional<int64_t> axis = channelsOf(value).axis;
  Shape shape(axis ? hub::rankOf(value) - *axis : 0, 1);
  if (axis) shape[0] = entries.count();
  return {*this, entries.reshaped(shape)};
}

Term Site::scales(mlir::Value value, DType dtype) {
  const auto entries = channelsOf(value).scales;
  return alongChannels(value, Tensor::ofReals(dtype, std::ssize(entries), entries));
}

Term Site::zeroPoints(mlir::Value value) {
  const auto entries = channelsOf(value).zeroPoints;
  if (llvm::all_equal(entries)) return {*this, Tensor::ofIntegers(DType::I32, {}, entries[0])};
  return alongChannels(value, Tensor::ofIntegers(DType::I32, std::ssize(entries), entries));
}

Term Site::centered(mlir::Value value) { return stored(value).to(DType::I32) - zeroPoints(value); }

Term Site::count(mlir::Value value, ShapeRef axes) {
  Term product(*this, Tensor::of<int64_t>({}, int64_t{1}));
  for (const int64_t axis : axes) {
    if (const int64_t size = hub::shapeOf(value)[axis]; size != kFree) {
      product = product * size;
      continue;
    }
    const mlir::Value sizes = make<hub::ShapeOfOp>(type(DType::I64), value);
    product = product * stored(reshape(sliceAxis(sizes, 0, axis, axis + 1), {}));
  }
  return product;
}

Term Site::scaled(const Term& x, const Multiplier& by) {
  if (!isFast() || !by.mantissa.constant() || !by.shift.constant()) return rescale(x, by);
  const Term power = Term::apply(hub::Fn::Pow, {2.0, (by.shift - 31).to(DType::F64)});
  return x.to(DType::F32) * (by.mantissa.to(DType::F64) * power).to(DType::F32);
}

Range Site::bounds() {
  if (bounds_) return *bounds_;
  mlir::Value value = op_->getResult(0);
  bounds_ = clampRange(op_).value_or(storageRange(value));
  if (!value.hasOneUse()) return *bounds_;
  mlir::Operation* user = *value.user_begin();
  const std::optional<Range> next = clampRange(user);
  if (next && user->getResult(0).getType() == value.getType()) {
    const auto hold = [&](int64_t end) { return std::min(std::max(end, next->low), next->high); };
    bounds_ = {hold(bounds_->low), hold(bounds_->high)};
    user->getResult(0).replaceAllUsesWith(value);
  }
  return *bounds_;
}

Term Site::narrow(const Term& steps) {
  const auto [low, high] = bounds();
  const Affine to = result();
  if (isInteger(steps.type())) return clamp(steps + to.zeroPoint, low, high).to(to.type);
  return (roundToInt(clamp(steps, low - to.zeroPoint, high - to.zeroPoint)) + to.zeroPoint).to(to.type);
}

Term Site::requantize(mlir::Value value, double ratio) {
  if (ratio != 1) return narrow(scaled(centered(value), ratio));
  const auto [low, high] = bounds();
  const Affine from = affineOf(value);
  const Affine to = result();
  if (from.sameAs(to)) return clamp(stored(value), low, high);
  return clamp(stored(value).to(DType::I32) + (to.zeroPoint - from.zeroPoint), low, high).to(to.type);
}

Term Site::dequantize(mlir::Value value) {
  // Up to 24 bits, the product in f32 rounds as TFLite's product in f64 does.
  const DType exact = sizeOf(hub::dtypeOf(value)) <= 2 ? DType::F32 : DType::F64;
  return (centered(value).to(exact) * scales(value, exact)).to(DType::F32);
}

Term Site::quantize(const Term& reals) {
  const mlir::Value value = op_->getResult(0);
  const Term any = reals.to(DType::F32);
  // NaN becomes the zero point. It would pass the clamp, and leave the range that later steps rely on.
  const Term x = select(Term::apply(hub::Fn::Equal, {any, any}), any, 0.0);
  const Term steps = isFast() ? x * (1.0 / scales(value)) : roundAway(x / scales(value));
  if (isActivation(value)) return narrow(steps);
  const auto [low, high] = storageRange(value);
  const Term whole = Term::apply(hub::Fn::RoundEven, {steps}).to(DType::F64);
  return clamp(whole + zeroPoints(value).to(DType::F64), low, high).to(hub::dtypeOf(value));
}

} // namespace tensmith::passes
