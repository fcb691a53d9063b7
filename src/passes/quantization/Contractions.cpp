// Quantised convolutions and matrix products: an integer contraction, then a rescale or a conversion to floats.
#include "passes/quantization/Site.h"
#include "support/Error.h"

#include <llvm/ADT/TypeSwitch.h>

namespace tensmith::passes {
namespace {

/// What the four ops have in common. The input and the weights are the first two operands of each.
struct Contraction {
  explicit Contraction(mlir::Operation* op) : op(op), input(op->getOperand(0)), weights(op->getOperand(1)) {
    llvm::TypeSwitch<mlir::Operation*>(op).Case<hub::ConvOp, hub::ConvTransposeOp, hub::DenseOp>(
        [&](auto biased) { bias = biased.getBias(); });
  }

  bool isConvolution() const { return mlir::isa<hub::ConvOp, hub::ConvTransposeOp>(op); }
  bool isMatmul() const { return mlir::isa<hub::MatmulOp>(op); }

  /// One for each output channel, or one for all.
  llvm::SmallVector<double, 1> weightScales() const {
    const Channels channels = channelsOf(weights);
    const int64_t wanted = isMatmul() ? hub::rankOf(weights) - 1 : 0;
    if (channels.axis.value_or(wanted) != wanted)
      fail("the weights' scales must run along the output channels (axis {}), but run along axis {}", wanted,
           *channels.axis);
    return channels.scales;
  }

  /// The same op over plain integers.
  Term sums(Site& site, const Term& x, int64_t zeroPoint, const Term& w, const Lowered& offsets, DType type) const {
    llvm::SmallVector<mlir::Value, 4> operands{x.value(), w.value()};
    if (auto transposed = mlir::dyn_cast<hub::ConvTransposeOp>(op)) operands.push_back(transposed.getSize());
    if (offsets) operands.push_back(offsets->to(type).value());
    mlir::Operation* plain = site.ir.clone(*op);
    plain->setOperands(operands);
    plain->removeAttr("asymmetric");
    plain->setAttr("input_zero_point", site.ir.getI64IntegerAttr(zeroPoint));
    mlir::Value result = plain->getResult(0);
    result.setType(mlir::cast<mlir::TensorType>(result.getType()).clone(site.type(type)));
    return site.stored(result);
  }

