// Moves work into constant weights, where it is done once.
#include "dialects/hub/Constants.h"
#include "passes/graph/Graph.h"
#include "passes/graph/Matching.h"

namespace tensmith::passes {
namespace {

using hub::Builder;
using hub::Fn;
using mlir::Operation;
using mlir::Value;

/// scale * x + shift, for each channel.
class Affine {
public:
  explicit Affine(int64_t channels) : scale(channels, 1), shift(channels, 0) {}

  /// Follows this function by `op`, which reads it as `x`. Declines unless the whole stays affine and finite.
  bool append(hub::MapOp op, Value x) {
    if (op.getNumOperands() != 2 || hub::hasQuantizedTypes(op)) return false;
    const bool isFirst = op.getOperand(0) == x;
    const Tensor other = hub::constantOf(op.getOperand(isFirst ? 1 : 0));
    if (!other || !isPerChannel(other.shape()) || (other.count() != 1 && other.count() != std::ssize(scale)))
      return false;
    Affine next = *this;
    for (auto [channel, a, b] : llvm::enumerate(next.scale, next.shift)) {
      const double c = other.realAt(static_cast<int64_t>(channel) % other.count());
      if (op.getFn() == Fn::Add) {
        b += c;
      } else if (op.getFn() == Fn::Sub) {
        a = isFirst ? a : -a;
        b = isFirst ? b - c : c - b;
      } else if (op.getFn() == Fn::Mul || (op.getFn() == Fn::Div && isFirst)) {
        a *= op.getFn() == Fn::Mul ? c : 1 / c;
        b *= op.getFn() == Fn::Mul ? c : 1 / c;
      } else {
        return false;
      }
      // Beyond this, a scaled f32 weight could overflow or vanish where the scaled sum does not.
      constexpr double kExtreme = 1e15;
      if (!(std::abs(a) < kExtreme && std::abs(b) < kExtreme) || (a != 0 && std::abs(a) < 1 / kExtreme)) return false;
    }
    *this = std::move(next);
    return true;
  }

  bool scales() const { return llvm::count(scale, 1.0) != std::ssize(scale); }
  bool shifts() const { return llvm::count(shift, 0.0) != std::ssize(shift); }

  std::vector<double> scale, shift;
};

/// A float convolution or dense layer whose weights and bias are constants.
class Layer {
public:
  static std::optional<Layer> of(Operation* op) {
    const auto isFixed = [](Value operand) { return hub::isConstant(operand) || isInteger(hub::dtypeOf(operand)); };
    if (!mlir::isa<hub::ConvOp, hub::ConvTransposeOp, hub::DenseOp>(op) || !hub::hasRank(op->getResult(0)) ||
        hub::hasQuantizedTypes(op) || !llvm::all_of(op->getOperands().drop_front(), isFixed))
      return std::nullopt;
    const DType type = hub::dtypeOf(op->getResult(0));
    return type == DType::F32 || type == DType::F64 ? std::optional(Layer(op)) : std::nullopt;
  }

  /// Takes in the chain of scales and shifts that alone reads the result.
  void absorbReaders() {
    const Value result = op_->getResult(0);
    const int64_t channels = hub::shapeOf(result).back();
    Affine affine(channels);
    if (const Tensor bias = op_->getNumOperands() > biasIndex() ? hub::constantOf(op_->getOperands().back()) : Tensor())
      for (int64_t channel = 0; channel < channels; ++channel) affine.shift[channel] = bias.realAt(channel);
    Value last = result;
    for (Value value = result; value.hasOneUse();) {
      Operation* reader = *value.user_begin();
      auto map = mlir::dyn_cast<hub::MapOp>(reader);
      if ((!map && !mlir::isa<hub::ReshapeOp>(reader))) break;
      if (!isSpellable(reader->getResult(0)) && (!map || map.getType() != result.getType() || value != last)) break;
      const ShapeRef shape = hub::shapeOf(reader->getResult(0));
      if (shape.empty() || shape.back() != channels || (map && !affine.append(map, value))) break;
      value = reader->getResult(0);
      if (map) last = value;
    }
    if (last == result || (affine.scales() && !ownsWeights_)) return;
    if (affine.scales()) scaleWeights(affine.scale, 0);
    const Value bias = constant(affine.shift, channels);
    op_->setOperands(biasIndex(), op_->getNumOperands() - biasIndex(), bias);
    builder_.ir.setInsertionPointAfter(op_);
    // An exporter names the result after the last node that it stands for.
    op_->setLoc(builder_.ir.getFusedLoc({op_->getLoc(), last.getLoc()}));
    last.replaceAllUsesWith(last.getType() == result.getType() ? result : builder_.reshape(result, hub::shapeOf(last)));
    builder_.ir.setInsertionPoint(op_);
  }

