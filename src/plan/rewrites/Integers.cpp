// The types in which integer contractions run. Every choice gives the exact sum.
#include "dialects/hub/Constants.h"
#include "dialects/hub/Types.h"
#include "plan/rewrites/Rewrites.h"
#include "reference/Evaluator.h"

namespace tensmith::plan {
namespace {

using namespace hub;

/// What the four contraction ops have in common.
struct IntegerProduct {
  mlir::Operation* op = nullptr;
  mlir::Value input, weights, bias;
  int64_t zeroPoint = 0;

  /// `op` stays null unless it is a contraction of integers.
  explicit IntegerProduct(mlir::Operation* candidate) {
    llvm::TypeSwitch<mlir::Operation*>(candidate).Case<ConvOp, ConvTransposeOp, DenseOp, MatmulOp>([&](auto typed) {
      if (!isInteger(dtypeOf(typed.getResult()))) return;
      op = typed;
      input = op->getOperand(0);
      weights = op->getOperand(1);
      zeroPoint = typed.getInputZeroPoint();
      if constexpr (requires { typed.getBias(); }) bias = typed.getBias();
    });
  }

  DType sum() const { return dtypeOf(op->getResult(0)); }

  /// How far an input can lie above its zero point, and how far below.
  double above() const {
    return std::max(static_cast<double>(maximumOf(dtypeOf(input))) - static_cast<double>(zeroPoint), 0.0);
  }
  double below() const {
    return std::max(static_cast<double>(zeroPoint) - static_cast<double>(minimumOf(dtypeOf(input))), 0.0);
  }
  double inputBound() const { return std::max(above(), below()); }
  double sumBound() const { return sumBound(above(), below()); }

  /// A bound on the magnitude of a sum without its bias, for inputs from -`low` to `high`.
  double sumBound(double high, double low) const {
    const ShapeRef shape = shapeOf(weights);
    const Tensor content = constantOf(weights);
    const bool byRows = !mlir::isa<MatmulOp>(op);
    const int64_t length = byRows ? elementCount(shape.drop_front()) : shape[shape.size() - 2];
    if (!content || !byRows || sizeOf(content.type()) > 2)
      return std::max(high, low) * static_cast<double>(length) * (static_cast<double>(maximumOf(dtypeOf(weights))) + 1);
    const Tensor wide = reference::convert(content, DType::I32);
    double most = 0;
    for (int64_t start = 0; start < wide.count(); start += length) {
      int64_t rising = 0;
      int64_t falling = 0;
      for (const int32_t weight : wide.values<int32_t>().slice(start, length)) {
        rising += std::max(weight, 0);
        falling += std::max(-weight, 0);
      }
      const auto up = static_cast<double>(rising);
      const auto down = static_cast<double>(falling);
      most = std::max({most, high * up + low * down, low * up + high * down});
    }
    return most;
  }

  /// The same op on the present operands.
  mlir::Value rebuild(Builder& builder, DType type) const {
    llvm::SmallVector<mlir::Value, 4> operands{input, weights};
    if (auto transposed = mlir::dyn_cast<ConvTransposeOp>(op)) operands.push_back(transposed.getSize());
    if (bias) operands.push_back(bias);
    mlir::Operation* copy = builder.ir.clone(*op);
    copy->setOperands(operands);
    copy->setAttr("input_zero_point", builder.ir.getI64IntegerAttr(zeroPoint));
    mlir::Value result = copy->getResult(0);
    result.setType(mlir::RankedTensorType::get(shapeOf(result), builder.type(type)));
    return result;
  }

