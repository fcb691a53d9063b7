// Checks the limits on one tensor, whether or not it is ever allocated.
#pragma once

#include "support/DType.h"
#include "support/Error.h"
#include "support/Shape.h"

#include <llvm/ADT/STLExtras.h>

namespace tensmith {

/// The bytes that a tensor has for each element. The text of a long string lies elsewhere.
inline int64_t footprintOf(DType type) { return type == DType::String ? int64_t{sizeof(std::string)} : sizeOf(type); }

/// Throws past kMaxRank or kMaxTensorBytes. A free dimension counts as 1.
inline void checkTensorLimits(DType type, ShapeRef shape) {
  if (std::ssize(shape) > kMaxRank) fail("a tensor of rank {} is past the limit of {}", shape.size(), kMaxRank);
  Shape least(shape);
  llvm::replace(least, kFree, int64_t{1});
  if (const int64_t bytes = elementCount(least) * footprintOf(type); bytes > kMaxTensorBytes)
    fail("a {} tensor of shape {} has {} bytes, which is past the limit of {} bytes", nameOf(type), toString(shape),
         bytes, kMaxTensorBytes);
}

} // namespace tensmith
