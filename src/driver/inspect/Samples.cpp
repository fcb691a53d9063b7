#include "driver/inspect/Samples.h"

#include "reference/Evaluator.h"
#include "support/Error.h"

#include <random>

namespace tensmith::driver {
namespace {

Tensor sample(DType type, ShapeRef shape, std::mt19937& random) {
  if (isFloat(type) || isComplex(type)) {
    const Tensor reals(DType::F32, shape);
    for (float& value : reals.values<float>()) value = static_cast<float>(random() >> 8) * 0x1p-23F - 1;
    return reference::convert(reals, type);
  }
  Tensor tensor(type, shape);
  if (sizeOf(type) <= 2)
    for (std::byte& byte : llvm::MutableArrayRef(tensor.data(), tensor.byteSize()))
      byte = static_cast<std::byte>(random() & (type == DType::Bool ? 1 : 0xff));
  return tensor;
}

std::vector<std::optional<Shape>> arrangeShapes(const Signature& signature, llvm::ArrayRef<NamedShape> stated) {
  return signature.statedShapes(
      llvm::map_to_vector(stated, [](const NamedShape& one) { return Feed{one.name, one.shape}; }));
}

Shape smallestShape(const Port& port) {
  if (!port.shape) fail("input '{0}' may have any shape; add --shape {0}=...", port.name());
  Shape shape = *port.shape;
  std::ranges::replace(shape, kFree, 1);
  return shape;
}

} // namespace

std::vector<Shape> sampleShapes(const Signature& signature, llvm::ArrayRef<NamedShape> stated) {
  std::vector<Shape> shapes;
  for (const auto [port, shape] : llvm::zip(signature.inputs, arrangeShapes(signature, stated)))
    shapes.push_back(shape ? *shape : smallestShape(port));
  return shapes;
}

Tensors withSamples(const Function& function, Tensors given, llvm::ArrayRef<NamedShape> stated) {
  const Signature& signature = function.signature();
  std::mt19937 random;
  for (auto [index, port, shape, tensor] : llvm::enumerate(signature.inputs, arrangeShapes(signature, stated), given)) {
    if (tensor && shape && tensor.shape() != ShapeRef(*shape))
      fail("input '{}' is given {}, but also the shape {}", port.name(), tensor.describe(), toString(*shape));
    if (const Tensor own = tensor ? Tensor() : function.defaultOf(index);
        own && (!shape || own.shape() == ShapeRef(*shape)))
      tensor = own;
    if (tensor) continue;
    if (function.decidesShape(index))
      fail("the value of input '{0}' decides a shape, so it cannot be made up; add --input {0}=FILE.npy", port.name());
    tensor = sample(port.type, shape ? *shape : smallestShape(port), random);
  }
  return given;
}

} // namespace tensmith::driver
