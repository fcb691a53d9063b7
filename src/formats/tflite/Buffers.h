// The buffers of a file that is being written. Their bytes go straight from the tensors to the file, after the tables.
#pragma once

#include "formats/tflite/Model_generated.h"
#include "support/AtomicFile.h"
#include "support/Tensor.h"

#include <map>

namespace tensmith::tflite {

class Buffers {
public:
  using Tables = flatbuffers::Offset<flatbuffers::Vector<flatbuffers::Offset<container::Buffer>>>;

  /// The index of the buffer with the tensor's bytes. That of no bytes is 0.
  uint32_t add(const Tensor& tensor);
  uint32_t add(llvm::StringRef bytes);
  /// An upper bound on what they take of the file.
  uint64_t totalBytes() const;

  /// Tables that do not yet say where their bytes are. `outside` selects 64-bit offsets.
  Tables declare(flatbuffers::FlatBufferBuilder& out, bool outside) const;
  /// Completes those tables in the finished model, and writes it and the bytes. Returns the size of it all.
  uint64_t write(flatbuffers::FlatBufferBuilder& model, AtomicFile& file) const;

private:
  std::vector<Tensor> contents_;
  std::multimap<uint64_t, uint32_t> byHash_;
};

} // namespace tensmith::tflite
