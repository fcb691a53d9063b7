// Makes a shared library of an object, with the copy of lld that is built in.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <string>

namespace tensmith::aot {

/// The object is ELF. What it needs of libc and libm is left for the program that loads it.
std::string linkSharedLibrary(std::string object, llvm::StringRef soname);

} // namespace tensmith::aot
