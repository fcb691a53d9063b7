#include "passes/quantizer/Retype.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/RecurrentOps.h"
#include "passes/Rewrite.h"
#include "passes/quantizer/Names.h"

namespace tensmith::passes {
namespace {

using hub::Builder;
using hub::Fn;
using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;

void setElement(Value value, mlir::Type element) {
  value.setType(mlir::cast<mlir::TensorType>(value.getType()).clone(element));
}

/// Builds just after `value` is made, which is before all its uses.
Builder after(Value value) {
  mlir::OpBuilder ir(value.getContext());
  ir.setInsertionPointAfterValue(value);
  return {ir, value.getLoc()};
}

/// A Quantize or a Dequantize, as a node of its own.
Value conversion(Value value, mlir::Type element) {
  const bool toFloat = element.isF32();
  Builder builder = after(value);
  builder.location =
      hub::nodeLocation(value.getContext(), nameOfTensor(value) + (toFloat ? "/dequantize" : "/quantize"),
                        toFloat ? "DEQUANTIZE" : "QUANTIZE");
  return builder.map(toFloat ? Fn::Dequantize : Fn::Quantize, value, element);
}

std::vector<double> realsOf(Value bias, int64_t count) {
  std::vector<double> reals(count);
  if (const Tensor tensor = hub::constantOf(bias)) llvm::copy(tensor.values<float>(), reals.begin());
  return reals;
}

/// The scale that each channel's weights need so that its bias leaves half of an i32 for the sum.
std::vector<double> leastScales(llvm::ArrayRef<double> bias, const Grid& input) {
  // TFLite's kernels for 16 bits take sums of 48.
  const double largest = input.type == DType::I16 ? 0x1p45 : 0x1p30;
  std::vector<double> scales;
  for (const double entry : bias) scales.push_back(std::abs(entry) / input.scale / largest);
  return scales;
}

Value quantizedBias(Builder& builder, llvm::ArrayRef<double> bias, const Grid& input, const RoundedWeights& weights) {
  std::vector<double> scales = weights.scales;
  for (double& scale : scales) scale = static_cast<float>(scale * input.scale);
  const DType type = input.type == DType::I16 ? DType::I64 : DType::I32;
  const Interval bounds = type == DType::I32 ? Interval{-INT32_MAX, INT32_MAX} : Interval{-0x1p47, 0x1p47};
  std::vector<int64_t> stored;
  for (const auto [channel, entry] : llvm::enumerate(bias))
    stored.push_back(std::llround(bounds.hold(entry / (weights.scaleOf(static_cast<int64_t>(channel)) * input.scale))));
  // No quantised type is as wide as an i64.
  return builder.constant(Tensor::ofIntegers(type, std::ssize(stored), stored),
                          type == DType::I32 ? symmetricType(builder.ir.getContext(), type, scales) : mlir::Type());
}

/// Takes from each bias what the rounding of its weights adds to the result on average.
void correctBias(Operation* op, const Tensor& reals, const RoundedWeights& weights, llvm::ArrayRef<double> means,
                 llvm::MutableArrayRef<double> bias) {
  const int64_t depth = reals.shape().back();
  const int64_t groups = std::ssize(means) / depth;
  const int64_t taps = reals.count() / std::ssize(bias) / depth;
  // Each result of a transposed convolution meets only some of the taps.
  auto transposed = mlir::dyn_cast<hub::ConvTransposeOp>(op);
  const double share = transposed ? 1.0 / static_cast<double>(elementCount(transposed.getStrides())) : 1.0;
  const float* real = reals.values<float>().data();
  const int8_t* stored = weights.stored.values<int8_t>().data();
  for (int64_t channel = 0; channel < std::ssize(bias); ++channel) {
    const double* mean = &means[channel / (std::ssize(bias) / groups) * depth];
    const double scale = weights.scaleOf(channel);
    double added = 0;
    for (int64_t tap = 0; tap < taps; ++tap)
      for (int64_t i = 0; i < depth; ++i) added += (*stored++ * scale - *real++) * mean[i];
    bias[channel] -= added * share;
  }
}

class Retyper {
public:
  Retyper(const Recipe& recipe, const Choice& choice, const Grids& grids, const Observations& observations)
      : recipe_(recipe), choice_(choice), grids_(grids), observations_(observations) {}

