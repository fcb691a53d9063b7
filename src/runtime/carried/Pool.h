// The threads behind Frame::parallelFor, built for calls that last only microseconds. They need nothing but pthreads.
#pragma once

#include "runtime/Abi.h"

namespace tensmith::runtime {

/// The memory of a pool, which needs no alignment. `threads` counts the caller.
constexpr intptr_t poolBytes(intptr_t threads) { return 512 * threads; }

} // namespace tensmith::runtime

extern "C" {

/// Returns the pool, which lies within `memory`; or null if the system refuses a thread. Workers flush denormals.
void* tensmith_pool_start(void* memory, intptr_t threads);
/// A ParallelFor, for one caller at a time. It cuts [0, count) into a share for each thread. Thread i starts on share
/// i, so its caches stay useful from call to call, and then helps with the others, so a slow, sleeping or descheduled
/// thread holds little up.
void tensmith_pool_run(void* pool, tensmith::runtime::Task task, void* arguments, intptr_t count);
void tensmith_pool_stop(void* pool);
}
