// The numbers of protocol buffers and of LevelDB's tables, which take seven bits of each byte.
#pragma once

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/LEB128.h>

#include <optional>

namespace tensmith {

/// Takes one from the front of `bytes`; nullopt if it is cut short or has more than 64 bits.
inline std::optional<uint64_t> consumeVarint(llvm::StringRef& bytes) {
  // LLVM would go on shifting through leading zeros.
  constexpr size_t kMostBytes = 10;
  const llvm::StringRef longest = bytes.take_front(kMostBytes);
  unsigned length = 0;
  const char* fault = nullptr;
  const uint64_t number = llvm::decodeULEB128(longest.bytes_begin(), &length, longest.bytes_end(), &fault);
  if (fault != nullptr) return std::nullopt;
  bytes = bytes.drop_front(length);
  return number;
}

} // namespace tensmith
