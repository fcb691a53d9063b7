// Made-up inputs, for timing and comparing a model without its data.
#pragma once

#include "driver/run/Model.h"

namespace tensmith::driver {

struct NamedShape {
  std::string name;
  Shape shape;
};

/// A shape for each input: the one in `stated`, else its own with 1 for each free dimension. Throws if a stated shape
/// does not fit its input.
std::vector<Shape> sampleShapes(const Signature& signature, llvm::ArrayRef<NamedShape> stated);

/// `given` with the same pseudo-random values every time where it has none. Floats lie in [-1, 1), and narrow integers
/// cover their range. Wide integers are mostly indices, so they are zeros. A constant of a graph keeps its value.
Tensors withSamples(const Function& function, Tensors given, llvm::ArrayRef<NamedShape> stated);

} // namespace tensmith::driver
