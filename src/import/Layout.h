// Rearranging, cutting and indexing tensors whose dimensions may be free. Each function throws if its arguments do not
// fit the shapes.
#pragma once

#include "import/Builder.h"
#include "import/Sizes.h"

namespace tensmith::import {

//===--- Rearranging ---===//

/// hub.transpose, unless the permutation moves nothing.
mlir::Value permute(hub::Builder& builder, mlir::Value input, ShapeRef permutation);
/// Where each axis ends up under a permutation.
Shape inverseOf(ShapeRef permutation);
/// Swaps the last two axes.
mlir::Value transposeMatrices(hub::Builder& builder, mlir::Value input);
/// `input` broadcast to the shape of `like`, which need not have a rank.
mlir::Value broadcastLike(hub::Builder& builder, mlir::Value input, mlir::Value like);
/// Joins tensors of one shape along a new axis, which may count from the end.
mlir::Value stack(hub::Builder& builder, mlir::ValueRange inputs, int64_t axis);
mlir::Value tile(hub::Builder& builder, mlir::Value input, llvm::ArrayRef<Size> counts);
/// Between square blocks of [N, H, W, C] and channels.
mlir::Value spaceToDepth(hub::Builder& builder, mlir::Value input, int64_t block);
mlir::Value depthToSpace(hub::Builder& builder, mlir::Value input, int64_t block);
/// Between blocks of [N, spatial..., rest...] and the batch. `margins` has a (before, after) pair for each spatial
/// axis, by which the one pads and the other crops.
mlir::Value spaceToBatch(hub::Builder& builder, mlir::Value input, ShapeRef blocks, llvm::ArrayRef<Size> margins);
mlir::Value batchToSpace(hub::Builder& builder, mlir::Value input, ShapeRef blocks, llvm::ArrayRef<Size> margins);

//===--- Cutting ---===//

/// A NumPy index as TensorFlow spells it: bit i of a mask speaks of entry i of the lists.
struct SliceIndex {
  Sizes begin, end;
  Shape strides;
  int64_t beginMask = 0, endMask = 0, ellipsisMask = 0, newAxisMask = 0, shrinkMask = 0;
  /// Whether an end counts from its begin.
  bool endIsOffset = false;
};

mlir::Value stridedSlice(hub::Builder& builder, mlir::Value input, const SliceIndex& index);
mlir::Value dynamicSlice(hub::Builder& builder, mlir::Value input, llvm::ArrayRef<Size> start,
                         llvm::ArrayRef<Size> size);
/// A position that may count from the end of an axis, as one that does not.
Size fromStart(hub::Builder& builder, const Size& position, const Size& size);
/// The parts must cover the axis.
Values split(hub::Builder& builder, mlir::Value input, int64_t axis, llvm::ArrayRef<Size> sizes);
/// The axes may count from the end.
mlir::Value reverse(hub::Builder& builder, mlir::Value input, ShapeRef axes);

//===--- Indexing ---===//

mlir::Value gather(hub::Builder& builder, mlir::Value input, mlir::Value indices, int64_t axis = 0,
                   int64_t batchAxes = 0);
mlir::Value gatherNd(hub::Builder& builder, mlir::Value input, mlir::Value indices);
/// hub.scatter_nd. Without `combine`, updates replace what was there.
mlir::Value scatter(hub::Builder& builder, mlir::Value into, mlir::Value indices, mlir::Value updates,
                    std::optional<hub::Reduce> combine);
/// Bools with a new axis of `depth`, which may count from the end, that are true at the positions in `indices`.
mlir::Value oneHot(hub::Builder& builder, mlir::Value indices, const Size& depth, int64_t axis = -1);
/// Whether each element of a matrix is on its diagonal.
mlir::Value diagonalMask(hub::Builder& builder, const Size& rows, const Size& columns);

} // namespace tensmith::import