  /// Takes in a scale of the input. A shift stays where it is, since padding would not be shifted.
  void absorbInputScale() {
    auto map = op_->getOperand(0).getDefiningOp<hub::MapOp>();
    if (!map || !map->hasOneUse() || !ownsWeights_ || !hub::hasRank(map)) return;
    const Value input = map.getOperand(map.getNumOperands() == 2 && hub::isConstant(map.getOperand(0)) ? 1 : 0);
    // The weights of a group span only some of the channels.
    const int64_t depth = hub::shapeOf(op_->getOperand(1)).back();
    Affine affine(depth == hub::shapeOf(map).back() ? depth : 1);
    if (input.getType() != map.getType() || !affine.append(map, input) || affine.shifts()) return;
    scaleWeights(affine.scale, hub::rankOf(op_->getOperand(1)) - 1);
    op_->setOperand(0, input);
  }

private:
  /// Scaling weights that other layers share would make another copy of them.
  explicit Layer(Operation* op) : op_(op), builder_(op), ownsWeights_(op->getOperand(1).hasOneUse()) {}

  unsigned biasIndex() const { return mlir::isa<hub::ConvTransposeOp>(op_) ? 3 : 2; }

  Value constant(llvm::ArrayRef<double> values, ShapeRef shape) {
    return builder_.constant(Tensor::ofReals(hub::dtypeOf(op_->getResult(0)), shape, values));
  }

  void scaleWeights(llvm::ArrayRef<double> factors, int64_t axis) {
    const Value weights = op_->getOperand(1);
    Shape shape(hub::rankOf(weights), 1);
    shape[axis] = std::ssize(factors);
    op_->setOperand(1, builder_.map(Fn::Mul, {weights, constant(factors, shape)}));
  }

  Operation* op_;
  Builder builder_;
  bool ownsWeights_;
};

Value asDense(hub::MatmulOp op, Builder& builder) {
  if (!hub::isConstant(op.getRhs()) || hub::hasQuantizedTypes(op)) return {};
  const ShapeRef shape = hub::shapeOf(op.getRhs());
  const bool keepsRank = hub::hasRank(op.getLhs()) && hub::rankOf(op.getLhs()) >= std::ssize(shape);
  if (elementCount(shape.drop_back(2)) != 1 || !(keepsRank || hasStaticShapes(op))) return {};
  const Value weights = builder.transpose(builder.reshape(op.getRhs(), shape.take_back(2)), {1, 0});
  const Value product = builder.dense(op.getLhs(), weights, {}, hub::elementTypeOf(op), op.getInputZeroPoint());
  return keepsRank ? product : builder.reshape(product, hub::shapeOf(op));
}

} // namespace

void foldScales(mlir::ModuleOp module, const Options&) {
  for (Operation* op : opsIn(module))
    if (std::optional<Layer> layer = Layer::of(op)) {
      layer->absorbReaders();
      layer->absorbInputScale();
    }
}

void useDense(mlir::ModuleOp module, const Options&) { rewriteEach<hub::MatmulOp>(module, asDense); }

} // namespace tensmith::passes
