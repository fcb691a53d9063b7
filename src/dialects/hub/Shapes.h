// The shape rule of each hub op, which serves the builder, the verifier, inference and the interpreter.
#pragma once

#include "dialects/hub/CoreOps.h"

#include <optional>

namespace tensmith::hub {

/// Sets the shapes of the op's results to what its rule gives for its operands; their element types stay.
/// Throws a NodeError if the operands do not fit the op.
void inferResultShapes(mlir::Operation* op);

/// The shapes of the results for these operands; kFree where a size depends on data. Throws if they do not fit the op.
llvm::SmallVector<Shape, 1> resultShapes(mlir::Operation* op, llvm::ArrayRef<Tensor> operands);

/// Whether the operand's value, and not only its shape, decides the shape of a result.
bool decidesShape(mlir::OpOperand& operand);

/// The elements of a small integer tensor, each kFree if it is not known; nullopt if not even their number is. It
/// follows shape_of through slices, joins, gathers, casts and arithmetic.
std::optional<Shape> knownEntries(mlir::Value value);

/// The most exact tensor type that covers both, with the element type of the first.
mlir::Type coveringType(mlir::Type a, mlir::Type b);

/// One axis of a slice: `count` positions from `start`.
struct SliceAxis {
  int64_t start, count;
};

/// Python's slice of an axis of `size`.
SliceAxis resolveSlice(int64_t size, int64_t begin, int64_t end, int64_t stride);

} // namespace tensmith::hub
