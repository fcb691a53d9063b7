#include "import/tensorflow/Dimensions.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Types.h"
#include "import/Sizes.h"

namespace tensmith::import::flow {
namespace {

using mlir::Value;
using MaybeDimension = std::optional<Dimension>;

/// Bounds one query, and with it the depth of the recursion.
constexpr int kMaxVisits = 1024;

/// The dimension that an entry of a vector of sizes holds.
MaybeDimension entryOf(Value sizes, int64_t entry) {
  for (int visits = 0; visits < kMaxVisits && hub::hasStaticShape(sizes) && hub::rankOf(sizes) <= 1; ++visits) {
    mlir::Operation* op = sizes.getDefiningOp();
    if (op == nullptr) break;
    if (mlir::isa<hub::ShapeOfOp>(op)) return Dimension{op->getOperand(0), entry};
    auto map = mlir::dyn_cast<hub::MapOp>(op);
    unsigned operand = 0;
    if (mlir::isa<hub::SliceOp, hub::GatherOp>(op)) {
      const Tensor from = hub::constantOf(op->getOperand(1));
      auto slice = mlir::dyn_cast<hub::SliceOp>(op);
      if (!from || (slice && from.integerAt(0) < 0)) break;
      entry = slice ? from.integerAt(0) + entry * slice.getStrides()[0] : from.integerAt(entry);
    } else if (mlir::isa<hub::ConcatOp>(op)) {
      while (entry >= hub::shapeOf(op->getOperand(operand))[0]) entry -= hub::shapeOf(op->getOperand(operand++))[0];
    } else if (!mlir::isa<hub::ReshapeOp>(op) && !(map && map.getFn() == hub::Fn::Cast)) {
      break;
    }
    sizes = op->getOperand(operand);
  }
  return std::nullopt;
}

bool takesWholeAxis(hub::SliceOp slice, int64_t axis) {
  const Tensor begin = hub::constantOf(slice.getBegin()), end = hub::constantOf(slice.getEnd());
  return begin && end && begin.integerAt(axis) == 0 && end.integerAt(axis) == kPastEnd && slice.getStrides()[axis] == 1;
}

/// The dimensions of operands, any of which equals this one of the op's result.
llvm::SmallVector<Dimension> sourcesOf(mlir::Operation* op, int64_t axis) {
  using namespace hub;
  if (op->getNumResults() != 1 || op->getNumOperands() == 0 || !llvm::all_of(op->getOperands(), hasRank)) return {};
  const Value input = op->getOperand(0);
  const int64_t rank = rankOf(op->getResult(0));
  llvm::SmallVector<Dimension> sources;
  const auto add = [&](bool holds, Value operand, int64_t from) {
    if (holds && from >= 0) sources.push_back({operand, from});
  };
  if (mlir::isa<MapOp>(op))
    for (const Value operand : op->getOperands()) add(true, operand, axis - rank + rankOf(operand));
  if (auto concat = mlir::dyn_cast<ConcatOp>(op))
    for (const Value operand : op->getOperands()) add(std::cmp_not_equal(concat.getAxis(), axis), operand, axis);
  add(mlir::isa<SoftmaxOp, CumulateOp, UpdateSliceOp, ScatterNdOp>(op), input, axis);
  add(mlir::isa<DenseOp, MatmulOp>(op) && axis < rank - 1, input, axis - rank + rankOf(input));
  add(mlir::isa<ConvOp, ConvTransposeOp, PoolOp, ResizeOp>(op) && axis == 0, input, 0);
  if (auto transpose = mlir::dyn_cast<TransposeOp>(op)) add(true, input, transpose.getPermutation()[axis]);
  if (auto slice = mlir::dyn_cast<SliceOp>(op)) add(takesWholeAxis(slice, axis), input, axis);
  if (auto reduce = mlir::dyn_cast<ReduceOp>(op))
    add(!reduce.getAxes().empty() && axis < reduce.getAxes()[0], input, axis);
  if (auto gather = mlir::dyn_cast<GatherOp>(op); gather && gather.getBatchDims() == 0) {
    const int64_t first = gather.getAxis(), count = rankOf(gather.getIndices());
    add(axis < first, input, axis);
    add(axis < first + count, gather.getIndices(), axis - first);
    add(axis >= first + count, input, axis - count + 1);
  }
  if (mlir::isa<ReshapeOp, BroadcastOp>(op))
    if (const MaybeDimension entry = entryOf(op->getOperand(1), axis)) sources.push_back(*entry);
  return sources;
}

class Tracer {
public:
  Tracer(hub::WhileOp loop, const llvm::DenseMap<Value, Value>& next) : loop_(loop), next_(next) {}

  MaybeDimension trace(Dimension dimension) {
    auto [tensor, axis] = dimension;
    if (++visits_ > kMaxVisits || !hub::hasRank(tensor) || axis >= hub::rankOf(tensor) ||
        hub::shapeOf(tensor)[axis] != kFree)
      return std::nullopt;
    if (!loop_.getBody().isAncestor(tensor.getParentRegion())) return dimension;
    if (const auto argument = mlir::dyn_cast<mlir::BlockArgument>(tensor)) {
      // A carried dimension keeps its first size if, assuming that it does, the body keeps it.
      if (!next_.contains(argument)) return std::nullopt;
      if (assumed_.insert({argument, axis}).second && !trace({next_.at(argument), axis})) {
        assumed_.erase({argument, axis});
        return std::nullopt;
      }
      return Dimension{loop_.getOperand(argument.getArgNumber()), axis};
    }
    for (const Dimension source : sourcesOf(tensor.getDefiningOp(), axis))
      if (const MaybeDimension found = trace(source)) return found;
    return std::nullopt;
  }

private:
  hub::WhileOp loop_;
  const llvm::DenseMap<Value, Value>& next_;
  llvm::DenseSet<std::pair<Value, int64_t>> assumed_;
  int visits_ = 0;
};

} // namespace

MaybeDimension dimensionBefore(hub::WhileOp loop, const llvm::DenseMap<Value, Value>& next, Dimension inside) {
  return Tracer(loop, next).trace(inside);
}

} // namespace tensmith::import::flow
