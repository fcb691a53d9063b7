#include "formats/tensorflow/Nodes.h"

#include "formats/tensorflow/Messages.h"
#include "formats/tensorflow/Reader.h"
#include "support/Error.h"
#include "support/Limits.h"

namespace tensmith::graphdef {
namespace {

using mlir::Attribute;
using mlir::MLIRContext;

Attribute requireAttribute(const proto::NodeDef& node, const tf::Signature& signature, llvm::StringRef name,
                           MLIRContext* context) {
  const proto::AttrValue* stated = findAttribute(node, name);
  Attribute value = stated == nullptr ? Attribute() : readAttribute(*stated, context);
  const tf::AttributeRow& row = *signature.attribute(name);
  // An empty list may be stored as no value at all.
  if (!value && stated != nullptr && row.kind == "types") value = mlir::ArrayAttr::get(context, {});
  if (!value) value = tf::defaultOf(row, context);
  if (!value) fail("it needs the attribute '{}'", name);
  if (auto placeholder = mlir::dyn_cast<tf::PlaceholderAttr>(value))
    fail("its attribute '{}' is left to the caller's '{}', but generic functions are not supported", name,
         placeholder.getValue());
  return value;
}

mlir::Type asType(Attribute value, llvm::StringRef name) {
  if (!mlir::isa<mlir::TypeAttr>(value)) fail("its attribute '{}' must hold types", name);
  return mlir::cast<mlir::TypeAttr>(value).getValue();
}

/// What TensorFlow's MLIR needs to tell the lists of an op apart.
void addSizes(llvm::StringRef key, llvm::ArrayRef<tf::Argument> arguments, mlir::Operation* op,
              llvm::SmallVector<int64_t> (*sizesOf)(mlir::Operation*)) {
  llvm::SmallSetVector<llvm::StringRef, 4> lengths;
  for (const tf::Argument& argument : arguments)
    if (argument.isList()) lengths.insert(argument.lengthAttribute);
  if (lengths.size() > 1)
    op->setAttr(key, mlir::DenseI32ArrayAttr::get(op->getContext(), llvm::to_vector_of<int32_t>(sizesOf(op))));
}

mlir::Type firstResultType(llvm::StringRef kind, mlir::Type element, const mlir::NamedAttrList& attributes) {
  MLIRContext* context = element.getContext();
  auto shape = mlir::dyn_cast_if_present<tf::ShapeAttr>(attributes.get("shape"));
  if (!shape) shape = tf::ShapeAttr::get(context, {}, false);
  const auto held = [&](llvm::StringRef name) -> mlir::Type {
    if (!attributes.get(name)) fail("it needs the attribute '{}'", name);
    return shape.tensorOf(asType(attributes.get(name), name));
  };
  if (kind == "Const") {
    auto value = mlir::dyn_cast_if_present<mlir::TypedAttr>(attributes.get("value"));
    auto type = value ? mlir::dyn_cast<mlir::TensorType>(value.getType()) : nullptr;
    if (!type) fail("it needs the tensor 'value'");
    const bool isQuantized = mlir::isa<tf::QIntType>(element);
    if (isQuantized ? tf::dtypeOf(type) != tf::dtypeOf(element) : type.getElementType() != element)
      fail("its dtype is {}, but its value is {}", tf::typeName(element), tf::typeName(type));
    return type.clone(element);
  }
  if (kind == "VarHandleOp") return mlir::RankedTensorType::get({}, tf::ResourceType::get(context, held("dtype")));
  if (kind == "TensorListReserve" || kind == "EmptyTensorList")
    return mlir::RankedTensorType::get({}, tf::VariantType::get(context, held("element_dtype")));
  return kind.starts_with("Placeholder") ? shape.tensorOf(element) : mlir::UnrankedTensorType::get(element);
}

} // namespace

Endpoint Endpoint::parse(llvm::StringRef text) {
  const bool isControl = text.consume_front("^");
  const auto [node, output] = text.split(':');
  return {node, output, isControl};
}

int64_t Endpoint::port() const {
  uint16_t number = 0;
  if (!output.empty() && output.getAsInteger(10, number))
    fail("'{}:{}' is not a tensor's name, which is a node's and perhaps :N", node, output);
  return number;
}

int64_t checkedPort(const Endpoint& endpoint, size_t outputs) {
  if (std::cmp_greater_equal(endpoint.port(), outputs))
    fail("there is no '{}:{}': that node has {} output{}", endpoint.node, endpoint.port(), outputs,
         outputs == 1 ? "" : "s");
  return endpoint.port();
}

std::string tensorName(llvm::StringRef node, int64_t port) {
  return port == 0 ? node.str() : format("{}:{}", node, port);
}

mlir::Location locationAt(llvm::StringRef name, llvm::StringRef kind, mlir::FileLineColLoc line) {
  return mlir::NameLoc::get(mlir::StringAttr::get(line.getContext(), name),
                            mlir::NameLoc::get(mlir::StringAttr::get(line.getContext(), kind), line));
}

const proto::AttrValue* findAttribute(const proto::NodeDef& node, llvm::StringRef name) {
  for (const proto::AttrEntry& entry : llvm::reverse(node.attr()))
    if (entry.key() == name) return &entry.value();
  return nullptr;
}

llvm::SmallVector<Port> portsOf(const proto::NodeDef& node, const tf::Signature& signature,
                                llvm::ArrayRef<tf::Argument> arguments, MLIRContext* context) {
  llvm::SmallVector<Port> ports;
  for (const tf::Argument& argument : arguments) {
    const auto attribute = [&](llvm::StringRef name) { return requireAttribute(node, signature, name, context); };
    if (argument.hasTypeList()) {
      auto types = mlir::dyn_cast<mlir::ArrayAttr>(attribute(argument.typeAttribute));
      if (!types) fail("its attribute '{}' must be a list", argument.typeAttribute);
      for (const auto [index, type] : llvm::enumerate(types))
        ports.push_back({argument.name, static_cast<int64_t>(index), asType(type, argument.typeAttribute)});
      continue;
    }
    int64_t count = 1;
    if (argument.isList()) {
      auto number = mlir::dyn_cast<mlir::IntegerAttr>(attribute(argument.lengthAttribute));
      count = number ? number.getValue().getSExtValue() : -1;
      if (count < 0 || count > kMaxListLength)
        fail("its attribute '{}' must be a number from 0 to {}, but is {}", argument.lengthAttribute, kMaxListLength,
             attribute(argument.lengthAttribute));
    }
    const mlir::Type element = argument.typeAttribute.empty()
                                   ? tf::typeNamed(argument.fixedType, context)
                                   : asType(attribute(argument.typeAttribute), argument.typeAttribute);
    for (int64_t index = 0; index < count; ++index) ports.push_back({argument.name, index, element});
  }
  return ports;
}

mlir::NamedAttrList readAttributes(const google::protobuf::RepeatedPtrField<proto::AttrEntry>& entries,
                                   llvm::StringRef prefix, const tf::Signature* signature, MLIRContext* context,
                                   const Owner& owner) {
  mlir::NamedAttrList attributes;
  for (const proto::AttrEntry& entry : entries) {
    const tf::AttributeRow* row = signature == nullptr ? nullptr : signature->attribute(entry.key());
    try {
      Attribute value = readAttribute(entry.value(), context, owner);
      if (!value && row != nullptr && row->kind.ends_with("s")) value = mlir::ArrayAttr::get(context, {});
      if (value && !entry.key().empty()) attributes.set(prefix.str() + entry.key(), value);
    } catch (const Error& error) {
      if (row != nullptr) fail("its attribute '{}' is faulty: {}", entry.key(), error.what());
    }
  }
  return attributes;
}

mlir::NamedAttrList readAttributes(const proto::NodeDef& node, MLIRContext* context, const Owner& owner) {
  mlir::NamedAttrList attributes = readAttributes(node.attr(), "", tf::signatureOf(node.op()), context, owner);
  // Both speak of the graph as it was fed and fetched when it was saved.
  attributes.erase("_output_shapes");
  attributes.erase(kResultsAttribute);
  if (!node.device().empty()) attributes.set("device", mlir::StringAttr::get(context, node.device()));
  keepUnknownFields(node, attributes, context);
  return attributes;
}

void keepUnknownFields(const google::protobuf::Message& message, mlir::NamedAttrList& attributes,
                       MLIRContext* context) {
  std::string bytes;
  message.GetReflection()->GetUnknownFields(message).SerializeToString(&bytes);
  if (!bytes.empty()) attributes.set(kUnknownFieldsAttribute, mlir::StringAttr::get(context, bytes));
}

mlir::Operation* buildLeaf(mlir::OpBuilder& builder, mlir::Location location, llvm::StringRef kind,
                           mlir::ValueRange operands, llvm::ArrayRef<Port> outputs, mlir::NamedAttrList attributes) {
  if (kind.empty() || kind == "Yield" || kind.ends_with("Region")) fail("'{}' is not the name of an op", kind);
  llvm::SmallVector<mlir::Type> results;
  for (const Port& port : outputs)
    results.push_back(results.empty() ? firstResultType(kind, port.element, attributes)
                                      : mlir::UnrankedTensorType::get(port.element));
  if (kind == "Const") attributes.erase("dtype");
  llvm::StringRef stem = kind;
  const bool isStateless = stem.consume_front("Stateless");
  if (stem == "If" || stem == "While" || stem == "Case") {
    kind = stem;
    attributes.set("is_stateless", builder.getBoolAttr(isStateless));
    const auto shapes = mlir::dyn_cast_if_present<mlir::ArrayAttr>(attributes.get("output_shapes"));
    if (kind == "While" && shapes && !shapes.empty()) attributes.set("shape_invariant", builder.getUnitAttr());
  }
  mlir::Operation* op = tf::create(builder, location, kind, operands, results, attributes);
  if (const tf::Signature* signature = tf::signatureOf(kind)) {
    tf::checkOp(op);
    addSizes(tf::kInputSizesAttribute, signature->inputs, op, tf::inputSizes);
    addSizes(tf::kOutputSizesAttribute, signature->outputs, op, tf::outputSizes);
  }
  return op;
}

mlir::Operation* buildNode(mlir::OpBuilder& builder, mlir::Location location, llvm::StringRef nodeDef,
                           mlir::ValueRange operands) {
  MLIRContext* context = builder.getContext();
  context->loadDialect<tf::TfDialect>();
  proto::NodeDef node;
  parseBytes(nodeDef, "its options", "NodeDef", node);
  const tf::Signature* signature = tf::signatureOf(node.op());
  if (signature == nullptr) fail("'{}' is not an op of TensorFlow", node.op());
  return buildLeaf(builder, location, node.op(), operands, portsOf(node, *signature, signature->outputs, context),
                   readAttributes(node, context, nullptr));
}

} // namespace tensmith::graphdef
