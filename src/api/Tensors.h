// Between a Tensor and the caller's tensmith_tensor, and the memory that the library hands out.
#pragma once

#include "api/Boundary.h"
#include "support/TensorType.h"

#include <optional>

namespace tensmith::api {

/// Throws for a value that is no type.
DType dtypeOf(const tensmith_dtype& dtype);
inline tensmith_dtype dtypeOf(DType type) { return static_cast<tensmith_dtype>(type); }

/// Throws for a type, a rank or a size that no tensor has.
TensorType typeOf(const tensmith_tensor& tensor);
inline bool hasType(const tensmith_tensor& tensor, DType type, ShapeRef shape) {
  if (tensor.dtype != dtypeOf(type) || std::cmp_not_equal(tensor.rank, shape.size())) return false;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (tensor.shape[axis] != shape[axis]) return false;
  return true;
}

/// Sets `dtype`, `rank` and `shape` of a tensor or a port. The shape may hold kFree.
template <class Described>
void describe(Described& described, DType type, std::optional<ShapeRef> shape) {
  described.dtype = dtypeOf(type);
  described.rank = shape ? static_cast<int32_t>(shape->size()) : TENSMITH_FREE;
  if (described.rank > TENSMITH_MAX_RANK) fail("a tensor of rank {} is past the limit of {}", described.rank, kMaxRank);
  for (int32_t axis = 0; axis < described.rank; ++axis)
    described.shape[axis] = (*shape)[axis] == kFree ? TENSMITH_FREE : (*shape)[axis];
}

/// A tensor over the caller's data, which must outlive it. Strings and misaligned data are copied.
Tensor borrow(const tensmith_tensor& tensor);

/// The bytes at `data` that a run may write or free.
size_t extentOf(const tensmith_tensor& output);
/// Makes an output ready for a result of `bytes` bytes, as tensmith_function_run says. Returns false, and changes
/// nothing, if the memory is the caller's and does not suit the result.
bool makeRoom(tensmith_tensor& output, DType type, ShapeRef shape, size_t bytes);
/// The same, and then copies the result there.
bool deliver(const Tensor& result, tensmith_tensor& output);

/// A copy for tensmith_free.
tensmith_bytes handOut(llvm::StringRef bytes);

} // namespace tensmith::api
