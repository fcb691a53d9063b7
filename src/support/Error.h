// The exception that reports a bad model or bad data, and the formatting of its message.
#pragma once

#include <llvm/Support/FormatVariadic.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace tensmith {

/// A fault in the user's model or data. The message is a whole sentence without the "error: " prefix.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Fills each `{}` of `pattern`, as llvm::formatv does.
template <class... Arguments>
std::string format(const char* pattern, Arguments&&... arguments) {
  return llvm::formatv(pattern, std::forward<Arguments>(arguments)...).str();
}

template <class... Arguments>
[[noreturn]] void fail(const char* pattern, Arguments&&... arguments) {
  throw Error(tensmith::format(pattern, std::forward<Arguments>(arguments)...));
}

} // namespace tensmith
