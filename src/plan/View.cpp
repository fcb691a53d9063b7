#include "plan/View.h"

namespace tensmith::plan {

View View::dense(int buffer, DType type, ShapeRef shape) {
  return {{buffer, 0}, type, Shape(shape), denseStrides(shape)};
}

bool View::isDense() const {
  View packed = *this;
  packed.strides = denseStrides(shape);
  return coincidesWith(packed);
}

bool View::coincidesWith(const View& other) const {
  if (address != other.address || shape != other.shape || sizeOf(type) != sizeOf(other.type)) return false;
  for (int64_t axis = 0; axis < rank(); ++axis)
    if (shape[axis] > 1 && strides[axis] != other.strides[axis]) return false;
  return true;
}

std::optional<View> View::reshaped(ShapeRef target) const {
  View result{address, type, Shape(target), denseStrides(target)};
  if (count() == 0) return result;
  // From the inside out, each new axis takes its positions from a run of old axes that step evenly.
  int64_t next = rank() - 1;
  int64_t remaining = 1;
  int64_t stride = 1;
  for (int64_t axis = result.rank() - 1; axis >= 0; --axis) {
    for (; remaining % target[axis] != 0; --next) {
      if (shape[next] == 1) continue;
      if (remaining == 1)
        stride = strides[next];
      else if (strides[next] != stride * remaining)
        return std::nullopt;
      remaining *= shape[next];
    }
    result.strides[axis] = stride;
    stride *= target[axis];
    remaining /= target[axis];
  }
  return result;
}

View View::transposed(ShapeRef permutation) const {
  View result = *this;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    result.shape[axis] = shape[permutation[axis]];
    result.strides[axis] = strides[permutation[axis]];
  }
  return result;
}

View View::broadcastTo(ShapeRef target) const {
  View result{address, type, Shape(target), Shape(target.size(), 0)};
  const int64_t added = result.rank() - rank();
  for (int64_t axis = 0; axis < rank(); ++axis)
    if (shape[axis] != 1) result.strides[added + axis] = strides[axis];
  return result;
}

View View::sliced(int64_t axis, int64_t start, int64_t count, int64_t step) const {
  View result = *this;
  result.address.offset += start * strides[axis] * sizeOf(type);
  result.shape[axis] = count;
  if (count > 1) result.strides[axis] *= step;
  return result;
}

View View::withAxis(int64_t axis, int64_t size, int64_t stride) const {
  View result = *this;
  result.shape.insert(result.shape.begin() + axis, size);
  result.strides.insert(result.strides.begin() + axis, stride);
  return result;
}

View View::withoutAxis(int64_t axis) const {
  View result = *this;
  result.shape.erase(result.shape.begin() + axis);
  result.strides.erase(result.strides.begin() + axis);
  return result;
}

View View::withoutRepeats() const {
  View result = *this;
  for (int64_t axis = 0; axis < rank(); ++axis)
    if (strides[axis] == 0) result.shape[axis] = 1;
  return result;
}

View View::split(int64_t axis, int64_t inner) const {
  return sliced(axis, 0, inner).withAxis(axis, shape[axis] / inner, strides[axis] * inner);
}

View View::withAxisMoved(int64_t from, int64_t to) const {
  return withoutAxis(from).withAxis(to, shape[from], strides[from]);
}

} // namespace tensmith::plan
