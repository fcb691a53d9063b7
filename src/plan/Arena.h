// Gives each buffer its offset in the weights or in the one scratch arena.
#pragma once

#include "plan/Plan.h"

namespace tensmith::plan {

/// Weights lie in the order of their first use, so that a run streams through them.
void placeWeights(Plan& plan);
/// With `reuse`, buffers whose lifetimes do not overlap share memory.
void placeScratch(Plan& plan, bool reuse);

} // namespace tensmith::plan
