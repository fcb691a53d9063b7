// A table is its blocks of entries, then an index block that says where they are, then a footer that says where that
// is.
#include "formats/savedmodel/SortedTable.h"

#include "formats/savedmodel/Checksum.h"
#include "support/Error.h"
#include "support/Limits.h"
#include "support/Memory.h"
#include "support/Varint.h"

#include <llvm/Support/Endian.h>

#include <snappy-c.h>

namespace tensmith::savedmodel {
namespace {

using llvm::StringRef;
using llvm::support::endian::read32le;

constexpr size_t kFooterBytes = 48;
constexpr llvm::StringLiteral kMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";

class TableReader {
public:
  explicit TableReader(StringRef bytes) : bytes_(bytes) {}

  /// Calls `visit` for each entry of the block whose place is next in `handle`.
  void visitBlock(Cursor& handle, llvm::function_ref<void(StringRef key, StringRef value)> visit) {
    const std::string block = readBlock(handle);
    // The block ends with the offsets at which keys share no prefix, and with their number.
    const uint64_t trailer = block.size() < 4 ? 4 : 4 * (uint64_t{read32le(&block[block.size() - 4])} + 1);
    if (trailer > block.size()) fail("a block of {} bytes has a trailer of {}", block.size(), trailer);
    std::string key;
    for (Cursor entries(StringRef(block).drop_back(trailer)); !entries.empty();) {
      const uint64_t shared = entries.takeVarint(), added = entries.takeVarint(), length = entries.takeVarint();
      if (shared > key.size()) fail("a key shares {} bytes with one of {}", shared, key.size());
      key.resize(shared);
      key += entries.take(added);
      spend(shared);
      visit(key, entries.take(length));
    }
  }

private:
  void spend(uint64_t bytes) {
    if (bytes > budget_)
      fail("it expands to {} bytes or more, past the limit of {}", kMaxIndexBytes - budget_ + bytes, kMaxIndexBytes);
    requireMemory(static_cast<int64_t>(bytes), "a block");
    budget_ -= bytes;
  }

  std::string readBlock(Cursor& handle) {
    const uint64_t offset = handle.takeVarint(), size = handle.takeVarint();
    Cursor place(bytes_);
    place.take(offset);
    const StringRef stored = place.take(size), compression = place.take(1);
    if (Checksum().add(stored).add(compression).masked() != read32le(place.take(4).data()))
      fail("the block at byte {} has a bad checksum", offset);
    spend(size);
    if (compression[0] == 0) return stored.str();
    size_t length = 0;
    if (compression[0] != 1 || snappy_uncompressed_length(stored.data(), stored.size(), &length) != SNAPPY_OK)
      fail("the block at byte {} has an unknown compression", offset);
    spend(length);
    // The stated length is not trusted with an allocation.
    if (snappy_validate_compressed_buffer(stored.data(), stored.size()) != SNAPPY_OK)
      fail("the block at byte {} is not valid Snappy", offset);
    std::string block(length, '\0');
    snappy_uncompress(stored.data(), stored.size(), block.data(), &length);
    return block;
  }

  StringRef bytes_;
  uint64_t budget_ = kMaxIndexBytes;
};

} // namespace

StringRef Cursor::take(uint64_t count) {
  if (count > rest_.size()) fail("{} bytes are needed where {} are left", count, rest_.size());
  return std::exchange(rest_, rest_.drop_front(count)).take_front(count);
}

uint64_t Cursor::takeVarint() {
  const std::optional<uint64_t> number = consumeVarint(rest_);
  if (!number) fail("a number is cut short or too large");
  return *number;
}

bool isSortedTable(StringRef bytes) { return bytes.size() >= kFooterBytes && bytes.ends_with(kMagic); }

llvm::StringMap<std::string> readSortedTable(StringRef bytes) {
  if (!isSortedTable(bytes)) fail("its {} bytes do not end as an index does, so it may be cut short", bytes.size());
  Cursor footer(bytes.take_back(kFooterBytes));
  // The offset and the size of a block of metadata come first.
  footer.takeVarint();
  footer.takeVarint();
  TableReader reader(bytes);
  llvm::StringMap<std::string> entries;
  reader.visitBlock(footer, [&](StringRef, StringRef place) {
    Cursor handle(place);
    reader.visitBlock(handle, [&](StringRef key, StringRef value) { entries[key] = value; });
  });
  return entries;
}

} // namespace tensmith::savedmodel
