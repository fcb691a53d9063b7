// The zip container around .npy arrays.
#include "support/Npy.h"

#include "support/Error.h"
#include "support/Zip.h"

namespace tensmith {
namespace {

constexpr llvm::StringLiteral kExtension = ".npy";

} // namespace

bool isNpz(const MappedFile& file) { return file.text().starts_with("PK"); }

std::vector<NamedTensor> readNpz(const MappedFile& file) {
  std::string where;
  try {
    const ZipReader archive(file.text(), ".npz");
    std::vector<NamedTensor> arrays;
    for (const std::string& member : archive.names()) {
      llvm::StringRef name = member;
      name.consume_back(kExtension);
      where = format("'{}' in ", name);
      arrays.push_back({name.str(), decodeNpy(archive.read(arrays.size(), kMaxTensorBytes))});
    }
    return arrays;
  } catch (const Error& error) {
    fail("cannot read {}'{}': {}", where, file.path(), error.what());
  }
}

void writeNpz(const std::string& path, llvm::ArrayRef<NamedTensor> arrays) {
  if (arrays.empty()) fail("cannot write '{}': there are no arrays", path);
  std::vector<ZipMember> members;
  for (const auto& [name, tensor] : arrays) members.push_back({name + kExtension.str(), encodeNpy(tensor)});
  writeZip(path, members);
}

} // namespace tensmith
