// The shape rule of each hub op, which serves the builder, the verifier, inference and the interpreter.
#pragma once

#include "dialects/hub/CoreOps.h"

namespace tensmith::hub {

/// Sets the shapes of the op's results to what its rule gives for its operands; their element types stay.
/// Throws a NodeError if the operands do not fit the op.
void inferResultShapes(mlir::Operation* op);

/// One axis of a slice: `count` positions from `start`.
struct SliceAxis {
  int64_t start, count;
};

/// Python's slice of an axis of `size`.
SliceAxis resolveSlice(int64_t size, int64_t begin, int64_t end, int64_t stride);

} // namespace tensmith::hub
