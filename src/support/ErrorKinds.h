// The errors that a caller of the library can tell from the rest, because they are about what it asked for.
#pragma once

#include "support/Error.h"

namespace tensmith {

/// There is no signature, input, output or node of some name.
class NameError : public Error {
public:
  using Error::Error;
};

/// A tensor that was given has the wrong element type.
class TypeError : public Error {
public:
  using Error::Error;
};

/// A tensor that was given has the wrong shape.
class ShapeError : public Error {
public:
  using Error::Error;
};

/// An input that must be given is not.
class MissingError : public Error {
public:
  using Error::Error;
};

template <class Kind, class... Arguments>
[[noreturn]] void failWith(const char* pattern, Arguments&&... arguments) {
  throw Kind(tensmith::format(pattern, std::forward<Arguments>(arguments)...));
}

} // namespace tensmith
