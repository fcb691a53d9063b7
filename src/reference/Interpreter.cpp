#include "reference/Interpreter.h"

#include "dialects/hub/Inlining.h"
#include "dialects/hub/Nodes.h"
#include "dialects/hub/Shapes.h"
#include "dialects/hub/Types.h"
#include "reference/Evaluator.h"
#include "reference/InPlace.h"

#include <llvm/ADT/DenseMap.h>
#include <mlir/IR/SymbolTable.h>
#include <mlir/IR/TypeUtilities.h>

namespace tensmith::reference {
namespace {

const Evaluator* evaluatorFor(mlir::Operation* op) {
  static const auto evaluators = [] {
    llvm::DenseMap<mlir::TypeID, Evaluator> byOp;
    for (const auto family : {
             contractionEvaluators,
             elementwiseEvaluators,
             fourierEvaluators,
             indexingEvaluators,
             layoutEvaluators,
             randomEvaluators,
             reductionEvaluators,
             resizeEvaluators,
             routineEvaluators,
             searchEvaluators,
             suppressionEvaluators,
         })
      for (const Evaluator& row : family()) byOp[row.op] = row;
    return byOp;
  }();
  const auto found = evaluators.find(op->getName().getTypeID());
  return found == evaluators.end() ? nullptr : &found->second;
}

/// Whether an op on quantised tensors means the same on their stored integers.
bool ignoresQuantization(mlir::Operation* op) {
  using namespace hub;
  if (mlir::isa<ConstantOp, ShapeOfOp, BitcastOp>(op)) return true;
  if (mlir::isa<ConcatOp>(op))
    return llvm::all_of(op->getOperands(),
                        [&](mlir::Value input) { return elementTypeOf(input) == elementTypeOf(op->getResult(0)); });
  return mlir::isa<LabelOp, ReshapeOp, TransposeOp, BroadcastOp, SliceOp, DynamicSliceOp, GatherOp, GatherNdOp>(op) &&
         isQuantized(op->getResult(0));
}

void checkArguments(mlir::func::FuncOp function, llvm::ArrayRef<Tensor> arguments) {
  if (function.isExternal()) fail("the function '{}' has no body", function.getName());
  if (arguments.size() != function.getNumArguments())
    fail("'{}' takes {} arguments, but is given {}", function.getName(), function.getNumArguments(), arguments.size());
  for (auto [index, argument, given] : llvm::enumerate(function.getArguments(), arguments))
    if (given.type() != hub::dtypeOf(argument) ||
        (hub::hasRank(argument) && mlir::failed(mlir::verifyCompatibleShape(hub::shapeOf(argument), given.shape()))))
      fail("argument {} of '{}' is {}, but is given {}", index, function.getName(), argument.getType(),
           given.describe());
}

bool isTrue(const Tensor& condition) {
  if (condition.count() != 1) fail("the condition must have one element, but is {}", condition.describe());
  return condition.values<bool>()[0];
}

/// One activation of a function.
class Frame {
public:
  Frame(const Hooks& hooks, mlir::SymbolTableCollection& symbols, int depth)
      : hooks_(hooks), symbols_(symbols), depth_(depth) {}

  Tensors run(mlir::Region& region, llvm::ArrayRef<Tensor> arguments) {
    mlir::Block& block = region.front();
    define(block.getArguments(), arguments);
    for (mlir::Operation& op : block.without_terminator())
      define(op.getResults(), hub::atNode(&op, [&] { return step(&op, operandsOf(&op)); }));
    return operandsOf(&block.back());
  }

private:
  /// A tensor is let go after its last use. Uses from nested regions may repeat, so they are never counted off.
  struct Slot {
    Tensor tensor;
    int64_t usesLeft;
  };

  void define(mlir::ValueRange values, llvm::ArrayRef<Tensor> tensors) {
    for (auto [value, tensor] : llvm::zip(values, tensors))
      if (!value.use_empty()) slots_[value] = {tensor, std::distance(value.use_begin(), value.use_end())};
  }

  Tensors operandsOf(mlir::Operation* op) {
    Tensors tensors;
    tensors.reserve(op->getNumOperands());
    for (mlir::Value operand : op->getOperands()) {
      Slot& slot = slots_[operand];
      tensors.push_back(slot.tensor);
      if (operand.getParentBlock() == op->getBlock() && --slot.usesLeft == 0) slots_.erase(operand);
    }
    return tensors;
  }

