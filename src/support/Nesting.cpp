#include "support/Nesting.h"

#include "support/Error.h"

namespace tensmith {

void checkNesting(const MappedFile& file) {
  const llvm::StringRef text = file.text();
  int64_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const llvm::StringRef rest = text.substr(at);
    if (rest.starts_with("//")) {
      at += rest.take_until([](char next) { return next == '\n'; }).size();
    } else if (rest.starts_with("->")) {
      ++at;
    } else if (text[at] == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    } else if (llvm::StringRef(")]}>").contains(text[at])) {
      depth = std::max<int64_t>(depth - 1, 0);
    } else if (llvm::StringRef("([{<").contains(text[at]) && ++depth > kMaxNesting) {
      fail("{}:{}: brackets nest deeper than the limit of {}", file.path(), text.take_front(at).count('\n') + 1,
           kMaxNesting);
    }
  }
}

} // namespace tensmith
