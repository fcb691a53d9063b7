// Merges neighbouring axes, so that an op on a tensor of high rank fits a builtin.
#pragma once

#include "export/tflite/Lowering.h"

namespace tensmith::exporter::lite {

/// A partition of axes into runs of neighbours.
class Runs {
public:
  /// `joins(axis)` tells whether an axis belongs to the run of the one before it.
  Runs(int64_t rank, llvm::function_ref<bool(int64_t)> joins) {
    for (int64_t axis = 0; axis < rank; ++axis)
      if (axis == 0 || !joins(axis)) firsts_.push_back(axis);
  }

  int64_t count() const { return std::ssize(firsts_); }
  /// The first axis of each run.
  ShapeRef firsts() const { return firsts_; }

  /// `input` with an axis for each run.
  Value merge(hub::Builder& builder, Value input) const {
    return merge(builder, input, import::dimensionsOf(builder, input));
  }
  /// The same for a tensor that is taken to have the dimensions `sizes`.
  Value merge(hub::Builder& builder, Value input, llvm::ArrayRef<Size> sizes) const {
    Sizes shape;
    for (auto [run, first] : llvm::enumerate(firsts_))
      shape.push_back(import::product(sizes.slice(first, endOf(run, std::ssize(sizes)) - first)));
    return import::reshapeTo(builder, input, shape);
  }

  /// Takes the runs of `merged` apart again into `sizes`. A run of one axis keeps the size that it has now.
  Value split(hub::Builder& builder, Value merged, Sizes sizes) const {
    for (auto [run, first, size] : llvm::enumerate(firsts_, import::dimensionsOf(builder, merged)))
      if (endOf(run, std::ssize(sizes)) == first + 1) sizes[first] = size;
    return import::reshapeTo(builder, merged, sizes);
  }

private:
  int64_t endOf(size_t run, int64_t rank) const { return run + 1 < firsts_.size() ? firsts_[run + 1] : rank; }

  Shape firsts_;
};

} // namespace tensmith::exporter::lite
