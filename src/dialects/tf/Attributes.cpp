// The attributes of an op, as its signature completes them, and the lengths of its lists.
#include "dialects/tf/Dialect.h"
#include "support/Error.h"

#include <mlir/AsmParser/AsmParser.h>

namespace tensmith::tf {
namespace {

using mlir::Attribute;
using mlir::Operation;
using Sizes = llvm::SmallVector<int64_t>;

const Signature& requireSignature(Operation* op) {
  const Signature* signature = signatureOf(opName(op));
  if (signature == nullptr) fail("the inputs and outputs of {} are not known", op->getName());
  return *signature;
}

/// The inputs or the outputs of an op.
struct Side {
  llvm::ArrayRef<Argument> arguments;
  mlir::TypeRange types;
  llvm::StringRef noun;
  Attribute statedSizes;
};

Side inputSide(Operation* op) {
  const Attribute sizes = op->getAttr(kInputSizesAttribute);
  return {requireSignature(op).inputs, op->getOperandTypes(), "input",
          sizes ? sizes : op->getAttr("operand_segment_sizes")};
}

Side outputSide(Operation* op) {
  const Attribute sizes = op->getAttr(kOutputSizesAttribute);
  return {requireSignature(op).outputs, op->getResultTypes(), "output",
          sizes ? sizes : op->getAttr("result_segment_sizes")};
}

std::optional<int64_t> lengthIn(Attribute attribute) {
  if (auto list = mlir::dyn_cast_if_present<mlir::ArrayAttr>(attribute)) return list.size();
  if (auto number = mlir::dyn_cast_if_present<mlir::IntegerAttr>(attribute)) return number.getValue().getSExtValue();
  return std::nullopt;
}

/// Lists that all share one length take it from the number of tensors, since TensorFlow's passes leave stale
/// attributes behind. Otherwise at most one length may be missing.
Sizes sizesOf(Operation* op, const Side& side) {
  const auto total = static_cast<int64_t>(side.types.size());
  llvm::SmallSetVector<llvm::StringRef, 4> lengths;
  for (const Argument& argument : side.arguments)
    if (argument.isList()) lengths.insert(argument.lengthAttribute);
  auto stated = mlir::dyn_cast_if_present<mlir::DenseI32ArrayAttr>(side.statedSizes);
  const bool useStated = stated && static_cast<size_t>(stated.size()) == side.arguments.size();

  Sizes sizes;
  llvm::SmallVector<size_t> open;
  for (const auto [index, argument] : llvm::enumerate(side.arguments)) {
    std::optional<int64_t> size = 1;
    if (argument.isList() && lengths.size() == 1)
      size = std::nullopt;
    else if (argument.isList())
      size = useStated ? stated[index] : lengthIn(op->getAttr(argument.lengthAttribute));
    if (size && (*size < 0 || *size > total))
      fail("its {} '{}' has {} tensors, but it has {} {}s", side.noun, argument.name, *size, total, side.noun);
    if (!size && !open.empty() && side.arguments[open.front()].lengthAttribute != argument.lengthAttribute)
      fail("it needs the attribute '{}'", argument.lengthAttribute);
    if (!size) open.push_back(index);
    sizes.push_back(size.value_or(0));
  }
  const int64_t known = llvm::sum_of(sizes), lists = std::ssize(open), rest = total - known;
  if (lists == 0 ? rest != 0 : rest < 0)
    fail("it has {} {}{}, but needs {}{}", total, side.noun, total == 1 ? "" : "s", lists == 0 ? "" : "at least ",
         known);
  if (lists != 0 && rest % lists != 0) fail("{} {}s do not make {} lists of one length", rest, side.noun, lists);
  for (const size_t index : open) sizes[index] = rest / lists;
  return sizes;
}

Attribute derivedFrom(Operation* op, const Side& side, llvm::StringRef name) {
  mlir::Builder builder(op->getContext());
  int64_t first = 0;
  for (const auto [argument, size] : llvm::zip(side.arguments, sizesOf(op, side))) {
    const mlir::TypeRange types = side.types.slice(first, size);
    first += size;
    if (argument.hasTypeList() && argument.typeAttribute == name)
      return builder.getTypeArrayAttr(llvm::map_to_vector(types, plainElementOf));
    if (argument.lengthAttribute == name) return builder.getI64IntegerAttr(size);
    if (argument.typeAttribute == name && size != 0) return mlir::TypeAttr::get(plainElementOf(types.front()));
  }
  return {};
}

/// TensorFlow's text leaves out what the type of a new variable or list says.
Attribute derivedFromHandle(Operation* op, const AttributeRow& row) {
  const mlir::TensorType held = op->getNumResults() == 0 ? nullptr : subtypeOf(op->getResultTypes().front());
  if (!held) return {};
  if (row.kind == "type" && row.name.ends_with("dtype")) return mlir::TypeAttr::get(held.getElementType());
  return row.kind == "shape" && row.name == "shape" ? ShapeAttr::of(held) : Attribute();
}

std::pair<int64_t, int64_t> placeOf(Operation* op, const Side& side, llvm::StringRef name) {
  int64_t first = 0;
  for (const auto [argument, size] : llvm::zip(side.arguments, sizesOf(op, side))) {
    if (argument.name == name) return {first, size};
    first += size;
  }
  fail("it has no {} named '{}'", side.noun, name);
}

bool hasKind(Attribute value, llvm::StringRef kind) {
  if (mlir::isa<PlaceholderAttr>(value)) return true;
  if (kind.consume_back("s")) {
    auto list = mlir::dyn_cast<mlir::ArrayAttr>(value);
    return list && llvm::all_of(list, [&](Attribute item) { return hasKind(item, kind); });
  }
  auto integer = mlir::dyn_cast<mlir::IntegerAttr>(value);
  return llvm::StringSwitch<bool>(kind)
      .Case("int", integer && integer.getValue().getBitWidth() <= 64 && !mlir::isa<mlir::BoolAttr>(value))
      .Case("float", mlir::isa<mlir::FloatAttr>(value))
      .Case("bool", mlir::isa<mlir::BoolAttr>(value))
      .Case("string", mlir::isa<mlir::StringAttr>(value))
      .Case("type", mlir::isa<mlir::TypeAttr>(value))
      .Case("shape", mlir::isa<ShapeAttr>(value))
      .Case("tensor", mlir::isa<mlir::ElementsAttr, TensorProtoAttr>(value))
      .Default(mlir::isa<mlir::SymbolRefAttr, FuncAttr>(value));
}

} // namespace

Sizes inputSizes(Operation* op) { return sizesOf(op, inputSide(op)); }
Sizes outputSizes(Operation* op) { return sizesOf(op, outputSide(op)); }

mlir::OperandRange inputRange(Operation* op, llvm::StringRef name) {
  const auto [first, size] = placeOf(op, inputSide(op), name);
  return op->getOperands().slice(first, size);
}

mlir::ResultRange outputRange(Operation* op, llvm::StringRef name) {
  const auto [first, size] = placeOf(op, outputSide(op), name);
  return op->getResults().slice(first, size);
}

Attribute defaultOf(const AttributeRow& row, mlir::MLIRContext* context) {
  const llvm::StringRef text = row.defaultText.value_or("");
  if (text.empty()) return {};
  if (row.kind == "type") return mlir::TypeAttr::get(typeNamed(text, context));
  if (row.kind != "types") return mlir::parseAttribute(text, context);
  llvm::SmallVector<mlir::Type> types;
  for (const llvm::StringRef name : llvm::split(text.trim("[]"), ", "))
    if (!name.empty()) types.push_back(typeNamed(name, context));
  return mlir::Builder(context).getTypeArrayAttr(types);
}

Attribute attributeOf(Operation* op, llvm::StringRef name) {
  const Signature* signature = signatureOf(opName(op));
  const AttributeRow* row = signature == nullptr ? nullptr : signature->attribute(name);
  if (row == nullptr) return op->getAttr(name);
  if (signature->isDerived(name))
    for (const Side& side : {inputSide(op), outputSide(op)})
      if (const Attribute derived = derivedFrom(op, side, name)) return derived;
  if (const Attribute stated = op->getAttr(name)) return stated;
  if (const Attribute derived = derivedFromHandle(op, *row)) return derived;
  return defaultOf(*row, op->getContext());
}

mlir::NamedAttrList statedAttributes(Operation* op) {
  mlir::NamedAttrList attributes(op->getAttrDictionary());
  // The dictionary of an unknown op lacks its properties.
  if (!op->isRegistered())
    if (auto properties = mlir::dyn_cast_if_present<mlir::DictionaryAttr>(op->getPropertiesAsAttribute()))
      for (const mlir::NamedAttribute property : properties) attributes.set(property.getName(), property.getValue());
  return attributes;
}

mlir::DictionaryAttr attributesWithDefaults(Operation* op) {
  mlir::NamedAttrList attributes = statedAttributes(op);
  if (const Signature* signature = signatureOf(opName(op)))
    for (const AttributeRow& row : signature->attributes)
      if (const Attribute value = attributeOf(op, row.name)) attributes.set(row.name, value);
  return attributes.getDictionary(op->getContext());
}

void checkOp(Operation* op) {
  const Signature& signature = requireSignature(op);
  if (op->getNumRegions() != 0) fail("it takes no regions, but has {}", op->getNumRegions());
  for (const Side& side : {inputSide(op), outputSide(op)}) {
    sizesOf(op, side);
    if (!llvm::all_of(side.types, llvm::IsaPred<mlir::TensorType>)) fail("its {}s must be tensors", side.noun);
  }
  for (const AttributeRow& row : signature.attributes) {
    if (signature.isDerived(row.name)) continue;
    const Attribute value = op->getAttr(row.name);
    if (value && !hasKind(value, row.kind))
      fail("its attribute '{}' must be {} {}", row.name, row.kind.ends_with("s") ? "a list of" : "one", row.kind);
    // Types and shapes may be in the types of its tensors instead.
    if (!value && !row.defaultText && !row.kind.starts_with("type") && !row.kind.starts_with("shape"))
      fail("it needs the attribute '{}'", row.name);
  }
}

} // namespace tensmith::tf
