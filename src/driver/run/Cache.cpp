#include "driver/run/Cache.h"

#include "support/AtomicFile.h"
#include "support/Error.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tensmith::driver {
namespace {

namespace fs = llvm::sys::fs;

constexpr int64_t kDefaultMegabytes = 4096;
constexpr llvm::StringLiteral kExtension = ".entry";
/// A block is hashed while it is still in the second-level cache from being read.
constexpr int64_t kBlockBytes = int64_t{256} << 10;
/// Every write lists the folder.
constexpr size_t kMostEntries = 4096;

/// The record and the payload follow it.
struct Header {
  Digest checksum;
  int64_t recordBytes;
  int64_t payloadBytes;
};

/// Covers the key too, so an entry under another's name is damaged. `fill` is called before each block is hashed.
std::optional<Digest> checksumOf(const Digest& key, const Cache::Entry& entry,
                                 llvm::function_ref<bool(std::byte*, int64_t)> fill = {}) {
  Digest sum = Digest::of(key, Digest::ofBytes(entry.record));
  for (int64_t at = 0; at < entry.payload.size(); at += kBlockBytes) {
    std::byte* block = entry.payload.data() + at;
    const size_t bytes = std::min(kBlockBytes, entry.payload.size() - at);
    if (fill && !fill(block, bytes)) return std::nullopt;
    sum = Digest::of(sum, Digest::ofBytes({reinterpret_cast<const char*>(block), bytes}));
  }
  return sum;
}

bool readFully(int descriptor, void* data, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t count = read(descriptor, static_cast<char*>(data) + done, bytes - done);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    done += std::max<ssize_t>(count, 0);
  }
  return true;
}

/// Whether a file is an entry or the temporary file of one. The folder's other files are not ours to remove.
bool isOurs(llvm::StringRef name) {
  const llvm::StringRef key = name.take_while(llvm::isHexDigit);
  return key.size() == 2 * sizeof(Digest) && name.drop_front(key.size()).starts_with(kExtension);
}

/// The notes of a loaded program or library, among which the linker puts a hash of its content.
std::string notesOf(const dl_phdr_info& object) {
  std::string notes;
  for (const auto& segment : llvm::ArrayRef(object.dlpi_phdr, object.dlpi_phnum))
    if (segment.p_type == PT_NOTE)
      notes.append(reinterpret_cast<const char*>(object.dlpi_addr + segment.p_vaddr), segment.p_memsz);
  return notes;
}

bool holdsThisCode(const dl_phdr_info& object) {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(&holdsThisCode) - object.dlpi_addr;
  return llvm::any_of(llvm::ArrayRef(object.dlpi_phdr, object.dlpi_phnum), [&](const auto& segment) {
    return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
  });
}

} // namespace

Cache Cache::fromEnvironment() {
  int64_t megabytes = kDefaultMegabytes;
  if (const llvm::StringRef text = std::getenv("TENSMITH_CACHE_MB"); !text.empty()) {
    uint32_t stated = 0;
    if (text.getAsInteger(10, stated)) fail("TENSMITH_CACHE_MB must be a number of megabytes, but is '{}'", text);
    megabytes = stated;
  }
  llvm::SmallString<128> folder(llvm::StringRef(std::getenv("TENSMITH_CACHE_DIR")));
  if (folder.empty() && llvm::sys::path::cache_directory(folder)) llvm::sys::path::append(folder, "tensmith");
  return {folder.str().str(), megabytes << 20};
}

std::optional<Cache::Entry> Cache::load(const Digest& key, bool guarded) const {
  if (!enabled()) return std::nullopt;
  const int descriptor = open(pathOf(key).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
  if (descriptor < 0) return std::nullopt;
  const llvm::scope_exit closing([&] { close(descriptor); });
  // An entry is machine code, so one that another user may have written is not run.
  struct stat status{};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    return std::nullopt;

  Header header{};
  const int64_t bodyBytes = status.st_size - static_cast<int64_t>(sizeof header);
  if (!readFully(descriptor, &header, sizeof header) || header.recordBytes < 0 || header.recordBytes > bodyBytes ||
      header.payloadBytes != bodyBytes - header.recordBytes)
    return std::nullopt;
  Entry entry{std::string(header.recordBytes, '\0'), loader::Region::forProgram(header.payloadBytes, guarded)};
  const auto fill = [&](void* data, int64_t bytes) { return readFully(descriptor, data, bytes); };
  if (!fill(entry.record.data(), header.recordBytes) || checksumOf(key, entry, fill) != header.checksum)
    return std::nullopt;
  futimens(descriptor, nullptr); // makeRoom() goes by this time
  return entry;
}

void Cache::store(const Digest& key, const Entry& entry) const {
  const int64_t bytes = static_cast<int64_t>(sizeof(Header)) + std::ssize(entry.record) + entry.payload.size();
  if (!enabled() || bytes > capacity_) return;
  if (fs::create_directories(folder_, /*IgnoreExisting=*/true, fs::owner_all)) return;
  makeRoom(bytes);
  const Header header{*checksumOf(key, entry), std::ssize(entry.record), entry.payload.size()};
  try {
    AtomicFile file(pathOf(key), S_IRUSR | S_IWUSR); // It holds the model's weights.
    file.write(llvm::StringRef(reinterpret_cast<const char*>(&header), sizeof header));
    file.write(entry.record);
    file.write(entry.payload.bytes());
    file.commit();
  } catch (const Error&) {
    return; // A full or read-only disk must not stop the run.
  }
}

std::string Cache::pathOf(const Digest& key) const { return format("{}/{}{}", folder_, key.hex(), kExtension); }

void Cache::makeRoom(int64_t bytes) const {
  struct File {
    llvm::sys::TimePoint<> used;
    int64_t bytes;
    std::string path;
  };
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error), end; !error && file != end; file.increment(error)) {
    fs::file_status status;
    if (!isOurs(llvm::sys::path::filename(file->path())) || fs::status(file->path(), status) ||
        status.getUser() != geteuid())
      continue;
    const auto size = static_cast<int64_t>(status.getSize());
    if (file->path().ends_with(kExtension))
      files.push_back({status.getLastModificationTime(), size, file->path()});
    else if (AtomicFile::isAbandoned(file->path()))
      unlink(file->path().c_str());
  }
  std::ranges::sort(files, std::greater(), &File::used);
  for (const auto [index, file] : llvm::enumerate(files))
    if ((bytes += file.bytes) > capacity_ || index + 1 >= kMostEntries) unlink(file.path.c_str());
}

Digest compilerBuild() {
  std::string notes;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* all) {
        const llvm::StringRef name = llvm::sys::path::filename(object->dlpi_name);
        if (holdsThisCode(*object) || name.starts_with("libLLVM") || name.starts_with("libMLIR"))
          *static_cast<std::string*>(all) += notesOf(*object);
        return 0;
      },
      &notes);
  return Digest::ofBytes(notes);
}

} // namespace tensmith::driver
