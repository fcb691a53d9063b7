#include "support/Text.h"

#include "support/Error.h"

#include <llvm/Support/ConvertUTF.h>

namespace tensmith {

std::shared_ptr<const MappedFile> decodeText(std::shared_ptr<const MappedFile> file) {
  llvm::StringRef text = withoutByteOrderMark(file->text());
  const llvm::ArrayRef<char> raw(file->text().data(), file->text().size());
  std::string converted;
  if (llvm::hasUTF16ByteOrderMark(raw)) {
    if (!llvm::convertUTF16ToUTF8String(raw, converted))
      fail("'{}' starts as UTF-16 text does, but is not valid UTF-16", file->path());
    text = converted;
  } else if (text.size() == raw.size()) {
    return file;
  }
  return MappedFile::copyOf({reinterpret_cast<const std::byte*>(text.data()), text.size()}, file->path());
}

} // namespace tensmith
