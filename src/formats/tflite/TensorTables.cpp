#include "formats/tflite/TensorTables.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Types.h"
#include "dialects/tfl/Dialect.h"
#include "formats/tflite/Tensors.h"

#include <llvm/Support/Endian.h>

namespace tensmith::tflite {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

/// Empty if the fact is not an array of that type.
template <class T>
llvm::ArrayRef<T> listIn(mlir::DictionaryAttr facts, llvm::StringRef key) {
  auto list = facts.getAs<mlir::detail::DenseArrayAttrImpl<T>>(key);
  return list ? list.asArrayRef() : llvm::ArrayRef<T>();
}

TensorType typeNamed(llvm::StringRef name) {
  for (const TensorType type : container::EnumValuesTensorType())
    if (name == container::EnumNameTensorType(type)) return type;
  fail("tensors of {} cannot be written", name);
}

/// A foreign element counts as a byte.
Storage storageOf(const TensorToWrite& tensor) {
  const mlir::Type element = tensor.type.getElementType();
  if (auto other = mlir::dyn_cast<tfl::OtherType>(element)) return {typeNamed(other.getKind()), DType::U8};
  const DType type = hub::dtypeOf(element);
  auto narrow = tensor.facts.getAs<mlir::StringAttr>("stored_type");
  for (const Storage& storage : kStorages)
    if (storage.type == type && (!narrow || storage.stored == typeNamed(narrow))) return storage;
  fail("{} cannot be stored as {}", nameOf(type), narrow.getValue());
}

Offset<flatbuffers::Vector<int32_t>> writeShape(ShapeRef shape, int32_t free, FlatBufferBuilder& out) {
  std::vector<int32_t> sizes;
  for (const int64_t size : shape) {
    if (size > INT32_MAX) fail("its shape {} has a size past the limit of {}", toString(shape), INT32_MAX);
    sizes.push_back(size == kFree ? free : static_cast<int32_t>(size));
  }
  return out.CreateVector(sizes);
}

Offset<container::Quantization> writeQuantization(const TensorToWrite& tensor, FlatBufferBuilder& out) {
  llvm::SmallVector<double> scales(listIn<float>(tensor.facts, "scale"));
  Shape zeroPoints(listIn<int64_t>(tensor.facts, "zero_point"));
  int32_t axis = 0;
  if (auto whole = mlir::dyn_cast<mlir::quant::UniformQuantizedType>(tensor.type.getElementType())) {
    scales = {whole.getScale()};
    zeroPoints = {whole.getZeroPoint()};
  } else if (auto each = mlir::dyn_cast<mlir::quant::UniformQuantizedPerAxisType>(tensor.type.getElementType())) {
    scales.assign(each.getScales());
    zeroPoints.assign(each.getZeroPoints());
    axis = each.getQuantizedDimension();
  }
  if (auto stated = tensor.facts.getAs<mlir::IntegerAttr>("quantized_dimension"))
    axis = static_cast<int32_t>(stated.getInt());
  const auto lows = vectorOrNone<float>(out, listIn<float>(tensor.facts, "min"));
  const auto highs = vectorOrNone<float>(out, listIn<float>(tensor.facts, "max"));
  if (lows.IsNull() && highs.IsNull() && scales.empty() && axis == 0) return 0;
  const auto writtenScales = vectorOrNone<float>(out, scales);
  return container::CreateQuantization(out, lows, highs, writtenScales, vectorOrNone<int64_t>(out, zeroPoints), 0, 0,
                                       axis);
}

std::string packStrings(llvm::ArrayRef<std::string> strings) {
  std::string bytes(4 * (strings.size() + 2), '\0');
  const auto setWord = [&](size_t index, size_t value) {
    if (value > INT32_MAX) fail("its strings take more than the limit of {} bytes", INT32_MAX);
    llvm::support::endian::write32le(&bytes[4 * index], value);
  };
  setWord(0, strings.size());
  for (const auto [index, text] : llvm::enumerate(strings)) {
    setWord(index + 1, bytes.size());
    bytes += text;
  }
  setWord(strings.size() + 1, bytes.size());
  return bytes;
}

uint32_t addElements(mlir::ElementsAttr elements, int packedBits, Buffers& buffers) {
  const Tensor tensor = hub::toTensor(elements);
  if (tensor.type() == DType::String) return buffers.add(packStrings(tensor.values<std::string>()));
  if (packedBits == 0) return buffers.add(tensor);
  const Tensor packed(DType::U8, divideUp(tensor.count() * packedBits, 8));
  for (int64_t i = 0; i < tensor.count(); ++i)
    packed.data()[i * packedBits / 8] |= (tensor.data()[i] & std::byte((1 << packedBits) - 1)) << (i * packedBits % 8);
  return buffers.add(packed);
}

/// In the narrowest type that holds them.
std::pair<container::IndexVector, Offset<void>> writeIndices(llvm::ArrayRef<int32_t> values, FlatBufferBuilder& out) {
  using enum container::IndexVector;
  const auto all = [&]<class T>(T) { return out.CreateVector(std::vector<T>(values.begin(), values.end())); };
  if (llvm::all_of(values, llvm::isUInt<8>)) return {Uint8Vector, container::CreateUint8Vector(out, all(uint8_t())).o};
  if (llvm::all_of(values, llvm::isUInt<16>))
    return {Uint16Vector, container::CreateUint16Vector(out, all(uint16_t())).o};
  return {Int32Vector, container::CreateInt32Vector(out, all(int32_t())).o};
}

Offset<container::Sparsity> writeSparsity(tfl::SparseConstantOp op, FlatBufferBuilder& out) {
  std::vector<Offset<container::SparseLevel>> levels;
  for (const mlir::DictionaryAttr level : tfl::entriesIn(op.getLevels())) {
    if (auto size = level.getAs<mlir::IntegerAttr>("size")) {
      levels.push_back(container::CreateSparseLevel(out, false, static_cast<int32_t>(size.getInt())));
    } else {
      const auto [segmentType, segments] = writeIndices(listIn<int32_t>(level, "segments"), out);
      const auto [indexType, indices] = writeIndices(listIn<int32_t>(level, "indices"), out);
      levels.push_back(container::CreateSparseLevel(out, true, 0, segmentType, segments, indexType, indices));
    }
  }
  const auto order = vectorOrNone<int32_t>(out, op.getTraversalOrder());
  const auto blocks = vectorOrNone<int32_t>(out, op.getBlockMap());
  return container::CreateSparsity(out, order, blocks, out.CreateVector(levels));
}

auto writeItems(mlir::DictionaryAttr facts, FlatBufferBuilder& out) {
  std::vector<Offset<container::VariantItem>> items;
  for (const mlir::DictionaryAttr item : tfl::entriesIn(facts.get("items"))) {
    auto type = item.getAs<mlir::StringAttr>("stored_type");
    items.push_back(container::CreateVariantItem(out, writeShape(listIn<int64_t>(item, "shape"), -1, out),
                                                 typeNamed(type ? type.getValue() : "no type"),
                                                 item.contains("has_rank")));
  }
  return vectorOrNone<Offset<container::VariantItem>>(out, items);
}

} // namespace

