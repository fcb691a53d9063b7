// A plan as a module of MLIR's LLVM dialect: a function for each kernel, and the entry point that calls them.
#pragma once

#include "emit/Code.h"
#include "plan/Plan.h"

namespace tensmith::emit {

/// The entry point follows runtime/Abi.h. It counts faults, and with `profile` kernels, in the order of
/// plan::timedSteps.
void emitProgram(Module& module, const plan::Plan& plan, const Target& target, bool profile);

/// An entry point that does nothing but the target's fastest f32 or exact int8 multiply-adds. Returns the number of
/// operations, of which a multiply-add is two. It needs kProbeBytes of zeros as weights, and as much arena.
inline constexpr int64_t kProbeBytes = 1024;
int64_t emitPeakProbe(Module& module, const Target& target, bool integer);

} // namespace tensmith::emit
