// Element types by the names that files give them.
#pragma once

#include "support/DType.h"

#include <optional>

namespace tensmith {

/// The inverse of nameOf.
inline std::optional<DType> findDType(llvm::StringRef name) {
  for (int code = 0; code <= static_cast<int>(DType::String); ++code)
    if (nameOf(static_cast<DType>(code)) == name) return static_cast<DType>(code);
  return std::nullopt;
}

} // namespace tensmith
