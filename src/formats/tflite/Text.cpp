// Checks what the verifier does not, and what the importer and the writer rely on.
#include "formats/tflite/Text.h"

#include "dialects/hub/Nodes.h"
#include "dialects/hub/Types.h"
#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/OpTable.h"

namespace tensmith::tflite {
namespace {

using mlir::Attribute;
using mlir::DictionaryAttr;
using mlir::func::FuncOp;

bool isNumber(Attribute attribute) {
  auto number = mlir::dyn_cast_if_present<mlir::IntegerAttr>(attribute);
  return number && number.getType().isSignlessInteger(64);
}

/// The dictionaries of an array that may be missing.
llvm::SmallVector<DictionaryAttr> checkedEntries(Attribute list, llvm::StringRef name) {
  auto array = mlir::dyn_cast_if_present<mlir::ArrayAttr>(list);
  if (list && !(array && llvm::all_of(array, llvm::IsaPred<DictionaryAttr>)))
    fail("'{}' must be an array of dictionaries", name);
  return tfl::entriesIn(list);
}

void checkText(DictionaryAttr entry, llvm::StringRef key) {
  if (!entry.getAs<mlir::StringAttr>(key)) fail("'{}' must be a string in {}", key, Attribute(entry));
}

int64_t checkedIndex(DictionaryAttr entry, llvm::StringRef key, size_t count) {
  if (!isNumber(entry.get(key)) || entry.getAs<mlir::IntegerAttr>(key).getValue().uge(count))
    fail("'{}' must be an integer below {} in {}", key, count, Attribute(entry));
  return entry.getAs<mlir::IntegerAttr>(key).getInt();
}

void checkTensor(mlir::Type type, DictionaryAttr facts) {
  auto tensor = mlir::dyn_cast_if_present<mlir::TensorType>(type);
  if (!tensor) fail("expected a tensor, but found {}", type);
  if (tensor.hasRank() && tensor.getRank() > kMaxRank)
    fail("the rank {} is past the limit of {}", tensor.getRank(), kMaxRank);
  if (!mlir::isa<tfl::OtherType>(tensor.getElementType())) hub::dtypeOf(type);
  for (const llvm::StringRef key : {"index", "quantized_dimension"})
    if (facts.contains(key) && !isNumber(facts.get(key))) fail("a tensor's '{}' must be an integer", key);
  checkedEntries(facts.get("items"), "items");
  if (auto shape = facts.getAs<mlir::DenseI64ArrayAttr>("shape"); shape && isStatic(shape.asArrayRef()))
    elementCount(shape.asArrayRef());
}

void checkDescribed(mlir::Operation* op, llvm::StringRef name) {
  for (const DictionaryAttr facts : checkedEntries(op->getAttr(name), name)) {
    auto type = facts.getAs<mlir::TypeAttr>("type");
    if (!type) fail("each entry of '{}' needs a 'type'", name);
    checkTensor(type.getValue(), facts);
  }
}

void checkOp(mlir::Operation* op) {
  if (auto constant = mlir::dyn_cast<tfl::ConstantOp>(op);
      constant && !mlir::isa<tfl::OtherType>(hub::elementTypeOf(constant))) {
    const mlir::ShapedType held = constant.getValue().getShapedType();
    if (!hub::hasRank(constant) || held.getShape() != hub::shapeOf(constant) ||
        hub::dtypeOf(held) != hub::dtypeOf(constant.getResult()))
      fail("its value is {}, but its result {}", mlir::Type(held), mlir::Type(constant.getType()));
  }
  if (!mlir::isa<tfl::ConstantOp, tfl::SparseConstantOp, tfl::VariableOp, tfl::UnknownOp>(op)) tfl::checkBuiltin(op);
  for (const llvm::StringRef name : {tfl::kVersionAttribute, tfl::kOptionsTagAttribute})
    if (op->hasAttr(name) && !isNumber(op->getAttr(name))) fail("'{}' must be an integer", name);
  checkDescribed(op, tfl::kIntermediatesAttribute);
  for (const mlir::Value result : op->getResults()) checkTensor(result.getType(), tfl::factsOf(result));
}

void checkFunction(FuncOp function) {
  for (const mlir::Value argument : function.getArguments()) checkTensor(argument.getType(), tfl::factsOf(argument));
  checkDescribed(function, tfl::kUnusedAttribute);
  for (mlir::Operation& op : function.front().without_terminator()) {
    if (mlir::isa<tfl::AbsentOp>(op)) continue;
    const llvm::StringRef name = op.getNumResults() > 0 ? tfl::tensorName(op.getResult(0)) : "";
    const mlir::Location node = hub::nodeLocation(op.getContext(), name, tfl::sourceName(&op));
    op.setLoc(mlir::FusedLoc::get(op.getContext(), {node, op.getLoc()}));
    hub::atNode(&op, [&] { checkOp(&op); });
  }
}

} // namespace

void normalizeText(mlir::ModuleOp module) {
  for (mlir::Operation& op : *module.getBody())
    if (!mlir::isa<FuncOp>(op)) fail("a tfl module holds only functions, not {}", op.getName().getStringRef());
  adoptLiteRtForms(module);
  const auto functions = llvm::to_vector(module.getOps<FuncOp>());
  llvm::for_each(functions, checkFunction);
  for (const DictionaryAttr entry : checkedEntries(module->getAttr(tfl::kMetadataAttribute), tfl::kMetadataAttribute))
    checkText(entry, "bytes");
  for (const DictionaryAttr signature :
       checkedEntries(module->getAttr(tfl::kSignaturesAttribute), tfl::kSignaturesAttribute)) {
    checkText(signature, "key");
    FuncOp function = functions[checkedIndex(signature, "subgraph", functions.size())];
    for (const llvm::StringRef role : {"inputs", "outputs"})
      for (const DictionaryAttr port : checkedEntries(signature.get(role), role)) {
        checkText(port, "name");
        checkedIndex(port, "position", role == "inputs" ? function.getNumArguments() : function.getNumResults());
      }
  }
}

} // namespace tensmith::tflite
