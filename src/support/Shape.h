// Tensor shapes, the limits on them, and the integer arithmetic that goes with them.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>

#include <cstdint>
#include <limits>
#include <string>

namespace tensmith {

using Shape = llvm::SmallVector<int64_t, 6>;
using ShapeRef = llvm::ArrayRef<int64_t>;

/// A dimension whose size is not known. It equals mlir::ShapedType::kDynamic.
inline constexpr int64_t kFree = std::numeric_limits<int64_t>::min();

inline constexpr int64_t kMaxRank = 16;
inline constexpr int64_t kMaxTensorBytes = int64_t{1} << 35;

bool isStatic(ShapeRef shape);
/// The product of the dimensions. Throws if one is free or negative, or if the product passes kMaxTensorBytes.
int64_t elementCount(ShapeRef shape);
/// The row-major strides of `shape`, in elements.
Shape denseStrides(ShapeRef shape);
/// "1x?x224x3", or "scalar" for rank 0.
std::string toString(ShapeRef shape);

/// Quotients for a non-negative `value` and a positive `divisor`.
constexpr int64_t divideUp(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t roundUp(int64_t value, int64_t multiple) { return divideUp(value, multiple) * multiple; }

} // namespace tensmith