  Tensors step(mlir::Operation* op, Tensors operands) {
    if (auto loop = mlir::dyn_cast<hub::WhileOp>(op)) return repeat(loop, std::move(operands));
    if (auto branch = mlir::dyn_cast<hub::IfOp>(op))
      return run(isTrue(operands[0]) ? branch.getThenBranch() : branch.getElseBranch(), {});
    if (auto composite = mlir::dyn_cast<hub::CompositeOp>(op)) return run(composite.getDecomposition(), operands);
    if (auto call = mlir::dyn_cast<mlir::func::CallOp>(op)) return this->call(call, operands);
    auto check = mlir::dyn_cast<hub::CheckOp>(op);
    if (check && llvm::is_contained(operands[0].values<bool>(), false)) fail("{}", check.getMessage());
    Tensors results = check ? Tensors() : inPlace_.contains(op) ? updateInPlace(op, operands) : evaluate(op, operands);
    if (hooks_.opDone) hooks_.opDone(op, results);
    return results;
  }

  Tensors repeat(hub::WhileOp loop, Tensors carried) {
    const llvm::SmallVector<mlir::Operation*> updates = soleUpdatesIn(loop);
    for (mlir::Operation* update : updates) inPlace_.erase(update);
    while (isTrue(run(loop.getCondition(), carried)[0])) {
      carried = run(loop.getBody(), carried);
      inPlace_.insert_range(updates);
    }
    return carried;
  }

  static Tensors updateInPlace(mlir::Operation* update, llvm::ArrayRef<Tensor> operands) {
    hub::resultShapes(update, operands);
    return {overwrite(update, operands)};
  }

  Tensors call(mlir::func::CallOp op, llvm::ArrayRef<Tensor> arguments) {
    auto callee = symbols_.lookupNearestSymbolFrom<mlir::func::FuncOp>(op, op.getCalleeAttr());
    if (!callee) fail("there is no function '{}'", op.getCallee());
    hub::checkCallDepth(depth_ + 1);
    checkArguments(callee, arguments);
    if (hooks_.call)
      if (std::optional<Tensors> results = callHook(callee, arguments)) return std::move(*results);
    return Frame(hooks_, symbols_, depth_ + 1).run(callee.getBody(), arguments);
  }

  /// The callee stands for many nodes, so its errors name their own.
  std::optional<Tensors> callHook(mlir::func::FuncOp callee, llvm::ArrayRef<Tensor> arguments) const {
    try {
      return hooks_.call(callee, arguments);
    } catch (const Error& error) {
      throw hub::NodeError(error.what());
    }
  }

  const Hooks& hooks_;
  mlir::SymbolTableCollection& symbols_;
  int depth_;
  llvm::SmallDenseMap<mlir::Value, Slot, 8> slots_;
  llvm::DenseSet<mlir::Operation*> inPlace_;
};

} // namespace

Tensor Evaluation::operator[](mlir::Value operand) const {
  return operand ? operands[llvm::find(op->getOperands(), operand) - op->operand_begin()] : Tensor();
}

DType Evaluation::resultType(unsigned index) const { return hub::dtypeOf(op->getResult(index)); }

Tensors run(mlir::func::FuncOp function, llvm::ArrayRef<Tensor> arguments, const Hooks& hooks) {
  checkArguments(function, arguments);
  mlir::SymbolTableCollection symbols;
  return Frame(hooks, symbols, 0).run(function.getBody(), arguments);
}

bool canEvaluate(mlir::Operation* op) {
  return evaluatorFor(op) != nullptr && (!hub::hasQuantizedTypes(op) || ignoresQuantization(op));
}

Tensors evaluate(mlir::Operation* op, llvm::ArrayRef<Tensor> operands) {
  return hub::atNode(op, [&] {
    if (!canEvaluate(op)) fail("{} must be lowered before the interpreter can run it", op->getName().getStringRef());
    return evaluatorFor(op)->apply({op, operands, hub::resultShapes(op, operands)});
  });
}

} // namespace tensmith::reference
