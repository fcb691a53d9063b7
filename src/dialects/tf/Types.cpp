#include "dialects/tf/Types.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Types.h"
#include "support/Error.h"

#include <llvm/ADT/StringExtras.h>
#include <mlir/IR/DialectImplementation.h>
#include <mlir/IR/TypeUtilities.h>

#include "dialects/tf/TypeDialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/tf/Types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/tf/Attributes.cpp.inc"

namespace tensmith::tf {
namespace {

using mlir::MLIRContext;
using mlir::Type;

/// The code of a reference type is this much above that of its base.
constexpr int kReferenceOffset = 100;

template <DType Stored>
Type numeric(MLIRContext* context) {
  return hub::typeFor(Stored, context);
}

template <class T, auto... Parameters>
Type made(MLIRContext* context) {
  // Text of other dialects asks for these names too.
  context->getOrLoadDialect<TfTypeDialect>();
  return T::get(context, Parameters...);
}

template <class T>
Type handle(MLIRContext* context) {
  context->getOrLoadDialect<TfTypeDialect>();
  return T::get(context, llvm::ArrayRef<Type>());
}

struct DataType {
  int code;
  llvm::StringLiteral name;
  Type (*make)(MLIRContext*);
  /// How its reference type begins, if not with `name`.
  llvm::StringLiteral stem = "";
};

constexpr DataType kDataTypes[] = {
    {1, "float32", numeric<DType::F32>, "f32"},
    {2, "float64", numeric<DType::F64>, "f64"},
    {3, "int32", numeric<DType::I32>},
    {4, "uint8", numeric<DType::U8>},
    {5, "int16", numeric<DType::I16>},
    {6, "int8", numeric<DType::I8>},
    {7, "string", made<StringType>},
    {8, "complex64", numeric<DType::C64>},
    {9, "int64", numeric<DType::I64>},
    {10, "bool", numeric<DType::Bool>},
    {11, "qint8", made<QIntType, 8U, true>},
    {12, "quint8", made<QIntType, 8U, false>},
    {13, "qint32", made<QIntType, 32U, true>},
    {14, "bfloat16", numeric<DType::BF16>},
    {15, "qint16", made<QIntType, 16U, true>},
    {16, "quint16", made<QIntType, 16U, false>},
    {17, "uint16", numeric<DType::U16>},
    {18, "complex128", numeric<DType::C128>},
    {19, "float16", numeric<DType::F16>, "half"},
    {20, "resource", handle<ResourceType>},
    {21, "variant", handle<VariantType>},
    {22, "uint32", numeric<DType::U32>},
    {23, "uint64", numeric<DType::U64>},
    {24, "float8_e5m2", made<mlir::Float8E5M2Type>},
    {25, "float8_e4m3fn", made<mlir::Float8E4M3FNType>},
    {26, "float8_e4m3fnuz", made<mlir::Float8E4M3FNUZType>},
    {27, "float8_e4m3b11fnuz", made<mlir::Float8E4M3B11FNUZType>},
    {28, "float8_e5m2fnuz", made<mlir::Float8E5M2FNUZType>},
    {29, "int4", made<mlir::IntegerType, 4U>},
    {30, "uint4", made<mlir::IntegerType, 4U, mlir::IntegerType::Unsigned>},
};

const DataType& rowOf(Type type) {
  const Type element = plainElementOf(type);
  for (const DataType& row : kDataTypes)
    if (row.make(type.getContext()) == element) return row;
  fail("TensorFlow has no tensors of {}", element);
}

llvm::ArrayRef<Type> subtypesOf(Type element) {
  if (auto resource = mlir::dyn_cast<ResourceType>(element)) return resource.getSubtypes();
  if (auto variant = mlir::dyn_cast<VariantType>(element)) return variant.getSubtypes();
  return {};
}

mlir::Attribute parseShape(mlir::AsmParser& parser) {
  Shape shape;
  if (parser.parseLess()) return {};
  const bool ranked = mlir::failed(parser.parseOptionalStar());
  if (ranked && mlir::succeeded(parser.parseOptionalGreater())) return ShapeAttr::get(parser.getContext(), shape, true);
  if ((ranked && parser.parseDimensionList(shape, true, false)) || parser.parseGreater()) return {};
  return ShapeAttr::get(parser.getContext(), shape, ranked);
}

mlir::Attribute parseFunc(mlir::AsmParser& parser) {
  mlir::Attribute callee;
  mlir::DictionaryAttr attributes;
  if (parser.parseLess() || parser.parseAttribute(callee) || parser.parseComma() || parser.parseAttribute(attributes) ||
      parser.parseGreater())
    return {};
  // A function without a name is written as an empty string.
  auto symbol = mlir::dyn_cast<mlir::SymbolRefAttr>(callee);
  return FuncAttr::get(parser.getContext(), symbol ? symbol : mlir::SymbolRefAttr::get(parser.getContext(), ""),
                       attributes);
}

mlir::Attribute parseTensorProto(mlir::AsmParser& parser, Type type) {
  std::string digits, bytes;
  if (parser.parseColon() || parser.parseString(&digits)) return {};
  if (mlir::isa_and_present<mlir::TensorType>(type) && digits.starts_with("0x") &&
      llvm::tryGetFromHex(llvm::StringRef(digits).drop_front(2), bytes))
    return TensorProtoAttr::get(parser.getContext(), type, bytes);
  parser.emitError(parser.getNameLoc(), "a tensor_proto needs a string of hexadecimal digits and a tensor type");
  return {};
}

} // namespace

void TfTypeDialect::initialize() {
  addTypes<StringType, QIntType, ResourceType, VariantType>();
  addAttributes<ShapeAttr, FuncAttr, PlaceholderAttr, TensorProtoAttr>();
}

Type TfTypeDialect::parseType(mlir::DialectAsmParser& parser) const {
  llvm::StringRef word;
  if (parser.parseKeyword(&word)) return {};
  llvm::StringRef stem = word;
  const bool isReference = stem.consume_back("ref");
  const DataType* row = llvm::find_if(
      kDataTypes, [&](const DataType& known) { return stem == (known.stem.empty() ? known.name : known.stem); });
  const Type type = row == std::end(kDataTypes) ? Type() : row->make(getContext());
  if (!type || (!isReference && &type.getDialect() != this)) {
    parser.emitError(parser.getNameLoc(), "unknown TensorFlow type '") << word << "'";
    return {};
  }
  if (!mlir::isa<ResourceType, VariantType>(type) || mlir::failed(parser.parseOptionalLess())) return type;
  llvm::SmallVector<Type> subtypes;
  if (parser.parseTypeList(subtypes) || parser.parseGreater()) return {};
  if (mlir::isa<ResourceType>(type)) return ResourceType::get(getContext(), subtypes);
  return VariantType::get(getContext(), subtypes);
}

void TfTypeDialect::printType(Type type, mlir::DialectAsmPrinter& printer) const {
  printer << typeName(type);
  if (subtypesOf(type).empty()) return;
  printer << '<';
  llvm::interleaveComma(subtypesOf(type), printer);
  printer << '>';
}

mlir::Attribute TfTypeDialect::parseAttribute(mlir::DialectAsmParser& parser, Type type) const {
  llvm::StringRef word;
  if (parser.parseKeyword(&word)) return {};
  if (word == "shape") return parseShape(parser);
  if (word == "func") return parseFunc(parser);
  if (word == "tensor_proto") return parseTensorProto(parser, type);
  std::string name;
  if (word != "placeholder")
    parser.emitError(parser.getNameLoc(), "unknown TensorFlow attribute '") << word << "'";
  else if (!parser.parseLess() && !parser.parseString(&name) && !parser.parseGreater())
    return PlaceholderAttr::get(getContext(), name);
  return {};
}

void TfTypeDialect::printAttribute(mlir::Attribute attribute, mlir::DialectAsmPrinter& printer) const {
  if (auto shape = mlir::dyn_cast<ShapeAttr>(attribute)) {
    printer << "shape<" << (!shape.hasRank() ? "*" : shape.getShape().empty() ? "" : toString(shape.getShape())) << '>';
  } else if (auto function = mlir::dyn_cast<FuncAttr>(attribute)) {
    printer << "func<";
    if (calleeOf(function).empty())
      printer << "\"\"";
    else
      printer << function.getCallee();
    printer << ", " << function.getAttributes() << '>';
  } else if (auto tensor = mlir::dyn_cast<TensorProtoAttr>(attribute)) {
    printer << "tensor_proto : \"0x" << llvm::toHex(tensor.getValue()) << '"';
  } else {
    printer << "placeholder<";
    printer.printString(mlir::cast<PlaceholderAttr>(attribute).getValue());
    printer << '>';
  }
}

ShapeAttr ShapeAttr::of(mlir::TensorType type) {
  return get(type.getContext(), type.hasRank() ? type.getShape() : ShapeRef(), type.hasRank());
}

mlir::TensorType ShapeAttr::tensorOf(Type element) const {
  if (hasRank()) return mlir::RankedTensorType::get(getShape(), element);
  return mlir::UnrankedTensorType::get(element);
}

Type typeOfCode(int code, MLIRContext* context) {
  for (const DataType& row : kDataTypes)
    if (code == row.code || code == row.code + kReferenceOffset) return row.make(context);
  fail("{} is not the number of a data type", code);
}

Type typeNamed(llvm::StringRef name, MLIRContext* context) {
  for (const DataType& row : kDataTypes)
    if (name == row.name) return row.make(context);
  return {};
}

int codeOf(Type type) { return rowOf(type).code; }
llvm::StringRef typeName(Type type) { return rowOf(type).name; }

Type plainElementOf(Type type) {
  const Type element = mlir::getElementTypeOrSelf(type);
  if (mlir::isa<ResourceType>(element)) return handle<ResourceType>(type.getContext());
  return mlir::isa<VariantType>(element) ? handle<VariantType>(type.getContext()) : element;
}

mlir::TensorType subtypeOf(Type type) {
  const llvm::ArrayRef<Type> subtypes = subtypesOf(mlir::getElementTypeOrSelf(type));
  return subtypes.size() == 1 ? mlir::dyn_cast<mlir::TensorType>(subtypes.front()) : mlir::TensorType();
}

Type typeFor(DType type, MLIRContext* context) {
  return type == DType::String ? made<StringType>(context) : hub::typeFor(type, context);
}

DType dtypeOf(Type type) {
  const Type element = mlir::getElementTypeOrSelf(type);
  if (mlir::isa<StringType>(element)) return DType::String;
  auto quantized = mlir::dyn_cast<QIntType>(element);
  if (!quantized) return hub::dtypeOf(element);
  return hub::dtypeOf(
      mlir::IntegerType::get(type.getContext(), quantized.getWidth(),
                             quantized.getIsSigned() ? mlir::IntegerType::Signless : mlir::IntegerType::Unsigned));
}

mlir::ElementsAttr toAttribute(const Tensor& tensor, MLIRContext* context) {
  if (tensor.type() != DType::String) return hub::toAttribute(tensor, context);
  const llvm::SmallVector<llvm::StringRef> strings(llvm::ArrayRef<std::string>(tensor.values<std::string>()));
  return mlir::DenseStringElementsAttr::get(mlir::RankedTensorType::get(tensor.shape(), StringType::get(context)),
                                            strings);
}

Tensor toTensor(mlir::Attribute attribute) {
  if (auto encoded = mlir::dyn_cast_if_present<TensorProtoAttr>(attribute))
    fail("constants of type {} are not supported", typeName(encoded.getType()));
  auto elements = mlir::dyn_cast_if_present<mlir::ElementsAttr>(attribute);
  if (!elements) fail("its value is not a tensor");
  auto strings = mlir::dyn_cast<mlir::DenseStringElementsAttr>(attribute);
  if (!strings) return hub::toTensor(elements);
  if (dtypeOf(strings.getType()) != DType::String)
    fail("its value holds strings, but has the type {}", strings.getType());
  Tensor tensor(DType::String, strings.getType().getShape());
  if (tensor.count() != 0) llvm::copy(strings.getValues<llvm::StringRef>(), tensor.values<std::string>().begin());
  return tensor;
}

llvm::StringRef calleeOf(mlir::Attribute attribute) {
  if (auto function = mlir::dyn_cast_if_present<FuncAttr>(attribute)) attribute = function.getCallee();
  auto symbol = mlir::dyn_cast_if_present<mlir::SymbolRefAttr>(attribute);
  return symbol ? symbol.getRootReference().getValue() : "";
}

} // namespace tensmith::tf
