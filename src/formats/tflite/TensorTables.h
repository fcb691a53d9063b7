// The inverse of Tensors.h: a tensor's table, from its type, its facts and its data.
#pragma once

#include "formats/tflite/Buffers.h"

#include <mlir/IR/BuiltinTypes.h>
#include <mlir/IR/Operation.h>

namespace tensmith::tflite {

struct TensorToWrite {
  mlir::TensorType type;
  mlir::DictionaryAttr facts;
  /// The op that gives it, if any.
  mlir::Operation* source = nullptr;
};

flatbuffers::Offset<container::Tensor> writeTensor(const TensorToWrite& tensor, Buffers& buffers,
                                                   flatbuffers::FlatBufferBuilder& out);

/// Left out of its table if it is empty.
template <class T, class Range>
flatbuffers::Offset<flatbuffers::Vector<T>> vectorOrNone(flatbuffers::FlatBufferBuilder& out, const Range& range) {
  return range.empty() ? 0 : out.CreateVector(std::vector<T>(range.begin(), range.end()));
}

} // namespace tensmith::tflite
