// The version of the hub's text. It grows when text is written that an older release would refuse or misread.
#pragma once

#include "support/MappedFile.h"

namespace tensmith::hub {

/// On the module. Text without it is of version 1.
inline constexpr llvm::StringLiteral kVersionAttribute = "hub.version";
inline constexpr int64_t kVersion = 1;

/// Throws for text of a newer version. Such text need not parse, so this comes first.
void checkVersion(const MappedFile& file);

} // namespace tensmith::hub
