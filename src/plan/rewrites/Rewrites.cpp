#include "plan/rewrites/Rewrites.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Halves.h"
#include "dialects/hub/Sampler.h"
#include "dialects/hub/Types.h"
#include "reference/Interpreter.h"

#include <mlir/IR/Dominance.h>

#include <mlir/Transforms/CSE.h>

namespace tensmith::plan {
namespace {

using namespace hub;

/// Kernels only move and convert the 16-bit floats.
mlir::Value widenHalves(Builder& builder, mlir::Operation* op, const Settings&) {
  return inFloat32(builder, op, [&](mlir::Value wide) { return folded(builder, wide); });
}

mlir::Value expandResizes(Builder& builder, mlir::Operation* op, const Settings&) {
  auto resize = mlir::dyn_cast<ResizeOp>(op);
  return resize ? expandResize(builder, resize) : mlir::Value();
}

// Each sees what those before it made. Factors are widened before a transposed convolution is split and before padding
// is added, so that widening happens once, in the producer's epilogue.
constexpr std::array kBeforeBands{
    widenHalves, repeatChannels, narrowSums, widenFactors, splitTransposedConvolution, expandReductions, expandResizes};
constexpr std::array kAfterBands{separatePadding, expandPad};

void applyEverywhere(mlir::func::FuncOp function, Rewrite* rewrite, const Settings& settings) {
  function.walk([&](mlir::Operation* op) {
    Builder builder(op);
    if (const mlir::Value replacement = rewrite(builder, op, settings)) {
      op->getResult(0).replaceAllUsesWith(replacement);
      op->erase();
    }
  });
}

void clean(mlir::func::FuncOp function) {
  mlir::IRRewriter rewriter(function.getContext());
  mlir::DominanceInfo dominance;
  mlir::eliminateCommonSubExpressions(rewriter, dominance, function);
  // In this order an op is seen after all that might use it, and after the ops in its regions.
  std::vector<mlir::Operation*> ops;
  function.getBody().walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation* op) { ops.push_back(op); });
  for (mlir::Operation* op : llvm::reverse(ops))
    if (op->use_empty() && !op->hasTrait<mlir::OpTrait::IsTerminator>() && mlir::isMemoryEffectFree(op)) op->erase();
  // Widening a value again for each user costs less than keeping the wide form in memory.
  function.walk([](MapOp map) {
    if (castGrowth(map) <= 0) return;
    for (mlir::OpOperand& use : llvm::make_early_inc_range(llvm::drop_begin(map->getUses())))
      if (use.getOwner()->getBlock() == map->getBlock())
        use.set(mlir::OpBuilder(use.getOwner()).clone(*map)->getResult(0));
  });
}

/// Preparing weights takes a few ops.
Tensor evaluateConstant(mlir::Value value, int depth = 8) {
  mlir::Operation* op = value.getDefiningOp();
  if (op == nullptr || isConstant(value)) return constantOf(value);
  if (depth == 0 || !mlir::isa<MapOp, ReshapeOp, TransposeOp, SliceOp, ConcatOp, BroadcastOp, BitcastOp>(op)) return {};
  reference::Tensors operands;
  for (const mlir::Value operand : op->getOperands()) {
    // Only look through what prepares weights, never into the model's own arithmetic.
    if (operand.getDefiningOp() != nullptr && !isConstant(operand) && operand.getLoc() != value.getLoc()) return {};
    if (!operands.emplace_back(evaluateConstant(operand, depth - 1))) return {};
  }
  return reference::evaluate(op, operands).front();
}

} // namespace

LoweredFunction::LoweredFunction(mlir::func::FuncOp function, const Settings& settings) : function_(function.clone()) {
  for (Rewrite* rewrite : kBeforeBands) applyEverywhere(*function_, rewrite, settings);
  llvm::DenseSet<mlir::Attribute> seen;
  function.walk([&](ConstantOp op) { seen.insert(op.getValue()); });
  function_->walk([&](ConstantOp op) {
    if (seen.insert(op.getValue()).second) madeConstants_.push_back(op.getValue());
  });
  // A batch is split into its images first, and then those into rows.
  for (const bool batches : {true, false}) {
    clean(*function_);
    splitIntoBands(body(), batches, settings);
  }
  for (Rewrite* rewrite : kAfterBands) applyEverywhere(*function_, rewrite, settings);
  clean(*function_);
}

LoweredFunction::~LoweredFunction() {
  for (const mlir::ElementsAttr constant : madeConstants_) releaseBlob(constant);
}

mlir::Value folded(Builder& builder, mlir::Value value) {
  if (!value || isConstant(value)) return value;
  const Tensor content = evaluateConstant(value);
  return content ? builder.constant(content) : value;
}

int64_t castGrowth(mlir::Operation* op) {
  auto map = mlir::dyn_cast<MapOp>(op);
  return map && map.getFn() == Fn::Cast ? sizeOf(dtypeOf(map.getResult())) - sizeOf(dtypeOf(map.getOperand(0))) : 0;
}

bool isDepthwise(ConvOp op) {
  const int64_t groups = op.getGroups();
  return groups > 1 && groups == shapeOf(op.getInput()).back() && groups == shapeOf(op.getResult()).back();
}

mlir::Value constantAlong(Builder& builder, const Tensor& vector, int64_t axis, int64_t rank) {
  Shape shape(rank, 1);
  shape[axis] = vector.count();
  return builder.constant(vector.reshaped(shape));
}

} // namespace tensmith::plan
