// Padding as concatenation: the producer then writes straight into the interior, and only the borders are filled.
#include "dialects/hub/Constants.h"
#include "dialects/hub/Types.h"
#include "plan/rewrites/Rewrites.h"

namespace tensmith::plan {

using namespace hub;

mlir::Value separatePadding(Builder& builder, mlir::Operation* op, const Settings&) {
  auto conv = mlir::dyn_cast<ConvOp>(op);
  if (!conv || isDepthwise(conv)) return {};
  Shape amounts{0, 0};
  for (const WindowAxis& axis : windowOf(conv)) amounts.append({axis.before, axis.after});
  amounts.append({0, 0});
  if (llvm::count(amounts, 0) == std::ssize(amounts)) return {};
  const mlir::Value input = conv.getInput();
  conv.getInputMutable().assign(builder.pad(input, amounts, builder.integer(conv.getInputZeroPoint(), dtypeOf(input))));
  conv.setPadding(Padding::Explicit);
  conv.setPads({});
  return {};
}

mlir::Value expandPad(Builder& builder, mlir::Operation* op, const Settings&) {
  auto pad = mlir::dyn_cast<PadOp>(op);
  if (!pad) return {};
  const Tensor amounts = constantOf(pad.getAmounts());
  mlir::Value result = pad.getInput();
  const mlir::Value filler = pad.getValue() ? builder.reshape(pad.getValue(), {}) : builder.integer(0, dtypeOf(result));
  for (int64_t axis = rankOf(result) - 1; axis >= 0; --axis) {
    const int64_t size = shapeOf(result)[axis];
    const auto border = [&](int64_t count, bool leading) {
      if (pad.getMode() == PadMode::Constant) {
        Shape shape(shapeOf(result));
        shape[axis] = count;
        return builder.broadcast(filler, shape);
      }
      const int64_t skipped = pad.getMode() == PadMode::Reflect ? 1 : 0;
      const int64_t first = leading ? skipped : size - skipped - count;
      return builder.sliceAxis(builder.sliceAxis(result, axis, first, first + count), axis, -1, -count - 1, -1);
    };
    llvm::SmallVector<mlir::Value, 3> pieces;
    if (const int64_t before = amounts.integerAt(2 * axis)) pieces.push_back(border(before, true));
    pieces.push_back(result);
    if (const int64_t after = amounts.integerAt(2 * axis + 1)) pieces.push_back(border(after, false));
    if (pieces.size() > 1) result = builder.concat(pieces, axis);
  }
  return result;
}

} // namespace tensmith::plan
