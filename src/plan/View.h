// Strided windows onto buffers: what reshapes, slices, transposes and broadcasts become instead of copies.
#pragma once

#include "support/DType.h"
#include "support/Shape.h"

#include <optional>

namespace tensmith::plan {

struct Address {
  int buffer = -1;
  /// In bytes.
  int64_t offset = 0;

  bool operator==(const Address&) const = default;
};

struct View {
  Address address;
  DType type = DType::F32;
  Shape shape;
  /// In elements; they may be zero or negative.
  Shape strides;

  static View dense(int buffer, DType type, ShapeRef shape);

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  int64_t count() const { return elementCount(shape); }
  bool isDense() const;
  /// Whether both name the same elements in the same order.
  bool coincidesWith(const View& other) const;

  /// Nothing if strides cannot express the new shape.
  std::optional<View> reshaped(ShapeRef target) const;
  View transposed(ShapeRef permutation) const;
  View broadcastTo(ShapeRef target) const;
  View sliced(int64_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  /// With a new axis, along which it does not vary unless `stride` says so.
  View withAxis(int64_t axis, int64_t size = 1, int64_t stride = 0) const;
  /// The first position of `axis` alone.
  View withoutAxis(int64_t axis) const;
  /// With the first position alone of each axis along which it does not vary.
  View withoutRepeats() const;
  /// With two axes in the place of one, of which the second has `inner` positions.
  View split(int64_t axis, int64_t inner) const;
  View withAxisMoved(int64_t from, int64_t to) const;
};

} // namespace tensmith::plan
