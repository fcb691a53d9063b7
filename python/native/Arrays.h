// NumPy arrays as the C API's tensors, and back. Only Arrays.cpp uses NumPy's C API.
#pragma once

#include "Library.h"

#include <vector>

namespace tensmith::python {

void importNumpy();

/// Keeps alive what a tensor points to.
class Loan {
public:
  /// Points `tensor` at a dense array in place. Any other value goes through tensmith._arrays.to_array first, for the
  /// port if there is one. The library checks the type and the shape.
  void lend(nb::handle value, const tensmith_port* port, tensmith_tensor& tensor);

private:
  nb::object array_;
  std::vector<tensmith_bytes> strings_;
};

/// An array of an owned tensor, whose memory it takes over. Strings become bytes objects, and bfloat16 float32.
nb::object takeArray(tensmith_tensor& tensor);

/// Copies the elements, if both are dense arrays of numbers that have the same type and shape.
bool copyIfAlike(nb::handle source, nb::handle target);
/// As from LiteRT, a number of rank 0 is a NumPy scalar.
nb::object copyOf(nb::handle array);
/// An array over the same elements that holds a reference to `witness`.
nb::object viewOf(nb::handle array, nb::handle witness);
bool isArray(nb::handle value);

/// A tuple with None for a free dimension; None if the rank is free.
nb::object shapeOf(int32_t rank, const int64_t* shape);
void setShape(tensmith_tensor& tensor, const std::vector<int64_t>& shape);

} // namespace tensmith::python
