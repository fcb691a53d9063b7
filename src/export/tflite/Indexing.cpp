// Ops that read or write at positions which a tensor gives.
#include "export/tflite/Lowering.h"
#include "import/General.h"
#include "passes/graph/Matching.h"

namespace tensmith::exporter::lite {
namespace {

using hub::Reduce;

/// The kernels take i64 too, so only what follows from shapes is narrowed.
Value indicesFor(Lowering& lowering, Value indices) {
  const bool isData = holds(indices, kI64) && !hub::isConstant(indices) && !passes::mapOf(indices, Fn::Cast);
  return isData && !lowering.runtime.isMicro() ? indices : lowering.narrowed(indices);
}

Value lowerGather(Lowering& lowering, hub::GatherOp op) {
  return lowering.builtin("GATHER", {op.getInput(), indicesFor(lowering, op.getIndices())}, op.getType(),
                          {{"axis", op.getAxis()}, {"batch_dims", op.getBatchDims()}});
}

Value lowerGatherNd(Lowering& lowering, hub::GatherNdOp op) {
  return lowering.builtin("GATHER_ND", {op.getInput(), indicesFor(lowering, op.getIndices())}, op.getType());
}

/// Along each axis in which the update is smaller, every position reads the nearest one of the update, and a mask
/// tells where that counts.
Value updateByMask(Lowering& lowering, hub::UpdateSliceOp op) {
  const Sizes whole = import::dimensionsOf(lowering, op.getInput());
  const Sizes part = import::dimensionsOf(lowering, op.getUpdate());
  const Sizes start = import::entriesOf(lowering, op.getStart());
  const auto within = [&](Value position, const Size& last) {
    const Value above = lowering.map(Fn::Maximum, {position, lowering.integer(0)});
    return lowering.map(Fn::Minimum, {above, lowering.words(last)});
  };
  Value update = op.getUpdate(), mask;
  for (int64_t axis = 0; axis < std::ssize(whole); ++axis) {
    if (whole[axis].known() && whole[axis].number() == part[axis].number()) continue;
    const Value first = within(lowering.words(start[axis]), whole[axis] - part[axis]);
    const Value offsets = lowering.map(Fn::Sub, {import::iota(lowering, whole[axis], DType::I32), first});
    const Value nearest = within(offsets, part[axis] - 1);
    Value inside = lowering.map(Fn::Equal, {offsets, nearest});
    if (part[axis].known()) {
      if (part[axis].number() != 1) update = import::gather(lowering, update, nearest, axis);
    } else {
      // It may turn out to be empty, and the nearest position then is -1.
      Shape amounts(2 * whole.size(), 0);
      amounts[2 * axis] = 1;
      update = import::gather(lowering, lowering.pad(update, amounts, {}),
                              lowering.map(Fn::Add, {nearest, lowering.integer(1)}), axis);
      inside = lowering.map(Fn::And, {inside, lowering.map(Fn::GreaterEqual, {nearest, lowering.integer(0)})});
    }
    inside = import::insertAxes(lowering, inside, 1, std::ssize(whole) - axis - 1);
    mask = mask ? lowering.map(Fn::And, {mask, inside}) : inside;
  }
  return mask ? lowering.map(Fn::Select, {mask, update, op.getInput()}) : update;
}

Value lowerUpdateSlice(Lowering& lowering, hub::UpdateSliceOp op) {
  if (hub::hasStaticShape(op) && op.getUpdate().getType() == op.getType()) return op.getUpdate();
  if (hub::hasRank(op.getUpdate()) && llvm::is_contained(hub::shapeOf(op.getUpdate()), 0)) return op.getInput();
  if (!lowering.runtime.has("DYNAMIC_UPDATE_SLICE") || !holds(op, kNumbers | kBool | kI8 | kQ8))
    return updateByMask(lowering, op);
  return lowering.builtin("DYNAMIC_UPDATE_SLICE", {op.getInput(), op.getUpdate(), lowering.narrowed(op.getStart())},
                          op.getType());
}

/// A scatter as one into the rows of a matrix.
class Rows {
public:
  Rows(Lowering& lowering, hub::ScatterNdOp op)
      : lowering_(lowering), shape_(import::dimensionsOf(lowering, op.getInput())) {
    const int64_t depth = std::ssize(shape_) - (hub::rankOf(op.getUpdates()) - (hub::rankOf(op.getIndices()) - 1));
    const llvm::ArrayRef<Size> sizes(shape_);
    const Size width = import::product(sizes.drop_front(depth));
    const Sizes lists = import::dimensionsOf(lowering, op.getIndices());
    written = import::product(llvm::ArrayRef(lists).drop_back());
    count = import::product(sizes.take_front(depth));
    input = import::reshapeTo(lowering, op.getInput(), {count, width});
    updates = import::reshapeTo(lowering, op.getUpdates(), {written, width});
    Sizes strides;
    for (int64_t axis = 1; axis <= depth; ++axis) strides.push_back(import::product(sizes.slice(axis, depth - axis)));
    const Value indices = import::reshapeTo(lowering, lowering.narrowed(op.getIndices()), {written, depth});
    targets = depth == 1
                  ? import::reshapeTo(lowering, indices, written)
                  : lowering.reduce(Reduce::Sum, lowering.map(Fn::Mul, {indices, lowering.words(strides)}), 1, false);
  }

