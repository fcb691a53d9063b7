// What layers of several families share.
#pragma once

#include "import/keras/Node.h"

namespace tensmith::import::layers {

/// Applies the activation that an option names or describes. A missing option means `fallback`.
mlir::Value activate(Node& node, mlir::Value input, const char* option = "activation",
                     llvm::StringRef fallback = "linear");

/// Softmax over all the ascending `axes` together. Where `mask`, which may be null, hides a whole row, the result is
/// zero if `zeroHidden` is set, and uniform otherwise.
mlir::Value maskedSoftmax(Node& node, mlir::Value scores, ShapeRef axes, mlir::Value mask, bool zeroHidden);

/// The input over its Euclidean norm along `axes`, or over `least` if that is greater.
mlir::Value toUnitLength(Node& node, mlir::Value input, ShapeRef axes, double least);

struct Moments {
  /// All three broadcast with the input.
  mlir::Value mean, centred, variance;
};

Moments momentsOf(Node& node, mlir::Value input, ShapeRef axes);

/// Each element `count` times in a row along `axis`.
mlir::Value repeatAlong(Node& node, mlir::Value input, int64_t axis, int64_t count);

/// Between [batch, time, rest...] and [batch * time, rest...]. `like` has the batch and the time.
mlir::Value foldTime(Node& node, mlir::Value sequence);
mlir::Value unfoldTime(Node& node, mlir::Value steps, mlir::Value like);

/// The strides, dilations and padding of a convolution whose kernel has these spatial sizes.
hub::WindowOptions convolutionWindow(Node& node, ShapeRef kernel);
/// From Keras's [kernel..., C / groups, O] to the hub's filter.
mlir::Value toFilter(Node& node, mlir::Value kernel);

/// The arguments as tensors of their common type, which is a float type if `floats` is set. Literals adapt.
Values promoted(Node& node, llvm::ArrayRef<const Object*> arguments, bool floats = false);

} // namespace tensmith::import::layers
