#include "compat/tflite/Tensor.h"

#include "compat/tflite/Reporter.h"
#include "compat/tflite/Strings.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace tensmith::lite {
namespace {

/// The file's schema numbers the types as the API does, but for float16, which is its second.
TfLiteType typeFor(int32_t schemaType) {
  if (schemaType < 0 || schemaType >= kTfLiteUInt4) return kTfLiteNoType;
  if (schemaType <= 1) return schemaType == 0 ? kTfLiteFloat32 : kTfLiteFloat16;
  return static_cast<TfLiteType>(schemaType < kTfLiteFloat16 ? schemaType : schemaType + 1);
}

/// Whether a TfLiteTensor and a tensmith_tensor store its values alike, or else they are strings.
bool isPlain(TfLiteType type) {
  return type != kTfLiteNoType && type != kTfLiteResource && type != kTfLiteVariant && type != kTfLiteInt4 &&
         type < kTfLiteInt2;
}

template <class Array>
Array* allocated(Array* array) {
  if (array == nullptr) throw std::bad_alloc();
  return array;
}

TfLiteIntArray* arrayOf(Dims values) {
  TfLiteIntArray* array = allocated(TfLiteIntArrayCreate(static_cast<int>(values.size())));
  std::ranges::copy(values, array->data);
  return array;
}

size_t countOf(const tensmith_tensor& tensor) {
  return tensmith_tensor_size(&tensor) / tensmith_dtype_size(tensor.dtype);
}

void describe(tensmith_tensor& tensor, tensmith_dtype dtype, const TfLiteIntArray& dims) {
  tensor.dtype = dtype;
  tensor.rank = dims.size;
  std::copy_n(dims.data, std::clamp(dims.size, 0, TENSMITH_MAX_RANK), tensor.shape);
}

} // namespace

std::string toString(Dims dims) {
  std::string text;
  for (const int size : dims) text += (text.empty() ? "" : "x") + std::to_string(size);
  return text.empty() ? "scalar" : text;
}

Tensor::Tensor(const tensmith_tflite_tensor& stored) : TfLiteTensor{}, dtype_(stored.dtype) {
  type = typeFor(stored.schema_type);
  name = stored.name;
  buffer_handle = kTfLiteNullBufferHandle;
  is_variable = stored.is_variable != 0;
  describeQuantization(stored);
  if (stored.sparsity != nullptr) describeSparsity(*stored.sparsity);
  std::vector<int> sizes(stored.shape, stored.shape + stored.rank);
  // Old files mark a free dimension in the shape itself.
  std::ranges::replace(sizes, -1, 1);
  if (stored.data == nullptr)
    dims_signature = keep({stored.shape_signature, stored.shape_signature != nullptr ? sizes.size() : 0});
  const bool isDynamic = type == kTfLiteString || type == kTfLiteResource || type == kTfLiteVariant;
  allocation_type = isDynamic ? kTfLiteDynamic : is_variable ? kTfLiteArenaRwPersistent : kTfLiteArenaRw;
  resize(sizes);
  if (stored.data == nullptr) return;
  allocation_type = kTfLiteMmapRo;
  data.raw_const = static_cast<const char*>(stored.data);
  bytes = stored.size;
}

Tensor::~Tensor() {
  if (type == kTfLiteString && allocation_type == kTfLiteDynamic) std::free(data.data);
  tensmith_free(own_);
  TfLiteIntArrayFree(dims);
}

TfLiteIntArray* Tensor::keep(Dims values) {
  arrays_.emplace_back().reset(arrayOf(values));
  return static_cast<TfLiteIntArray*>(arrays_.back().get());
}

void Tensor::describeQuantization(const tensmith_tflite_tensor& stored) {
  if (stored.scale_count == 0) return;
  if (stored.scale_count == 1) params = {stored.scales[0], stored.zero_points[0]};
  TfLiteIntArray* zeroPoints = keep({stored.zero_points, stored.scale_count});
  arrays_.emplace_back().reset(allocated(TfLiteFloatArrayCreate(zeroPoints->size)));
  affine_ = {static_cast<TfLiteFloatArray*>(arrays_.back().get()), zeroPoints, stored.quantized_dimension};
  std::copy_n(stored.scales, stored.scale_count, affine_.scale->data);
  quantization = {kTfLiteAffineQuantization, &affine_};
}

