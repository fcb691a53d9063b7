#include "import/tensorflow/Node.h"

#include "dialects/tf/Dialect.h"
#include "support/Elements.h"

namespace tensmith::import::flow {

using mlir::Value;

mlir::TensorType hubTypeOf(mlir::Type type) {
  auto tensor = mlir::dyn_cast<mlir::TensorType>(type);
  if (!tensor) fail("the inputs and outputs of an op must be tensors");
  if (mlir::isa<tf::ResourceType, tf::VariantType>(tensor.getElementType()))
    return mlir::RankedTensorType::get({}, hub::typeFor(DType::I32, type.getContext()));
  return tensor.cloneWith(std::nullopt, hub::typeFor(tf::dtypeOf(type), type.getContext()));
}

Importer& Node::importer() const {
  if (importer_ == nullptr) unsupported("it needs the rest of a TensorFlow graph");
  return *importer_;
}

Value Node::scalarInput(size_t index) {
  const Value value = input(index);
  if (hub::hasStaticShape(value) && elementCount(hub::shapeOf(value)) != 1)
    fail("input {} must hold one element, but has the shape {}", index, toString(hub::shapeOf(value)));
  return reshape(value, {});
}

std::optional<Shape> Node::shapeOption(llvm::StringRef name) {
  auto shape = mlir::dyn_cast_if_present<tf::ShapeAttr>(option(name));
  return shape && shape.hasRank() ? std::optional(Shape(shape.getShape())) : std::nullopt;
}

bool Node::hasChannelsFirst() {
  const llvm::StringRef layout = textOption("data_format");
  if (llvm::is_contained({"NCHW", "NCDHW", "CHANNELS_FIRST"}, layout)) return true;
  if (!llvm::is_contained({"", "NHWC", "NDHWC", "CHANNELS_LAST"}, layout)) unsupported("its layout is {}", layout);
  return false;
}

Expression Node::operand(size_t index) {
  return {*this, isHalf(hub::dtypeOf(input(index))) ? cast(input(index), DType::F32) : input(index)};
}

void Node::setRounded(llvm::ArrayRef<Value> values) {
  Values rounded;
  for (auto [index, value] : llvm::enumerate(values)) rounded.push_back(cast(value, resultType(index)));
  setResults(rounded);
}

mlir::DictionaryAttr Node::readOptions() { return tf::attributesWithDefaults(source()); }
mlir::TensorType Node::hubType(mlir::Type type) const { return hubTypeOf(type); }

} // namespace tensmith::import::flow
