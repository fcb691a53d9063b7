#include "formats/tflite/Buffers.h"

#include <llvm/Support/xxhash.h>

namespace tensmith::tflite {
namespace {

constexpr uint64_t kAlignment = 16;
/// A vector's bytes follow their count.
constexpr uint64_t kCountBytes = 4;
/// XNNPACK reads up to this far past the end of its weights.
constexpr uint64_t kOverread = 16;

uint64_t startAfter(uint64_t end) { return llvm::alignTo(end + kCountBytes, kAlignment); }

} // namespace

uint32_t Buffers::add(const Tensor& tensor) {
  if (tensor.byteSize() == 0) return 0;
  const uint64_t hash = llvm::xxh3_64bits({reinterpret_cast<const uint8_t*>(tensor.data()), tensor.bytes().size()});
  for (const auto& [equalHash, index] : llvm::make_range(byHash_.equal_range(hash)))
    if (contents_[index - 1].bytes() == tensor.bytes()) return index;
  contents_.push_back(tensor);
  return byHash_.emplace(hash, contents_.size())->second;
}

uint32_t Buffers::add(llvm::StringRef bytes) {
  return add(Tensor::of<uint8_t>(std::ssize(bytes), llvm::arrayRefFromStringRef(bytes)));
}

uint64_t Buffers::totalBytes() const {
  constexpr uint64_t kTableBytes = 64;
  uint64_t total = kOverread;
  for (const Tensor& content : contents_) total += kTableBytes + content.byteSize();
  return total;
}

Buffers::Tables Buffers::declare(flatbuffers::FlatBufferBuilder& out, bool outside) const {
  const auto nothing = out.CreateVector(std::vector<uint8_t>());
  std::vector tables{container::CreateBuffer(out)};
  for (const Tensor& content : contents_)
    tables.push_back(outside ? container::CreateBuffer(out, 0, 1, content.byteSize())
                             : container::CreateBuffer(out, nothing));
  return out.CreateVector(tables);
}

uint64_t Buffers::write(flatbuffers::FlatBufferBuilder& model, AtomicFile& file) const {
  uint8_t* const base = model.GetBufferPointer();
  const auto& tables = *container::GetModel(base)->buffers();
  uint64_t end = model.GetSize();
  for (const auto [index, content] : llvm::enumerate(contents_)) {
    const uint64_t start = startAfter(end);
    const auto* table = reinterpret_cast<const flatbuffers::Table*>(tables.Get(index + 1));
    if (const uint8_t* data = table->GetAddressOf(container::Buffer::VT_DATA)) {
      // An offset to a vector counts forwards from where it is stored, so it reaches past the tables.
      const uint64_t field = data - base;
      flatbuffers::WriteScalar(base + field, static_cast<uint32_t>(start - kCountBytes - field));
    } else {
      flatbuffers::WriteScalar(base + (table->GetAddressOf(container::Buffer::VT_OFFSET) - base), start);
    }
    end = start + content.byteSize();
  }
  file.write(llvm::StringRef(reinterpret_cast<const char*>(base), model.GetSize()));
  end = model.GetSize();
  for (const Tensor& content : contents_) {
    std::string gap(startAfter(end) - end, '\0');
    flatbuffers::WriteScalar(&gap[gap.size() - kCountBytes], static_cast<uint32_t>(content.byteSize()));
    file.write(gap);
    file.write(content.bytes());
    end += gap.size() + content.byteSize();
  }
  file.write(std::string(kOverread, '\0'));
  return end + kOverread;
}

} // namespace tensmith::tflite
