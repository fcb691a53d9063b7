// Text files as editors and shells on Windows save them.
#pragma once

#include "support/MappedFile.h"

namespace tensmith {

/// Without the byte-order mark of UTF-8, if it starts with one.
inline llvm::StringRef withoutByteOrderMark(llvm::StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  return text;
}

/// If the file starts with the byte-order mark of UTF-8 or UTF-16, a copy in UTF-8 without it; else the file itself.
/// No binary format that Tensmith reads can start so.
std::shared_ptr<const MappedFile> decodeText(std::shared_ptr<const MappedFile> file);

} // namespace tensmith
