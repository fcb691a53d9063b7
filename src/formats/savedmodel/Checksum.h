// CRC-32C as checkpoints store it.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <cstdint>

namespace tensmith::savedmodel {

class Checksum {
public:
  Checksum& add(llvm::StringRef bytes);
  /// Rotated and offset, so that the sum of bytes that hold a sum is no weaker.
  uint32_t masked() const { return llvm::rotr(~state_, 15) + 0xa282ead8U; }

private:
  uint32_t state_ = ~0U;
};

} // namespace tensmith::savedmodel
