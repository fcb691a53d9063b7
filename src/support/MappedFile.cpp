#include "support/MappedFile.h"

#include "support/Error.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>

#include <sys/mman.h>

namespace tensmith {

std::shared_ptr<const MappedFile> MappedFile::open(const std::string& path) {
  // Opening a pipe could wait, and reading a device need never end.
  llvm::sys::fs::file_status status;
  if (const std::error_code error = llvm::sys::fs::status(path, status))
    fail("cannot read '{}': {}", path, error.message());
  if (llvm::sys::fs::is_directory(status)) fail("cannot read '{}': it is a directory", path);
  if (!llvm::sys::fs::is_regular_file(status)) fail("cannot read '{}': it is not a regular file", path);
  auto buffer = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!buffer) fail("cannot read '{}': {}", path, buffer.getError().message());
  return std::make_shared<const MappedFile>(std::move(*buffer));
}

std::shared_ptr<const MappedFile> MappedFile::copyOf(llvm::ArrayRef<std::byte> bytes, const std::string& name) {
  const llvm::StringRef text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return std::make_shared<const MappedFile>(llvm::MemoryBuffer::getMemBufferCopy(text, name));
}

std::shared_ptr<const MappedFile> MappedFile::detach(std::shared_ptr<const MappedFile> file) {
  if (file->buffer_->getBufferKind() != llvm::MemoryBuffer::MemoryBuffer_MMap) return file;
  // LLVM maps even a volatile file unless it must end in a NUL.
  auto buffer = llvm::MemoryBuffer::getFile(file->path(), /*IsText=*/false, /*RequiresNullTerminator=*/true,
                                            /*IsVolatile=*/true);
  if (!buffer) fail("cannot read '{}': {}", file->path(), buffer.getError().message());
  return std::make_shared<const MappedFile>(std::move(*buffer));
}

MappedFile::MappedFile(std::unique_ptr<llvm::MemoryBuffer> buffer) : buffer_(std::move(buffer)) {}
MappedFile::~MappedFile() = default;

std::string MappedFile::path() const { return buffer_->getBufferIdentifier().str(); }

llvm::ArrayRef<std::byte> MappedFile::bytes() const {
  return {reinterpret_cast<const std::byte*>(buffer_->getBufferStart()), buffer_->getBufferSize()};
}

llvm::StringRef MappedFile::text() const { return buffer_->getBuffer(); }

void MappedFile::evict() const {
  // MemoryBuffer::dontNeedIfMmap goes through posix_madvise, which glibc ignores.
  if (buffer_->getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap)
    madvise(const_cast<char*>(buffer_->getBufferStart()), buffer_->getBufferSize(), MADV_DONTNEED);
}

} // namespace tensmith
