// Zip archives, which hold .npz and .keras files.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include <memory>
#include <string>
#include <vector>

struct zip;

namespace tensmith {

inline constexpr size_t kMaxDeflateRatio = 1032;

/// Errors speak of the archive or the member as "it".
class ZipReader {
public:
  /// `bytes` must outlive the reader. Throws unless they are a whole archive, of a `kind` such as ".npz".
  ZipReader(llvm::StringRef bytes, llvm::StringRef kind);

  std::vector<std::string> names() const;
  /// Throws if the member is longer than `limit` or than memory allows, or fails its checksum.
  std::string read(size_t index, int64_t limit) const;

private:
  std::shared_ptr<zip> archive_;
  size_t byteSize_;
};

struct ZipMember {
  std::string name, content;
};

/// Does not compress. Equal members give equal files.
void writeZip(const std::string& path, llvm::ArrayRef<ZipMember> members);

} // namespace tensmith
