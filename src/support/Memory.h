// The limit on memory. Linux grants more than it has and kills the process that then uses it, so a large allocation is
// weighed first.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <cstdint>

namespace tensmith {

/// Throws unless `bytes` fit beside what the process holds: under `ulimit -v`, under the limit of its control group,
/// and in the machine's memory and swap. `purpose` reads as "a tensor". Small amounts pass unexamined.
/// `givenBack` of the bytes that it holds are let go while the new ones are filled.
void requireMemory(int64_t bytes, llvm::StringRef purpose, int64_t givenBack = 0);

} // namespace tensmith
