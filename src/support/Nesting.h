// Checks how deep MLIR text nests. MLIR recurses once for each level, and has no limit of its own.
#pragma once

#include "support/MappedFile.h"

namespace tensmith {

/// Throws if brackets outside comments and strings nest deeper than kMaxNesting, with each alias taken for its
/// definition, or if an alias stands for more than kMaxAliasExpansion others.
void checkNesting(const MappedFile& file);

} // namespace tensmith
