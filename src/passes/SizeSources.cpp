#include "passes/SizeSources.h"

#include "dialects/hub/ShapeRule.h"
#include "dialects/hub/Signature.h"
#include "passes/Pipeline.h"
#include "passes/Rewrite.h"

namespace tensmith::passes {
namespace {

using mlir::Value;

bool mayBeSizes(Value value) {
  if (hub::hasStaticShape(value)) return elementCount(hub::shapeOf(value)) <= hub::kMaxEntries;
  return !hub::hasRank(value) || hub::rankOf(value) == 1 || hub::shapeOf(value) == ShapeRef{kFree, 2};
}

/// A sum or a search is left out: it counts data, such as the tokens of a sentence, and code is not made for each.
bool computesSizes(mlir::Operation* op) {
  using namespace hub;
  auto reduce = mlir::dyn_cast<ReduceOp>(op);
  const bool fits = reduce ? reduce.getKind() == Reduce::Product
                           : mlir::isa<LabelOp, MapOp, RangeOp, ReshapeOp, TransposeOp, BroadcastOp, SliceOp, ConcatOp,
                                       PadOp, DynamicSliceOp, UpdateSliceOp, GatherOp, ScatterNdOp>(op);
  return fits && llvm::all_of(op->getOperands(), mayBeSizes);
}

/// The value that `value` stands for across the border of a region, or null.
Value acrossRegion(Value value) {
  const auto argument = mlir::dyn_cast<mlir::BlockArgument>(value);
  mlir::Operation* op = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  const unsigned index = argument ? argument.getArgNumber() : mlir::cast<mlir::OpResult>(value).getResultNumber();
  if (auto composite = mlir::dyn_cast<hub::CompositeOp>(op))
    return argument ? op->getOperand(index) : composite.getDecomposition().front().back().getOperand(index);
  auto loop = mlir::dyn_cast<hub::WhileOp>(op);
  return loop && isCarriedUnchanged(loop, index) ? op->getOperand(index) : Value();
}

} // namespace

llvm::DenseSet<Value> sizeSources(mlir::func::FuncOp function) {
  llvm::SetVector<Value> reached;
  function.walk([&](mlir::Operation* op) {
    for (mlir::OpOperand& operand : op->getOpOperands())
      if (hub::decidesShape(operand)) reached.insert(operand.get());
  });
  llvm::DenseSet<Value> sources;
  for (size_t i = 0; i < reached.size(); ++i) {
    mlir::Operation* op = reached[i].getDefiningOp();
    if (const Value same = acrossRegion(reached[i]))
      reached.insert(same);
    else if (op != nullptr && computesSizes(op))
      reached.insert_range(op->getOperands());
    else if (!mlir::isa_and_present<hub::ConstantOp, hub::ShapeOfOp>(op))
      sources.insert(reached[i]);
  }
  return sources;
}

std::vector<unsigned> shapeDecidingInputs(mlir::func::FuncOp entry) {
  const llvm::DenseSet<Value> sources = sizeSources(entry);
  std::vector<unsigned> positions;
  for (const mlir::BlockArgument argument : entry.getArguments())
    if (entry.getArgAttr(argument.getArgNumber(), hub::kWantedAttribute) ||
        (sources.contains(argument) && isInteger(hub::dtypeOf(argument)) && !hub::isQuantized(argument) &&
         mayBeSizes(argument)))
      positions.push_back(argument.getArgNumber());
  return positions;
}

} // namespace tensmith::passes
