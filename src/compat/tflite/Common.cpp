// The functions on TFLite's public structs, which need no interpreter.
#include <tensorflow/lite/c/c_api.h>
#include <tensorflow/lite/c/common.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace {

template <class Array>
Array* createArray(int size) {
  if (size < 0) return nullptr;
  auto* array = static_cast<Array*>(std::malloc(sizeof(Array) + size * sizeof(Array::data[0])));
  if (array != nullptr) array->size = size;
  return array;
}

bool holdsStrings(const TfLiteTensor& tensor) {
  return tensor.type == kTfLiteString && tensor.allocation_type == kTfLiteDynamic;
}

TfLiteStatus copy(void* to, const void* from, size_t size, const TfLiteTensor& tensor) {
  if (size != tensor.bytes || (size != 0 && (to == nullptr || from == nullptr))) return kTfLiteError;
  if (size != 0) std::memmove(to, from, size);
  return kTfLiteOk;
}

} // namespace

TfLiteIntArray* TfLiteIntArrayCreate(int size) { return createArray<TfLiteIntArray>(size); }
TfLiteFloatArray* TfLiteFloatArrayCreate(int size) { return createArray<TfLiteFloatArray>(size); }
void TfLiteIntArrayFree(TfLiteIntArray* array) { std::free(array); }
void TfLiteFloatArrayFree(TfLiteFloatArray* array) { std::free(array); }

TfLiteIntArray* TfLiteIntArrayCopy(const TfLiteIntArray* array) {
  TfLiteIntArray* other = array != nullptr ? TfLiteIntArrayCreate(array->size) : nullptr;
  if (other != nullptr) std::copy_n(array->data, array->size, other->data);
  return other;
}

int TfLiteIntArrayEqualsArray(const TfLiteIntArray* array, int size, const int values[]) {
  if (array == nullptr) return size == 0 ? 1 : 0;
  return array->size == size && std::equal(values, values + size, array->data) ? 1 : 0;
}

int TfLiteIntArrayEqual(const TfLiteIntArray* array, const TfLiteIntArray* other) {
  if (array == nullptr || other == nullptr) return array == other ? 1 : 0;
  return TfLiteIntArrayEqualsArray(array, other->size, other->data);
}

const char* TfLiteTypeGetName(TfLiteType type) {
  static constexpr std::array kNames = {"NOTYPE",     "FLOAT32",  "INT32",     "UINT8",   "INT64",   "STRING",
                                        "BOOL",       "INT16",    "COMPLEX64", "INT8",    "FLOAT16", "FLOAT64",
                                        "COMPLEX128", "UINT64",   "RESOURCE",  "VARIANT", "UINT32",  "UINT16",
                                        "INT4",       "BFLOAT16", "INT2",      "UINT4"};
  return static_cast<size_t>(type) < kNames.size() ? kNames[type] : "Unknown type";
}

TfLiteType TfLiteTensorType(const TfLiteTensor* tensor) { return tensor->type; }
int32_t TfLiteTensorNumDims(const TfLiteTensor* tensor) { return tensor->dims != nullptr ? tensor->dims->size : -1; }
size_t TfLiteTensorByteSize(const TfLiteTensor* tensor) { return tensor->bytes; }
void* TfLiteTensorData(const TfLiteTensor* tensor) { return tensor->data.data; }
const char* TfLiteTensorName(const TfLiteTensor* tensor) { return tensor->name; }
TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor* tensor) { return tensor->params; }

int32_t TfLiteTensorDim(const TfLiteTensor* tensor, int32_t axis) {
  return axis >= 0 && axis < TfLiteTensorNumDims(tensor) ? tensor->dims->data[axis] : -1;
}

TfLiteStatus TfLiteTensorRealloc(size_t bytes, TfLiteTensor* tensor) {
  if (!holdsStrings(*tensor) || (bytes == tensor->bytes && tensor->data.data != nullptr)) return kTfLiteOk;
  void* moved = std::realloc(tensor->data.data, std::max<size_t>(bytes, 1));
  if (moved == nullptr) return kTfLiteError;
  tensor->data.data = moved;
  tensor->bytes = bytes;
  return kTfLiteOk;
}

TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor* tensor, const void* data, size_t size) {
  if (tensor->allocation_type == kTfLiteMmapRo || TfLiteTensorRealloc(size, tensor) != kTfLiteOk) return kTfLiteError;
  return copy(tensor->data.data, data, size, *tensor);
}

TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor* tensor, void* data, size_t size) {
  return copy(data, tensor->data.data, size, *tensor);
}
