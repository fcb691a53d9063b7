// The shape rules of the ops that rearrange elements.
#include "dialects/hub/Functions.h"
#include "dialects/hub/ShapeRule.h"
#include "support/Error.h"

namespace tensmith::hub {
namespace {

int64_t productOfPositive(ShapeRef sizes) {
  return elementCount(llvm::filter_to_vector<6>(sizes, [](int64_t size) { return size > 0; }));
}

MaybeShape reshape(ReshapeOp op, const Operands& operands) {
  const MaybeShape input = inputShape(op, operands);
  const MaybeShape wanted = operands.entries(op.getShape(), "the shape");
  if (!wanted) return std::nullopt;
  if (llvm::count(*wanted, -1) > 1 || llvm::any_of(*wanted, [](int64_t size) { return size < -1 && size != kFree; }))
    fail("the shape {} may have one -1, and no other negative size", toString(*wanted));
  Shape result = *wanted;
  llvm::replace(result, int64_t{-1}, kFree);
  if (!input || !isStatic(*input) || llvm::count(result, kFree) > 1) return result;
  if (llvm::is_contained(result, 0) && !isStatic(*wanted)) return result;
  // Beside a 0, a -1 takes what the other sizes leave over.
  const int64_t count = llvm::is_contained(result, 0) ? productOfPositive(*input) : elementCount(*input);
  llvm::replace(result, kFree, count / productOfPositive(result));
  if (elementCount(result) != elementCount(*input))
    fail("cannot reshape {} ({} elements) to {}", toString(*input), elementCount(*input), toString(*wanted));
  return result;
}

MaybeShape bitcast(BitcastOp op, const Operands& operands) {
  checkDomain(op.getInput(), kBools | kIntegers | kFloats | kComplex, "the input");
  checkDomain(op, kIntegers | kFloats | kComplex, "the result");
  const int64_t from = sizeOf(dtypeOf(op.getInput()));
  const int64_t to = sizeOf(dtypeOf(op.getResult()));
  MaybeShape shape = operands.shape(op.getInput());
  if (shape && from > to) shape->push_back(from / to);
  if (shape && from < to) {
    if (shape->empty() || (shape->back() != kFree && shape->back() != to / from))
      fail("the last axis must have size {}, but the shape is {}", to / from, toString(*shape));
    shape->pop_back();
  }
  return shape;
}

MaybeShape transpose(TransposeOp op, const Operands& operands) {
  inputShape(op, operands);
  const ShapeRef permutation = op.getPermutation();
  const Shape input = operands.shape(op.getInput(), std::ssize(permutation), "the input");
  Shape result;
  for (const int64_t axis : permutation) {
    checkAxis(axis, input.size());
    if (llvm::count(permutation, axis) > 1) fail("the permutation names axis {} twice", axis);
    result.push_back(input[axis]);
  }
  return result;
}

MaybeShape broadcast(BroadcastOp op, const Operands& operands) {
  const MaybeShape input = inputShape(op, operands);
  MaybeShape result = operands.entries(op.getShape(), "the shape");
  if (!input || !result) return result;
  bool fits = input->size() <= result->size();
  for (auto [from, to] : llvm::zip(llvm::reverse(*input), llvm::reverse(*result))) {
    if (from == 1 || from == kFree) continue;
    if (to == kFree) to = from;
    fits = fits && from == to;
  }
  if (!fits) fail("cannot broadcast {} to {}", toString(*input), toString(*result));
  return result;
}

MaybeShape slice(SliceOp op, const Operands& operands) {
  inputShape(op, operands);
  const int64_t rank = std::ssize(op.getStrides());
  Shape shape = operands.shape(op.getInput(), rank, "the input");
  const Shape begins = operands.entries(op.getBegin(), rank, "the begin");
  const Shape ends = operands.entries(op.getEnd(), rank, "the end");
  for (auto [size, begin, end, stride] : llvm::zip(shape, begins, ends, op.getStrides())) {
    if (stride == 0 || stride < -kMaxTensorBytes || stride > kMaxTensorBytes) fail("a stride cannot be {}", stride);
    size = isStatic({size, begin, end}) ? resolveSlice(size, begin, end, stride).count : kFree;
  }
  return shape;
}

MaybeShape concat(ConcatOp op, const Operands& operands) {
  if (op.getInputs().empty()) fail("there is nothing to join");
  for (const mlir::Value input : op.getInputs()) checkSameElements(input, op, "the inputs and the result");
  const int64_t axis = op.getAxis();
  MaybeShape result;
  int64_t total = 0;
  for (const MaybeShape& shape : operands.shapes()) {
    if (shape) checkAxis(axis, shape->size());
    total = !shape || !isStatic({total, (*shape)[axis]}) ? kFree : total + (*shape)[axis];
    if (!result) result = shape;
    if (!shape) continue;
    bool fits = shape->size() == result->size();
    for (int64_t i = 0; fits && i < std::ssize(*shape); ++i) {
      if ((*result)[i] == kFree) (*result)[i] = (*shape)[i];
      fits = i == axis || (*shape)[i] == kFree || (*shape)[i] == (*result)[i];
    }
    if (!fits) fail("cannot join {} and {} along axis {}", toString(*result), toString(*shape), axis);
  }
  if (result) (*result)[axis] = total;
  return result;
}

MaybeShape pad(PadOp op, const Operands& operands) {
  MaybeShape shape = inputShape(op, operands);
  if (const mlir::Value value = op.getValue()) {
    checkSameElements(op.getInput(), value, "the input and the value");
    checkOneElement(operands.shape(value), "the value");
  }
  if (!shape) return shape;
  const Shape amounts = operands.entries(op.getAmounts(), 2 * std::ssize(*shape), "the padding");
  for (auto [axis, size] : llvm::enumerate(*shape)) {
    const ShapeRef pair = ShapeRef(amounts).slice(2 * axis, 2);
    const bool mirrors = op.getMode() != PadMode::Constant && size != kFree;
    const int64_t most =
        mirrors ? std::max<int64_t>(size - (op.getMode() == PadMode::Reflect ? 1 : 0), 0) : kMaxTensorBytes;
    for (const int64_t amount : pair)
      if (amount != kFree && (amount < 0 || amount > most))
        fail("the padding of axis {} must be from 0 to {}, but is {}", axis, most, amount);
    size = size != kFree && isStatic(pair) ? pair[0] + size + pair[1] : kFree;
  }
  return shape;
}

} // namespace

std::vector<ShapeRule> layoutShapeRules() {
  return {shapeRule<reshape>(0b10), shapeRule<bitcast>(), shapeRule<transpose>(), shapeRule<broadcast>(0b10),
          shapeRule<slice>(0b110),  shapeRule<concat>(),  shapeRule<pad>(0b10)};
}

} // namespace tensmith::hub
