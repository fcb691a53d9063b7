// Gives each buffer its offset in the weights or in the one scratch arena.
#pragma once

#include "plan/ArenaUse.h"
#include "plan/Plan.h"

namespace tensmith::plan {

/// Weights lie in the order of their first use, so that a run streams through them.
void placeWeights(Plan& plan, const Settings& settings);
/// Buffers whose lifetimes do not overlap share memory.
void placeScratch(Plan& plan, const Settings& settings);
/// What placeScratch() decided, in the time of timedSteps().
std::vector<ArenaUse> arenaUses(const Plan& plan);

/// Of each buffer. Kernels need only that of an element, but vectors run faster within cache lines.
int64_t alignmentFor(const Target& target);

} // namespace tensmith::plan
