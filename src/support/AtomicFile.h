// An output file that appears whole or not at all.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include <cstddef>
#include <string>

namespace tensmith {

/// Writes under a temporary name beside `path`. Without commit(), that file is removed and `path` stays as it was.
/// Every method throws an Error that names `path`.
class AtomicFile {
public:
  /// The umask is taken from `permissions`.
  explicit AtomicFile(std::string path, unsigned permissions = 0666);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(llvm::StringRef bytes);
  void write(llvm::ArrayRef<std::byte> bytes);
  void commit();

  /// Where what has been written can be read until it is committed.
  const std::string& temporaryPath() const { return temporary_; }
  /// Whether a temporary file has lost its writer, as when that was killed.
  static bool isAbandoned(const std::string& temporaryPath);

private:
  [[noreturn]] void failWithErrno() const;

  std::string path_;
  std::string temporary_;
  int descriptor_ = -1;
};

/// Writes a whole AtomicFile of text or bytes.
template <class Content>
void writeFile(std::string path, const Content& content) {
  AtomicFile file(std::move(path));
  file.write(content);
  file.commit();
}

/// Creates the folder and its parents, unless they exist.
void makeFolder(const std::string& path);

} // namespace tensmith
