#include "dialects/hub/Window.h"

#include "dialects/hub/Types.h"
#include "support/Error.h"

namespace tensmith::hub {
namespace {

/// Keeps every product of two window parameters within 64 bits.
constexpr int64_t kMaxParameter = int64_t{1} << 30;

Shape checkedParameters(ShapeRef given, size_t count, int64_t least, llvm::StringRef name) {
  if (given.empty()) return Shape(count, least);
  if (given.size() != count) fail("the window needs {} {}, but has {}", count, name, given.size());
  for (const int64_t value : given)
    if (value < least || value > kMaxParameter)
      fail("the window's {} must be from {} to {}, but one is {}", name, least, kMaxParameter, value);
  return Shape(given);
}

void resolve(WindowAxis& axis, Padding padding) {
  const bool known = axis.input != kFree && axis.kernel != kFree;
  if (padding == Padding::Explicit) {
    if (!known) return;
    const int64_t room = axis.input + axis.before + axis.after - axis.span();
    axis.output = room < 0 ? 0 : room / axis.stride + 1;
  } else if (known) {
    axis.output = divideUp(axis.input, axis.stride);
    const int64_t total = std::max<int64_t>((axis.output - 1) * axis.stride + axis.span() - axis.input, 0);
    axis.before = total / 2;
    axis.after = total - axis.before;
  } else {
    axis.before = axis.after = kFree;
  }
}

} // namespace

Window resolveWindow(ShapeRef input, ShapeRef kernel, const WindowOptions& options) {
  const size_t rank = input.size();
  if (kernel.size() != rank) fail("the window has {} axes, but the input has {} spatial ones", kernel.size(), rank);
  const Shape strides = checkedParameters(options.strides, rank, 1, "strides");
  const Shape dilations = checkedParameters(options.dilations, rank, 1, "dilations");
  const Shape pads = checkedParameters(options.pads, 2 * rank, 0, "pads");
  Window window;
  for (size_t i = 0; i < rank; ++i) {
    if (kernel[i] != kFree) checkedParameters(kernel[i], 1, 1, "sizes");
    window.push_back({input[i], kernel[i], strides[i], dilations[i], pads[2 * i], pads[2 * i + 1], kFree});
    resolve(window.back(), options.padding);
  }
  return window;
}

Window windowOf(ConvOp op) {
  return resolveWindow(spatial(shapeOf(op.getInput())), spatial(shapeOf(op.getFilter())), windowOptionsOf(op));
}

Window windowOf(PoolOp op) {
  return resolveWindow(spatial(shapeOf(op.getInput())), op.getWindow(), windowOptionsOf(op));
}

Window windowOf(ConvTransposeOp op) {
  return resolveWindow(spatial(shapeOf(op.getResult())), spatial(shapeOf(op.getFilter())), windowOptionsOf(op));
}

} // namespace tensmith::hub
