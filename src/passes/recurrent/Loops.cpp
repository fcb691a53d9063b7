#include "passes/recurrent/Loops.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Shapes.h"
#include "dialects/hub/Types.h"

namespace tensmith::passes {
namespace {

using Positions = llvm::SmallVector<Position>;

/// How far an expression is followed.
constexpr int kMaxDepth = 8;

bool isIndexType(mlir::Value value) {
  return !hub::isQuantized(value) && (hub::dtypeOf(value) == DType::I32 || hub::dtypeOf(value) == DType::I64);
}

Positions positionsIn(mlir::Value value, int depth);

Positions positionsInMap(hub::MapOp map, int depth) {
  const mlir::ValueRange inputs = map.getInputs();
  if (map.getFn() == hub::Fn::Cast && sizeOf(hub::dtypeOf(inputs[0])) <= sizeOf(hub::dtypeOf(map.getResult())))
    return positionsIn(inputs[0], depth);
  if (map.getFn() != hub::Fn::Add) return {};
  const Positions left = positionsIn(inputs[0], depth);
  const Positions right = positionsIn(inputs[1], depth);
  if (left.size() != 1 || right.size() != 1 || (left[0].base && right[0].base)) return {};
  return {{left[0].base ? left[0].base : right[0].base, left[0].offset + right[0].offset}};
}

Positions positionsInSlice(hub::SliceOp slice, int depth) {
  const Tensor begin = hub::constantOf(slice.getBegin());
  const Tensor end = hub::constantOf(slice.getEnd());
  if (!begin || !end || slice.getStrides() != ShapeRef{1}) return {};
  const Positions whole = positionsIn(slice.getInput(), depth);
  const hub::SliceAxis part = hub::resolveSlice(std::ssize(whole), begin.integerAt(0), end.integerAt(0), 1);
  return Positions(llvm::ArrayRef(whole).slice(part.start, part.count));
}

/// What the op that defines `value` tells of it.
Positions positionsByDefinition(mlir::Value value, int depth) {
  Positions positions;
  if (const Tensor constant = hub::constantOf(value)) {
    // Offsets of 32 bits cannot overflow as they are summed.
    for (const int64_t entry : constant.toIntegers())
      if (llvm::isInt<32>(entry)) positions.push_back({{}, entry});
  } else if (auto reshape = value.getDefiningOp<hub::ReshapeOp>()) {
    positions = positionsIn(reshape.getInput(), depth);
  } else if (auto map = value.getDefiningOp<hub::MapOp>()) {
    positions = positionsInMap(map, depth);
  } else if (auto slice = value.getDefiningOp<hub::SliceOp>()) {
    positions = positionsInSlice(slice, depth);
  } else if (auto concat = value.getDefiningOp<hub::ConcatOp>(); concat && concat.getAxis() == 0) {
    for (const mlir::Value part : concat.getInputs()) positions.append(positionsIn(part, depth));
  }
  return positions;
}

Positions positionsIn(mlir::Value value, int depth) {
  if (!hub::hasStaticShape(value) || !isIndexType(value)) return {};
  const int64_t count = elementCount(hub::shapeOf(value));
  if (count > kMaxRank) return {};
  if (depth < kMaxDepth)
    if (Positions known = positionsByDefinition(value, depth + 1); std::ssize(known) == count) return known;
  return count == 1 ? Positions{{value}} : Positions();
}

std::optional<Position> onlyPositionIn(mlir::Value value) {
  const Positions positions = positionsIn(value, 0);
  return positions.size() == 1 ? std::optional(positions[0]) : std::nullopt;
}

/// A slice of one position on one axis, and of all of the others.
struct AxisRead {
  mlir::Value input;
  int64_t axis;
  Position position;
};

std::optional<AxisRead> axisReadBy(mlir::Value value) {
  if (auto gather = value.getDefiningOp<hub::GatherOp>()) {
    const std::optional<Position> position = onlyPositionIn(gather.getIndices());
    if (!position || gather.getBatchDims() != 0) return std::nullopt;
    return AxisRead{gather.getInput(), gather.getAxis(), *position};
  }
  auto slice = value.getDefiningOp<hub::DynamicSliceOp>();
  if (!slice || !hub::hasStaticShape(value) || !hub::hasStaticShape(slice.getInput())) return std::nullopt;
  const Positions start = positionsIn(slice.getStart(), 0);
  const auto moves = [](const Position& position) { return position != Position(); };
  if (llvm::count_if(start, moves) != 1) return std::nullopt;
  const int64_t axis = llvm::find_if(start, moves) - start.begin();
  Shape size(hub::shapeOf(slice.getInput()));
  size[axis] = 1;
  if (hub::shapeOf(value) != ShapeRef(size)) return std::nullopt;
  return AxisRead{slice.getInput(), axis, start[axis]};
}

} // namespace

Positions positionsIn(mlir::Value value) { return positionsIn(value, 0); }

mlir::Value withoutReshapes(mlir::Value value) {
  while (auto reshape = value.getDefiningOp<hub::ReshapeOp>()) value = reshape.getInput();
  return value;
}

bool isStaticButForBatch(mlir::Value value) {
  return hub::hasRank(value) && llvm::count(hub::shapeOf(value), kFree) <= 1;
}

std::optional<CountedLoop> CountedLoop::of(hub::WhileOp op) {
  CountedLoop loop(op);
  loop.trips_ = loop.tripsWhile(op.getCondition().front().getTerminator()->getOperand(0), 0).value_or(0);
  return loop.trips_ > 0 ? std::optional(loop) : std::nullopt;
}

std::optional<int64_t> CountedLoop::tripsWhile(mlir::Value condition, int depth) const {
  auto map = withoutReshapes(condition).getDefiningOp<hub::MapOp>();
  if (!map || map.getInputs().size() != 2 || depth == kMaxDepth) return std::nullopt;
  mlir::Value left = map.getInputs()[0];
  mlir::Value right = map.getInputs()[1];
  if (map.getFn() == hub::Fn::And) {
    const std::optional<int64_t> first = tripsWhile(left, depth + 1);
    const std::optional<int64_t> second = tripsWhile(right, depth + 1);
    return first && second ? std::min(first, second) : std::nullopt;
  }
  if (map.getFn() == hub::Fn::Greater)
    std::swap(left, right);
  else if (map.getFn() != hub::Fn::Less)
    return std::nullopt;
  const std::optional<Position> counter = onlyPositionIn(left);
  const std::optional<Position> limit = onlyPositionIn(right);
  if (!counter || !limit || limit->base) return std::nullopt;
  const std::optional<int64_t> first = firstOf(*counter);
  return first ? std::optional(limit->offset - *first) : std::nullopt;
}

bool CountedLoop::isInvariant(mlir::Value value) const {
  return !op()->isAncestor(value.getParentBlock()->getParentOp());
}

std::optional<int64_t> CountedLoop::firstOf(Position position) const {
  const auto counter = mlir::dyn_cast_if_present<mlir::BlockArgument>(position.base);
  if (!counter || counter.getOwner()->getParentOp() != op()) return std::nullopt;
  const unsigned index = counter.getArgNumber();
  const std::optional<Position> initial = onlyPositionIn(op()->getOperand(index));
  if (!initial || initial->base || onlyPositionIn(next(index)) != Position{body().getArgument(index), 1})
    return std::nullopt;
  return initial->offset + position.offset;
}

std::optional<StepRead> CountedLoop::stepReadBy(mlir::Value value) const {
  const std::optional<AxisRead> read = axisReadBy(withoutReshapes(value));
  if (!read || !isInvariant(read->input) || !hub::hasRank(read->input)) return std::nullopt;
  if (hub::elementTypeOf(read->input) != hub::elementTypeOf(value)) return std::nullopt;
  const std::optional<int64_t> first = firstOf(read->position);
  if (!first || *first < 0 || *first + trips_ > hub::shapeOf(read->input)[read->axis]) return std::nullopt;
  return StepRead{read->input, read->axis, *first};
}

std::vector<CountedLoop> countedLoops(mlir::ModuleOp module) {
  std::vector<CountedLoop> loops;
  module.walk([&](hub::WhileOp op) {
    if (const std::optional<CountedLoop> loop = CountedLoop::of(op)) loops.push_back(*loop);
  });
  return loops;
}

} // namespace tensmith::passes
