#include "compat/tensorflow/Tensor.h"

#include "compat/tensorflow/Messages.h"
#include "tensmith/graph.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

namespace tensmith::compat {
namespace {

constexpr size_t kAlignment = 64;

struct TypeRow {
  TF_DataType type;
  tensmith_dtype stored;
  /// Null if it is that of what it stores.
  const char* name = nullptr;
};

constexpr TypeRow kTypes[] = {
    {TF_FLOAT, TENSMITH_FLOAT32},
    {TF_DOUBLE, TENSMITH_FLOAT64},
    {TF_HALF, TENSMITH_FLOAT16},
    {TF_BFLOAT16, TENSMITH_BFLOAT16},
    {TF_INT8, TENSMITH_INT8},
    {TF_INT16, TENSMITH_INT16},
    {TF_INT32, TENSMITH_INT32},
    {TF_INT64, TENSMITH_INT64},
    {TF_UINT8, TENSMITH_UINT8},
    {TF_UINT16, TENSMITH_UINT16},
    {TF_UINT32, TENSMITH_UINT32},
    {TF_UINT64, TENSMITH_UINT64},
    {TF_BOOL, TENSMITH_BOOL},
    {TF_STRING, TENSMITH_STRING},
    {TF_COMPLEX64, TENSMITH_COMPLEX64},
    {TF_COMPLEX128, TENSMITH_COMPLEX128},
    {TF_QINT8, TENSMITH_INT8, "qint8"},
    {TF_QINT16, TENSMITH_INT16, "qint16"},
    {TF_QINT32, TENSMITH_INT32, "qint32"},
    {TF_QUINT8, TENSMITH_UINT8, "quint8"},
    {TF_QUINT16, TENSMITH_UINT16, "quint16"},
};

const TypeRow* rowOf(TF_DataType type) {
  const TypeRow* row = std::ranges::find(kTypes, type, &TypeRow::type);
  return row == std::end(kTypes) ? nullptr : row;
}

/// Absent for a negative dimension, and past what a size can hold.
std::optional<size_t> bytesOf(std::span<const int64_t> shape, size_t bytes) {
  for (const int64_t size : shape)
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) return std::nullopt;
  return bytes;
}

std::vector<int64_t> shapeOf(const int64_t* dims, int rank) { return {dims, dims + std::max(rank, 0)}; }

/// Null if there is no memory.
std::shared_ptr<void> allocate(size_t bytes) {
  void* data = nullptr;
  if (posix_memalign(&data, kAlignment, std::max<size_t>(bytes, 1)) != 0) return nullptr;
  return {data, std::free};
}

TF_Tensor* checked(TF_Tensor tensor) {
  const std::optional<size_t> needed = bytesOf(tensor.shape, TF_DataTypeSize(tensor.type));
  const bool fits = needed && *needed <= tensor.bytes && (tensor.data || *needed == 0);
  return fits ? new TF_Tensor(std::move(tensor)) : nullptr;
}

} // namespace

std::string nameOf(TF_DataType type) {
  const TypeRow* row = rowOf(type);
  if (row != nullptr) return row->name != nullptr ? row->name : tensmith_dtype_name(row->stored);
  if (type == TF_RESOURCE || type == TF_VARIANT) return type == TF_RESOURCE ? "resource" : "variant";
  return "type " + std::to_string(type);
}

bool TensorView::show(const TF_Tensor* tensor, tensmith_tensor& view, TF_Status* status) {
  if (tensor == nullptr) return report(status, TF_INVALID_ARGUMENT, "a tensor is NULL");
  const TypeRow* row = rowOf(tensor->type);
  if (row == nullptr)
    return report(status, TF_UNIMPLEMENTED, "tensors of " + nameOf(tensor->type) + " are not supported");
  if (tensor->shape.size() > TENSMITH_MAX_RANK)
    return report(status, TF_INVALID_ARGUMENT,
                  "a tensor has rank " + std::to_string(tensor->shape.size()) + ", but the limit is " +
                      std::to_string(TENSMITH_MAX_RANK));
  const bool isText = tensor->type == TF_STRING;
  const std::optional<size_t> needed = bytesOf(tensor->shape, isText ? sizeof(TF_TString) : TF_DataTypeSize(row->type));
  if (!needed || *needed > tensor->bytes)
    return report(status, TF_INVALID_ARGUMENT,
                  "a tensor of " + nameOf(tensor->type) + " has " + std::to_string(tensor->bytes) +
                      " bytes, too few for its shape" + (isText ? "; each string is a TF_TString" : ""));
  view = {.dtype = row->stored, .rank = static_cast<int32_t>(tensor->shape.size()), .data = tensor->data.get()};
  std::ranges::copy(tensor->shape, view.shape);
  if (!isText) return true;
  strings_.clear();
  for (const TF_TString& string : std::span(static_cast<const TF_TString*>(view.data), *needed / sizeof(TF_TString)))
    strings_.push_back({TF_TString_GetDataPointer(&string), TF_TString_GetSize(&string)});
  view.data = strings_.data();
  return true;
}

TF_Tensor* adopt(tensmith_tensor& tensor, TF_DataType type) {
  const size_t bytes = tensmith_tensor_size(&tensor);
  std::shared_ptr<void> data(std::exchange(tensor.data, nullptr), tensmith_free);
  tensor.owned = 0;
  if (type != TF_STRING) return new TF_Tensor{type, shapeOf(tensor.shape, tensor.rank), std::move(data), bytes};

  const size_t count = bytes / sizeof(tensmith_bytes);
  const std::shared_ptr<TF_TString> strings(new (std::align_val_t(kAlignment)) TF_TString[count](),
                                            [count](TF_TString* first) {
                                              for (TF_TString& string : std::span(first, count))
                                                TF_TString_Dealloc(&string);
                                              ::operator delete[](first, std::align_val_t(kAlignment));
                                            });
  TF_TString* next = strings.get();
  for (const auto [characters, size] : std::span(static_cast<const tensmith_bytes*>(data.get()), count))
    TF_TString_Copy(next++, characters, size);
  return new TF_Tensor{type, shapeOf(tensor.shape, tensor.rank), strings, count * sizeof(TF_TString)};
}

