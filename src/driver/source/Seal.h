// The checksum that ends a compiled library, so that damaged code is refused and not run.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <string>

namespace tensmith::driver {

/// The library with its seal, which the system's loader ignores.
std::string sealed(llvm::StringRef library);
/// Throws if the seal does not match. A library without one passes: tools such as strip drop it.
void checkSeal(llvm::StringRef library);

} // namespace tensmith::driver
