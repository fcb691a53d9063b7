// A kernel call under construction, whose domain can still be rearranged.
#pragma once

#include "plan/Plan.h"

namespace tensmith::plan {

struct Draft {
  Kernel kernel;
  Step step;

  explicit Draft(ShapeRef domain) { kernel.domain = Shape(domain); }

  int64_t rank() const { return static_cast<int64_t>(kernel.domain.size()); }
  /// The index of the operand for `view`, which is broadcast to the domain.
  int add(const View& view);
  /// The same for a pointer whose strides along the domain are given outright.
  int add(Address address, DType type, ShapeRef strides);
  int64_t stride(int operand, int64_t axis) const { return kernel.operands[operand].strides[axis]; }

  /// Axis i becomes what was axis permutation[i].
  void permute(ShapeRef permutation);
  void moveAxis(int64_t from, int64_t to);
  /// Adds an axis of size 1.
  void insertAxis(int64_t axis);
  /// Makes two axes of one, of which the second has `inner` positions.
  void split(int64_t axis, int64_t inner);
  /// Keeps `count` positions of an axis.
  void narrow(int64_t axis, int64_t start, int64_t count);
  void eraseAxis(int64_t axis);
  /// Among the axes [begin, end), drops those of size 1 and merges neighbours along which every operand steps evenly.
  /// Returns how many remain.
  int64_t collapse(int64_t begin, int64_t end);
};

} // namespace tensmith::plan