  void run(mlir::ModuleOp module) {
    llvm::SmallVector<Value> produced(choice_.inputs());
    for (Operation* op : choice_.ops()) llvm::append_range(produced, llvm::make_filter_range(op->getResults(), isReal));
    // These read the operands as they are, so they come before any is replaced.
    for (Operation* op : choice_.ops()) {
      if (isWeighted(op)) quantizeWeights(op);
      if (auto lstm = mlir::dyn_cast<hub::LstmOp>(op)) quantizeGates(lstm);
    }
    std::vector<mlir::OpOperand*> floatUses;
    for (const Value value : produced) {
      for (mlir::OpOperand& use : value.getUses())
        if (choice_.activationAt(use) == nullptr && !mlir::isa<hub::ShapeOfOp>(use.getOwner()))
          floatUses.push_back(&use);
      setElement(value, grids_.at(value).elementType(value.getContext()));
    }
    for (mlir::OpOperand* use : floatUses) use->set(as(use->get(), mlir::Float32Type::get(module.getContext())));
    for (Operation* op : choice_.ops())
      for (const Activation& activation : choice_.ruleFor(op).activations) connect(op, activation);
    for (const llvm::ArrayRef<Value> reads : choice_.variables()) {
      auto variable = module.lookupSymbol<hub::VariableOp>(reads[0].getDefiningOp<hub::ReadOp>().getVariable());
      variable.setType(mlir::cast<mlir::TensorType>(variable.getType()).clone(hub::elementTypeOf(reads[0])));
    }
    for (Operation* op : choice_.ops()) finish(op);
    for (FuncOp function : module.getOps<FuncOp>())
      if (function.isPublic()) setInterface(function);
  }

private:
  Value as(Value value, mlir::Type element) {
    if (hub::elementTypeOf(value) == element) return value;
    Value& converted = conversions_[{value, element}];
    return converted ? converted : converted = conversion(value, element);
  }

  Value as(Value value, const Grid& grid) {
    const mlir::Type element = grid.elementType(value.getContext());
    if (!hub::isConstant(value)) return as(value, element);
    Value& converted = conversions_[{value, element}];
    return converted ? converted : converted = after(value).constant(grid.store(hub::constantOf(value)), element);
  }

  Grid gridOf(Value value, bool symmetric = false) const {
    const Tensor constant = hub::constantOf(value);
    return constant ? Grid::covering(extremesOf(constant).value_or(Interval()), choice_.type(), symmetric)
                    : grids_.at(value);
  }

  void connect(Operation* op, const Activation& activation) {
    mlir::OpOperand& use = *activation.use;
    const bool ownGrid = activation.tie == Tie::Free || activation.tie == Tie::Fused;
    use.set(as(use.get(), ownGrid ? gridOf(use.get(), mlir::isa<hub::MatmulOp>(op)) : grids_.at(activation.result)));
  }

  /// Layers that share weights go on sharing them.
  Value shared(Value reals, const RoundedWeights& weights) {
    Value& built = conversions_[{reals, symmetricType(reals.getContext(), DType::I8, weights.scales)}];
    Builder builder = after(reals);
    return built ? built : built = weights.build(builder);
  }

  void quantizeWeights(Operation* op) {
    const Tensor reals = hub::constantOf(op->getOperand(1));
    const Grid input = gridOf(op->getOperand(0));
    std::vector<double> bias = realsOf(biasOf(op), reals.shape().front());
    const bool perChannel = recipe_.perChannel && (recipe_.perChannelDense || !mlir::isa<hub::DenseOp>(op));
    const auto weights = RoundedWeights::of(reals, perChannel, recipe_.refine, leastScales(bias, input));
    if (const auto seen = observations_.find(op->getOperand(0)); recipe_.refine && seen != observations_.end())
      if (const std::vector<double> means = seen->second.channelMeans(); !means.empty() && seen->second.isFinite())
        correctBias(op, reals, weights, means, bias);
    Builder builder(op);
    op->setOperand(1, shared(op->getOperand(1), weights));
    biases_[op] = quantizedBias(builder, bias, input, weights);
  }

  void quantizeGates(hub::LstmOp op) {
    Builder builder(op);
    const Grid input = gridOf(op.getInput());
    for (auto [gate, operand] : llvm::enumerate(op.getInputWeightsMutable())) {
      const Tensor reals = hub::constantOf(operand.get());
      const std::vector<double> bias =
          realsOf(op.getBiases().empty() ? Value() : op.getBiases()[gate], reals.shape()[0]);
      const auto weights = RoundedWeights::of(reals, /*perChannel=*/false, /*search=*/false, leastScales(bias, input));
      operand.set(shared(operand.get(), weights));
      gateBiases_[op].push_back(quantizedBias(builder, bias, input, weights));
    }
    for (mlir::OpOperand& operand : op.getRecurrentWeightsMutable())
      operand.set(shared(operand.get(), RoundedWeights::of(hub::constantOf(operand.get()), false, false)));
    // Without normalisation, nothing reads the types of the gates' sums.
    llvm::SmallVector<mlir::Type> types(4, Grid{0x1p-12F, 0, DType::I16}.elementType(op.getContext()));
    types.push_back(grids_.at(op.getSequence()).elementType(op.getContext()));
    op.setIntermediatesAttr(builder.ir.getTypeArrayAttr(types));
  }

