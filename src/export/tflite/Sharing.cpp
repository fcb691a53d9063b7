// Without a delegate, LiteRT lets some ops write their result over an operand that has no other use. It also checks the
// uses of the first tensor that had the memory, but not those of the tensors in between. So in
//   a = CONV_2D(x); b = ADD(a, y); c = RESHAPE(b); d = MUL(c, z)
// all four share one buffer, and whatever reads b later gets d.
#include "export/tflite/Steps.h"
#include "passes/Rewrite.h"

namespace tensmith::exporter::lite {
namespace {

using mlir::Operation;

bool isView(Operation* op) { return isBuiltin(op, {"RESHAPE", "SQUEEZE", "EXPAND_DIMS", "BITCAST"}); }

/// How many of its first operands the op may write over.
unsigned overwrittenBy(Operation* op) {
  return isBuiltin(op, {"ADD", "SUB", "MUL", "DIV"}) ? 2 : isBuiltin(op, {"SOFTMAX", "DYNAMIC_UPDATE_SLICE"}) ? 1 : 0;
}

/// Whether LiteRT takes the tensor for spare, though it is a view of one that has other uses.
bool looksSpare(Value tensor) {
  if (!tensor.hasOneUse()) return false;
  while (tensor.hasOneUse() && isView(tensor.getDefiningOp())) tensor = tensor.getDefiningOp()->getOperand(0);
  return !tensor.hasOneUse() && (isView(tensor.getDefiningOp()) || overwrittenBy(tensor.getDefiningOp()) != 0);
}

bool mayFill(Value operand, Value result) {
  return !hub::hasStaticShape(operand) || !hub::hasStaticShape(result) ||
         elementCount(hub::shapeOf(operand)) == elementCount(hub::shapeOf(result));
}

/// Delegates take MAXIMUM, so it splits no partition. CAST takes the other types.
Value inOwnBuffer(Lowering& lowering, Value tensor) {
  return holds(tensor, kF32 | kQuantized) ? lowering.builtin("MAXIMUM", {tensor, tensor}, tensor.getType())
                                          : lowering.builtin("CAST", tensor, tensor.getType());
}

} // namespace

void guardSharedBuffers(Lowering& lowering, mlir::ModuleOp module) {
  if (lowering.runtime.isMicro()) return;
  for (Operation* op : passes::opsIn(module))
    for (mlir::OpOperand& operand : op->getOpOperands().take_front(overwrittenBy(op)))
      if (mayFill(operand.get(), op->getResult(0)) && looksSpare(operand.get())) {
        lowering.moveTo(op);
        operand.set(inOwnBuffer(lowering, operand.get()));
      }
}

} // namespace tensmith::exporter::lite
