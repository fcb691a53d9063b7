#include "dialects/hub/Version.h"

namespace tensmith::hub {

void checkVersion(const MappedFile& file) {
  // The module's attributes come before its first function.
  llvm::StringRef header = file.text().substr(0, file.text().find("func.func"));
  for (size_t at = header.find(kVersionAttribute); at != llvm::StringRef::npos; at = header.find(kVersionAttribute)) {
    const bool isComment = header.take_front(at).substr(header.rfind('\n', at) + 1).contains("//");
    header = header.drop_front(at + kVersionAttribute.size()).ltrim();
    if (isComment || !header.consume_front("=")) continue;
    uint64_t version = 0;
    if (header.ltrim().consumeInteger(10, version) || version == 0)
      fail("{}: {} must be a whole number from 1 up", file.path(), kVersionAttribute);
    if (version > kVersion)
      fail("{} is hub text of version {}, but this Tensmith reads only up to version {}; use a newer one", file.path(),
           version, kVersion);
  }
}

} // namespace tensmith::hub
