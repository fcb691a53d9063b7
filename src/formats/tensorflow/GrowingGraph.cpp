#include "formats/tensorflow/GrowingGraph.h"

#include "dialects/hub/Nodes.h"

namespace tensmith::graphdef {
namespace {

using llvm::StringRef;
using proto::AttrValue;

/// The version of the graphs that TensorFlow 2.19 makes.
constexpr int kProducer = 2129;
constexpr int32_t kReferenceOffset = proto::DT_FLOAT_REF - proto::DT_FLOAT;

std::string describeType(int32_t type, mlir::MLIRContext* context) {
  return format("{}{}", type == plainType(type) ? "" : "a reference to ",
                tf::typeName(tf::typeOfCode(plainType(type), context)));
}

/// As AttributeRow::kind has it; empty for an empty list, and for no value.
StringRef kindOfValue(const AttrValue& value) {
  const AttrValue::ListValue& list = value.list();
  const std::pair<StringRef, bool> kinds[] = {{"string", value.has_s()},
                                              {"strings", list.s_size() > 0},
                                              {"int", value.has_i()},
                                              {"ints", list.i_size() > 0},
                                              {"float", value.has_f()},
                                              {"floats", list.f_size() > 0},
                                              {"bool", value.has_b()},
                                              {"bools", list.b_size() > 0},
                                              {"type", value.has_type()},
                                              {"types", list.type_size() > 0},
                                              {"shape", value.has_shape()},
                                              {"shapes", list.shape_size() > 0},
                                              {"tensor", value.has_tensor()},
                                              {"tensors", list.tensor_size() > 0},
                                              {"func", value.has_func()},
                                              {"funcs", list.func_size() > 0},
                                              {"placeholder", value.has_placeholder()}};
  const auto* found = std::ranges::find(kinds, true, &std::pair<StringRef, bool>::second);
  return found == std::end(kinds) ? "" : found->first;
}

void setAttribute(proto::NodeDef& node, StringRef name, AttrValue value) {
  proto::AttrEntry& entry = *node.add_attr();
  entry.set_key(name.str());
  *entry.mutable_value() = std::move(value);
}

void addDefaults(proto::NodeDef& node, const tf::Signature& signature, mlir::MLIRContext* context) {
  for (const tf::AttributeRow& row : signature.attributes) {
    if (const AttrValue* stated = findAttribute(node, row.name)) {
      const StringRef kind = kindOfValue(*stated);
      if (kind.empty() ? !row.kind.ends_with("s") : kind != row.kind)
        fail("its attribute '{}' must be of the kind {}, not {}", row.name, row.kind, kind.empty() ? "empty" : kind);
      continue;
    }
    if (!row.defaultText) fail("it needs the attribute '{}'", row.name);
    AttrValue value;
    if (const mlir::Attribute known = tf::defaultOf(row, context); known && writeAttribute(known, value))
      setAttribute(node, row.name, std::move(value));
  }
}

Terminals terminalsOf(const proto::NodeDef& node, const tf::Signature& signature,
                      llvm::ArrayRef<tf::Argument> arguments, mlir::MLIRContext* context) {
  Terminals terminals;
  for (const tf::Argument& argument : arguments) {
    const llvm::SmallVector<Port> ports = portsOf(node, signature, argument, context);
    terminals.arguments.emplace_back(argument.name, ports.size());
    for (const Port& port : ports)
      terminals.types.push_back(tf::codeOf(port.element) + (argument.isReference ? kReferenceOffset : 0));
  }
  return terminals;
}

Terminals terminalsOf(const google::protobuf::RepeatedPtrField<proto::OpDef::ArgDef>& arguments) {
  Terminals terminals;
  for (const proto::OpDef::ArgDef& argument : arguments) {
    terminals.arguments.emplace_back(argument.name(), 1);
    terminals.types.push_back(argument.type());
  }
  return terminals;
}

/// Makes a list point at messages that it does not own. It must let go of them by `giveBack`.
template <class Message>
void lend(google::protobuf::RepeatedPtrField<Message>& list, Message& message) {
  list.UnsafeArenaAddAllocated(&message);
}

template <class Message>
void giveBack(google::protobuf::RepeatedPtrField<Message>& list) {
  list.UnsafeArenaExtractSubrange(0, list.size(), nullptr);
}

} // namespace

int32_t plainType(int32_t type) { return type > kReferenceOffset ? type - kReferenceOffset : type; }

GrowingGraph::GrowingGraph(mlir::MLIRContext& context) : context_(context) {
  tf::loadDialects(context);
  rest_.mutable_versions()->set_producer(kProducer);
}

const GraphNode& GrowingGraph::operator[](int32_t node) const {
  if (node < 0 || node >= size()) fail("there is no node {}: the graph has {}", node, size());
  return content_->nodes[node];
}

int32_t GrowingGraph::typeOf(Outlet tensor) const {
  const GraphNode& node = (*this)[tensor.node];
  const std::string port = std::to_string(tensor.port);
  return node.outputs.types[checkedPort({node.definition.name(), port}, node.outputs.types.size())];
}

std::string GrowingGraph::nameOf(Outlet outlet) const {
  const std::string& name = (*this)[outlet.node].definition.name();
  if (outlet.port == Outlet::kControl) return "^" + name;
  typeOf(outlet);
  return tensorName(name, outlet.port);
}

std::optional<int32_t> GrowingGraph::find(StringRef name) const {
  const auto found = byName_.find(name);
  return found == byName_.end() ? std::nullopt : std::optional(found->second);
}

bool GrowingGraph::complete(GraphNode& node, const Functions& library) const {
  proto::NodeDef& definition = node.definition;
  if (const tf::Signature* signature = tf::signatureOf(definition.op())) {
    addDefaults(definition, *signature, &context_);
    node.inputs = terminalsOf(definition, *signature, signature->inputs, &context_);
    node.outputs = terminalsOf(definition, *signature, signature->outputs, &context_);
    return true;
  }
  const proto::FunctionDef* function = library.lookup(definition.op());
  if (function == nullptr) return false;
  node.inputs = terminalsOf(function->signature().input_arg());
  node.outputs = terminalsOf(function->signature().output_arg());
  return true;
}

void GrowingGraph::checkInputs(const GraphNode& node, llvm::ArrayRef<int32_t> types) const {
  if (types.size() != node.inputs.types.size())
    fail("it takes {} input tensors, but has {}", node.inputs.types.size(), types.size());
  for (const auto [position, expected, given] : llvm::enumerate(node.inputs.types, types))
    if (expected != given && expected != plainType(given))
      fail("its input {} must be {}, but '{}' is {}", position, describeType(expected, &context_),
           node.definition.input(static_cast<int>(position)), describeType(given, &context_));
}

void GrowingGraph::implyAttributes(proto::NodeDef& node, const tf::Signature& signature,
                                   llvm::ArrayRef<Operand> operands) const {
  if (operands.size() != signature.inputs.size())
    fail("it is given {} inputs, but takes {}", operands.size(), signature.inputs.size());
  // One that is stated stays, and the inputs are checked against it.
  const auto imply = [&](StringRef name, const AttrValue& value) {
    if (findAttribute(node, name) == nullptr) setAttribute(node, name, value);
  };
  for (const auto [argument, operand] : llvm::zip(signature.inputs, operands)) {
    if (argument.isList() != operand.isList)
      fail("its input '{}' must be {}", argument.name, argument.isList() ? "a list" : "one tensor, not a list");
    AttrValue length, types;
    length.set_i(std::ssize(operand.tensors));
    if (argument.hasTypeList()) types.mutable_list();
    for (const Outlet tensor : operand.tensors) {
      const auto type = static_cast<proto::DataType>(plainType(typeOf(tensor)));
      if (argument.hasTypeList())
        types.mutable_list()->add_type(type);
      else if (!types.has_type())
        types.set_type(type);
    }
    if (argument.isList() && !argument.hasTypeList()) imply(argument.lengthAttribute, length);
    if (!argument.typeAttribute.empty() && types.value_case() != AttrValue::VALUE_NOT_SET)
      imply(argument.typeAttribute, types);
  }
}

int32_t GrowingGraph::add(proto::NodeDef definition, llvm::ArrayRef<Operand> operands,
                          llvm::ArrayRef<int32_t> controls) {
  const std::string name = definition.name(), op = definition.op();
  if (!isNodeName(name)) fail("'{}' is not a valid name for a node", name);
  if (find(name)) fail("the graph already has a node named '{}'", name);
  const tf::Signature* signature = tf::signatureOf(op);
  if (signature == nullptr && !library_.contains(op))
    fail("node '{}': '{}' is neither a known op nor a function of the graph", name, op);
  GraphNode node{.definition = std::move(definition), .controls = controls.vec()};
  try {
    std::vector<int32_t> types;
    node.definition.clear_input();
    for (const Operand& operand : operands) llvm::append_range(node.sources, operand.tensors);
    for (const Outlet source : node.sources) {
      types.push_back(typeOf(source));
      node.definition.add_input(nameOf(source));
    }
    for (const int32_t control : controls) node.definition.add_input(nameOf({control, Outlet::kControl}));
    if (signature != nullptr) implyAttributes(node.definition, *signature, operands);
    complete(node, library_);
    checkInputs(node, types);
  } catch (const Error& error) {
    throw hub::NodeError(format("node '{}' ({}): {}", name, op, error.what()));
  }
  append(std::move(node));
  return size() - 1;
}

void GrowingGraph::append(GraphNode node) {
  StringRef name = content_->nodes.emplace_back(std::move(node)).definition.name();
  byName_[name] = size() - 1;
  while (name.contains('/')) scopes_.insert(name = name.rsplit('/').first);
  snapshot_ = nullptr;
}

std::shared_ptr<const proto::GraphDef> GrowingGraph::snapshot() {
  if (snapshot_) return snapshot_;
  const std::shared_ptr<proto::GraphDef> graph(new proto::GraphDef(rest_), [content = content_](proto::GraphDef* lent) {
    giveBack(*lent->mutable_node());
    giveBack(*lent->mutable_library()->mutable_function());
    delete lent;
  });
  for (GraphNode& node : content_->nodes) lend(*graph->mutable_node(), node.definition);
  for (proto::FunctionDef& function : content_->functions)
    lend(*graph->mutable_library()->mutable_function(), function);
  return snapshot_ = graph;
}

} // namespace tensmith::graphdef
