// Moves a slice or a stride back through its producers. In a ResNet, the 1x1 convolutions that open a stage read a
// quarter of the pixels, so the two convolutions that end the stage before need to compute only those.
#include "passes/graph/Graph.h"
#include "passes/graph/Matching.h"

namespace tensmith::passes {
namespace {

using hub::Builder;
using mlir::Operation;
using mlir::Value;

/// What a use reads of its value, if it is a slice, or the input of a pointwise convolution.
std::optional<Selection> readBy(mlir::OpOperand& use) {
  if (use.getOperandNumber() != 0 || !hasStaticShapes(use.getOwner())) return std::nullopt;
  if (auto slice = mlir::dyn_cast<hub::SliceOp>(use.getOwner())) return selectionOf(slice);
  auto conv = mlir::dyn_cast<hub::ConvOp>(use.getOwner());
  if (!conv || isDynamicRange(conv)) return std::nullopt;
  Selection selection = wholeOf(use.get());
  for (auto [axis, span] : llvm::zip(hub::windowOf(conv), llvm::drop_begin(selection))) {
    if (axis.kernel != 1 || axis.before != 0 || axis.after != 0) return std::nullopt;
    span = {0, axis.output == 1 ? 1 : axis.stride, axis.output};
  }
  return selection;
}

/// The part of a value that each of its uses reads. A slice of the channels is left alone: it would only come between
/// a layer and its activation.
std::optional<Selection> commonPart(Value value) {
  std::optional<Selection> part;
  for (mlir::OpOperand& use : value.getUses()) {
    const std::optional<Selection> read = readBy(use);
    if (!read || (part && read != part)) return std::nullopt;
    part = read;
  }
  if (!part || *part == wholeOf(value) || part->back() != wholeOf(value).back()) return std::nullopt;
  return llvm::all_of(*part, [](const Span& span) { return span.stride > 0; }) ? part : std::nullopt;
}

Value narrowElementwise(Operation* op, const Selection& part, Builder& builder) {
  Values operands;
  for (const Value operand : op->getOperands()) {
    if (mlir::isa<mlir::quant::UniformQuantizedPerAxisType>(hub::elementTypeOf(operand))) return {};
    Selection own = wholeOf(operand);
    for (auto [span, wanted] : llvm::zip(llvm::reverse(own), llvm::reverse(part)))
      if (span.count != 1) span = wanted;
    operands.push_back(take(builder, operand, own));
  }
  return withOperands(builder, op, operands);
}

/// For an op that makes each row of its result from that row of its input.
Value narrowRows(Operation* op, Selection part, Builder& builder) {
  Values operands(op->getOperands());
  part.back() = wholeOf(operands[0]).back();
  operands[0] = take(builder, operands[0], part);
  return withOperands(builder, op, operands);
}

Value narrowWindow(Operation* op, hub::Window window, const Selection& part, Builder& builder) {
  Selection source = wholeOf(op->getOperand(0));
  source.front() = part.front();
  for (auto [axis, wanted, span] : llvm::zip(window, llvm::drop_begin(part), llvm::drop_begin(source))) {
    const int64_t begin = wanted.start * axis.stride - axis.before;
    axis.stride *= wanted.stride;
    const int64_t end = begin + (wanted.count - 1) * axis.stride + axis.span();
    if (begin >= axis.input || end <= 0) return {};
    axis.before = std::max<int64_t>(-begin, 0);
    axis.after = std::max<int64_t>(end - axis.input, 0);
    span.start = std::max<int64_t>(begin, 0);
    // A remainder shorter than a stride makes no further output, so it need not be cut off.
    span.count = (axis.input - end < axis.stride ? axis.input : end) - span.start;
  }
  return withWindow(builder, op, take(builder, op->getOperand(0), source), window);
}

/// An op that computes only `part` of what `op` does, or null.
Value narrow(Operation* op, const Selection& part) {
  Builder builder(op);
  if (mlir::isa<hub::MapOp>(op)) return narrowElementwise(op, part, builder);
  if (auto pool = mlir::dyn_cast<hub::PoolOp>(op)) return narrowWindow(op, hub::windowOf(pool), part, builder);
  if (auto conv = mlir::dyn_cast<hub::ConvOp>(op); conv && !isDynamicRange(op))
    return narrowWindow(op, hub::windowOf(conv), part, builder);
  if (mlir::isa<hub::SoftmaxOp, hub::LookupOp>(op) || (mlir::isa<hub::DenseOp>(op) && !isDynamicRange(op)))
    return narrowRows(op, part, builder);
  return {};
}

/// Makes a reader of a part of some value read `part`, which is only that part.
void redirect(Operation* reader, Value part) {
  if (auto conv = mlir::dyn_cast<hub::ConvOp>(reader)) {
    conv.setStrides(Shape(hub::rankOf(part) - 2, 1));
    conv.getInputMutable().assign(part);
  } else {
    reader->getResult(0).replaceAllUsesWith(part);
    reader->erase();
  }
}

} // namespace

void skipUnread(mlir::ModuleOp module, const Options&) {
  // Backwards, so that the slices which one step makes are the readers of the next. Only visited ops are erased.
  const std::vector<Operation*> ops = opsIn(module);
  for (Operation* op : llvm::reverse(ops)) {
    if (op->getNumResults() != 1 || !hasStaticShapes(op)) continue;
    const std::optional<Selection> part = commonPart(op->getResult(0));
    const Value narrowed = part ? narrow(op, *part) : Value();
    if (!narrowed) continue;
    for (Operation* reader : llvm::to_vector(op->getUsers())) redirect(reader, narrowed);
    op->erase();
  }
}

} // namespace tensmith::passes
