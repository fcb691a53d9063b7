// TFLite's layout of a tensor of strings: a count, the offset of each string and of the end, and the characters.
#pragma once

#include <tensmith/tensmith.h>
#include <tensorflow/lite/c/common.h>

#include <span>
#include <vector>

namespace tensmith::lite {

/// Fills `strings` with the tensor's, of which there must be `count`. A tensor without data holds empty ones.
void decodeStrings(const TfLiteTensor& tensor, size_t count, std::vector<tensmith_bytes>& strings);
void encodeStrings(std::span<const tensmith_bytes> strings, TfLiteTensor& tensor);

} // namespace tensmith::lite
