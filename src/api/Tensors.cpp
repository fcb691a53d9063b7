#include "api/Tensors.h"

#include <cstdlib>
#include <cstring>

namespace tensmith::api {
namespace {

static_assert(TENSMITH_MAX_RANK == kMaxRank);
static_assert(static_cast<int>(DType::Bool) == TENSMITH_BOOL && static_cast<int>(DType::U8) == TENSMITH_UINT8 &&
              static_cast<int>(DType::F32) == TENSMITH_FLOAT32 && static_cast<int>(DType::String) == TENSMITH_STRING);

/// It lies just before the memory that is handed out. Aligning by hand costs a third of what aligned_alloc does.
struct Block {
  void* start;
  size_t capacity;

  static Block& of(const void* data) { return const_cast<Block*>(static_cast<const Block*>(data))[-1]; }
};

void* allocate(size_t bytes) {
  auto* start = static_cast<std::byte*>(std::malloc(bytes + Tensor::kAlignment + sizeof(Block)));
  if (start == nullptr) fail("out of memory for a tensor of {} bytes", bytes);
  void* data = __builtin_align_up(start + sizeof(Block), Tensor::kAlignment);
  Block::of(data) = {start, bytes};
  return data;
}

/// C lets an enumeration hold any value.
bool isType(const tensmith_dtype& dtype) { return std::bit_cast<uint32_t>(dtype) <= TENSMITH_STRING; }

/// Characters follow the table of a tensor's strings, each with a NUL.
void writeStrings(llvm::ArrayRef<std::string> strings, void* data) {
  auto* table = static_cast<tensmith_bytes*>(data);
  auto* next = reinterpret_cast<char*>(table + strings.size());
  for (const std::string& text : strings) {
    *table++ = {next, text.size()};
    next = std::copy_n(text.c_str(), text.size() + 1, next);
  }
}

} // namespace

DType dtypeOf(const tensmith_dtype& dtype) {
  if (!isType(dtype)) misuse("{} is not a tensmith_dtype", std::bit_cast<int32_t>(dtype));
  return static_cast<DType>(dtype);
}

TensorType typeOf(const tensmith_tensor& tensor) {
  const auto refuse = [](const std::string& message) { throw Failure(TENSMITH_ERROR_SHAPE, message); };
  if (tensor.rank < 0 || tensor.rank > kMaxRank)
    refuse(format("a tensor's rank must be from 0 to {}, but is {}", kMaxRank, tensor.rank));
  TensorType type{dtypeOf(tensor.dtype), Shape(tensor.shape, tensor.shape + tensor.rank)};
  try {
    elementCount(type.shape);
  } catch (const Error& error) {
    refuse(error.what());
  }
  return type;
}

Tensor borrow(const tensmith_tensor& tensor) {
  const auto [type, shape] = typeOf(tensor);
  const int64_t count = elementCount(shape);
  if (tensor.data == nullptr && count != 0) misuse("the data of a {} {} tensor is NULL", nameOf(type), toString(shape));
  if (type != DType::String)
    return Tensor::over(type, shape, {static_cast<std::byte*>(tensor.data), static_cast<size_t>(count * sizeOf(type))},
                        nullptr);
  Tensor strings(type, shape);
  for (auto [index, text] : llvm::enumerate(strings.values<std::string>())) {
    tensmith_bytes given;
    std::memcpy(&given, static_cast<std::byte*>(tensor.data) + index * sizeof given, sizeof given);
    if (given.size != 0) text.assign(required(given.data, "a string's data"), given.size);
  }
  return strings;
}

size_t extentOf(const tensmith_tensor& output) {
  if (output.data == nullptr) return 0;
  return output.owned != 0 ? Block::of(output.data).capacity : tensmith_tensor_size(&output);
}

bool makeRoom(tensmith_tensor& output, DType type, ShapeRef shape, size_t bytes) {
  if (output.data != nullptr && output.owned == 0) return type != DType::String && hasType(output, type, shape);
  if (output.data == nullptr || Block::of(output.data).capacity != bytes) {
    tensmith_tensor_release(&output);
    output.data = allocate(bytes);
    output.owned = 1;
  }
  describe(output, type, shape);
  return true;
}

bool deliver(const Tensor& result, tensmith_tensor& output) {
  const bool isText = result.type() == DType::String;
  size_t bytes = result.byteSize();
  if (isText)
    for (const std::string& text : result.values<std::string>()) bytes += sizeof(tensmith_bytes) + text.size() + 1;
  if (!makeRoom(output, result.type(), result.shape(), bytes)) return false;
  if (isText)
    writeStrings(result.values<std::string>(), output.data);
  else
    std::memcpy(output.data, result.data(), bytes);
  return true;
}

tensmith_bytes handOut(llvm::StringRef bytes) {
  auto* data = static_cast<char*>(allocate(bytes.size() + 1));
  *llvm::copy(bytes, data) = '\0';
  return {data, bytes.size()};
}

} // namespace tensmith::api

using namespace tensmith;
using namespace tensmith::api;

const char* tensmith_dtype_name(tensmith_dtype dtype) {
  return isType(dtype) ? nameOf(static_cast<DType>(dtype)).data() : nullptr; // NOLINT(*stringview*): it is a literal
}

size_t tensmith_dtype_size(tensmith_dtype dtype) {
  if (!isType(dtype)) return 0;
  return dtype == TENSMITH_STRING ? sizeof(tensmith_bytes) : sizeOf(static_cast<DType>(dtype));
}

void tensmith_free(const void* data) {
  if (data != nullptr) std::free(Block::of(data).start);
}

size_t tensmith_tensor_size(const tensmith_tensor* tensor) {
  if (tensor == nullptr || tensor->rank < 0 || tensor->rank > TENSMITH_MAX_RANK || !isType(tensor->dtype)) return 0;
  size_t bytes = tensmith_dtype_size(tensor->dtype);
  for (const int64_t size : ShapeRef(tensor->shape, tensor->rank))
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) return 0;
  return bytes;
}

tensmith_status tensmith_tensor_allocate(tensmith_tensor* tensor) {
  return guard([&] {
    const auto [type, shape] = typeOf(*required(tensor, "tensor"));
    const size_t bytes = tensmith_tensor_size(tensor);
    tensmith_tensor_release(tensor);
    makeRoom(*tensor, type, shape, bytes);
    std::memset(tensor->data, 0, bytes);
  });
}

void tensmith_tensor_release(tensmith_tensor* tensor) {
  if (tensor == nullptr) return;
  if (tensor->owned != 0) tensmith_free(tensor->data);
  tensor->data = nullptr;
  tensor->owned = 0;
}
