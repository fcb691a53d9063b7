// A 1x1 convolution mixes channels and a resize mixes pixels, so the two commute. The weights of a resize add up to 1,
// so the bias commutes too. Before a twofold enlargement, the convolution has a quarter of the pixels.
#include "passes/graph/Graph.h"
#include "passes/graph/Matching.h"

namespace tensmith::passes {
namespace {

mlir::Value beforeResize(hub::ConvOp op, hub::Builder& builder) {
  auto resize = layoutOf<hub::ResizeOp>(op.getInput());
  if (!resize || !resize->hasOneUse() || !hasStaticShapes(op) || isDynamicRange(op)) return {};
  if (elementCount(hub::shapeOf(resize.getInput())) >= elementCount(hub::shapeOf(resize))) return {};
  // Resizing more channels costs more than a very shallow convolution saves.
  constexpr int64_t kShallow = 8;
  if (hub::shapeOf(op).back() > hub::shapeOf(resize).back() && hub::shapeOf(op.getFilter()).back() < kShallow)
    return {};
  // Interpolated integers are rounded.
  if (resize.getSampling() == hub::Sampling::Bilinear && !isFloat(hub::dtypeOf(resize.getResult()))) return {};
  for (const hub::WindowAxis& axis : hub::windowOf(op))
    if (axis.kernel != 1 || axis.stride != 1 || axis.before != 0 || axis.after != 0) return {};
  Values operands(op->getOperands());
  operands[0] = resize.getInput();
  const mlir::Value small = withOperands(builder, op, operands);
  builder.location = resize.getLoc();
  return builder.make<hub::ResizeOp>(hub::elementTypeOf(op), small, resize.getSize(), resize.getSampling(),
                                     resize.getAlignCorners(), resize.getHalfPixelCenters());
}

} // namespace

void delayUpsampling(mlir::ModuleOp module, const Options&) { rewriteEach<hub::ConvOp>(module, beforeResize); }

} // namespace tensmith::passes
