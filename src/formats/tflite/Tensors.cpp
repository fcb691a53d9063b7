#include "formats/tflite/Tensors.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Nodes.h"
#include "dialects/hub/Types.h"
#include "dialects/tfl/Dialect.h"

#include <llvm/Support/Endian.h>
#include <mlir/Dialect/Quant/IR/QuantTypes.h>

#include <cmath>

namespace tensmith::tflite {
namespace {

/// Null for the elements that a Tensor cannot hold, and for quantisation that is more than a scale and a zero point.
const Storage* storageOf(const container::Tensor& tensor) {
  if (tensor.quantization() != nullptr && tensor.quantization()->details_tag() != 0) return nullptr;
  const auto* found = std::ranges::find(kStorages, tensor.type(), &Storage::stored);
  return found == kStorages.end() ? nullptr : found;
}

Shape storedShape(const container::Tensor& tensor) {
  if (lengthOf(tensor.shape()) > kMaxRank)
    fail("its rank {} is past the limit of {}", tensor.shape()->size(), kMaxRank);
  Shape shape = listOf<int64_t>(tensor.shape());
  for (int64_t& size : shape) {
    if (size < -1) fail("its shape has the negative size {}", size);
    if (size == -1) size = kFree;
  }
  if (isStatic(shape)) elementCount(shape);
  return shape;
}

Shape withFreeDimensions(Shape shape, const container::Tensor& tensor) {
  if (lengthOf(tensor.shape_signature()) != shape.size()) return shape;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (tensor.shape_signature()->Get(axis) == -1) shape[axis] = kFree;
  return shape;
}

/// Null where the parameters do not make the tensor a quantised one.
mlir::Type quantizedType(const container::Quantization& parameters, const Storage& storage, ShapeRef shape,
                         mlir::MLIRContext* context) {
  const auto scales = listOf<double>(parameters.scale());
  auto zeroPoints = listOf<int64_t>(parameters.zero_point());
  if (!isInteger(storage.type) || sizeOf(storage.type) > 4 || scales.empty()) return {};
  if (scales.size() == 1 && scales[0] == 0) return {};
  for (const double scale : scales)
    if (!std::isfinite(scale) || scale < 0) fail("its scale {} is not a positive number", scale);
  if (zeroPoints.size() <= 1) zeroPoints.assign(scales.size(), zeroPoints.empty() ? 0 : zeroPoints[0]);
  if (zeroPoints.size() != scales.size())
    fail("it has {} scales, but {} zero points", scales.size(), zeroPoints.size());
  int64_t low = minimumOf(storage.type);
  int64_t high = maximumOf(storage.type);
  for (const int64_t zeroPoint : zeroPoints)
    if (zeroPoint < low || zeroPoint > high) fail("its zero point {} is outside {}", zeroPoint, nameOf(storage.type));
  if (storage.packedBits != 0) {
    low >>= 8 - storage.packedBits;
    high >>= 8 - storage.packedBits;
  }
  const unsigned flags = isSigned(storage.type) ? mlir::quant::QuantizationFlags::Signed : 0;
  auto integer = mlir::IntegerType::get(context, 8 * sizeOf(storage.type));
  auto real = mlir::Float32Type::get(context);
  if (scales.size() == 1)
    return mlir::quant::UniformQuantizedType::get(flags, integer, real, scales[0], zeroPoints[0], low, high);
  // Some files give a bias the axis of its filter, and TFLite Micro runs them.
  const int32_t axis = shape.size() == 1 ? 0 : parameters.quantized_dimension();
  if (axis < 0 || axis >= std::ssize(shape) || shape[axis] != std::ssize(scales))
    fail("its {} scales do not fit axis {} of its shape {}", scales.size(), axis, toString(shape));
  return mlir::quant::UniformQuantizedPerAxisType::get(flags, integer, real, scales, zeroPoints, axis, low, high);
}

mlir::Type elementType(const container::Tensor& tensor, ShapeRef shape, mlir::MLIRContext* context) {
  const llvm::StringRef name = container::EnumNameTensorType(tensor.type());
  if (name.empty()) fail("it has the unknown element type {}", static_cast<int>(tensor.type()));
  const container::Quantization* parameters = tensor.quantization();
  const Storage* storage = storageOf(tensor);
  if (storage == nullptr) {
    const bool otherScheme = parameters != nullptr && parameters->details_tag() != 0;
    return tfl::OtherType::get(context, name.str() + (otherScheme ? " with blockwise or custom scales" : ""));
  }
  const mlir::Type quantized = parameters ? quantizedType(*parameters, *storage, shape, context) : nullptr;
  return quantized ? quantized : hub::typeFor(storage->type, context);
}

void addQuantizationFacts(const container::Quantization& parameters, mlir::Type element, mlir::NamedAttrList& facts) {
  mlir::Builder builder(element.getContext());
  const auto addFloats = [&](llvm::StringRef name, const flatbuffers::Vector<float>* values) {
    if (lengthOf(values) != 0) facts.append(name, builder.getDenseF32ArrayAttr(listOf<float>(values)));
  };
  addFloats("min", parameters.min());
  addFloats("max", parameters.max());
  auto perAxis = mlir::dyn_cast<mlir::quant::UniformQuantizedPerAxisType>(element);
  if (parameters.quantized_dimension() != (perAxis ? perAxis.getQuantizedDimension() : 0))
    facts.append("quantized_dimension", builder.getI64IntegerAttr(parameters.quantized_dimension()));
  if (mlir::isa<mlir::quant::QuantizedType>(element) || lengthOf(parameters.scale()) == 0) return;
  addFloats("scale", parameters.scale());
  facts.append("zero_point", builder.getDenseI64ArrayAttr(listOf<int64_t>(parameters.zero_point())));
}

mlir::ArrayAttr variantItems(const container::Tensor& tensor, mlir::Builder& builder) {
  llvm::SmallVector<mlir::Attribute> items;
  for (const container::VariantItem* item : tablesOf(tensor.variant_tensors())) {
    mlir::NamedAttrList facts;
    facts.append("shape", builder.getDenseI64ArrayAttr(listOf<int64_t>(item->shape())));
    facts.append("stored_type", builder.getStringAttr(container::EnumNameTensorType(item->type())));
    if (item->has_rank()) facts.append("has_rank", builder.getUnitAttr());
    items.push_back(facts.getDictionary(builder.getContext()));
  }
  return builder.getArrayAttr(items);
}

/// The buffer holds a count, the offset of each string and of the end, and then the bytes.
Tensor readStrings(ShapeRef shape, llvm::ArrayRef<std::byte> bytes) {
  const int64_t count = elementCount(shape);
  const auto word = [&](int64_t index) { return llvm::support::endian::read32le(bytes.data() + 4 * index); };
  if (std::ssize(bytes) < 4 * (count + 2)) fail("{} bytes are too few for {} strings", bytes.size(), count);
  if (word(0) != count) fail("its shape {} needs {} strings, but there are {}", toString(shape), count, word(0));
  Tensor strings(DType::String, shape);
  for (auto [index, text] : llvm::enumerate(strings.values<std::string>())) {
    const uint32_t begin = word(static_cast<int64_t>(index) + 1);
    const uint32_t end = word(static_cast<int64_t>(index) + 2);
    if (begin > end || end > bytes.size())
      fail("string {} runs from {} to {} in a buffer of {} bytes", index, begin, end, bytes.size());
    text.assign(reinterpret_cast<const char*>(bytes.data()) + begin, end - begin);
  }
  return strings;
}

/// The first element is in the lowest bits of a byte.
Tensor unpack(const Storage& storage, ShapeRef shape, llvm::ArrayRef<std::byte> bytes) {
  const int bits = storage.packedBits;
  const int64_t needed = divideUp(elementCount(shape) * bits, 8);
  if (std::ssize(bytes) < needed)
    fail("{}-bit {} needs {} bytes, but there are {}", bits, toString(shape), needed, bytes.size());
  Tensor tensor(storage.type, shape);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const auto top = static_cast<uint8_t>(bytes[i * bits / 8] << (8 - bits - i * bits % 8));
    const int value = isSigned(storage.type) ? static_cast<int8_t>(top) >> (8 - bits) : top >> (8 - bits);
    tensor.data()[i] = static_cast<std::byte>(value);
  }
  return tensor;
}

Tensor readElements(const Container& file, const Storage& storage, ShapeRef shape, llvm::ArrayRef<std::byte> bytes) {
  if (elementCount(shape) == 0) return {storage.type, shape};
  if (storage.type == DType::String) return readStrings(shape, bytes);
  if (storage.packedBits != 0) return unpack(storage, shape, bytes);
  Tensor tensor = Tensor::over(storage.type, shape, bytes, file.file());
  if (storage.type != DType::Bool) return tensor;
  Tensor bools(DType::Bool, shape);
  llvm::transform(bytes, bools.values<bool>().begin(), [](std::byte byte) { return byte != std::byte{0}; });
  return bools;
}

mlir::ArrayAttr sparseLevels(const container::Sparsity& sparsity, mlir::Builder& builder) {
  llvm::SmallVector<mlir::Attribute> levels;
  for (const container::SparseLevel* level : tablesOf(sparsity.levels())) {
    mlir::NamedAttrList fields;
    if (level->compressed()) {
      fields.append("segments", builder.getDenseI32ArrayAttr(indexVector(level->segments_type(), level->segments())));
      fields.append("indices", builder.getDenseI32ArrayAttr(indexVector(level->indices_type(), level->indices())));
    } else {
      fields.append("size", builder.getI64IntegerAttr(level->dense_size()));
    }
    levels.push_back(fields.getDictionary(builder.getContext()));
  }
  return builder.getArrayAttr(levels);
}

mlir::Operation* createConstant(const Container& file, const container::Tensor& tensor, mlir::RankedTensorType type,
                                mlir::Location location, mlir::OpBuilder& builder) {
  const llvm::ArrayRef<std::byte> bytes = file.buffer(tensor.buffer());
  const Storage* storage = storageOf(tensor);
  const auto elements = [&](const Storage& kind, ShapeRef shape) {
    return hub::toAttribute(readElements(file, kind, shape, bytes), builder.getContext());
  };
  if (storage == nullptr)
    return tfl::ConstantOp::create(builder, location, type,
                                   elements({TensorType::UINT8, DType::U8}, std::ssize(bytes)));
  const container::Sparsity* sparsity = tensor.sparsity();
  if (sparsity == nullptr) return tfl::ConstantOp::create(builder, location, type, elements(*storage, type.getShape()));
  if (storage->type == DType::String || storage->packedBits != 0)
    fail("a sparse tensor cannot hold {}", container::EnumNameTensorType(tensor.type()));
  return tfl::SparseConstantOp::create(builder, location, type,
                                       elements(*storage, std::ssize(bytes) / sizeOf(storage->type)),
                                       listOf<int64_t>(sparsity->traversal_order()),
                                       listOf<int64_t>(sparsity->block_map()), sparseLevels(*sparsity, builder));
}

} // namespace

