// A whole file as read-only memory.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include <cstddef>
#include <memory>
#include <string>

namespace llvm {
class MemoryBuffer;
}

namespace tensmith {

/// Tensors that lie in the file share it, so it is always held by a shared pointer. Its start is 16-byte aligned.
class MappedFile {
public:
  /// Maps a large file and reads a small one. Throws unless `path` is a regular file that can be read.
  static std::shared_ptr<const MappedFile> open(const std::string& path);
  /// A copy of `bytes`, which messages call `name`.
  static std::shared_ptr<const MappedFile> copyOf(llvm::ArrayRef<std::byte> bytes, const std::string& name);

  /// The file itself unless it is mapped, and else read into memory, where it stays as it is whatever happens on disk.
  static std::shared_ptr<const MappedFile> detach(std::shared_ptr<const MappedFile> file);

  explicit MappedFile(std::unique_ptr<llvm::MemoryBuffer> buffer);
  ~MappedFile();

  std::string path() const;
  llvm::ArrayRef<std::byte> bytes() const;
  llvm::StringRef text() const;
  /// Takes the pages of a mapped file out of this process's memory. They come back when they are next read.
  void evict() const;

private:
  std::unique_ptr<llvm::MemoryBuffer> buffer_;
};

} // namespace tensmith
