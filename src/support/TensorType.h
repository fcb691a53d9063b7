// The element type and shape of a tensor, without its values.
#pragma once

#include "support/Tensor.h"

#include <string>

namespace tensmith {

struct TensorType {
  DType type = DType::F32;
  Shape shape;

  static TensorType of(const Tensor& tensor) { return {tensor.type(), Shape(tensor.shape())}; }
  bool matches(const Tensor& tensor) const {
    return tensor && tensor.type() == type && tensor.shape() == ShapeRef(shape);
  }
  /// "float32 ?x224x224x3".
  std::string describe() const { return nameOf(type).str() + " " + toString(shape); }
  bool operator==(const TensorType&) const = default;
};

} // namespace tensmith
