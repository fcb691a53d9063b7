#include "passes/SizeSources.h"

#include "dialects/hub/Builder.h"
#include "dialects/hub/ShapeRule.h"
#include "dialects/hub/Signature.h"
#include "passes/Pipeline.h"
#include "passes/Rewrite.h"

#include <bit>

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

/// Also leaves in `reached` all values on the way.
llvm::DenseSet<Value> traceSizes(mlir::func::FuncOp function, llvm::SetVector<Value>& reached) {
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

/// A bit for each entry that a slice of a short vector takes; all bits for any other op.
uint32_t entriesTakenBy(mlir::Operation* op) {
  if (!mlir::isa<hub::SliceOp, hub::DynamicSliceOp>(op) || !hub::hasStaticShape(op->getResult(0))) return UINT32_MAX;
  auto slice = mlir::dyn_cast<hub::SliceOp>(op);
  const hub::MaybeShape start = hub::knownEntries(op->getOperand(1));
  const ShapeRef count = hub::shapeOf(op->getResult(0));
  if (count.size() != 1 || !start || start->size() != 1 || start->front() < 0 || start->front() > hub::kMaxEntries ||
      (slice && slice.getStrides()[0] != 1))
    return UINT32_MAX;
  return ((uint32_t{1} << count[0]) - 1) << start->front();
}

/// The entries of a short vector that lead to the values in `reached`.
uint32_t entriesReached(Value vector, const llvm::SetVector<Value>& reached) {
  uint32_t entries = 0;
  for (llvm::SmallVector<Value> copies{vector}; !copies.empty();)
    for (mlir::OpOperand& use : copies.pop_back_val().getUses()) {
      mlir::Operation* op = use.getOwner();
      if (hub::decidesShape(use) || op->getNumRegions() != 0 || mlir::isa<hub::YieldOp>(op)) return UINT32_MAX;
      if (llvm::none_of(op->getResults(), [&](Value result) { return reached.contains(result); })) continue;
      if (use.getOperandNumber() != 0) return UINT32_MAX;
      auto map = mlir::dyn_cast<hub::MapOp>(op);
      if (mlir::isa<hub::LabelOp, hub::ReshapeOp>(op) || (map && map.getFn() == hub::Fn::Cast))
        copies.push_back(op->getResult(0));
      else
        entries |= entriesTakenBy(op);
    }
  return entries;
}

} // namespace

llvm::DenseSet<Value> sizeSources(mlir::func::FuncOp function) {
  llvm::SetVector<Value> reached;
  return traceSizes(function, reached);
}

std::vector<uint32_t> decidingEntries(mlir::func::FuncOp entry) {
  llvm::SetVector<Value> reached;
  traceSizes(entry, reached);
  std::vector<uint32_t> masks(entry.getNumArguments());
  for (const unsigned position : shapeDecidingInputs(entry)) {
    const Value input = entry.getArgument(position);
    if (entry.getArgAttr(position, hub::kWantedAttribute) || !hub::hasStaticShape(input) || hub::rankOf(input) != 1)
      continue;
    const uint32_t entries = entriesReached(input, reached);
    if (std::popcount(entries) < hub::shapeOf(input)[0]) masks[position] = entries;
  }
  return masks;
}

void fixEntries(mlir::BlockArgument argument, uint32_t entries, const Tensor& value) {
  const auto uses = llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
  hub::Builder builder(mlir::OpBuilder::atBlockBegin(argument.getOwner()), argument.getLoc());
  llvm::SmallVector<Value> parts;
  for (int64_t i = 0; i < value.count(); ++i)
    parts.push_back(((entries >> i) & 1) != 0
                        ? builder.constant(Tensor::ofIntegers(value.type(), {1}, {value.integerAt(i)}))
                        : builder.sliceAxis(argument, 0, i, i + 1));
  const Value joined = builder.concat(parts, 0);
  for (mlir::OpOperand* use : uses) use->set(joined);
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
