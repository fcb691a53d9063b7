#include "driver/source/Archive.h"

#include "support/Error.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/xxhash.h>

#include <cstring>

namespace tensmith::driver {
namespace {

bool allZeros(llvm::ArrayRef<std::byte> bytes) {
  return bytes.empty() || (bytes[0] == std::byte{0} && bytes.drop_front() == bytes.drop_back());
}

} // namespace

void Archive::raw(void* data, size_t bytes) {
  if (bytes == 0) return;
  if (!reading_) {
    written_.append(static_cast<const char*>(data), bytes);
    return;
  }
  if (bytes > unread_.size()) fail("a record needs {} more bytes, but has {}", bytes, unread_.size());
  std::memcpy(data, unread_.data(), bytes);
  unread_ = unread_.drop_front(bytes);
}

size_t Archive::length(size_t count) {
  (*this)(count);
  if (reading_ && count > unread_.size()) fail("a record lists {} elements in {} bytes", count, unread_.size());
  return count;
}

void Archive::finish() const {
  if (!unread_.empty()) fail("{} bytes trail a record", unread_.size());
}

void transfer(Archive& archive, TensorType& type) {
  auto& [element, shape] = type;
  archive(element, shape);
}

void transfer(Archive& archive, Tensor& tensor) {
  std::optional<TensorType> type;
  if (tensor) type = TensorType::of(tensor);
  archive(type);
  if (!type) return;
  if (archive.reading()) tensor = Tensor(type->type, type->shape);
  if (type->type == DType::String) {
    for (std::string& text : tensor.values<std::string>()) archive(text);
    return;
  }
  bool zeros = !archive.reading() && allZeros(tensor.bytes());
  archive(zeros);
  if (!zeros) archive.raw(tensor.data(), tensor.byteSize());
}

Digest Digest::ofBytes(llvm::StringRef bytes) {
  const llvm::XXH128_hash_t hash = llvm::xxh3_128bits(llvm::arrayRefFromStringRef(bytes));
  return {hash.low64, hash.high64};
}

std::string Digest::hex() const { return format("{:x-16}{:x-16}", high, low); }

void transfer(Archive& archive, Digest& digest) { archive(digest.low, digest.high); }

} // namespace tensmith::driver
