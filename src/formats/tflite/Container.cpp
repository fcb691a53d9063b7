#include "formats/tflite/Container.h"

#include "formats/tflite/Reader.h"
#include "support/Limits.h"

namespace tensmith::tflite {
namespace {

constexpr uint32_t kVersion = 3;
constexpr size_t kHeaderBytes = 8;

const uint8_t* startOf(llvm::ArrayRef<std::byte> bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }

flatbuffers::Verifier verifierFor(llvm::ArrayRef<std::byte> bytes) {
  flatbuffers::Verifier::Options options;
  // Tables may be shared, but no honest file has more of them than it has words.
  options.max_tables = static_cast<uint32_t>(std::min<size_t>(bytes.size() / 4 + 1, kMaxFlatbufferTables));
  return flatbuffers::Verifier(startOf(bytes), std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1),
                               options);
}

} // namespace

bool isTflite(llvm::ArrayRef<std::byte> bytes) {
  return bytes.size() >= kHeaderBytes && container::ModelBufferHasIdentifier(bytes.data());
}

Container::Container(std::shared_ptr<const MappedFile> file)
    : file_(std::move(file)), verifier_(verifierFor(file_->bytes())) {
  const llvm::ArrayRef<std::byte> bytes = file_->bytes();
  if (!isTflite(bytes)) fail("it is not a TFLite model: its {} bytes lack the identifier TFL3", bytes.size());
  if (!container::VerifyModelBuffer(verifier_))
    fail("the model is truncated or damaged: its tables do not fit in its {} bytes", bytes.size());
  model_ = container::GetModel(bytes.data());
  if (model_->version() != kVersion) fail("the model has schema version {}, not {}", model_->version(), kVersion);
}

llvm::ArrayRef<std::byte> Container::buffer(uint32_t index) const {
  // Buffer 0 stands for no data, even in a file that has no buffers.
  if (index == 0 && lengthOf(model_->buffers()) == 0) return {};
  const container::Buffer& entry = entryAt(model_->buffers(), index, "buffer");
  return bytesAt(entry.data(), entry.offset(), entry.size());
}

llvm::ArrayRef<std::byte> Container::bytesAt(const flatbuffers::Vector<uint8_t>* inside, uint64_t offset,
                                             uint64_t size) const {
  if (offset <= 1) return {inside ? reinterpret_cast<const std::byte*>(inside->data()) : nullptr, lengthOf(inside)};
  const llvm::ArrayRef<std::byte> bytes = file_->bytes();
  if (offset > bytes.size() || size > bytes.size() - offset)
    fail("its {} bytes at offset {} pass the end of the file, which is truncated at {}", size, offset, bytes.size());
  return bytes.slice(offset, size);
}

} // namespace tensmith::tflite
