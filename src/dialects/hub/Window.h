// The geometry of a sliding window, with its padding resolved for known sizes.
#pragma once

#include "dialects/hub/CoreOps.h"

namespace tensmith::hub {

/// A window's attributes. Empty strides and dilations mean ones, and empty pads mean zeros.
struct WindowOptions {
  Shape strides;
  Shape dilations;
  Padding padding = Padding::Explicit;
  Shape pads;
};

/// One spatial axis. Output position o reads input positions o * stride + k * dilation - before, for k < kernel.
struct WindowAxis {
  int64_t input, kernel, stride, dilation;
  /// `output`, and Same padding, are kFree while `input` or `kernel` is.
  int64_t before, after, output;

  int64_t span() const { return (kernel - 1) * dilation + 1; }
};

using Window = llvm::SmallVector<WindowAxis, 3>;

/// Throws if the options do not fit the rank, or are not positive. A window larger than its input gives no outputs.
Window resolveWindow(ShapeRef input, ShapeRef kernel, const WindowOptions& options);

template <class Op>
WindowOptions windowOptionsOf(Op op) {
  return {Shape(op.getStrides()), Shape(op.getDilations()), op.getPadding(), Shape(op.getPads())};
}

/// The axes between the batch and the channels.
inline ShapeRef spatial(ShapeRef shape) { return shape.drop_front().drop_back(); }

Window windowOf(ConvOp op);
Window windowOf(PoolOp op);
/// The window of the forward convolution: its `input` is this op's output.
Window windowOf(ConvTransposeOp op);

} // namespace tensmith::hub
