#include "dialects/tfl/Dialect.h"

#include "dialects/hub/TableOp.h"
#include "dialects/tfl/OpTable.h"
#include "dialects/tfl/Options.h"
#include "dialects/tfl/Syntax.h"
#include "support/Error.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/DialectImplementation.h>

#include "dialects/tfl/Dialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/tfl/Types.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/tfl/Ops.cpp.inc"

namespace tensmith::tfl {
namespace {

std::string describeInputs(const Builtin& builtin) {
  if (builtin.mostInputs == kAny) return format("{} or more inputs", builtin.leastInputs);
  if (builtin.mostInputs != builtin.leastInputs)
    return format("{} to {} inputs", builtin.leastInputs, builtin.mostInputs);
  return format("{} input{}", builtin.leastInputs, builtin.leastInputs == 1 ? "" : "s");
}

} // namespace

void TflDialect::initialize() {
  addTypes<OtherType>();
  addOperations<
#define GET_OP_LIST
#include "dialects/tfl/Ops.cpp.inc"
      >();
  // An op without facts of its results may be as LiteRT prints it, and is checked once it has our form.
  const auto check = [](mlir::Operation* op) {
    if (op->hasAttr(kTensorsAttribute)) checkBuiltin(op);
  };
  for (const Builtin& builtin : builtins())
    registerTableOp(
        *this, {.name = builtin.name.lower(), .check = check, .parse = parseShortForm, .isPure = !builtin.effects});
  registerLiteRtOps(*this);
}

mlir::DictionaryAttr factsOf(mlir::Value tensor) {
  mlir::Attribute facts;
  if (auto result = mlir::dyn_cast<mlir::OpResult>(tensor)) {
    auto all = result.getOwner()->getAttrOfType<mlir::ArrayAttr>(kTensorsAttribute);
    if (all && result.getResultNumber() < all.size()) facts = all[result.getResultNumber()];
  } else if (auto function = mlir::dyn_cast<mlir::func::FuncOp>(tensor.getParentBlock()->getParentOp())) {
    facts = function.getArgAttr(mlir::cast<mlir::BlockArgument>(tensor).getArgNumber(), kTensorAttribute);
  }
  auto dictionary = mlir::dyn_cast_if_present<mlir::DictionaryAttr>(facts);
  return dictionary ? dictionary : mlir::DictionaryAttr::get(tensor.getContext());
}

void setFact(mlir::Value tensor, llvm::StringRef key, mlir::Attribute fact) {
  mlir::NamedAttrList entries(factsOf(tensor));
  fact ? entries.set(key, fact) : entries.erase(key);
  const mlir::DictionaryAttr facts = entries.getDictionary(tensor.getContext());
  auto result = mlir::dyn_cast<mlir::OpResult>(tensor);
  if (!result)
    return mlir::cast<mlir::func::FuncOp>(tensor.getParentBlock()->getParentOp())
        .setArgAttr(mlir::cast<mlir::BlockArgument>(tensor).getArgNumber(), kTensorAttribute, facts);
  auto all = llvm::map_to_vector(result.getOwner()->getResults(),
                                 [](mlir::Value other) -> mlir::Attribute { return factsOf(other); });
  all[result.getResultNumber()] = facts;
  result.getOwner()->setAttr(kTensorsAttribute, mlir::ArrayAttr::get(tensor.getContext(), all));
}

llvm::StringRef tensorName(mlir::Value tensor) {
  auto name = factsOf(tensor).getAs<mlir::StringAttr>("name");
  return name ? name.getValue() : "";
}

std::string sourceName(mlir::Operation* op) {
  if (auto code = op->getAttrOfType<mlir::StringAttr>(kCustomCodeAttribute);
      code && op->getName().stripDialect() == "custom")
    return code.str();
  if (auto unknown = mlir::dyn_cast<UnknownOp>(op)) return format("BUILTIN_{}", unknown.getCode());
  return op->getName().stripDialect().upper();
}

llvm::SmallVector<mlir::DictionaryAttr> entriesIn(mlir::Attribute list) {
  auto array = mlir::dyn_cast_if_present<mlir::ArrayAttr>(list);
  return array ? llvm::to_vector(array.getAsRange<mlir::DictionaryAttr>()) : llvm::SmallVector<mlir::DictionaryAttr>();
}

mlir::StringAttr metadataOf(mlir::ModuleOp module, llvm::StringRef name) {
  for (const mlir::DictionaryAttr entry : entriesIn(module->getAttr(kMetadataAttribute)))
    if (entry.get("name") == mlir::StringAttr::get(module.getContext(), name))
      return entry.getAs<mlir::StringAttr>("bytes");
  return {};
}

void setMetadata(mlir::ModuleOp module, llvm::StringRef name, mlir::StringAttr bytes) {
  mlir::Builder builder(module.getContext());
  llvm::SmallVector<mlir::Attribute> entries;
  for (const mlir::DictionaryAttr entry : entriesIn(module->getAttr(kMetadataAttribute)))
    if (entry.get("name") != builder.getStringAttr(name)) entries.push_back(entry);
  if (bytes) entries.push_back(builder.getDictionaryAttr({{"name", builder.getStringAttr(name)}, {"bytes", bytes}}));
  module->setAttr(kMetadataAttribute, builder.getArrayAttr(entries));
}

void checkBuiltin(mlir::Operation* op) {
  const Builtin* builtin = findBuiltin(op->getName().getStringRef());
  if (builtin == nullptr) fail("it is not a TFLite op");
  const auto inputs = static_cast<int>(op->getNumOperands());
  if (inputs < builtin->leastInputs || (builtin->mostInputs != kAny && inputs > builtin->mostInputs))
    fail("it takes {}, but has {}", describeInputs(*builtin), inputs);
  if (builtin->results != kAny && static_cast<int>(op->getNumResults()) != builtin->results)
    fail("it gives {} output{}, but has {}", builtin->results, builtin->results == 1 ? "" : "s", op->getNumResults());
  if (op->getNumRegions() != 0) fail("it takes no regions, but has {}", op->getNumRegions());
  if (!llvm::all_of(op->getResultTypes(), llvm::IsaPred<mlir::TensorType>)) fail("its outputs must be tensors");
  if (builtin->code == kCustomCode && !op->hasAttrOfType<mlir::StringAttr>(kCustomCodeAttribute))
    fail("it needs the string '{}'", kCustomCodeAttribute);
  if (builtin->code != kCustomCode && op->hasAttr(kCustomCodeAttribute))
    fail("only a custom op has '{}'", kCustomCodeAttribute);
  checkOptions(*builtin, op->getAttrDictionary());
}

} // namespace tensmith::tfl