  /// Takes the zero point off the input, which gets `type`.
  void center(Builder& builder, DType type) {
    if (zeroPoint != 0) {
      const DType wide = sizeOf(type) == 8 ? DType::I64 : DType::I32;
      input = builder.map(Fn::Sub, {builder.cast(input, wide), builder.integer(std::exchange(zeroPoint, 0), wide)});
    }
    input = builder.cast(input, type);
  }
};

/// Whole numbers below 2^24 are exact in f32, whose multiply-adds need no pairs of neighbouring channels.
mlir::Value depthwiseInFloats(Builder& builder, IntegerProduct product) {
  const Tensor bias = constantOf(product.bias);
  const double bound = product.sumBound();
  if (bound >= 0x1p24) return {};
  double largestBias = bias || !product.bias ? 0 : 0x1p24;
  for (int64_t index = 0; index < bias.count(); ++index)
    largestBias = std::max(largestBias, std::abs(bias.realAt(index)));
  const mlir::Value lateBias = bound + largestBias < 0x1p24 ? mlir::Value() : std::exchange(product.bias, {});
  product.center(builder, DType::F32);
  product.weights = folded(builder, builder.cast(product.weights, DType::F32));
  if (product.bias) product.bias = folded(builder, builder.cast(product.bias, DType::F32));
  const mlir::Value sums = product.rebuild(builder, DType::F32);
  const mlir::Value whole = builder.map(Fn::RoundToInt, sums, builder.type(DType::I32));
  if (lateBias) return builder.map(Fn::Add, {whole, lateBias});
  for (mlir::Operation* user : product.op->getUsers())
    if (auto map = mlir::dyn_cast<MapOp>(user);
        map && map.getFn() == Fn::Cast && dtypeOf(map.getResult()) == DType::F32)
      map.getResult().replaceAllUsesWith(sums);
  return whole;
}

/// Tiles of 4 make inputs up to 100 times larger and weights 144 times, and keep 26 bits of the sums. For tiles of 2
/// it is 4 times, 9 times and 30 bits.
int64_t largestExactTile(const IntegerProduct& product) {
  const Tensor weights = constantOf(product.weights);
  if (!weights || weights.rank() != 4 || weights.shape()[1] != 3 || weights.shape()[2] != 3 ||
      product.inputBound() > 255)
    return 0;
  const bool bytes = weights.type() == DType::I8;
  const auto small = [](int16_t weight) { return std::abs(weight) <= 255; };
  if (!bytes && (weights.type() != DType::I16 || !llvm::all_of(weights.values<int16_t>(), small))) return 0;
  const double bound = product.sumBound();
  return bytes && bound < 0x1p25 ? 4 : bound < 0x1p29 ? 2 : 0;
}

/// The 8-bit type in which the input can stay, if the target wants that and the weights suit it.
std::optional<DType> byteInputFor(const IntegerProduct& product, const Target& target) {
  const DType type = dtypeOf(product.input);
  const bool suits = sizeOf(type) == 1 && product.sum() == DType::I32 && dtypeOf(product.weights) == DType::I8 &&
                     isConstant(product.weights) && (!product.bias || isConstant(product.bias)) &&
                     product.zeroPoint >= minimumOf(type) && product.zeroPoint <= maximumOf(type);
  if (!suits) return std::nullopt;
  if (target.dotProduct < DotProduct::UnsignedQuads) return target.keepsBytes() ? std::optional(type) : std::nullopt;
  return target.dotProduct == DotProduct::UnsignedQuads ? DType::U8 : DType::I8;
}

} // namespace

mlir::Value narrowSums(Builder& builder, mlir::Operation* op, const Settings&) {
  IntegerProduct product(op);
  if (product.op == nullptr || product.sum() != DType::I64) return {};
  const mlir::Value bias = std::exchange(product.bias, {});

  const auto partialSum = [&] { return builder.cast(product.rebuild(builder, DType::I32), DType::I64); };
  mlir::Value sum;
  if (product.sumBound() < 0x1p31) {
    sum = partialSum();
  } else if (dtypeOf(product.input) == DType::I16 && product.zeroPoint == 0 && product.sumBound(255, 128) < 0x1p31) {
    // The high and the low bytes of the input each have a sum that fits.
    const mlir::Value whole = product.input;
    product.input = builder.map(Fn::ShiftRight, {whole, builder.integer(8, DType::I16)});
    const mlir::Value high = builder.map(Fn::ShiftLeft, {partialSum(), builder.integer(8, DType::I64)});
    product.input = builder.map(Fn::And, {whole, builder.integer(255, DType::I16)});
    sum = builder.map(Fn::Add, {high, partialSum()});
  } else {
    return {};
  }
  return bias ? builder.map(Fn::Add, {sum, builder.cast(bias, DType::I64)}) : sum;
}

mlir::Value widenFactors(Builder& builder, mlir::Operation* op, const Settings& settings) {
  IntegerProduct product(op);
  if (product.op == nullptr) return {};
  auto conv = mlir::dyn_cast<ConvOp>(op);
  const bool depthwise = conv && isDepthwise(conv);
  if (depthwise && settings.target.keepsBytes()) return {};
  if (depthwise && product.sum() == DType::I32)
    if (const mlir::Value sums = depthwiseInFloats(builder, product)) return sums;
  if (const std::optional<DType> type = depthwise ? std::nullopt : byteInputFor(product, settings.target)) {
    if (*type != dtypeOf(product.input)) {
      const int64_t shift = isSigned(*type) ? -128 : 128;
      product.input =
          builder.cast(builder.map(Fn::Add, {builder.cast(product.input, DType::I32), builder.integer(shift)}), *type);
      product.zeroPoint += shift;
    }
  } else {
    if (conv && !depthwise && product.sum() == DType::I32)
      op->setAttr(kExactTileAttribute, builder.ir.getI64IntegerAttr(largestExactTile(product)));
    const bool fitsWords =
        product.inputBound() < 0x1p15 || (dtypeOf(product.input) == DType::I16 && product.zeroPoint == 0);
    product.center(builder, fitsWords ? DType::I16 : product.sum());
  }
  return product.rebuild(builder, product.sum());
}

} // namespace tensmith::plan
