#include "compat/tflite/Strings.h"

#include "compat/tflite/Reporter.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <string>

namespace tensmith::lite {
namespace {

size_t tableBytes(size_t count) { return sizeof(int32_t) * (count + 2); }

} // namespace

void decodeStrings(const TfLiteTensor& tensor, size_t count, std::vector<tensmith_bytes>& strings) {
  strings.assign(count, {});
  if (tensor.bytes == 0 || tensor.data.raw == nullptr) return;
  const auto refuse = [&](const std::string& fault) {
    throw Failure("the " + std::to_string(tensor.bytes) + " bytes of '" + tensor.name + "' " + fault);
  };
  const auto word = [&](size_t position) {
    uint32_t value = 0;
    std::memcpy(&value, tensor.data.raw + position * sizeof value, sizeof value);
    return size_t{value};
  };
  if (tensor.bytes < tableBytes(count) || word(0) != count)
    refuse("do not begin with a table of the " + std::to_string(count) + " strings that its shape has");
  for (size_t index = 0; index < count; ++index) {
    const size_t begin = word(index + 1), end = word(index + 2);
    if (begin > end || end > tensor.bytes)
      refuse("have a string from " + std::to_string(begin) + " to " + std::to_string(end));
    strings[index] = {tensor.data.raw + begin, end - begin};
  }
}

void encodeStrings(std::span<const tensmith_bytes> strings, TfLiteTensor& tensor) {
  size_t end = tableBytes(strings.size()), bytes = end;
  for (const tensmith_bytes& text : strings) bytes += text.size;
  if (bytes > std::numeric_limits<int32_t>::max())
    throw Failure("the strings of '" + std::string(tensor.name) +
                  "' take more than the 2 GB that TFLite's table spans");
  if (TfLiteTensorRealloc(bytes, &tensor) != kTfLiteOk) throw std::bad_alloc();
  int32_t* table = tensor.data.i32;
  *table++ = static_cast<int32_t>(strings.size());
  for (const tensmith_bytes& text : strings) {
    *table++ = static_cast<int32_t>(end);
    std::copy_n(text.data, text.size, tensor.data.raw + end);
    end += text.size;
  }
  *table = static_cast<int32_t>(end);
}

} // namespace tensmith::lite
