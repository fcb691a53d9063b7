#include "import/tflite/Node.h"

#include "dialects/hub/Constants.h"
#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/Options.h"
#include "import/Sizes.h"
#include "import/tflite/Importer.h"

#include <llvm/Support/Endian.h>

namespace tensmith::import::lite {

using hub::Fn;
using mlir::Value;

Node::Node(Importer& importer, mlir::Operation* source, const mlir::OpBuilder& ir, Values inputs)
    : Builder(ir, source->getLoc()), importer_(importer), source_(source), inputs_(std::move(inputs)) {}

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
  if (!known) unsupported("input {} must follow from constants and fixed shapes", index);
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

//===--- State ---===//

void Node::assignInput(size_t index, Value value) {
  const Value before = input(index);
  if (auto variable = source_->getOperand(index).getDefiningOp<tfl::VariableOp>())
    assignVariable(importer_.nameOf(variable), reshape(value, hub::shapeOf(before)));
}

Value Node::handle(llvm::StringRef name) { return integer(importer_.variables().handleOf(name)); }

std::string Node::resourceInput(size_t index) const {
  const Tensor known = evaluateKnown(input(index));
  if (!isResource(source_->getOperand(index).getType())) fail("input {} must be a resource", index);
  if (!known) unsupported("its resource is chosen at run time");
  return importer_.variables().resourceOf(known.integerAt(0));
}

std::string Node::ownName() const { return importer_.nameOf(source_); }
Value Node::readVariable(llvm::StringRef name, mlir::Type type) {
  return importer_.variables().read(*this, name, type);
}
void Node::assignVariable(llvm::StringRef name, Value value) { importer_.variables().assign(*this, name, value); }

//===--- Results ---===//

mlir::TensorType Node::declaredType(size_t index) const {
  if (index >= resultCount()) fail("it lacks output {}", index);
  return hubTypeOf(source_->getResult(index).getType());
}

mlir::Type Node::element(size_t index) const { return declaredType(index).getElementType(); }

llvm::SmallVector<mlir::Type> Node::intermediates() const {
  llvm::SmallVector<mlir::Type> types;
  if (auto tensors = source_->getAttrOfType<mlir::ArrayAttr>(tfl::kIntermediatesAttribute))
    for (auto facts : tensors.getAsRange<mlir::DictionaryAttr>())
      types.push_back(hubTypeOf(facts.getAs<mlir::TypeAttr>("type").getValue()).getElementType());
  return types;
}

void Node::setResults(mlir::ValueRange values) {
  if (values.size() != resultCount()) fail("it gives {} outputs, but has {}", values.size(), resultCount());
  Values results;
  for (auto [index, value] : llvm::enumerate(values))
    results.push_back(retype(value, element(index), format("what it computes for output {}", index)));
  results_ = results;
}

//===--- Options ---===//

llvm::ArrayRef<uint8_t> Node::customBytes() const {
  auto bytes = source_->getAttrOfType<mlir::StringAttr>(tfl::kCustomOptionsAttribute);
  return llvm::arrayRefFromStringRef(bytes ? bytes.getValue() : "");
}

Shape Node::customWords(size_t count) const {
  const llvm::ArrayRef<uint8_t> bytes = customBytes();
  if (bytes.size() < 4 * count) fail("its options need {} bytes, but have {}", 4 * count, bytes.size());
  return llvm::map_to_vector<6>(llvm::seq(count), [&](size_t index) -> int64_t {
    return static_cast<int32_t>(llvm::support::endian::read32le(&bytes[4 * index]));
  });
}

mlir::DictionaryAttr Node::options() {
  if (options_) return options_;
  if (source_->hasAttr(tfl::kCustomCodeAttribute))
    return options_ = tfl::readFlexOptions(customBytes(), ir.getContext());
  return options_ = ir.getDictionaryAttr(llvm::filter_to_vector(
             source_->getAttrs(), [](mlir::NamedAttribute entry) { return !entry.getName().strref().contains('.'); }));
}

int64_t Node::intOption(llvm::StringRef name, std::optional<int64_t> fallback) {
  const mlir::Attribute value = option(name);
  if (!value && fallback) return *fallback;
  if (auto flag = mlir::dyn_cast_if_present<mlir::BoolAttr>(value)) return flag.getValue() ? 1 : 0;
  auto number = mlir::dyn_cast_if_present<mlir::IntegerAttr>(value);
  if (!number) fail("it needs an integer for the option '{}'", name);
  return number.getInt();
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

Shape Node::listOption(llvm::StringRef name) {
  auto list = mlir::dyn_cast_if_present<mlir::DenseI64ArrayAttr>(option(name));
  return list ? Shape(list.asArrayRef()) : Shape();
}

hub::WindowOptions Node::window(llvm::StringRef letters) {
  hub::WindowOptions window{.padding = textOption("padding") == "SAME" ? hub::Padding::Same : hub::Padding::Explicit};
  for (const char letter : letters) {
    window.strides.push_back(intOption(format("stride_{}", letter)));
    window.dilations.push_back(intOption(format("dilation_{}_factor", letter), 1));
  }
  return window;
}

//===--- Building ---===//

Value Node::activate(Value value) {
  const llvm::StringRef function = textOption("fused_activation_function");
  if (function == "NONE") return value;
  if (function == "RELU") return clamp(value, 0, HUGE_VAL);
  if (function == "RELU6") return clamp(value, 0, 6);
  if (function == "RELU_N1_TO_1") return clamp(value, -1, 1);
  unsupported("its fused activation is {}", function);
}

Value Node::clamp(Value value, double low, double high, mlir::Type element) {
  const DType type = hub::isQuantized(value) ? DType::F32 : hub::dtypeOf(value);
  if (!isFloat(type) && !isInteger(type)) fail("its input must hold numbers, but holds {}", nameOf(type));
  const auto bound = [&](double limit) {
    if (isFloat(type)) return real(limit, type);
    if (limit <= static_cast<double>(minimumOf(type))) return integer(minimumOf(type), type);
    return integer(limit >= static_cast<double>(maximumOf(type)) ? maximumOf(type) : static_cast<int64_t>(limit), type);
  };
  return map(Fn::Clamp, {value, bound(low), bound(high)}, element);
}

Value Node::zero(mlir::Type element) {
  const DType type = hub::dtypeOf(element);
  auto quantized = mlir::dyn_cast<mlir::quant::UniformQuantizedType>(element);
  if (quantized) return constant(Tensor::ofIntegers(type, {}, quantized.getZeroPoint()), element);
  return constant(Tensor(type, {}));
}

Value Node::stored(Value value) { return retype(value, type(hub::dtypeOf(value)), "a value"); }

Value Node::retype(Value value, mlir::Type element, llvm::StringRef role) {
  if (hub::elementTypeOf(value) == element) return value;
  if (hub::dtypeOf(value) != hub::dtypeOf(element))
    fail("{} holds {}, but should hold {}", role, nameOf(hub::dtypeOf(value)), nameOf(hub::dtypeOf(element)));
  if (auto perAxis = mlir::dyn_cast<mlir::quant::UniformQuantizedPerAxisType>(element)) {
    const ShapeRef shape = hub::shapeOf(value);
    const int64_t axis = perAxis.getQuantizedDimension();
    if (axis >= std::ssize(shape) || shape[axis] != std::ssize(perAxis.getScales()))
      fail("{} has the shape {}, but {} scales for axis {}", role, toString(shape), perAxis.getScales().size(), axis);
  }
  return hub::isConstant(value) ? constant(hub::constantOf(value), element) : bitcast(value, element);
}

void Node::fillRegion(mlir::Region& region, mlir::TypeRange arguments,
                      llvm::function_ref<Values(mlir::ValueRange)> define) {
  const mlir::OpBuilder::InsertionGuard guard(ir);
  mlir::Block* block =
      ir.createBlock(&region, {}, arguments, llvm::SmallVector<mlir::Location>(arguments.size(), location));
  const Values yielded = define(block->getArguments());
  hub::YieldOp::create(ir, location, yielded);
}

Values Node::composite(mlir::ValueRange inputs, llvm::function_ref<Values(mlir::ValueRange)> define) {
  mlir::Region region;
  fillRegion(region, inputs.getTypes(), [&](mlir::ValueRange arguments) {
    // Constants are used where they are, so that sizes and axes stay known.
    Values given(arguments);
    for (auto [value, input] : llvm::zip(given, inputs))
      if (hub::isConstant(input)) value = input;
    return define(given);
  });
  auto op = hub::CompositeOp::create(ir, location, region.front().back().getOperandTypes(), inputs,
                                     tfl::sourceName(source_), options());
  op.getDecomposition().takeBody(region);
  return op.getOutputs();
}

Value Node::realComposite(llvm::function_ref<Value(mlir::ValueRange)> define) {
  return composite(inputs(), [&](mlir::ValueRange arguments) {
    const Value result = define(llvm::map_to_vector(arguments, [&](Value value) {
      return hub::isQuantized(value) ? map(Fn::Dequantize, value, type(DType::F32)) : value;
    }));
    return Values{mlir::isa<mlir::quant::QuantizedType>(element()) ? map(Fn::Quantize, result, element()) : result};
  })[0];
}

int64_t normalizeAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) fail("there is no axis {} in a tensor of rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

hub::Padding paddingOfWord(int64_t word) {
  if (word != 1 && word != 2) fail("its padding must be 1 (same) or 2 (valid), but is {}", word);
  return word == 1 ? hub::Padding::Same : hub::Padding::Explicit;
}

} // namespace tensmith::import::lite
