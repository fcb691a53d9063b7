// LLVM's code generators, set up on first use.
#pragma once

#include <llvm/MC/TargetRegistry.h>
#include <llvm/TargetParser/Triple.h>

namespace tensmith {

/// Throws for an architecture that is not supported.
const llvm::Target& backendFor(const llvm::Triple& triple);

} // namespace tensmith