Offset<container::Tensor> writeTensor(const TensorToWrite& tensor, Buffers& buffers, FlatBufferBuilder& out) {
  const Storage storage = storageOf(tensor);
  uint32_t buffer = 0;
  Offset<container::Sparsity> sparsity;
  if (auto constant = mlir::dyn_cast_if_present<tfl::ConstantOp>(tensor.source)) {
    buffer = addElements(constant.getValue(), storage.packedBits, buffers);
  } else if (auto sparse = mlir::dyn_cast_if_present<tfl::SparseConstantOp>(tensor.source)) {
    buffer = addElements(sparse.getValues(), 0, buffers);
    sparsity = writeSparsity(sparse, out);
  }
  const ShapeRef shape = tensor.type.hasRank() ? tensor.type.getShape() : ShapeRef();
  const ShapeRef standIn = listIn<int64_t>(tensor.facts, "shape");
  const auto stored = writeShape(standIn.size() == shape.size() ? standIn : shape, 1, out);
  const auto signature = isStatic(shape) ? 0 : writeShape(shape, -1, out);
  auto name = tensor.facts.getAs<mlir::StringAttr>("name");
  const auto writtenName = out.CreateString(name ? name.str() : "");
  const auto quantization = writeQuantization(tensor, out);
  const bool isVariable = tensor.facts.contains("is_variable") || mlir::isa_and_present<tfl::VariableOp>(tensor.source);
  return container::CreateTensor(out, stored, storage.stored, buffer, writtenName, quantization, isVariable, sparsity,
                                 signature, tensor.facts.contains("has_rank"), writeItems(tensor.facts, out));
}

} // namespace tensmith::tflite