  /// The edits that move operands or erase ops, which the choice points at.
  void finish(Operation* op) {
    if (const Value bias = biases_.lookup(op)) {
      if (biasOf(op)) op->eraseOperand(op->getNumOperands() - 1);
      op->insertOperands(op->getNumOperands(), bias);
    } else if (auto lstm = mlir::dyn_cast<hub::LstmOp>(op)) {
      lstm.getBiasesMutable().assign(gateBiases_[op]);
    } else if (const std::optional<Interval> bounds = boundsOf(op); bounds && !isRelu(op)) {
      replaceByBounds(op, *bounds);
    } else if (auto composite = mlir::dyn_cast<hub::CompositeOp>(op)) {
      retypeDecomposition(composite);
    }
  }

  /// Of a clamp or a FakeQuant, there remains only what saturation does not do by itself.
  void replaceByBounds(Operation* op, Interval bounds) {
    const Grid grid = grids_.at(op->getResult(0));
    Builder builder(op);
    Value value = op->getOperand(0);
    const auto bound = [&](Fn fn, double limit) {
      const Tensor stored = grid.store(Tensor::ofReals(DType::F32, {}, limit));
      value = builder.map(fn, {value, builder.constant(stored, hub::elementTypeOf(value))});
    };
    if (bounds.low > grid.span().low + 1.5 * grid.scale) bound(Fn::Maximum, bounds.low);
    if (bounds.high < grid.span().high - 1.5 * grid.scale) bound(Fn::Minimum, bounds.high);
    // The tensor keeps the name of the values that it now holds.
    if (Operation* producer = value.getDefiningOp(); producer && value.hasOneUse() && value == op->getOperand(0))
      producer->setLoc(
          hub::nodeLocation(op->getContext(), hub::nodeName(op->getLoc()), hub::nodeKind(producer->getLoc())));
    op->getResult(0).replaceAllUsesWith(value);
    op->erase();
  }

  void retypeDecomposition(hub::CompositeOp op) {
    mlir::Block& block = op.getDecomposition().front();
    const mlir::Type element = hub::elementTypeOf(op.getResult(0));
    const bool moves = choice_.ruleFor(op).follows;
    if (moves)
      for (Operation& inner : block)
        for (const Value result : llvm::make_filter_range(inner.getResults(), isReal)) setElement(result, element);
    for (auto [argument, input] : llvm::zip(block.getArguments(), op.getInputs())) {
      if (!isReal(argument)) continue;
      setElement(argument, hub::elementTypeOf(input));
      if (moves) continue;
      const Value real = after(argument).map(Fn::Dequantize, argument, mlir::Float32Type::get(op.getContext()));
      argument.replaceAllUsesExcept(real, real.getDefiningOp());
    }
    if (!moves)
      block.back().setOperand(0, Builder(&block.back()).map(Fn::Quantize, block.back().getOperand(0), element));
  }

  /// uint8 is only for the ends of a model: the same scale, with the zero point 128 higher.
  void setInterface(FuncOp function) {
    const auto asUnsigned = [](Value value) {
      const auto type = mlir::cast<mlir::quant::UniformQuantizedType>(hub::elementTypeOf(value));
      return Grid{static_cast<float>(type.getScale()), type.getZeroPoint() + 128, DType::U8}.elementType(
          value.getContext());
    };
    if (recipe_.outputType == DType::U8)
      for (mlir::OpOperand& output : function.front().back().getOpOperands())
        if (hub::isQuantized(output.get())) output.set(conversion(output.get(), asUnsigned(output.get())));
    if (recipe_.inputType == DType::U8)
      for (Value input : llvm::make_filter_range(function.getArguments(), hub::isQuantized)) {
        const mlir::Type inner = hub::elementTypeOf(input);
        setElement(input, asUnsigned(input));
        const Value converted = conversion(input, inner);
        input.replaceAllUsesExcept(converted, converted.getDefiningOp());
      }
    updateSignature(function);
  }

  const Recipe& recipe_;
  const Choice& choice_;
  const Grids& grids_;
  const Observations& observations_;
  llvm::DenseMap<std::pair<Value, mlir::Type>, Value> conversions_;
  llvm::DenseMap<Operation*, Value> biases_;
  llvm::DenseMap<Operation*, Values> gateBiases_;
};

} // namespace

void retype(mlir::ModuleOp module, const Recipe& recipe, const Choice& choice, const Grids& grids,
            const Observations& observations) {
  Retyper(recipe, choice, grids, observations).run(module);
}

} // namespace tensmith::passes