llvm::SmallVector<int32_t> indexVector(container::IndexVector kind, const void* table) {
  using enum container::IndexVector;
  if (table == nullptr) return {};
  switch (kind) {
  case Int32Vector: return listOf<int32_t>(static_cast<const container::Int32Vector*>(table)->values());
  case Uint16Vector: return listOf<int32_t>(static_cast<const container::Uint16Vector*>(table)->values());
  case Uint8Vector: return listOf<int32_t>(static_cast<const container::Uint8Vector*>(table)->values());
  default: fail("its sparse indices have the unknown type {}", static_cast<int>(kind));
  }
}

TensorDescription describeTensor(const container::Tensor& tensor, int32_t index, mlir::MLIRContext* context) {
  mlir::Builder builder(context);
  const Shape stored = storedShape(tensor);
  const Shape shape = withFreeDimensions(stored, tensor);
  const mlir::Type element = elementType(tensor, stored, context);
  mlir::NamedAttrList facts;
  facts.append("index", builder.getI64IntegerAttr(index));
  if (lengthOf(tensor.variant_tensors()) != 0) facts.append("items", variantItems(tensor, builder));
  if (!textOf(tensor.name()).empty()) facts.append("name", builder.getStringAttr(textOf(tensor.name())));
  if (shape != stored) facts.append("shape", builder.getDenseI64ArrayAttr(stored));
  if (tensor.has_rank()) facts.append("has_rank", builder.getUnitAttr());
  if (tensor.is_variable()) facts.append("is_variable", builder.getUnitAttr());
  if (const Storage* storage = storageOf(tensor); storage != nullptr && storage->packedBits != 0)
    facts.append("stored_type", builder.getStringAttr(container::EnumNameTensorType(tensor.type())));
  if (tensor.quantization() != nullptr) addQuantizationFacts(*tensor.quantization(), element, facts);
  return {mlir::RankedTensorType::get(shape, element), facts.getDictionary(context)};
}

mlir::Operation* createSource(const Container& file, const container::Tensor& tensor, int32_t index,
                              mlir::OpBuilder& builder) {
  if (tensor.external_buffer() != 0) fail("its data is in another file, which is not supported");
  const auto [type, facts] = describeTensor(tensor, index, builder.getContext());
  const mlir::RankedTensorType fixed = type.clone(storedShape(tensor));
  const mlir::Location location = hub::nodeLocation(builder.getContext(), textOf(tensor.name()), "tensor");
  const bool hasData = !file.buffer(tensor.buffer()).empty();
  mlir::Operation* op = nullptr;
  if (tensor.is_variable()) {
    if (hasData) fail("it is a variable, but has constant data too");
    op = tfl::VariableOp::create(builder, location, type);
  } else if (hasData || tensor.sparsity() != nullptr || llvm::is_contained(fixed.getShape(), 0)) {
    op = createConstant(file, tensor, fixed, location, builder);
  } else {
    return nullptr;
  }
  op->setAttr(tfl::kTensorsAttribute, builder.getArrayAttr(facts));
  return op;
}

} // namespace tensmith::tflite
