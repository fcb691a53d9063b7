#include "import/keras/Node.h"

#include "dialects/hub/Nodes.h"
#include "import/keras/Importer.h"
#include "support/DTypeNames.h"

namespace tensmith::import::layers {
namespace {

using hub::Fn;
using mlir::Value;

/// The shape of nested lists. Throws if their lengths differ.
Shape shapeOfLiteral(const Object& literal) {
  if (!literal.isList()) return {};
  Shape shape = literal.items().empty() ? Shape() : shapeOfLiteral(literal.at(0));
  for (const Object& item : literal.items().drop_front(literal.items().empty() ? 0 : 1))
    if (shapeOfLiteral(item) != shape) literal.reject("a rectangular array");
  shape.insert(shape.begin(), std::ssize(literal.items()));
  return shape;
}

} // namespace

int64_t smallInteger(const Object& number) {
  if (!std::in_range<int32_t>(number.integer())) number.reject("an integer of 32 bits");
  return number.integer();
}

Shape smallIntegers(const Object& numbers) {
  return llvm::map_to_vector<6>(numbers.leaves(), [](const Object* number) { return smallInteger(*number); });
}

DType dtypeNamed(llvm::StringRef name) {
  if (const std::optional<DType> type = findDType(name)) return *type;
  unsupported("it has the type '{}'", name);
}

bool Node::since(keras::Version release) const { return importer_.version() >= release; }
DType Node::computeType() const { return layer_.policy() == "float64" ? DType::F64 : DType::F32; }

//===--- Options ---===//

const Object& Node::option(llvm::ArrayRef<llvm::StringRef> names) const {
  static const Object kNone;
  for (const Object* source : {&call_.keywords, &layer_.config})
    for (const llvm::StringRef name : names)
      if (!(*source)[name].isNone()) return (*source)[name];
  return kNone;
}

const Object& Node::argument(size_t position, llvm::ArrayRef<llvm::StringRef> names) const {
  return position < call_.arguments.items().size() ? call_.arguments.at(position) : option(names);
}

int64_t Node::intOption(const char* name, std::optional<int64_t> fallback) const {
  if (!option(name).isNone()) return smallInteger(option(name));
  if (!fallback) fail("'{}' is missing", name);
  return *fallback;
}

double Node::floatOption(const char* name, std::optional<double> fallback) const {
  // NumPy's scalars may be wrapped as arrays.
  if (const Object& given = option(name); !given.isNone())
    return (given.isDictionary() ? given["config"]["value"] : given).real();
  if (!fallback) fail("'{}' is missing", name);
  return *fallback;
}

Shape Node::tupleOption(const char* name, int64_t count, std::optional<int64_t> fallback) const {
  const Shape numbers = option(name).isList() ? smallIntegers(option(name)) : Shape(count, intOption(name, fallback));
  if (std::ssize(numbers) != count || llvm::any_of(numbers, [](int64_t number) { return number < 1; }))
    fail("'{}' must be {} positive integers, but is [{}]", name, count, llvm::iterator_range(numbers));
  return numbers;
}

Shape Node::axesIn(const Object& axes, int64_t rank) {
  if (axes.isNone()) return llvm::to_vector<6>(llvm::seq(rank));
  std::set<int64_t> distinct;
  for (const int64_t axis : smallIntegers(axes)) distinct.insert(normalizeAxis(axis, rank));
  return llvm::to_vector<6>(distinct);
}

bool Node::isChannelsFirst() const {
  const llvm::StringRef order = option("data_format").textOr("channels_last");
  if (order != "channels_last" && order != "channels_first") unsupported("its data format is '{}'", order);
  return order == "channels_first";
}

//===--- Tensors ---===//

Flow Node::flowOf(const Object& symbol) {
  Flow flow = importer_.flowOf(symbol);
  if (!layer_.isOp() && !layer_.isModel() && layer_.kind != "InputLayer" && isFloat(hub::dtypeOf(flow.value)))
    flow.value = cast(flow.value, computeType());
  return flow;
}

Value Node::tensorOf(const Object& object, std::optional<DType> wanted) {
  if (object.isSymbol()) return flowOf(object).value;
  if (object.isDictionary()) {
    const Object& array = object.require("config");
    const DType own = dtypeNamed(array.require("dtype").text());
    return tensorOf(array.require("value"), wanted.value_or(isFloat(own) ? computeType() : own));
  }
  const std::vector<const Object*> leaves = object.leaves();
  const auto holds = [&](Object::Kind kind) {
    return llvm::any_of(leaves, [&](const Object* leaf) { return leaf->kind() == kind; });
  };
  if (holds(Object::Kind::Symbol)) {
    const DType type = hub::dtypeOf(flowOf(**llvm::find_if(leaves, std::mem_fn(&Object::isSymbol))).value);
    return stack(*this, llvm::map_to_vector(object.items(), [&](const Object& item) { return tensorOf(item, type); }),
                 0);
  }
  const DType plain = holds(Object::Kind::Bool) ? DType::Bool : DType::I32;
  const DType type = wanted.value_or(holds(Object::Kind::Real) ? computeType() : plain);
  const Shape shape = shapeOfLiteral(object);
  if (isFloat(type))
    return constant(Tensor::ofReals(type, shape, llvm::map_to_vector(leaves, std::mem_fn(&Object::real))));
  const auto numbers = llvm::map_to_vector(leaves, std::mem_fn(&Object::integer));
  return foldKnown(*this, cast(constant(Tensor::ofIntegers(DType::I64, shape, numbers)), type));
}

Sizes Node::sizesOf(const Object& object) {
  Sizes sizes;
  for (const Object* leaf : object.leaves()) {
    if (leaf->isSymbol())
      sizes.append(entriesOf(*this, flowOf(*leaf).value));
    else
      sizes.emplace_back(leaf->isNone() ? -1 : smallInteger(*leaf));
  }
  return sizes;
}

Flows Node::inputs() {
  Flows flows;
  for (const Object* leaf : argument(0, {"inputs", "sequences", "x", "images"}).leaves())
    flows.push_back(leaf->isSymbol() ? flowOf(*leaf) : Flow{tensorOf(*leaf)});
  if (flows.empty()) fail("it has no input");
  if (const Object& masks = call_.keywords["mask"]; !masks.isNone() && !layer_.isOp())
    for (auto [flow, mask] : llvm::zip(flows, masks.leaves()))
      flow.mask = mask->isNone() ? Value() : cast(tensorOf(*mask), DType::Bool);
  return flows;
}

Value Node::maskAt(size_t position) {
  if (const Object& given = argument(position, {"mask"}); given.isSymbol()) return cast(tensorOf(given), DType::Bool);
  const auto hasTensor = [](const Object& one) { return llvm::any_of(one.leaves(), std::mem_fn(&Object::isSymbol)); };
  const bool alone =
      llvm::none_of(llvm::drop_begin(call_.arguments.items(), call_.arguments.items().empty() ? 0 : 1), hasTensor) &&
      !hasTensor(call_.keywords);
  return alone || isKeras2() || hasTensor(call_.keywords["mask"]) ? inputs().front().mask : Value();
}

Flow Node::flow() {
  const Flows flows = inputs();
  if (flows.size() != 1) fail("it takes one tensor, but is given {}", flows.size());
  return flows.front();
}

Node Node::inside(const keras::Layer& inner, llvm::StringRef scope) const {
  Node node(importer_, *this, inner, call_);
  if (!scope.empty())
    node.location =
        hub::nodeLocation(ir.getContext(), (hub::nodeName(location) + "/" + scope).str(), hub::nodeKind(location));
  return node;
}

Value Node::asFloat(Value value) { return isFloat(hub::dtypeOf(value)) ? value : cast(value, computeType()); }

Value Node::floatInput(std::optional<int64_t> rank) {
  const Value value = input();
  if (rank && hub::rankOf(value) != *rank)
    fail("its input must have {} axes, but has the shape {}", *rank, toString(hub::shapeOf(value)));
  return asFloat(value);
}

Value Node::weight(const llvm::Twine& name, std::optional<Shape> shape) {
  const Tensor tensor = layer_.weights.lookup(name.str());
  if (!tensor) return {};
  const auto fits = [](int64_t wanted, int64_t size) { return wanted == kFree || wanted == size; };
  if (shape && !std::ranges::equal(*shape, tensor.shape(), fits))
    fail("its {} must have the shape {}, but has {}", name.str(), toString(*shape), toString(tensor.shape()));
  Value stored = constant(tensor);
  stored.setLoc(hub::nodeLocation(ir.getContext(), (hub::nodeName(location) + "/" + name).str(), "Variable"));
  return cast(stored, computeType());
}

//===--- Arithmetic and results ---===//

Value Node::both(Value mask, Value other) {
  if (mask && other) return map(Fn::And, {mask, other});
  return mask ? mask : other;
}

Value Node::where(Value condition, Value value, double number) {
  return map(Fn::Select, {condition, value, scalarLike(value, number)});
}

Value Node::affine(Value input, Value kernel, Value bias) { return dense(input, transpose(kernel, {1, 0}), bias); }

void Node::setResults(mlir::ValueRange values) {
  results.clear();
  for (const Value value : values) results.push_back({value});
}

} // namespace tensmith::import::layers
