#include "driver/source/Seal.h"

#include "support/Error.h"

#include <llvm/Support/xxhash.h>

namespace tensmith::driver {
namespace {

constexpr llvm::StringLiteral kMark = " tensmith seal\n";
constexpr size_t kDigits = 16;

std::string checksumOf(llvm::StringRef content) { return tensmith::format("{:x-16}", llvm::xxh3_64bits(content)); }

} // namespace

std::string sealed(llvm::StringRef library) {
  std::string whole;
  whole.reserve(library.size() + kDigits + kMark.size());
  whole.append(library).append(checksumOf(library)).append(kMark);
  return whole;
}

void checkSeal(llvm::StringRef library) {
  if (!library.consume_back(kMark) || library.size() < kDigits) return;
  if (checksumOf(library.drop_back(kDigits)) != library.take_back(kDigits))
    fail("it is damaged: its checksum is not the one that it was compiled with");
}

} // namespace tensmith::driver
