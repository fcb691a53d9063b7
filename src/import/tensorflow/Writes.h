// Writes to parts of a tensor, which the ops on tensors share with those on variables.
#pragma once

#include "import/Layout.h"
#include "import/tensorflow/Node.h"

namespace tensmith::import::flow {

enum class Scatter : uint8_t { Update, Add, Sub, Mul, Div, Min, Max };

/// The last axis of `positions` lists coordinates. For bools, Add is an or.
mlir::Value scatterInto(Node& node, Scatter kind, mlir::Value into, mlir::Value positions, mlir::Value updates);

/// What inputs 1 to 3 and the masks of a strided slice select.
SliceIndex indexOf(Node& node);
/// `into`, with `value` written where that index selects.
mlir::Value writeSlice(Node& node, mlir::Value into, mlir::Value value);

} // namespace tensmith::import::flow
