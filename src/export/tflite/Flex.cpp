// The options of a Flex op are a flexbuffer with the name of a TensorFlow op and its serialised node.
#include "export/tflite/Flex.h"

#include "dialects/hub/Nodes.h"
#include "dialects/tf/Dialect.h"
#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/Options.h"
#include "export/tflite/Lowering.h"
#include "formats/tensorflow/Graph.pb.h"
#include "formats/tensorflow/Reader.h"

#include <flatbuffers/flexbuffers.h>

namespace tensmith::exporter::lite {
namespace {

using mlir::Operation;

constexpr llvm::StringLiteral kPrefix = "Flex";

/// With the stated attributes, those that follow from the tf op's types, and the defaults.
std::string serialize(Operation* op) {
  const llvm::StringRef name = tf::opName(op);
  proto::NodeDef node;
  node.set_name(hub::nodeName(op->getLoc()).empty() ? name.str() : hub::nodeName(op->getLoc()).str());
  node.set_op(name.str());
  for (unsigned index = 0; index < op->getNumOperands(); ++index) node.add_input("");
  for (const mlir::NamedAttribute attribute : tf::attributesWithDefaults(op)) {
    const tf::AttributeRow* row = tf::signatureOf(name)->attribute(attribute.getName());
    if (row == nullptr) continue;
    proto::AttrEntry& entry = *node.add_attr();
    entry.set_key(attribute.getName().str());
    if (row->kind.starts_with("func") || !graphdef::writeAttribute(attribute.getValue(), *entry.mutable_value()))
      unsupported("a Flex op cannot have its attribute '{}'", entry.key());
  }
  flexbuffers::Builder out;
  out.Vector([&] {
    out.String(node.op());
    out.String(node.SerializeAsString());
  });
  out.Finish();
  return {out.GetBuffer().begin(), out.GetBuffer().end()};
}

mlir::Type inTensorflow(mlir::Type type) {
  auto tensor = mlir::dyn_cast<mlir::TensorType>(type);
  if (!tensor) fail("a Flex op takes and gives tensors, not {}", type);
  const mlir::Type element = tensor.getElementType();
  if (element.getDialect().getNamespace() == "tf_type") return type;
  auto other = mlir::dyn_cast<tfl::OtherType>(element);
  const mlir::Type named = other ? tf::typeNamed(other.getKind().lower(), type.getContext())
                                 : tf::typeFor(hub::dtypeOf(type), type.getContext());
  if (!named) fail("TensorFlow has no type for {}", element);
  return tensor.clone(named);
}

/// The attributes that hold the name and the options of a custom op.
std::pair<llvm::StringRef, llvm::StringRef> customKeysIn(mlir::ModuleOp module) {
  if (module->hasAttr(tfl::kSignaturesAttribute)) return {tfl::kCustomCodeAttribute, tfl::kCustomOptionsAttribute};
  return {"custom_code", "custom_option"};
}

Value converted(mlir::OpBuilder& builder, Value value, mlir::Type type) {
  if (value.getType() == type) return value;
  return mlir::UnrealizedConversionCastOp::create(builder, value.getLoc(), type, value).getResult(0);
}

void lift(Operation* custom, llvm::StringRef options) {
  mlir::OpBuilder builder(custom);
  const Values operands = llvm::map_to_vector(custom->getOperands(), [&](Value operand) {
    return converted(builder, operand, inTensorflow(operand.getType()));
  });
  Operation* op =
      graphdef::buildNode(builder, custom->getLoc(), tfl::readFlexNode(llvm::arrayRefFromStringRef(options)), operands);
  if (op->getNumResults() != custom->getNumResults())
    fail("it gives {} outputs, but has {}", op->getNumResults(), custom->getNumResults());
  for (auto [result, old] : llvm::zip(op->getResults(), custom->getResults())) {
    result.setType(inTensorflow(old.getType()));
    old.replaceAllUsesWith(converted(builder, result, old.getType()));
  }
  if (const mlir::Attribute facts = custom->getAttr(tfl::kTensorsAttribute)) op->setAttr(tfl::kTensorsAttribute, facts);
  tf::checkOp(op);
}

} // namespace

bool isTensorFlowOp(llvm::StringRef name) { return tf::signatureOf(name) != nullptr; }

std::string flexOptions(llvm::StringRef name, mlir::DictionaryAttr attributes, Operation* op) {
  tf::loadDialects(*op->getContext());
  mlir::Block scratch;
  for (const mlir::Type type : op->getOperandTypes()) scratch.addArgument(inTensorflow(type), op->getLoc());
  auto builder = mlir::OpBuilder(op->getContext());
  builder.setInsertionPointToEnd(&scratch);
  Operation* node = tf::create(builder, op->getLoc(), name, scratch.getArguments(),
                               llvm::map_to_vector(op->getResultTypes(), inTensorflow),
                               attributes ? attributes.getValue() : llvm::ArrayRef<mlir::NamedAttribute>());
  tf::checkOp(node);
  std::string options = serialize(node);
  for (const tf::Argument& input : tf::signatureOf(name)->inputs)
    if (input.isReference || input.fixedType == "resource" || input.fixedType == "variant")
      unsupported("a Flex op cannot share its input '{}' with builtins", input.name);
  return options;
}

void liftFlexOps(mlir::ModuleOp module) {
  tf::loadDialects(*module.getContext());
  const auto [codeKey, optionsKey] = customKeysIn(module);
  module.walk([&](Operation* op) {
    const auto code = op->getAttrOfType<mlir::StringAttr>(codeKey);
    if (op->getName().getStringRef() != "tfl.custom" || !code || !code.getValue().starts_with(kPrefix)) return;
    const auto options = op->getAttrOfType<mlir::StringAttr>(optionsKey);
    hub::atNode(op, [&] { lift(op, options ? options.getValue() : ""); });
    op->erase();
  });
}

void wrapFlexOps(mlir::ModuleOp module) {
  module.getContext()->loadDialect<tfl::TflDialect>();
  const auto [codeKey, optionsKey] = customKeysIn(module);
  module.walk([&](Operation* op) {
    const llvm::StringRef name = tf::opName(op);
    if (!isTensorFlowOp(name) || name == "Const" || name == "If") return;
    mlir::OpBuilder builder(op);
    mlir::OperationState state(op->getLoc(), "tfl.custom", op->getOperands(), op->getResultTypes());
    state.addAttribute(codeKey, builder.getStringAttr(kPrefix + name));
    state.addAttribute(optionsKey, builder.getStringAttr(hub::atNode(op, [&] { return serialize(op); })));
    if (const mlir::Attribute facts = op->getAttr(tfl::kTensorsAttribute))
      state.addAttribute(tfl::kTensorsAttribute, facts);
    op->replaceAllUsesWith(builder.create(state));
    op->erase();
  });
  module.walk([](mlir::UnrealizedConversionCastOp cast) {
    if (cast.getNumOperands() != 1 || cast.getNumResults() != 1) return;
    Value input = cast.getOperand(0);
    // The result of a Flex op takes TFLite's type again.
    if (inTensorflow(cast.getType(0)) == input.getType() && input.getDefiningOp() != nullptr)
      input.setType(cast.getType(0));
    if (input.getType() != cast.getType(0) && inTensorflow(input.getType()) != cast.getType(0)) return;
    cast.getResult(0).replaceAllUsesWith(input);
    cast.erase();
  });
}

} // namespace tensmith::exporter::lite