void Tensor::describeSparsity(const tensmith_tflite_sparsity& stored) {
  for (const tensmith_tflite_level* level : std::span(stored.levels, stored.level_count))
    if (level->compressed == 0)
      levels_.push_back({kTfLiteDimDense, level->dense_size});
    else
      levels_.push_back({kTfLiteDimSparseCSR, 0, keep({level->segments, level->segment_count}),
                         keep({level->indices, level->index_count})});
  sparsity_ = {keep({stored.traversal_order, stored.traversal_order_count}),
               keep({stored.block_map, stored.block_map_count}), levels_.data(), static_cast<int>(levels_.size())};
  sparsity = &sparsity_;
}

void Tensor::resize(Dims sizes) {
  if (sizes.size() > TENSMITH_MAX_RANK || std::ranges::any_of(sizes, [](int size) { return size < 0; }))
    throw Failure("'" + std::string(name) + "' cannot have the shape " + toString(sizes));
  TfLiteIntArrayFree(std::exchange(dims, arrayOf(sizes)));
  if (!isPlain(type) || type == kTfLiteString) return;
  const tensmith_tensor plain = outline();
  bytes = tensmith_tensor_size(&plain);
}

void Tensor::release() {
  if (allocation_type == kTfLiteCustom || type == kTfLiteString) return;
  data.data = nullptr;
}

void Tensor::allocate() {
  if (type == kTfLiteString) return;
  if (allocation_type == kTfLiteCustom) {
    if (customBytes_ < bytes)
      throw Failure("'" + std::string(name) + "' needs " + std::to_string(bytes) +
                    " bytes, but its custom allocation has " + std::to_string(customBytes_));
    return;
  }
  if (own_ == nullptr || ownBytes_ != bytes) {
    tensmith_tensor fresh = outline();
    check(tensmith_tensor_allocate(&fresh));
    tensmith_free(std::exchange(own_, fresh.data));
    ownBytes_ = bytes;
  }
  data.data = own_;
}

void Tensor::useMemory(const TfLiteCustomAllocation& memory) {
  allocation_type = kTfLiteCustom;
  data.data = memory.data;
  customBytes_ = memory.bytes;
}

tensmith_tensor Tensor::outline() const {
  if (!isPlain(type))
    throw Failure("'" + std::string(name) + "' holds " + TfLiteTypeGetName(type) + ", which no input or output can");
  tensmith_tensor tensor{};
  describe(tensor, dtype_, *dims);
  return tensor;
}

void Tensor::lendAsInput(tensmith_tensor& input) {
  describe(input, dtype_, *dims);
  input.data = data.data;
  if (allocation_type == kTfLiteCustom) allocate();
  if (type != kTfLiteString) return;
  decodeStrings(*this, countOf(input), strings_);
  input.data = strings_.data();
}

void Tensor::takeShapeOf(const tensmith_tensor& result) {
  const std::span shape(result.shape, result.rank);
  if (std::ranges::equal(shape, dimsOf(*dims))) return;
  if (std::ranges::any_of(shape, [](int64_t size) { return size > std::numeric_limits<int>::max(); }))
    throw Failure("a dimension of '" + std::string(name) + "' is too large for an int");
  resize(std::vector<int>(shape.begin(), shape.end()));
}

void Tensor::expect(const tensmith_tensor& result) {
  outline();
  const bool isKnown = result.rank != TENSMITH_FREE && std::count(result.shape, result.shape + result.rank, -1) == 0;
  if (isKnown) takeShapeOf(result);
  if (allocation_type != kTfLiteCustom)
    allocation_type = isKnown && type != kTfLiteString ? kTfLiteArenaRw : kTfLiteDynamic;
  allocate();
}

void Tensor::lendAsOutput(tensmith_tensor& output) {
  if (allocation_type == kTfLiteCustom) allocate();
  const bool isUsers = isInUsersMemory();
  describe(output, dtype_, *dims);
  output.data = isUsers ? data.data : own_;
  output.owned = isUsers ? 0 : 1;
}

void Tensor::takeBack(const tensmith_tensor& output) noexcept {
  if (isInUsersMemory()) return;
  own_ = output.data;
  ownBytes_ = tensmith_tensor_size(&output);
  if (type != kTfLiteString) data.data = own_;
}

void Tensor::publish(const tensmith_tensor& output, bool isComputed) {
  if (type == kTfLiteString && !isComputed) return;
  takeShapeOf(output);
  if (type == kTfLiteString) encodeStrings({static_cast<const tensmith_bytes*>(own_), countOf(output)}, *this);
}

} // namespace tensmith::lite
