// The shape rules of the ops that index by run-time values.
#include "dialects/hub/Functions.h"
#include "dialects/hub/ShapeRule.h"
#include "support/Error.h"

#include <mlir/IR/TypeUtilities.h>

namespace tensmith::hub {
namespace {

MaybeShape dynamicSlice(DynamicSliceOp op, const Operands& operands) {
  const MaybeShape ranked = inputShape(op, operands);
  const MaybeShape sizes = operands.entries(op.getSize(), "the size");
  if (!ranked && !sizes) return std::nullopt;
  const int64_t rank = std::ssize(ranked ? *ranked : *sizes);
  const Shape input = operands.shape(op.getInput(), rank, "the input");
  const Shape starts = operands.entries(op.getStart(), rank, "the start");
  Shape result = operands.entries(op.getSize(), rank, "the size");
  for (auto [axis, whole, start, size] : llvm::enumerate(input, starts, result)) {
    const int64_t first = start == kFree ? 0 : start;
    if (first < 0 || (size != kFree && size < -1) || (whole != kFree && std::max<int64_t>(size, 0) > whole - first))
      fail("a block of size {} at {} does not fit axis {} of size {}", toString(size), toString(start), axis,
           toString(whole));
    if (size == -1) size = isStatic({whole, start}) ? whole - start : kFree;
  }
  return result;
}

MaybeShape updateSlice(UpdateSliceOp op, const Operands& operands) {
  checkSameElements(op.getInput(), op.getUpdate(), "the input and the update");
  MaybeShape input = inputShape(op, operands);
  if (!input) return input;
  const Shape update = operands.shape(op.getUpdate(), std::ssize(*input), "the update");
  operands.entries(op.getStart(), std::ssize(*input), "the start");
  for (auto [whole, part] : llvm::zip(*input, update))
    if (whole != kFree && part > whole) fail("an update of {} does not fit in {}", toString(update), toString(*input));
  return input;
}

MaybeShape gather(GatherOp op, const Operands& operands) {
  checkIntegers(op.getIndices(), "the indices");
  // Rows of a table that is quantised per row are dequantised as they are gathered.
  const bool dequantizes = isQuantized(op.getInput()) && dtypeOf(op.getResult()) == DType::F32;
  const MaybeShape input = dequantizes ? operands.shape(op.getInput()) : inputShape(op, operands);
  const MaybeShape indices = operands.shape(op.getIndices());
  if (!input || !indices) return std::nullopt;
  checkAxis(op.getAxis(), input->size());
  const int64_t batch = op.getBatchDims();
  const int64_t most = std::min(op.getAxis(), std::ssize(*indices));
  if (batch < 0 || batch > most) fail("the number of batch axes must be from 0 to {}, but is {}", most, batch);
  Shape result(ShapeRef(*input).take_front(op.getAxis()));
  for (int64_t i = 0; i < batch; ++i)
    result[i] = mergeSizes(result[i], (*indices)[i], "the batch sizes of the input and the indices");
  llvm::append_range(result, llvm::drop_begin(*indices, batch));
  llvm::append_range(result, llvm::drop_begin(*input, op.getAxis() + 1));
  return result;
}

/// The shape of what the coordinates in the second operand select from the first.
MaybeShape selectedShape(mlir::Operation* op, const Operands& operands) {
  checkIntegers(op->getOperand(1), "the indices");
  const MaybeShape input = inputShape(op, operands);
  MaybeShape result = operands.shape(op->getOperand(1));
  if (!input || !result) return std::nullopt;
  if (result->empty() || result->back() > std::ssize(*input))
    fail("indices of shape {} do not address a tensor of shape {}", toString(*result), toString(*input));
  const int64_t depth = result->pop_back_val();
  if (depth == kFree) return std::nullopt;
  llvm::append_range(*result, llvm::drop_begin(*input, depth));
  return result;
}

MaybeShape gatherNd(GatherNdOp op, const Operands& operands) { return selectedShape(op, operands); }

MaybeShape scatterNd(ScatterNdOp op, const Operands& operands) {
  checkSameElements(op.getInput(), op.getUpdates(), "the input and the updates");
  if (op.getCombine() == Reduce::Mean) fail("updates cannot be combined by Mean");
  const bool orders = op.getCombine() == Reduce::Max || op.getCombine() == Reduce::Min;
  if (op.getCombine()) checkDomain(op.getInput(), kBools | kIntegers | kFloats | (orders ? 0 : kComplex), "the input");
  const MaybeShape selected = selectedShape(op, operands);
  const MaybeShape updates = operands.shape(op.getUpdates());
  if (selected && updates && mlir::failed(mlir::verifyCompatibleShape(*selected, *updates)))
    fail("the updates must have the shape {}, but have {}", toString(*selected), toString(*updates));
  return operands.shape(op.getInput());
}

} // namespace

std::vector<ShapeRule> indexingShapeRules() {
  return {shapeRule<dynamicSlice>(0b100), shapeRule<updateSlice>(), shapeRule<gather>(), shapeRule<gatherNd>(),
          shapeRule<scatterNd>()};
}

} // namespace tensmith::hub
