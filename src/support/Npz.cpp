// The zip container around .npy arrays.
#include "support/Npy.h"

#include "support/AtomicFile.h"
#include "support/Error.h"

#include <llvm/ADT/ScopeExit.h>

#include <zip.h>

#include <array>
#include <deque>

namespace tensmith {
namespace {

constexpr llvm::StringLiteral kExtension = ".npy";
/// 2001-09-09, in place of the clock, so that equal arrays give equal files.
constexpr time_t kMemberTime = 1'000'000'000;

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Buffer = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

/// A view of `bytes`, or for none, a buffer that grows.
Buffer bufferOver(llvm::StringRef bytes) {
  Buffer buffer(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
  if (!buffer) throw std::bad_alloc();
  return buffer;
}

Archive openArchive(const Buffer& buffer, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  const llvm::scope_exit finish([&] { zip_error_fini(&error); });
  Archive archive(zip_open_from_source(buffer.get(), flags, &error), zip_discard);
  if (!archive) fail("it is not a whole .npz archive ({})", zip_error_strerror(&error));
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

/// The stated size only bounds the content: memory grows with what is really there.
std::string inflate(const Archive& archive, const zip_stat_t& member) {
  if (member.size > kMaxTensorBytes) fail("its {} bytes are past the limit of {}", member.size, kMaxTensorBytes);
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive.get(), member.index, 0),
                                                                zip_fclose);
  if (!file) throw Error(zip_strerror(archive.get()));
  std::string bytes;
  const auto append = [&](llvm::StringRef block) {
    if (bytes.append(block).size() > member.size) fail("it is longer than its stated {} bytes", member.size);
  };
  if (!readBlocks(zip_fread, file.get(), append)) throw Error(zip_file_strerror(file.get()));
  return bytes;
}

} // namespace

bool isNpz(const MappedFile& file) { return file.text().starts_with("PK"); }

std::vector<NamedTensor> readNpz(const MappedFile& file) {
  std::string where;
  try {
    const Archive archive = openArchive(bufferOver(file.text()), ZIP_RDONLY);
    std::vector<NamedTensor> arrays;
    for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
      zip_stat_t member;
      if (zip_stat_index(archive.get(), index, 0, &member) != 0) throw Error(zip_strerror(archive.get()));
      llvm::StringRef name = member.name;
      name.consume_back(kExtension);
      where = format("'{}' in ", name);
      arrays.push_back({name.str(), decodeNpy(inflate(archive, member))});
    }
    return arrays;
  } catch (const Error& error) {
    fail("cannot read {}'{}': {}", where, file.path(), error.what());
  }
}

void writeNpz(const std::string& path, llvm::ArrayRef<NamedTensor> arrays) {
  if (arrays.empty()) fail("cannot write '{}': there are no arrays", path);
  AtomicFile file(path);
  std::deque<std::string> members; // They are read only when the archive closes.
  const Buffer whole = bufferOver({});
  Archive archive = openArchive(whole, ZIP_TRUNCATE);
  for (const auto& [name, tensor] : arrays) {
    Buffer member = bufferOver(members.emplace_back(encodeNpy(tensor)));
    const zip_int64_t index = zip_file_add(archive.get(), (name + kExtension).str().c_str(), member.get(), 0);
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
