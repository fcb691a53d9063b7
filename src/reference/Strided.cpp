#include "reference/Strided.h"

#include <llvm/ADT/STLExtras.h>

#include <array>
#include <cstring>

namespace tensmith::reference {
namespace {

/// An axis of a copy, with its stride on each side.
struct Axis {
  int64_t size, from, to;
};

/// At least two axes: those of size 1 are dropped, and neighbours that step as one are merged.
llvm::SmallVector<Axis> essentialAxes(const Strided& from, const Strided& to, ShapeRef shape) {
  llvm::SmallVector<Axis> axes(2, {1, 0, 0});
  for (auto [size, source, target] : llvm::zip(shape, from.strides, to.strides)) {
    if (size == 1) continue;
    if (axes.back().from == size * source && axes.back().to == size * target)
      axes.back() = {axes.back().size * size, source, target};
    else
      axes.push_back({size, source, target});
  }
  return axes;
}

template <class T>
void copyPlane(const T* from, T* to, Axis rows, Axis columns) {
  if (columns.from == 1 && columns.to == 1) {
    for (int64_t row = 0; row < rows.size; ++row) std::copy_n(from + row * rows.from, columns.size, to + row * rows.to);
    return;
  }
  // Tiles keep both sides of a transposition in the cache.
  constexpr int64_t kTile = 32;
  for (int64_t top = 0; top < rows.size; top += kTile)
    for (int64_t left = 0; left < columns.size; left += kTile)
      for (int64_t row = top; row < std::min(top + kTile, rows.size); ++row)
        for (int64_t column = left; column < std::min(left + kTile, columns.size); ++column)
          to[row * rows.to + column * columns.to] = from[row * rows.from + column * columns.from];
}

template <class T>
void copyAxes(const T* from, T* to, llvm::ArrayRef<Axis> axes) {
  if (axes.size() == 2) return copyPlane(from, to, axes[0], axes[1]);
  for (int64_t i = 0; i < axes[0].size; ++i) copyAxes(from + i * axes[0].from, to + i * axes[0].to, axes.drop_front());
}

template <class T>
void copyAs(const Strided& from, const Strided& to, llvm::ArrayRef<Axis> axes) {
  copyAxes(reinterpret_cast<const T*>(from.tensor.data()) + from.offset,
           reinterpret_cast<T*>(to.tensor.data()) + to.offset, axes);
}

} // namespace

Strided& Strided::select(size_t axis, int64_t start, int64_t step) {
  offset += start * strides[axis];
  strides[axis] *= step;
  return *this;
}

void copyBlock(const Strided& from, const Strided& to, ShapeRef shape) {
  if (elementCount(shape) == 0) return;
  llvm::SmallVector<Axis> axes = essentialAxes(from, to, shape);
  // The innermost plane holds the axis along which the source is contiguous.
  auto* contiguous = std::find_if(axes.begin(), axes.end() - 1, [](const Axis& axis) { return axis.from == 1; });
  if (contiguous != axes.end() - 1) std::swap(*contiguous, axes.end()[-2]);
  switch (sizeOf(from.tensor.type())) {
  case 0: return copyAs<std::string>(from, to, axes);
  case 1: return copyAs<std::array<std::byte, 1>>(from, to, axes);
  case 2: return copyAs<std::array<std::byte, 2>>(from, to, axes);
  case 4: return copyAs<std::array<std::byte, 4>>(from, to, axes);
  case 8: return copyAs<std::array<std::byte, 8>>(from, to, axes);
  default: return copyAs<std::array<std::byte, 16>>(from, to, axes);
  }
}

Tensor readBlock(const Strided& from, ShapeRef shape) {
  Tensor result(from.tensor.type(), shape);
  copyBlock(from, Strided(result), shape);
  return result;
}

void copyRun(const Tensor& from, int64_t fromOffset, const Tensor& to, int64_t toOffset, int64_t count) {
  const int64_t width = sizeOf(from.type());
  if (from.type() == DType::String)
    std::copy_n(from.values<std::string>().begin() + fromOffset, count, to.values<std::string>().begin() + toOffset);
  else
    std::memcpy(to.data() + toOffset * width, from.data() + fromOffset * width, count * width);
}

Tensor runOf(const Tensor& tensor, int64_t offset, int64_t count) {
  const int64_t width = sizeOf(tensor.type());
  return Tensor::over(tensor.type(), count, tensor.bytes().slice(offset * width, count * width), nullptr);
}

Tensor transposed(const Tensor& tensor, ShapeRef permutation) {
  if (llvm::is_sorted(permutation)) return tensor;
  const Shape strides = denseStrides(tensor.shape());
  Strided view(tensor);
  Shape shape;
  for (auto [i, axis] : llvm::enumerate(permutation)) {
    view.strides[i] = strides[axis];
    shape.push_back(tensor.shape()[axis]);
  }
  return readBlock(view, shape);
}

Tensor withAxesLast(const Tensor& tensor, ShapeRef axes) {
  Shape permutation;
  for (int64_t axis = 0; axis < tensor.rank(); ++axis)
    if (!llvm::is_contained(axes, axis)) permutation.push_back(axis);
  llvm::append_range(permutation, axes);
  return transposed(tensor, permutation);
}

Tensor broadcastTo(const Tensor& tensor, ShapeRef shape) {
  if (tensor.count() == elementCount(shape)) return tensor.reshaped(shape);
  Strided view(tensor);
  for (auto [stride, size] : llvm::zip(view.strides, tensor.shape()))
    if (size == 1) stride = 0;
  view.strides.insert(view.strides.begin(), shape.size() - view.strides.size(), 0);
  return readBlock(view, shape);
}

bool advance(llvm::MutableArrayRef<int64_t> position, ShapeRef shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (++position[axis] < shape[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

} // namespace tensmith::reference