TF_Tensor* decodeTensor(std::string_view message, TF_Status* status) {
  tensmith_tensor tensor{};
  if (!report(status, tensmith_tensor_decode({message.data(), message.size()}, &tensor))) return nullptr;
  return adopt(tensor, typeOfTensorProto(message));
}

} // namespace tensmith::compat

using namespace tensmith::compat;

size_t TF_DataTypeSize(TF_DataType type) {
  if (type >= TF_FLOAT8_E5M2 && type <= TF_UINT4) return 1;
  const TypeRow* row = rowOf(type);
  return row == nullptr || type == TF_STRING ? 0 : tensmith_dtype_size(row->stored);
}

TF_Tensor* TF_NewTensor(TF_DataType type, const int64_t* dims, int num_dims, void* data, size_t length,
                        void (*deallocator)(void*, size_t, void*), void* argument) {
  const std::shared_ptr<void> lent(data, [=](void*) {
    if (deallocator != nullptr) deallocator(data, length, argument);
  });
  TF_Tensor tensor{type, shapeOf(dims, num_dims), lent, length, /*isLent=*/true};
  // Tensmith could read it in place, but programs rely on TensorFlow's copy, and free or refill what they gave.
  if (TF_DataTypeSize(type) != 0 && !TF_TensorIsAligned(&tensor)) {
    tensor.isLent = false;
    if ((tensor.data = allocate(length))) std::memcpy(tensor.data.get(), data, length);
  }
  return checked(std::move(tensor));
}

TF_Tensor* TF_AllocateTensor(TF_DataType type, const int64_t* dims, int num_dims, size_t length) {
  const std::shared_ptr<void> data = allocate(length);
  if (!data) return nullptr;
  if (type == TF_STRING) std::memset(data.get(), 0, length);
  return checked({type, shapeOf(dims, num_dims), data, length});
}

void TF_DeleteTensor(TF_Tensor* tensor) { delete tensor; }

TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor) {
  return !tensor->isLent && tensor->data.use_count() == 1 ? tensor : nullptr;
}

TF_DataType TF_TensorType(const TF_Tensor* tensor) { return tensor->type; }
int TF_NumDims(const TF_Tensor* tensor) { return static_cast<int>(tensor->shape.size()); }
int64_t TF_Dim(const TF_Tensor* tensor, int axis) {
  return axis >= 0 && axis < TF_NumDims(tensor) ? tensor->shape[axis] : -1;
}
int64_t TF_TensorElementCount(const TF_Tensor* tensor) {
  return static_cast<int64_t>(bytesOf(tensor->shape, 1).value_or(0));
}
size_t TF_TensorByteSize(const TF_Tensor* tensor) { return tensor->bytes; }
void* TF_TensorData(const TF_Tensor* tensor) { return tensor->data.get(); }
size_t TF_TensorDefaultAlignment() { return kAlignment; }
bool TF_TensorIsAligned(const TF_Tensor* tensor) {
  return reinterpret_cast<uintptr_t>(tensor->data.get()) % kAlignment == 0;
}
void TF_SetShape(TF_Tensor* tensor, const int64_t* dims, int num_dims) { tensor->shape = shapeOf(dims, num_dims); }

void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType type, TF_Tensor* to, const int64_t* dims, int num_dims,
                          TF_Status* status) {
  TF_Tensor cast{type, shapeOf(dims, num_dims), from->data, from->bytes, from->isLent};
  const std::optional<size_t> had = bytesOf(from->shape, TF_DataTypeSize(from->type));
  const bool fits = TF_DataTypeSize(type) != 0 && TF_DataTypeSize(from->type) != 0 && had &&
                    had == bytesOf(cast.shape, TF_DataTypeSize(type));
  if (report(status, fits ? TF_OK : TF_INVALID_ARGUMENT,
             std::to_string(TF_TensorElementCount(from)) + " elements of " + nameOf(from->type) +
                 " cannot be read as " + std::to_string(TF_TensorElementCount(&cast)) + " of " + nameOf(type)))
    *to = std::move(cast);
}

void TF_TensorFromProto(const TF_Buffer* from, TF_Tensor* to, TF_Status* status) {
  if (const std::unique_ptr<TF_Tensor> tensor(decodeTensor(textOf(from->data, from->length), status)); tensor)
    *to = std::move(*tensor);
}

void TF_StringInit(TF_TString* string) { TF_TString_Init(string); }
void TF_StringCopy(TF_TString* string, const char* data, size_t size) { TF_TString_Copy(string, data, size); }
void TF_StringAssignView(TF_TString* string, const char* data, size_t size) {
  TF_TString_AssignView(string, data, size);
}
const char* TF_StringGetDataPointer(const TF_TString* string) { return TF_TString_GetDataPointer(string); }
TF_TString_Type TF_StringGetType(const TF_TString* string) { return TF_TString_GetType(string); }
size_t TF_StringGetSize(const TF_TString* string) { return TF_TString_GetSize(string); }
size_t TF_StringGetCapacity(const TF_TString* string) { return TF_TString_GetCapacity(string); }
void TF_StringDealloc(TF_TString* string) { TF_TString_Dealloc(string); }
