#include "formats/tensorflow/Text.h"

#include "dialects/hub/Nodes.h"
#include "dialects/tf/Dialect.h"
#include "dialects/tf/Executor.h"
#include "dialects/tf/SavedModel.h"
#include "formats/tensorflow/Nodes.h"

namespace tensmith::graphdef {
namespace {

using mlir::Operation;

/// TensorFlow writes `fused["Conv2D:", "name@function"]`, perhaps with a stack of calls, or gives an attribute.
llvm::StringRef statedName(Operation* op) {
  llvm::StringRef name;
  op->getLoc()->walk([&](mlir::Location part) {
    auto named = mlir::dyn_cast<mlir::NameLoc>(part);
    if (!named || named.getName().strref().ends_with(":")) return mlir::WalkResult::advance();
    name = named.getName().strref().split('@').first;
    return mlir::WalkResult::interrupt();
  });
  const auto attribute = op->getAttrOfType<mlir::StringAttr>("name");
  return name.empty() && attribute ? attribute.getValue() : name;
}

void locate(Operation* op) {
  const llvm::StringRef kind = op->getName().stripDialect().split('.').first;
  const auto line = op->getLoc()->findInstanceOf<mlir::FileLineColLoc>();
  op->setLoc(line ? locationAt(statedName(op), kind, line) : hub::nodeLocation(op->getContext(), statedName(op), kind));
}

/// TensorFlow's passes leave some constants in the arith dialect.
void adoptConstant(Operation* op) {
  if (op->getName().getStringRef() != "arith.constant" || !mlir::isa<mlir::TensorType>(op->getResultTypes().front()))
    return;
  mlir::OpBuilder builder(op);
  op->replaceAllUsesWith(
      tf::create(builder, op->getLoc(), "Const", {}, op->getResultTypes(), {{"value", op->getAttr("value")}}));
  op->erase();
}

} // namespace

void normalizeText(mlir::ModuleOp module) {
  tf::loadDialects(*module.getContext());
  tf::lowerGlobals(module);
  module.walk(adoptConstant);
  module.walk([](Operation* op) {
    if (!op->getName().getDialectNamespace().starts_with("tf") || op->getName().getDialectNamespace() == "tfl") return;
    if (Operation* wrapped = tf::wrappedBy(op))
      op->setLoc(wrapped->getLoc());
    else
      locate(op);
    auto encoded = op->getAttrOfType<tf::TensorProtoAttr>("value");
    if (!encoded || tf::opName(op) != "Const") return;
    hub::atNode(op, [&] {
      const mlir::TypedAttr value = decodeConstant(encoded);
      if (mlir::isa<tf::TensorProtoAttr>(value)) return;
      if (tf::dtypeOf(value.getType()) != tf::dtypeOf(encoded.getType()) ||
          mlir::failed(mlir::verifyCompatibleShape(value.getType(), encoded.getType())))
        fail("its tensor_proto holds {}, but has the type {}", value.getType(), encoded.getType());
      op->setAttr("value", value);
    });
  });
}

void prepareText(mlir::ModuleOp module) {
  module.walk([](Operation* op) {
    op->removeAttr(kUnknownFieldsAttribute);
    auto value = op->getAttrOfType<mlir::ElementsAttr>("value");
    if (!value || tf::opName(op) != "Const") return;
    const mlir::Type element = tf::plainElementOf(op->getResultTypes().front());
    if (mlir::isa<tf::QIntType>(element)) return op->setAttr("value", encodeConstant(value, element));
    if (!mlir::isa<mlir::DenseResourceElementsAttr>(value)) return;
    const Tensor tensor = tf::toTensor(value);
    const llvm::ArrayRef<char> bytes(reinterpret_cast<const char*>(tensor.data()), tensor.byteSize());
    op->setAttr("value",
                tensor.type() == DType::Bool
                    ? mlir::DenseElementsAttr::get(value.getShapedType(), llvm::ArrayRef<bool>(tensor.values<bool>()))
                    : mlir::DenseElementsAttr::getFromRawBuffer(value.getShapedType(), bytes));
  });
}

} // namespace tensmith::graphdef
