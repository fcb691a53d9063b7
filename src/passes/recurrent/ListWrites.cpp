// TensorFlow's converter writes to a TensorList by joining the part before an item, the item and the part after it.
// That copies the list in every turn of a loop, through tensors whose shapes change.
#include "dialects/hub/Builder.h"
#include "dialects/hub/Constants.h"
#include "dialects/hub/Types.h"
#include "passes/recurrent/Loops.h"
#include "passes/recurrent/Recurrent.h"

namespace tensmith::passes {
namespace {

struct ListWrite {
  mlir::Value list, item;
  Position index;
};

/// The start and the size on axis 0 of a slice that takes all of the other axes of `shape`.
std::optional<std::pair<Position, Position>> rowsOf(hub::DynamicSliceOp slice, ShapeRef shape) {
  const llvm::SmallVector<Position> start = positionsIn(slice.getStart());
  const llvm::SmallVector<Position> size = positionsIn(slice.getSize());
  if (start.size() != shape.size() || size.size() != shape.size()) return std::nullopt;
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    const bool whole = size[axis] == Position{{}, -1} || size[axis] == Position{{}, shape[axis]};
    if (start[axis] != Position() || !whole) return std::nullopt;
  }
  return std::pair(start[0], size[0]);
}

std::optional<ListWrite> listWriteBy(hub::ConcatOp concat) {
  const mlir::ValueRange parts = concat.getInputs();
  if (concat.getAxis() != 0 || parts.size() != 3) return std::nullopt;
  auto before = parts[0].getDefiningOp<hub::DynamicSliceOp>();
  auto after = parts[2].getDefiningOp<hub::DynamicSliceOp>();
  if (!before || !after || before.getInput() != after.getInput()) return std::nullopt;
  const mlir::Value list = before.getInput();
  const mlir::Value item = parts[1];
  if (!hub::hasRank(item) || hub::shapeOf(item).front() != 1) return std::nullopt;
  for (const mlir::Value value : {parts[0], item, parts[2], mlir::Value(concat)})
    if (hub::elementTypeOf(value) != hub::elementTypeOf(list)) return std::nullopt;

  const auto head = rowsOf(before, hub::shapeOf(item));
  const auto tail = rowsOf(after, hub::shapeOf(item));
  if (!head || !tail || head->first != Position() || tail->second != Position{{}, -1}) return std::nullopt;
  const Position index = head->second;
  if (!index.base || tail->first != Position{index.base, index.offset + 1}) return std::nullopt;
  return ListWrite{list, item, index};
}

/// Whether the index is the counter of a loop that keeps it inside the list, which that loop carries.
bool staysInside(const ListWrite& write, hub::ConcatOp concat) {
  auto op = mlir::dyn_cast<hub::WhileOp>(concat->getParentOp());
  const std::optional<CountedLoop> loop = op ? CountedLoop::of(op) : std::nullopt;
  const auto carried = mlir::dyn_cast<mlir::BlockArgument>(write.list);
  if (!loop || !carried || carried.getOwner() != &loop->body()) return false;
  const mlir::Value initial = op->getOperand(carried.getArgNumber());
  const std::optional<int64_t> first = loop->firstOf(write.index);
  return first && *first >= 0 && loop->next(carried.getArgNumber()) == concat && hub::hasStaticShape(initial) &&
         hub::rankOf(initial) > 0 && *first + loop->trips() <= hub::shapeOf(initial).front();
}

/// update_slice clamps its start, where the slices that it replaces report an error. A gather reports it too.
mlir::Value checkedIndex(hub::Builder& builder, mlir::Value index, mlir::Value list) {
  const mlir::Type i32 = builder.type(DType::I32);
  const mlir::Value shape = builder.make<hub::ShapeOfOp>(i32, list);
  const mlir::Value length = builder.make<hub::GatherOp>(i32, shape, builder.integer(0), 0);
  const mlir::Value rows = builder.make<hub::RangeOp>(i32, builder.integer(0), length, builder.integer(1));
  return builder.make<hub::GatherOp>(i32, rows, index, 0);
}

void rewrite(hub::ConcatOp concat, const ListWrite& write) {
  hub::Builder builder(concat);
  mlir::Value index = builder.reshape(write.index.base, 1);
  if (write.index.offset != 0)
    index = builder.map(hub::Fn::Add, {index, builder.integer(write.index.offset, hub::dtypeOf(index))});
  if (!staysInside(write, concat)) index = checkedIndex(builder, index, write.list);
  const mlir::Value zeros = builder.constant(Tensor(hub::dtypeOf(index), hub::rankOf(write.item) - 1));
  const mlir::Value start = builder.concat({index, zeros}, 0);
  concat.replaceAllUsesWith(
      builder.make<hub::UpdateSliceOp>(hub::elementTypeOf(write.list), write.list, write.item, start));
}

/// Whether the vector is 0, 1, 2, ...
bool countsUp(mlir::Value vector) {
  if (auto range = vector.getDefiningOp<hub::RangeOp>())
    return hub::knownEntries(range.getStart()) == Shape{0} && hub::knownEntries(range.getStep()) == Shape{1};
  const Tensor known = hub::constantOf(vector);
  return known && llvm::equal(known.toIntegers(), llvm::seq(known.count()));
}

/// Importers check an index as checkedIndex does. A counter that stays within the list needs no check.
void dropIndexChecks(const CountedLoop& loop) {
  for (hub::GatherOp gather : loop.body().getOps<hub::GatherOp>()) {
    const mlir::Value rows = gather.getInput(), index = gather.getIndices();
    const llvm::SmallVector<Position> positions = positionsIn(index);
    if (positions.size() != 1 || gather.getType() != index.getType() || !hub::hasStaticShape(rows)) continue;
    const std::optional<int64_t> first = loop.firstOf(positions[0]);
    if (first && *first >= 0 && *first + loop.trips() <= hub::shapeOf(rows).front() && countsUp(rows))
      gather.replaceAllUsesWith(index);
  }
}

} // namespace

void writeListsInPlace(mlir::ModuleOp module, const Options& /*options*/) {
  module.walk([](hub::ConcatOp concat) {
    if (const std::optional<ListWrite> write = listWriteBy(concat)) rewrite(concat, *write);
  });
  for (const CountedLoop& loop : countedLoops(module)) dropIndexChecks(loop);
}

} // namespace tensmith::passes
