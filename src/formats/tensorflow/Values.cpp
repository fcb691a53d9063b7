#include "formats/tensorflow/Values.h"

#include "formats/tensorflow/Graph.pb.h"
#include "formats/tensorflow/Messages.h"
#include "support/Error.h"
#include "support/TensorLimits.h"

#include <mlir/IR/Builders.h>

#include <cstring>

namespace tensmith::graphdef {
namespace {

using mlir::Attribute;
using mlir::MLIRContext;

constexpr llvm::StringLiteral kEncodedPrefix = "tftensor$";

bool fitsTensor(mlir::Type element) {
  if (element.isIntOrFloat())
    return element.isInteger(1) || element.getIntOrFloatBitWidth() >= (element.isInteger() ? 8 : 16);
  return !mlir::isa<tf::ResourceType, tf::VariantType>(element);
}

/// Calls `use` with the list that holds elements of `type`, and a value of the type that stores one of its entries.
template <class Use>
auto withList(const proto::TensorProto& tensor, DType type, Use use) {
  switch (type) {
  case DType::Bool: return use(tensor.bool_val(), bool());
  case DType::I8:
  case DType::U8: return use(tensor.int_val(), uint8_t());
  case DType::I16:
  case DType::U16: return use(tensor.int_val(), uint16_t());
  case DType::I32: return use(tensor.int_val(), int32_t());
  case DType::I64: return use(tensor.int64_val(), int64_t());
  case DType::U32: return use(tensor.uint32_val(), uint32_t());
  case DType::U64: return use(tensor.uint64_val(), uint64_t());
  case DType::F16:
  case DType::BF16: return use(tensor.half_val(), uint16_t());
  case DType::F32: return use(tensor.float_val(), float());
  case DType::F64: return use(tensor.double_val(), double());
  case DType::C64: return use(tensor.scomplex_val(), float());
  case DType::C128: return use(tensor.dcomplex_val(), double());
  default: return use(tensor.string_val(), std::string());
  }
}

int64_t listedElements(const proto::TensorProto& tensor, DType type) {
  return withList(tensor, type, [](const auto& list, const auto&) { return list.size(); }) / (isComplex(type) ? 2 : 1);
}

Tensor fromList(const proto::TensorProto& message, DType type, ShapeRef shape) {
  const Tensor tensor(type, shape);
  const int64_t parts = isComplex(type) ? 2 : 1, listed = listedElements(message, type) * parts;
  if (listed == 0) return tensor;
  withList(message, type, [&]<class Stored>(const auto& list, const Stored&) {
    auto* out = reinterpret_cast<Stored*>(tensor.data());
    for (int64_t i = 0; i < tensor.count() * parts; ++i)
      out[i] = static_cast<Stored>(list[static_cast<int>(i < listed ? i : listed - parts + i % parts)]);
  });
  return tensor;
}

/// The lengths as varints, then the bytes.
Tensor stringsFromContent(llvm::StringRef content, ShapeRef shape) {
  if (elementCount(shape) > std::ssize(content))
    fail("{} bytes cannot hold {} strings", content.size(), elementCount(shape));
  const Tensor tensor(DType::String, shape);
  google::protobuf::io::CodedInputStream stream(content.bytes_begin(), static_cast<int>(content.size()));
  std::vector<int> lengths(tensor.count());
  bool whole = true;
  for (int& length : lengths) whole = whole && stream.ReadVarintSizeAsInt(&length);
  for (auto [text, length] : llvm::zip(tensor.values<std::string>(), lengths))
    whole = whole && stream.ReadString(&text, length);
  if (!whole) fail("its {} bytes of strings are fewer than their lengths say", content.size());
  return tensor;
}

mlir::RankedTensorType typeOf(const proto::TensorProto& tensor, MLIRContext* context) {
  const tf::ShapeAttr shape = readShape(tensor.tensor_shape(), context);
  if (!shape.hasRank() || !isStatic(shape.getShape())) fail("a constant needs a known shape");
  elementCount(shape.getShape());
  return mlir::RankedTensorType::get(shape.getShape(), tf::typeOfCode(tensor.dtype(), context));
}

tf::TensorProtoAttr encode(const proto::TensorProto& tensor, MLIRContext* context) {
  return tf::TensorProtoAttr::get(context, typeOf(tensor, context), kEncodedPrefix.str() + toText(tensor, true));
}

void decode(tf::TensorProtoAttr encoded, proto::TensorProto& out) {
  llvm::StringRef text = encoded.getValue();
  if (!text.consume_front(kEncodedPrefix)) fail("a tensor_proto must begin with '{}'", kEncodedPrefix);
  parseText(text, "tensor_proto", out);
}

Attribute readFunction(const proto::NameAttrList& function, MLIRContext* context, const Owner& owner) {
  const auto symbol = mlir::SymbolRefAttr::get(context, function.name());
  if (function.attr().empty() && !function.name().empty()) return symbol;
  mlir::NamedAttrList attributes;
  for (const proto::AttrEntry& entry : function.attr())
    if (const Attribute value = readAttribute(entry.value(), context, owner); value && !entry.key().empty())
      attributes.set(entry.key(), value);
  return tf::FuncAttr::get(context, symbol, attributes.getDictionary(context));
}

Attribute readList(const proto::AttrValue::ListValue& list, MLIRContext* context, const Owner& owner) {
  mlir::Builder builder(context);
  llvm::SmallVector<Attribute> items;
  for (const std::string& text : list.s()) items.push_back(builder.getStringAttr(text));
  for (const int64_t number : list.i()) items.push_back(builder.getI64IntegerAttr(number));
  for (const float number : list.f()) items.push_back(builder.getF32FloatAttr(number));
  for (const bool truth : list.b()) items.push_back(builder.getBoolAttr(truth));
  for (const int code : list.type()) items.push_back(mlir::TypeAttr::get(tf::typeOfCode(code, context)));
  for (const auto& shape : list.shape()) items.push_back(readShape(shape, context));
  for (const auto& tensor : list.tensor()) items.push_back(readConstant(tensor, context, owner));
  for (const auto& function : list.func()) items.push_back(readFunction(function, context, owner));
  return builder.getArrayAttr(items);
}

void writeTensor(mlir::ElementsAttr elements, proto::TensorProto& out) {
  out.set_dtype(static_cast<proto::DataType>(tf::codeOf(elements.getType())));
  writeShape(tf::ShapeAttr::of(mlir::cast<mlir::TensorType>(elements.getType())), *out.mutable_tensor_shape());
  auto dense = mlir::dyn_cast<mlir::DenseIntOrFPElementsAttr>(elements);
  // One value stands for all. Scalars of the usual types are also easier to read that way.
  if (dense && dense.isSplat() && !dense.empty()) {
    const mlir::Type element = dense.getElementType();
    if (element.isF32()) return out.add_float_val(dense.getSplatValue<float>());
    if (element.isSignlessInteger(32)) return out.add_int_val(dense.getSplatValue<int32_t>());
    if (llvm::all_of(dense.getRawData(), [](char byte) { return byte == 0; })) return;
  }
  const Tensor tensor = tf::toTensor(elements);
  if (tensor.type() != DType::String) return out.set_tensor_content(tensor.data(), tensor.byteSize());
  for (const std::string& text : tensor.values<std::string>()) out.add_string_val(text);
}

void writeFunction(Attribute function, proto::NameAttrList& out) {
  out.set_name(tf::calleeOf(function).str());
  auto full = mlir::dyn_cast<tf::FuncAttr>(function);
  if (!full) return;
  for (const mlir::NamedAttribute attribute : full.getAttributes()) {
    proto::AttrEntry& entry = *out.add_attr();
    entry.set_key(attribute.getName().str());
    if (!writeAttribute(attribute.getValue(), *entry.mutable_value())) out.mutable_attr()->RemoveLast();
  }
}

bool writeList(mlir::ArrayAttr items, proto::AttrValue::ListValue& out) {
  for (const Attribute attribute : items) {
    proto::AttrValue item;
    writeAttribute(attribute, item);
    switch (item.value_case()) {
    case proto::AttrValue::kS: out.add_s(item.s()); break;
    case proto::AttrValue::kI: out.add_i(item.i()); break;
    case proto::AttrValue::kF: out.add_f(item.f()); break;
    case proto::AttrValue::kB: out.add_b(item.b()); break;
    case proto::AttrValue::kType: out.add_type(item.type()); break;
    case proto::AttrValue::kShape: *out.add_shape() = item.shape(); break;
    case proto::AttrValue::kTensor: *out.add_tensor() = item.tensor(); break;
    case proto::AttrValue::kFunc: *out.add_func() = item.func(); break;
    default: return false;
    }
  }
  return true;
}

} // namespace

tf::ShapeAttr readShape(const proto::TensorShapeProto& shape, MLIRContext* context) {
  if (shape.unknown_rank()) return tf::ShapeAttr::get(context, {}, false);
  Shape sizes;
  for (const auto& dimension : shape.dim()) sizes.push_back(dimension.size() < 0 ? kFree : dimension.size());
  checkTensorLimits(DType::U8, sizes);
  return tf::ShapeAttr::get(context, sizes, true);
}

Tensor readTensor(const proto::TensorProto& tensor, MLIRContext* context, const Owner& owner) {
  mlir::RankedTensorType declared = typeOf(tensor, context);
  const DType type = tf::dtypeOf(declared);
  const std::string& content = tensor.tensor_content();
  if (content.empty()) return fromList(tensor, type, declared.getShape());
  if (type == DType::String) return stringsFromContent(content, declared.getShape());
  if (std::ssize(content) != declared.getNumElements() * sizeOf(type))
    fail("a constant of {} {} needs {} bytes, but has {}", nameOf(type), toString(declared.getShape()),
         declared.getNumElements() * sizeOf(type), content.size());
  const Tensor shared = Tensor::over(type, declared.getShape(),
                                     {reinterpret_cast<const std::byte*>(content.data()), content.size()}, owner);
  if (type != DType::Bool) return owner ? shared : shared.clone();
  Tensor truths(type, declared.getShape());
  llvm::transform(content, truths.values<bool>().begin(), [](char byte) { return byte != 0; });
  return truths;
}

mlir::TypedAttr readConstant(const proto::TensorProto& tensor, MLIRContext* context, const Owner& owner) {
  mlir::RankedTensorType declared = typeOf(tensor, context);
  if (!fitsTensor(declared.getElementType())) return encode(tensor, context);
  const DType type = tf::dtypeOf(declared);
  if (!tensor.tensor_content().empty() || listedElements(tensor, type) > 1 || declared.getNumElements() <= 1)
    return tf::toAttribute(readTensor(tensor, context, owner), context);
  // A splat takes no room, however large its shape.
  auto one = mlir::cast<mlir::DenseElementsAttr>(tf::toAttribute(fromList(tensor, type, {}), context));
  if (type == DType::String)
    return mlir::cast<mlir::TypedAttr>(mlir::DenseStringElementsAttr::get(declared, one.getRawStringData()));
  return mlir::cast<mlir::TypedAttr>(one.resizeSplat(declared.clone(one.getElementType())));
}

Attribute readAttribute(const proto::AttrValue& value, MLIRContext* context, const Owner& owner) {
  mlir::Builder builder(context);
  switch (value.value_case()) {
  case proto::AttrValue::kList: return readList(value.list(), context, owner);
  case proto::AttrValue::kS: return builder.getStringAttr(value.s());
  case proto::AttrValue::kI: return builder.getI64IntegerAttr(value.i());
  case proto::AttrValue::kF: return builder.getF32FloatAttr(value.f());
  case proto::AttrValue::kB: return builder.getBoolAttr(value.b());
  case proto::AttrValue::kType:
    return value.type() == proto::DT_INVALID ? Attribute() : mlir::TypeAttr::get(tf::typeOfCode(value.type(), context));
  case proto::AttrValue::kShape: return readShape(value.shape(), context);
  case proto::AttrValue::kTensor: return readConstant(value.tensor(), context, owner);
  case proto::AttrValue::kPlaceholder: return tf::PlaceholderAttr::get(context, value.placeholder());
  case proto::AttrValue::kFunc: return readFunction(value.func(), context, owner);
  default: return {};
  }
}

void writeShape(tf::ShapeAttr shape, proto::TensorShapeProto& out) {
  out.set_unknown_rank(!shape.hasRank());
  for (const int64_t size : shape.getShape()) out.add_dim()->set_size(size == kFree ? -1 : size);
}

bool writeAttribute(Attribute attribute, proto::AttrValue& out) {
  if (auto list = mlir::dyn_cast<mlir::ArrayAttr>(attribute)) return writeList(list, *out.mutable_list());
  if (auto text = mlir::dyn_cast<mlir::StringAttr>(attribute))
    out.set_s(text.str());
  else if (auto truth = mlir::dyn_cast<mlir::BoolAttr>(attribute))
    out.set_b(truth.getValue());
  else if (auto integer = mlir::dyn_cast<mlir::IntegerAttr>(attribute))
    out.set_i(integer.getValue().sextOrTrunc(64).getSExtValue());
  else if (auto real = mlir::dyn_cast<mlir::FloatAttr>(attribute))
    out.set_f(static_cast<float>(real.getValueAsDouble()));
  else if (auto type = mlir::dyn_cast<mlir::TypeAttr>(attribute))
    out.set_type(static_cast<proto::DataType>(tf::codeOf(type.getValue())));
  else if (auto shape = mlir::dyn_cast<tf::ShapeAttr>(attribute))
    writeShape(shape, *out.mutable_shape());
  else if (auto encoded = mlir::dyn_cast<tf::TensorProtoAttr>(attribute))
    decode(encoded, *out.mutable_tensor());
  else if (mlir::isa<mlir::DenseElementsAttr, mlir::DenseResourceElementsAttr>(attribute))
    writeTensor(mlir::cast<mlir::ElementsAttr>(attribute), *out.mutable_tensor());
  else if (auto placeholder = mlir::dyn_cast<tf::PlaceholderAttr>(attribute))
    out.set_placeholder(placeholder.getValue().str());
  else if (mlir::isa<mlir::SymbolRefAttr, tf::FuncAttr>(attribute))
    writeFunction(attribute, *out.mutable_func());
  else
    return false;
  return true;
}

mlir::TypedAttr decodeConstant(tf::TensorProtoAttr encoded) {
  proto::TensorProto tensor;
  decode(encoded, tensor);
  return readConstant(tensor, encoded.getContext());
}

tf::TensorProtoAttr encodeConstant(mlir::ElementsAttr integers, mlir::Type element) {
  proto::TensorProto tensor;
  const Tensor values = tf::toTensor(integers);
  tensor.set_dtype(static_cast<proto::DataType>(tf::codeOf(element)));
  writeShape(tf::ShapeAttr::get(element.getContext(), values.shape(), true), *tensor.mutable_tensor_shape());
  tensor.set_tensor_content(values.data(), values.byteSize());
  return encode(tensor, element.getContext());
}

} // namespace tensmith::graphdef
