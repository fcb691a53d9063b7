// The schemes that only narrow weights, and need no calibration.
#include "dialects/hub/Constants.h"
#include "dialects/hub/RecurrentOps.h"
#include "passes/Rewrite.h"
#include "passes/quantizer/Retype.h"
#include "reference/Evaluator.h"

namespace tensmith::passes {
namespace {

using hub::Builder;
using mlir::Operation;
using mlir::Value;

/// Below these counts, what is saved does not pay for the op that widens the weights, or for the loss.
constexpr int64_t kLeastHalves = 128;
constexpr int64_t kLeastBytes = 1024;

/// Of a constant of finite floats; 0 for anything else.
int64_t narrowableCount(Value value, double largest = HUGE_VAL) {
  const Tensor reals = value && isReal(value) ? hub::constantOf(value) : Tensor();
  const std::optional<Interval> extremes = reals ? extremesOf(reals) : std::nullopt;
  return extremes && std::max(-extremes->low, extremes->high) <= largest ? reals.count() : 0;
}

bool takesHalves(mlir::OpOperand& use) {
  constexpr double kLargestHalf = 65504;
  Operation* op = use.getOwner();
  if (!isWeighted(op) || use.getOperandNumber() == 0 || !isReal(use.get()))
    return !mlir::isa<hub::AssignOp>(op) && narrowableCount(use.get(), kLargestHalf) >= kLeastHalves;
  // XNNPACK refuses a layer whose weights and bias differ in width.
  return narrowableCount(op->getOperand(1), kLargestHalf) >= kLeastHalves &&
         (!biasOf(op) || narrowableCount(biasOf(op), kLargestHalf) > 0);
}

void useHalves(mlir::ModuleOp module, const llvm::DenseSet<Operation*>& kept) {
  llvm::MapVector<Operation*, llvm::SmallVector<mlir::OpOperand*>> uses;
  for (hub::ConstantOp constant : opsIn<hub::ConstantOp>(module))
    for (mlir::OpOperand& use : constant->getUses())
      if (!kept.contains(use.getOwner()) && takesHalves(use)) uses[constant].push_back(&use);
  for (const auto& [constant, narrowed] : uses) {
    Builder builder(constant);
    const Value halves = builder.constant(reference::convert(hub::constantOf(constant->getResult(0)), DType::F16));
    const Value widened = builder.cast(halves, DType::F32);
    for (mlir::OpOperand* use : narrowed) use->set(widened);
  }
}

/// TFLite's dynamic-range form: int8 weights, and float inputs that the kernel quantises.
class DynamicRange {
public:
  explicit DynamicRange(const Recipe& recipe) : recipe_(recipe) {}

  void visit(Operation* op) {
    if (isWeighted(op) || mlir::isa<hub::MatmulOp>(op)) return visitContraction(op);
    if (auto gather = mlir::dyn_cast<hub::GatherOp>(op)) return visitTable(gather);
    llvm::TypeSwitch<Operation*>(op).Case<hub::LstmOp, hub::GruOp, hub::RnnOp>([&](auto layer) { visitLayer(layer); });
  }

private:
  Value rounded(Value weights, bool perChannel) {
    Value& built = built_[{weights, perChannel ? 1 : 0}];
    Builder builder(weights.getDefiningOp());
    return built ? built
                 : built = RoundedWeights::of(hub::constantOf(weights), perChannel, recipe_.refine).build(builder);
  }

  void visitContraction(Operation* op) {
    const Value weights = op->getOperand(1);
    if (narrowableCount(weights) < kLeastBytes || hub::rankOf(weights) > 4) return;
    auto conv = mlir::dyn_cast<hub::ConvOp>(op);
    const bool grouped = conv && conv.getGroups() > 1;
    const bool wanted = recipe_.perChannel && (recipe_.perChannelDense || !mlir::isa<hub::DenseOp>(op));
    // The kernels for depthwise and grouped convolutions take nothing but a scale for each channel.
    op->setOperand(1, rounded(weights, grouped || (wanted && !mlir::isa<hub::MatmulOp>(op))));
    // A convolution has no option for it: its kernel centres the input if the scales differ.
    const auto type = mlir::dyn_cast<mlir::quant::UniformQuantizedPerAxisType>(hub::elementTypeOf(op->getOperand(1)));
    if (conv ? grouped || (type && !llvm::all_equal(type.getScales())) : !mlir::isa<hub::ConvTransposeOp>(op))
      op->setAttr("asymmetric", mlir::UnitAttr::get(op->getContext()));
  }

  void visitTable(hub::GatherOp op) {
    if (narrowableCount(op.getInput()) < kLeastBytes) return;
    Builder builder(op);
    const Value table = rounded(op.getInput(), /*perChannel=*/false);
    const Value rows =
        builder.make<hub::GatherOp>(hub::elementTypeOf(table), table, op.getIndices(), op.getAxis(), op.getBatchDims());
    op.replaceAllUsesWith(builder.map(hub::Fn::Dequantize, rows, builder.type(DType::F32)));
  }

  /// A kernel takes either all its matrices as integers, or none.
  template <class Op>
  void visitLayer(Op op) {
    llvm::SmallVector<mlir::OpOperand*> matrices;
    const auto add = [&](mlir::MutableOperandRange operands) {
      for (mlir::OpOperand& operand : operands) matrices.push_back(&operand);
    };
    add(op.getInputWeightsMutable());
    add(op.getRecurrentWeightsMutable());
    if constexpr (requires { op.getAuxWeights(); }) add(op.getAuxWeightsMutable());
    if constexpr (requires { op.getProjection(); }) {
      add(op.getProjectionMutable());
      add(op.getPeepholesMutable());
    }
    const auto counts = llvm::map_to_vector(matrices, [](mlir::OpOperand* use) { return narrowableCount(use->get()); });
    if (llvm::is_contained(counts, 0) || llvm::sum_of(counts) < kLeastBytes) return;
    for (mlir::OpOperand* use : matrices) use->set(rounded(use->get(), /*perChannel=*/false));
    op.setAsymmetric(true);
  }

  const Recipe& recipe_;
  llvm::DenseMap<std::pair<Value, int>, Value> built_;
};

} // namespace

void narrowWeights(mlir::ModuleOp module, const Recipe& recipe, const llvm::DenseSet<Operation*>& kept) {
  if (recipe.scheme == Scheme::F16) return useHalves(module, kept);
  DynamicRange form(recipe);
  for (Operation* op : opsIn(module))
    if (!kept.contains(op) && !op->getParentOfType<hub::CompositeOp>()) form.visit(op);
}

} // namespace tensmith::passes
