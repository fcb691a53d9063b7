#include "support/Shape.h"

#include "support/Error.h"

#include <llvm/ADT/STLExtras.h>

namespace tensmith {

bool isStatic(ShapeRef shape) { return !llvm::is_contained(shape, kFree); }

int64_t elementCount(ShapeRef shape) {
  // Empty dimensions are left out of the limit, so that strides cannot overflow either.
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) fail("the shape {} has a {} dimension", toString(shape), size == kFree ? "free" : "negative");
    if (size > kMaxTensorBytes / count)
      fail("the shape {} is past the limit of {} elements", toString(shape), kMaxTensorBytes);
    count *= std::max<int64_t>(size, 1);
  }
  return llvm::is_contained(shape, 0) ? 0 : count;
}

Shape denseStrides(ShapeRef shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

std::string toString(ShapeRef shape) {
  if (shape.empty()) return "scalar";
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : "x") + (size == kFree ? "?" : std::to_string(size));
  return text;
}

} // namespace tensmith
