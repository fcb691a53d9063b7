#include "import/Node.h"

#include "import/Sizes.h"

namespace tensmith::import {

using mlir::Value;

Node::Node(mlir::Operation* source, const mlir::OpBuilder& ir, Values inputs)
    : Builder(ir, source->getLoc()), source_(source), inputs_(std::move(inputs)) {}

//===--- Inputs ---===//

Value Node::optionalInput(size_t index) const { return index < inputs_.size() ? inputs_[index] : Value(); }

Value Node::input(size_t index) const {
  if (!optionalInput(index)) fail("it lacks input {}", index);
  return inputs_[index];
}

Value Node::inputOfRank(size_t index, int64_t rank) const {
  if (hub::rankOf(input(index)) != rank)
    fail("input {} must have rank {}, but has the shape {}", index, rank, toString(hub::shapeOf(input(index))));
  return input(index);
}

Values Node::inputs() const {
  return llvm::map_to_vector(llvm::seq(inputs_.size()), [&](size_t index) { return input(index); });
}

namespace {

Value checkedIntegers(Value value, size_t index) {
  if (!isInteger(hub::dtypeOf(value)))
    fail("input {} must hold integers, but holds {}", index, nameOf(hub::dtypeOf(value)));
  return value;
}

} // namespace

Value Node::integerInput(size_t index) { return stored(checkedIntegers(input(index), index)); }
Value Node::sizeInput(size_t index) { return foldKnown(*this, integerInput(index)); }

Tensor Node::knownInput(size_t index) const {
  Tensor known = evaluateKnown(input(index));
  if (!known) throw UnknownValue(format("input {} must follow from constants and fixed shapes", index), input(index));
  return known;
}

Shape Node::knownIntegers(size_t index) const {
  checkedIntegers(input(index), index);
  return llvm::to_vector<6>(knownInput(index).toIntegers());
}

int64_t Node::knownInteger(size_t index) const {
  const Shape values = knownIntegers(index);
  if (values.size() != 1) fail("input {} must hold one integer, but holds {}", index, values.size());
  return values[0];
}

//===--- Results ---===//

mlir::TensorType Node::declaredType(size_t index) const {
  if (index >= resultCount()) fail("it lacks output {}", index);
  return hubType(source_->getResult(index).getType());
}

void Node::setResults(mlir::ValueRange values) {
  if (values.size() != resultCount()) fail("it gives {} outputs, but has {}", values.size(), resultCount());
  Values results;
  for (auto [index, value] : llvm::enumerate(values)) {
    if (!value) fail("it has {} outputs, but its attributes do not account for output {}", resultCount(), index);
    results.push_back(retype(value, element(index), format("what it computes for output {}", index)));
  }
  results_ = results;
}

//===--- Options ---===//

mlir::DictionaryAttr Node::options() {
  if (!options_) options_ = readOptions();
  return options_;
}

int64_t Node::intOption(llvm::StringRef name, std::optional<int64_t> fallback) {
  const mlir::Attribute value = option(name);
  if (!value && fallback) return *fallback;
  if (auto flag = mlir::dyn_cast_if_present<mlir::BoolAttr>(value)) return flag.getValue() ? 1 : 0;
  auto number = mlir::dyn_cast_if_present<mlir::IntegerAttr>(value);
  if (!number) fail("it needs an integer for the option '{}'", name);
  return number.getValue().getSExtValue();
}

double Node::floatOption(llvm::StringRef name, std::optional<double> fallback) {
  const mlir::Attribute value = option(name);
  if (!value && fallback) return *fallback;
  if (auto number = mlir::dyn_cast_if_present<mlir::FloatAttr>(value)) return number.getValueAsDouble();
  if (!mlir::isa_and_present<mlir::IntegerAttr>(value)) fail("it needs a number for the option '{}'", name);
  return static_cast<double>(intOption(name));
}

llvm::StringRef Node::textOption(llvm::StringRef name) {
  auto text = mlir::dyn_cast_if_present<mlir::StringAttr>(option(name));
  return text ? text.getValue() : "";
}

namespace {

/// The entries of a list that is an array of attributes.
template <class Entry>
llvm::SmallVector<Entry> listed(mlir::Attribute list, llvm::StringRef name) {
  llvm::SmallVector<Entry> entries;
  if (auto array = mlir::dyn_cast_if_present<mlir::ArrayAttr>(list))
    for (const mlir::Attribute entry : array) entries.push_back(mlir::dyn_cast<Entry>(entry));
  if (llvm::is_contained(entries, Entry())) fail("the list '{}' has an entry of the wrong type", name);
  return entries;
}

} // namespace

Shape Node::listOption(llvm::StringRef name) {
  if (auto list = mlir::dyn_cast_if_present<mlir::DenseI64ArrayAttr>(option(name))) return Shape(list.asArrayRef());
  return llvm::map_to_vector<6>(listed<mlir::IntegerAttr>(option(name), name),
                                [](mlir::IntegerAttr entry) { return entry.getValue().getSExtValue(); });
}

llvm::SmallVector<float> Node::floatsOption(llvm::StringRef name) {
  if (auto list = mlir::dyn_cast_if_present<mlir::DenseF32ArrayAttr>(option(name)))
    return llvm::SmallVector<float>(list.asArrayRef());
  return llvm::map_to_vector(listed<mlir::FloatAttr>(option(name), name),
                             [](mlir::FloatAttr entry) { return static_cast<float>(entry.getValueAsDouble()); });
}

} // namespace tensmith::import
