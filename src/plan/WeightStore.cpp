#include "plan/WeightStore.h"

#include "support/Memory.h"

#include <llvm/Support/xxhash.h>

namespace tensmith::plan {

uint64_t hashOf(const Tensor& content) {
  return llvm::xxh3_64bits({reinterpret_cast<const uint8_t*>(content.data()), content.bytes().size()});
}

int64_t WeightStore::place(const Tensor& content) {
  const uint64_t hash = hashOf(content);
  for (const auto& [key, piece] : llvm::make_range(pieces_.equal_range(hash)))
    if (piece.second.bytes() == content.bytes()) return piece.first;
  pieces_.emplace(hash, std::pair(bytes_, content));
  return std::exchange(bytes_, bytes_ + roundUp(content.byteSize(), alignment_));
}

std::string WeightStore::content(llvm::StringRef prefix) const {
  requireMemory(bytes_, "packed weights");
  std::string all(prefix.size() + bytes_, '\0');
  llvm::copy(prefix, all.begin());
  for (const auto& [offset, piece] : llvm::make_second_range(pieces_))
    std::memcpy(all.data() + prefix.size() + offset, piece.data(), piece.byteSize());
  return all;
}

std::optional<Layout> WeightStore::earlierLayout(llvm::StringRef key) const {
  const auto found = layouts_.find(key);
  if (found == layouts_.end() || found->second.second == plans_) return std::nullopt;
  return found->second.first;
}

} // namespace tensmith::plan
