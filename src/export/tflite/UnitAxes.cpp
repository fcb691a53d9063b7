// Tells reshapes that only add or drop axes of size 1, by following their free sizes back to where they come from.
#include "export/tflite/Lowering.h"
#include "passes/graph/Matching.h"

namespace tensmith::exporter::lite {
namespace {

/// A number, or else a free dimension of a tensor.
struct Dimension {
  int64_t number = kFree;
  Value tensor;
  int64_t axis = 0;

  bool operator==(const Dimension&) const = default;
};

using Dimensions = llvm::SmallVector<Dimension>;

Dimensions dimensionsOf(Value tensor) {
  const auto keepsShape = [](hub::MapOp map) {
    return map && map.getOperand(0).getType() == map.getType() &&
           llvm::all_of(map.getInputs().drop_front(), hub::isConstant);
  };
  while (keepsShape(tensor.getDefiningOp<hub::MapOp>())) tensor = tensor.getDefiningOp()->getOperand(0);
  Dimensions dimensions;
  for (auto [axis, size] : llvm::enumerate(hub::shapeOf(tensor)))
    dimensions.push_back(size != kFree ? Dimension{size} : Dimension{kFree, tensor, static_cast<int64_t>(axis)});
  return dimensions;
}

/// Empty if they cannot all be told.
Dimensions entriesOf(Value sizes, int depth = 8) {
  mlir::Operation* op = sizes.getDefiningOp();
  if (op == nullptr || depth == 0 || !hub::hasStaticShape(sizes) || hub::rankOf(sizes) > 1) return {};
  Dimensions entries;
  if (const Tensor known = hub::constantOf(sizes)) {
    for (const int64_t number : known.toIntegers()) entries.push_back({number});
  } else if (mlir::isa<hub::ShapeOfOp>(op)) {
    if (hub::hasRank(op->getOperand(0))) entries = dimensionsOf(op->getOperand(0));
  } else if (mlir::isa<hub::ReshapeOp, hub::ConcatOp>(op) ||
             (passes::mapOf(sizes, Fn::Cast) && holds(sizes, kI32 | kI64))) {
    for (const Value part : op->getOperands().take_front(mlir::isa<hub::ConcatOp>(op) ? op->getNumOperands() : 1))
      entries.append(entriesOf(part, depth - 1));
  } else if (auto slice = mlir::dyn_cast<hub::SliceOp>(op)) {
    const Dimensions whole = entriesOf(slice.getInput(), depth - 1);
    const std::optional<passes::Selection> selection = passes::selectionOf(slice);
    if (whole.empty() || !selection || selection->size() != 1) return {};
    const passes::Span span = selection->front();
    for (int64_t i = 0; i < span.count; ++i) entries.push_back(whole[span.start + i * span.stride]);
  }
  return std::ssize(entries) == elementCount(hub::shapeOf(sizes)) ? entries : Dimensions();
}

} // namespace

Value withOtherUnitAxes(Lowering& lowering, hub::ReshapeOp op) {
  Value value = op.getInput();
  if (!hub::hasRank(value) || !hub::hasRank(op)) return {};
  const Dimensions from = dimensionsOf(value), to = entriesOf(op.getShape());
  Shape dropped, added;
  size_t read = 0, written = 0;
  while (read < from.size() || written < to.size()) {
    if (read < from.size() && written < to.size() && from[read] == to[written]) {
      ++read;
      ++written;
    } else if (read < from.size() && from[read].number == 1) {
      dropped.push_back(static_cast<int64_t>(read++));
    } else if (written < to.size() && to[written].number == 1) {
      added.push_back(static_cast<int64_t>(written++));
    } else {
      return {};
    }
  }
  Shape shape(hub::shapeOf(value));
  for (const int64_t axis : llvm::reverse(dropped)) shape.erase(shape.begin() + axis);
  if (!dropped.empty())
    value = lowering.builtin("SQUEEZE", value, op.getType().clone(shape),
                             {{"squeeze_dims", lowering.ir.getDenseI64ArrayAttr(dropped)}});
  for (const int64_t axis : added) {
    shape.insert(shape.begin() + axis, 1);
    value = lowering.builtin("EXPAND_DIMS", {value, lowering.integer(axis)}, op.getType().clone(shape));
  }
  return value;
}

} // namespace tensmith::exporter::lite