  mlir::Operation* op;
  mlir::Value input, weights, bias;
};

/// The weights less their zero points: i8 where they fit, and otherwise i16.
Term centeredWeights(Site& site, mlir::Value weights) {
  Term stored = site.stored(weights);
  const Term zeroPoints = site.zeroPoints(weights);
  if (zeroPoints.range().magnitude() == 0 && isSigned(stored.type())) return stored;
  if (sizeOf(stored.type()) > 1)
    fail("{} weights must have the zero point 0, but have {}", nameOf(stored.type()),
         channelsOf(weights).zeroPoints[0]);
  const Term centered = stored.folded().to(DType::I16) - zeroPoints.to(DType::I16);
  return Range::of(DType::I8).covers(centered.range()) ? centered.to(DType::I8) : centered;
}

/// Whether every sum of 16-bit inputs certainly fits an i32, which is several times cheaper than an i64.
bool fitsInt32(const Contraction& contraction, const Term& weights, const Lowered& bias) {
  const Tensor values = weights.folded().constant();
  if (!values || values.count() == 0 || contraction.isMatmul()) return false;
  const Affine input = affineOf(contraction.input);
  const int64_t largestInput = Range{INT16_MIN - input.zeroPoint, INT16_MAX - input.zeroPoint}.magnitude();
  const Range biases = bias ? bias->range() : Range{0, 0};
  if (!Range::of(DType::I32).covers(biases)) return false;
  const int64_t depth = values.count() / values.shape()[0];
  for (int64_t start = 0; start < values.count(); start += depth) {
    int64_t weight = 0;
    for (int64_t i = start; i < start + depth; ++i) weight += std::abs(values.integerAt(i));
    if (weight > (INT32_MAX - biases.magnitude()) / largestInput) return false;
  }
  return true;
}

Multiplier outputMultiplier(Site& site, const Contraction& contraction) {
  const Affine input = affineOf(contraction.input);
  llvm::SmallVector<double, 1> reals = contraction.weightScales();
  // TFLite's older kernels multiply the two scales in f32.
  const bool single = reals.size() == 1 && (!contraction.isConvolution() || input.type == DType::U8);
  for (double& real : reals) {
    const double product = input.scale * real;
    real = (single ? static_cast<float>(product) : product) / site.result().scale;
  }
  return multiplierOf(site, reals);
}

Term lowerInteger(Site& site, const Contraction& contraction) {
  const Affine input = affineOf(contraction.input);
  const Term x = site.stored(contraction.input);
  const Term weights = centeredWeights(site, contraction.weights);
  Lowered bias;
  if (contraction.bias) bias = site.stored(contraction.bias).folded();
  const bool wide = input.type == DType::I16 && !(bias && bias->type() == DType::I32);
  const DType sumType = wide && !fitsInt32(contraction, weights, bias) ? DType::I64 : DType::I32;
  const Term sums = contraction.sums(site, x, input.zeroPoint, weights, bias, sumType);
  const Multiplier multiplier = outputMultiplier(site, contraction);
  if (!wide) return site.narrow(site.scaled(sums, multiplier));
  return site.narrow(site.isFast() ? site.scaled(sums, shortened(multiplier)) : rescaleWide(sums, multiplier));
}

//===--- Dynamic range ---===//

/// Floats as `steps` of a `scale` that is found at run time. The zero point is already subtracted.
struct Requantized {
  Term steps, scale;
};

Requantized quantizeSymmetric(const Term& x, ShapeRef axes) {
  const Term largest = reduce(hub::Reduce::Max, abs(x), axes);
  const Term range = select(largest > 0, largest, 127);
  return {roundToInt(clamp(roundAway(x * (127 / range)), -127, 127)).to(DType::I8), range / 127};
}

Requantized quantizeAsymmetric(const Term& x, ShapeRef axes) {
  const Term low = min(reduce(hub::Reduce::Min, x, axes), 0);
  const Term high = max(reduce(hub::Reduce::Max, x, axes), 0);
  const Term step = select(low < high, (high - low).to(DType::F64) / 255, 1);
  // The zero point is measured from the nearer end of the range.
  const Term below = low.to(DType::F64) / step;
  const Term above = high.to(DType::F64) / step;
  const Term exact = select(128 - below < above + 127, -128 - below, 127 - above);
  const Term zeroPoint = roundAway(clamp(exact, -128, 127)).to(DType::F32);
  const Term scale = step.to(DType::F32);
  return {roundToInt(clamp(roundAway(x * (1 / scale)), -128 - zeroPoint, 127 - zeroPoint)).to(DType::I16), scale};
}

/// A convolution has a scale for each image, and a matrix product one for each row. The order of the float products
/// is TFLite's, since the next layer's rounding can turn a last bit into a whole step.
Term lowerDynamicRange(Site& site, const Contraction& contraction) {
  const int64_t rank = hub::rankOf(contraction.input);
  const auto axes = llvm::to_vector(llvm::seq(contraction.isConvolution() ? 1 : rank - 1, rank));
  const bool asymmetric =
      contraction.op->hasAttrOfType<mlir::UnitAttr>("asymmetric") || mlir::isa<hub::ConvTransposeOp>(contraction.op);
  const auto [steps, scale] =
      (asymmetric ? quantizeAsymmetric : quantizeSymmetric)(site.stored(contraction.input), axes);
  const Term weights = centeredWeights(site, contraction.weights);
  const Term sums = contraction.sums(site, steps, 0, weights, std::nullopt, DType::I32).to(DType::F32);
  const auto scales = contraction.weightScales();
  const Term weightScale(site, Tensor::ofReals(DType::F32, std::ssize(scales), scales));
  auto conv = mlir::dyn_cast<hub::ConvOp>(contraction.op);
  const bool depthwise = conv && conv.getGroups() > 1 && hub::shapeOf(contraction.weights).back() == 1;
  const bool inTurn = contraction.isConvolution() && asymmetric && !depthwise;
  const Term result = inTurn ? sums * weightScale * scale : sums * (weightScale * scale);
  return contraction.bias ? result + site.stored(contraction.bias) : result;
}

} // namespace

Lowered lowerContraction(Site& site, mlir::Operation* op) {
  const Contraction contraction(op);
  const mlir::Value result = op->getResult(0);
  const auto isFloat32 = [](mlir::Value value) { return !value || hub::dtypeOf(value) == DType::F32; };
  const int64_t weightBytes = sizeOf(hub::dtypeOf(contraction.weights));
  if (!hub::isQuantized(contraction.weights) || weightBytes > 2) return std::nullopt;
  if (weightBytes == 1 && isFloat32(contraction.input) && isFloat32(contraction.bias) && isFloat32(result))
    return lowerDynamicRange(site, contraction);
  if (!isActivation(contraction.input) || (contraction.bias && !isInteger(hub::dtypeOf(contraction.bias))))
    return std::nullopt;
  if (isActivation(result)) return lowerInteger(site, contraction);
  if (!contraction.isMatmul() || hub::dtypeOf(result) != DType::I32) return std::nullopt;
  // TFLite's int32 product is of the stored integers, without zero points.
  return contraction.sums(site, site.stored(contraction.input), 0, site.stored(contraction.weights), {}, DType::I32);
}

} // namespace tensmith::passes
