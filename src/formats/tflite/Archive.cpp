#include "formats/tflite/Archive.h"

#include "support/Error.h"

#include <llvm/Support/Endian.h>

namespace tensmith::tflite {
namespace {

using llvm::support::endian::read16le;
using llvm::support::endian::read32le;

constexpr size_t kEndBytes = 22;
constexpr size_t kEntryBytes = 46;
constexpr size_t kLongestComment = 0xffff;

struct Directory {
  /// Where the first member lies among the bytes, and what the archive itself says of that.
  uint64_t start, statedStart;
  /// The positions of the 32-bit offsets.
  std::vector<size_t> offsets;
};

std::optional<Directory> directoryOf(llvm::StringRef bytes) {
  const llvm::StringRef tail = bytes.take_back(kEndBytes + kLongestComment);
  const size_t found = tail.rfind("PK\5\6");
  if (found == llvm::StringRef::npos || tail.size() - found < kEndBytes) return std::nullopt;
  const size_t end = bytes.size() - tail.size() + found;
  const uint32_t size = read32le(bytes.data() + end + 12);
  const uint32_t stated = read32le(bytes.data() + end + 16);
  if (size > end || end + kEndBytes + read16le(bytes.data() + end + 20) != bytes.size()) return std::nullopt;
  Directory directory{0, stated, {end + 16}};
  for (size_t at = end - size; at < end;) {
    const char* entry = bytes.data() + at;
    if (end - at < kEntryBytes || !bytes.substr(at).starts_with("PK\1\2")) return std::nullopt;
    directory.offsets.push_back(at + 42);
    directory.statedStart = std::min<uint64_t>(directory.statedStart, read32le(entry + 42));
    at += kEntryBytes + read16le(entry + 28) + read16le(entry + 30) + read16le(entry + 32);
  }
  const uint64_t members = stated - directory.statedStart;
  if (members > end - size) return std::nullopt;
  directory.start = end - size - members;
  return directory;
}

std::string moved(llvm::StringRef bytes, const Directory& directory, uint64_t position) {
  std::string archive = bytes.substr(directory.start).str();
  for (const size_t at : directory.offsets)
    llvm::support::endian::write32le(&archive[at - directory.start],
                                     read32le(bytes.data() + at) - directory.statedStart + position);
  return archive;
}

} // namespace

std::string trailingArchive(llvm::StringRef file) {
  const std::optional<Directory> directory = directoryOf(file);
  return directory ? moved(file, *directory, 0) : "";
}

std::string archiveAt(llvm::StringRef archive, uint64_t position) {
  const std::optional<Directory> directory = directoryOf(archive);
  if (!directory) fail("the {} bytes that should follow the model are not a zip archive", archive.size());
  // Past 4 GB the offsets count from the archive's own start, which zip readers also accept.
  return moved(archive, *directory, llvm::isUInt<32>(position + archive.size()) ? position : 0);
}

} // namespace tensmith::tflite
