#include "support/Zip.h"

#include "support/AtomicFile.h"
#include "support/Error.h"
#include "support/Memory.h"

#include <llvm/ADT/ScopeExit.h>

#include <zip.h>

#include <array>

namespace tensmith {
namespace {

/// 2001-09-09, in place of the clock, so that equal members give equal files.
constexpr time_t kMemberTime = 1'000'000'000;

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Buffer = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

/// A view of `bytes`, or for none, a buffer that grows.
Buffer bufferOver(llvm::StringRef bytes) {
  Buffer buffer(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
  if (!buffer) throw std::bad_alloc();
  return buffer;
}

Archive openArchive(const Buffer& buffer, int flags, llvm::StringRef kind) {
  zip_error_t error;
  zip_error_init(&error);
  const llvm::scope_exit finish([&] { zip_error_fini(&error); });
  Archive archive(zip_open_from_source(buffer.get(), flags, &error), zip_discard);
  if (!archive) fail("it is not a whole {} archive ({})", kind, zip_error_strerror(&error));
  zip_source_keep(buffer.get()); // The archive took over one reference.
  return archive;
}

/// Calls `take` with each block that `read` gives; false if that fails.
template <class Handle>
bool readBlocks(zip_int64_t (*read)(Handle*, void*, zip_uint64_t), Handle* handle,
                llvm::function_ref<void(llvm::StringRef)> take) {
  std::array<char, 1 << 16> block{};
  zip_int64_t count = 0;
  while ((count = read(handle, block.data(), block.size())) > 0) take({block.data(), static_cast<size_t>(count)});
  return count == 0;
}

zip_stat_t describe(zip_t* archive, size_t index) {
  zip_stat_t member;
  if (zip_stat_index(archive, index, 0, &member) != 0) throw Error(zip_strerror(archive));
  return member;
}

} // namespace

ZipReader::ZipReader(llvm::StringRef bytes, llvm::StringRef kind)
    : archive_(openArchive(bufferOver(bytes), ZIP_RDONLY, kind)), byteSize_(bytes.size()) {}

std::vector<std::string> ZipReader::names() const {
  std::vector<std::string> all(zip_get_num_entries(archive_.get(), 0));
  for (size_t index = 0; index < all.size(); ++index) all[index] = describe(archive_.get(), index).name;
  return all;
}

std::string ZipReader::read(size_t index, int64_t limit) const {
  const zip_stat_t member = describe(archive_.get(), index);
  if (std::cmp_greater(member.size, limit)) fail("its {} bytes are past the limit of {}", member.size, limit);
  requireMemory(static_cast<int64_t>(member.size), "its content");
  if (member.comp_method <= ZIP_CM_DEFLATE && member.size > byteSize_ * kMaxDeflateRatio)
    fail("it claims {} bytes, more than an archive of {} can hold", member.size, byteSize_);
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive_.get(), index, 0), zip_fclose);
  if (!file) throw Error(zip_strerror(archive_.get()));
  std::string bytes;
  // Other methods have no such bound, so their claim is believed only as the bytes come.
  bytes.reserve(std::min<uint64_t>(member.size, byteSize_ * kMaxDeflateRatio));
  const auto append = [&](llvm::StringRef block) {
    if (bytes.append(block).size() > member.size) fail("it is longer than its stated {} bytes", member.size);
  };
  if (!readBlocks(zip_fread, file.get(), append)) throw Error(zip_file_strerror(file.get()));
  return bytes;
}

void writeZip(const std::string& path, llvm::ArrayRef<ZipMember> members) {
  AtomicFile file(path);
  const Buffer whole = bufferOver({});
  Archive archive = openArchive(whole, ZIP_TRUNCATE, "zip");
  for (const auto& [name, content] : members) {
    Buffer member = bufferOver(content);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), member.get(), 0);
    if (index < 0) fail("cannot write '{}' to '{}': {}", name, path, zip_strerror(archive.get()));
    std::ignore = member.release();
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
    zip_file_set_mtime(archive.get(), index, kMemberTime, 0);
  }
  if (zip_close(archive.get()) != 0) fail("cannot write '{}': {}", path, zip_strerror(archive.get()));
  std::ignore = archive.release();
  if (zip_source_open(whole.get()) != 0 ||
      !readBlocks(zip_source_read, whole.get(), [&](llvm::StringRef block) { file.write(block); }))
    fail("cannot write '{}': {}", path, zip_error_strerror(zip_source_error(whole.get())));
  file.commit();
}

} // namespace tensmith
