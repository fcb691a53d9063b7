// The limit on how deep MLIR text may nest.
#pragma once

#include "support/MappedFile.h"

namespace tensmith {

/// MLIR's parser recurses once for each open bracket, and has no limit of its own.
inline constexpr int64_t kMaxNesting = 200;

/// Throws if brackets outside comments and strings nest deeper than kMaxNesting.
void checkNesting(const MappedFile& file);

} // namespace tensmith
