// The options of a Flex op: a flexbuffer with the name of a TensorFlow op and its serialised node.
#include "dialects/hub/Nodes.h"
#include "dialects/tf/Dialect.h"
#include "export/tflite/Lowering.h"
#include "formats/tensorflow/Graph.pb.h"
#include "formats/tensorflow/Values.h"

#include <flatbuffers/flexbuffers.h>

namespace tensmith::exporter::lite {
namespace {

/// The stated attributes, those that follow from the op's types, and the defaults.
mlir::DictionaryAttr completed(llvm::StringRef name, mlir::DictionaryAttr stated, mlir::Operation* op) {
  mlir::MLIRContext* context = op->getContext();
  tf::loadDialects(*context);
  const auto translated = [&](mlir::TypeRange types) {
    return llvm::map_to_vector(types, [&](mlir::Type type) -> mlir::Type {
      return mlir::cast<mlir::TensorType>(type).clone(tf::typeFor(hub::dtypeOf(type), context));
    });
  };
  mlir::Block scratch;
  for (const mlir::Type type : translated(op->getOperandTypes())) scratch.addArgument(type, op->getLoc());
  auto builder = mlir::OpBuilder(context);
  builder.setInsertionPointToEnd(&scratch);
  mlir::Operation* node =
      tf::create(builder, op->getLoc(), name, scratch.getArguments(), translated(op->getResultTypes()),
                 stated ? stated.getValue() : llvm::ArrayRef<mlir::NamedAttribute>());
  tf::checkOp(node);
  return tf::attributesWithDefaults(node);
}

} // namespace

bool isTensorFlowOp(llvm::StringRef name) { return tf::signatureOf(name) != nullptr; }

std::string flexOptions(llvm::StringRef name, mlir::DictionaryAttr attributes, mlir::Operation* op) {
  proto::NodeDef node;
  node.set_name(hub::nodeName(op->getLoc()).empty() ? name.str() : hub::nodeName(op->getLoc()).str());
  node.set_op(name.str());
  for (unsigned index = 0; index < op->getNumOperands(); ++index) node.add_input("");
  for (const mlir::NamedAttribute attribute : completed(name, attributes, op)) {
    const tf::AttributeRow* row = tf::signatureOf(name)->attribute(attribute.getName());
    if (row == nullptr) continue;
    proto::AttrEntry& entry = *node.add_attr();
    entry.set_key(attribute.getName().str());
    if (row->kind.starts_with("func") || !graphdef::writeAttribute(attribute.getValue(), *entry.mutable_value()))
      unsupported("a Flex op cannot have its attribute '{}'", entry.key());
  }
  for (const tf::Argument& input : tf::signatureOf(name)->inputs)
    if (input.isReference || input.fixedType == "resource" || input.fixedType == "variant")
      unsupported("a Flex op cannot share its input '{}' with builtins", input.name);
  flexbuffers::Builder out;
  out.Vector([&] {
    out.String(node.op());
    out.String(node.SerializeAsString());
  });
  out.Finish();
  return {out.GetBuffer().begin(), out.GetBuffer().end()};
}

} // namespace tensmith::exporter::lite