  /// Combines the entries of `data` that have the same target.
  Value bySegments(llvm::StringRef name, Value data) const {
    Shape shape(hub::shapeOf(data));
    shape.front() = count.number();
    return lowering_.builtin(name, {data, targets, lowering_.reshape(lowering_.words(count), {})},
                             mlir::cast<mlir::TensorType>(data.getType()).clone(shape));
  }

  Value restored(Value matrix) const { return import::reshapeTo(lowering_, matrix, shape_); }

  Size count = 0, written = 0;
  Value input, updates, targets;

private:
  Lowering& lowering_;
  Sizes shape_;
};

bool isZeros(Value value) {
  auto broadcast = value.getDefiningOp<hub::BroadcastOp>();
  return passes::uniformValue(broadcast ? broadcast.getInput() : value) == 0;
}

Value lowerScatter(Lowering& lowering, hub::ScatterNdOp op) {
  const std::optional<Reduce> kind = op.getCombine();
  const Types accepted = kind == Reduce::Sum ? kNumbers : kF32 | kI32;
  if (kind && !holds(op, accepted)) return lowering.inOtherType(op, op.getInput(), accepted).front();
  const Rows rows(lowering, op);
  if (!kind) {
    // The updates follow the input's own rows, and of those that compete for a row the last wins.
    const Value first = lowering.words(rows.count);
    const Value numbers = lowering.map(Fn::Add, {import::iota(lowering, rows.written, DType::I32), first});
    const Value own = import::iota(lowering, rows.count, DType::I32);
    const Value sources = lowering.map(Fn::Maximum, {rows.bySegments("UNSORTED_SEGMENT_MAX", numbers), own});
    return rows.restored(import::gather(lowering, lowering.concat({rows.input, rows.updates}, 0), sources));
  }
  Value combined;
  if (kind == Reduce::Sum) {
    const Value shape = lowering.words(import::dimensionsOf(lowering, rows.input));
    combined = lowering.builtin("SCATTER_ND", {import::insertAxes(lowering, rows.targets, 1), rows.updates, shape},
                                rows.input.getType());
    if (isZeros(op.getInput())) return rows.restored(combined);
  } else {
    combined = rows.bySegments(kind == Reduce::Product ? "UNSORTED_SEGMENT_PROD"
                               : kind == Reduce::Max   ? "UNSORTED_SEGMENT_MAX"
                                                       : "UNSORTED_SEGMENT_MIN",
                               rows.updates);
  }
  return import::combine(lowering, *kind, op.getInput(), rows.restored(combined));
}

} // namespace

std::vector<Rule> indexingRules() {
  return {rule<lowerGather>(kMovable | kBool | kString), rule<lowerGatherNd>(kMovable | kBool | kString),
          rule<lowerUpdateSlice>(), rule<lowerScatter>()};
}

} // namespace tensmith::exporter::lite
