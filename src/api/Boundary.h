// Where C calls C++: arguments are checked, and exceptions become a status and a message.
#pragma once

#include "support/Error.h"

#include <tensmith/tensmith.h>

namespace tensmith::api {

/// An Error whose status does not follow from its class.
class Failure : public Error {
public:
  Failure(tensmith_status status, const std::string& message) : Error(message), status(status) {}

  tensmith_status status;
};

template <class... Arguments>
[[noreturn]] void misuse(const char* pattern, Arguments&&... arguments) {
  throw Failure(TENSMITH_ERROR_USAGE, tensmith::format(pattern, std::forward<Arguments>(arguments)...));
}

/// Returns `pointer` unless it is null. `what` is the parameter's name.
template <class T>
T* required(T* pointer, const char* what) {
  if (pointer == nullptr) misuse("'{}' must not be NULL", what);
  return pointer;
}

/// For a catch block: sets the thread's message. An Error of no known class is the model's fault.
tensmith_status noteException() noexcept;

template <class Work>
tensmith_status guard(Work work) noexcept {
  try {
    work();
    return TENSMITH_OK;
  } catch (...) {
    return noteException();
  }
}

} // namespace tensmith::api
