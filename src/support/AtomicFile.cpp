#include "support/AtomicFile.h"

#include "support/Error.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Process.h>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

namespace tensmith {

namespace fs = llvm::sys::fs;

AtomicFile::AtomicFile(std::string path, unsigned permissions) : path_(std::move(path)) {
  // Renaming would replace a device or a pipe, not write to it.
  if (fs::file_status status; !fs::status(path_, status) && !fs::is_regular_file(status))
    fail("cannot write '{}': it exists and is not a regular file", path_);
  do {
    temporary_ = format("{}.{}-{}.tmp", path_, getpid(), llvm::sys::Process::GetRandomNumber());
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) failWithErrno();
  flock(descriptor_, LOCK_EX | LOCK_NB); // It ends with the process.
}

bool AtomicFile::isAbandoned(const std::string& temporaryPath) {
  const int descriptor = open(temporaryPath.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return false;
  const bool isLocked = flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  close(descriptor);
  return !isLocked;
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(llvm::StringRef bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) failWithErrno();
    if (written > 0) bytes = bytes.drop_front(written);
  }
}

void AtomicFile::write(llvm::ArrayRef<std::byte> bytes) {
  write(llvm::StringRef(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

void AtomicFile::commit() {
  if (close(std::exchange(descriptor_, -1)) != 0 || std::rename(temporary_.c_str(), path_.c_str()) != 0)
    failWithErrno();
  temporary_.clear();
}

void AtomicFile::failWithErrno() const { fail("cannot write '{}': {}", path_, std::generic_category().message(errno)); }

void makeFolder(const std::string& path) {
  if (const std::error_code error = fs::create_directories(path, /*IgnoreExisting=*/true, fs::all_all))
    fail("cannot create the folder '{}': {}", path, error.message());
  if (!fs::is_directory(path)) fail("cannot create the folder '{}': a file has that name", path);
}

} // namespace tensmith
