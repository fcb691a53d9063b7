// Copies between strided views of tensors, which is all that the layout ops do.
#pragma once

#include "support/Tensor.h"

namespace tensmith::reference {

/// Position p of a block is the element `offset + p . strides` of `tensor`.
struct Strided {
  /// The whole tensor.
  explicit Strided(const Tensor& tensor) : tensor(tensor), strides(denseStrides(tensor.shape())) {}

  /// Moves the origin along an axis, and takes every `step`th position from there.
  Strided& select(size_t axis, int64_t start, int64_t step = 1);

  Tensor tensor;
  int64_t offset = 0;
  Shape strides;
};

void copyBlock(const Strided& from, const Strided& to, ShapeRef shape);
/// A block as a tensor of its own.
Tensor readBlock(const Strided& from, ShapeRef shape);
/// Copies `count` consecutive elements.
void copyRun(const Tensor& from, int64_t fromOffset, const Tensor& to, int64_t toOffset, int64_t count);
/// `count` consecutive elements of a numeric tensor as a vector, which shares its storage without keeping it alive.
Tensor runOf(const Tensor& tensor, int64_t offset, int64_t count);

Tensor transposed(const Tensor& tensor, ShapeRef permutation);
/// With these axes moved to the end, in this order.
Tensor withAxesLast(const Tensor& tensor, ShapeRef axes);
Tensor broadcastTo(const Tensor& tensor, ShapeRef shape);

/// Steps to the next position of `shape` in row-major order. After the last, returns false and starts again.
bool advance(llvm::MutableArrayRef<int64_t> position, ShapeRef shape);

} // namespace tensmith::reference
