// Measures how long runs take, and the most arithmetic that this processor can do.
#pragma once

#include "target/Target.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <chrono>
#include <cstdint>

namespace tensmith::driver {

using Seconds = std::chrono::duration<double>;

template <class Work>
Seconds timeOf(Work&& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::steady_clock::now() - start;
}

/// Of one run.
struct Timing {
  Seconds median, fastest;
  int64_t runs;
};

/// Calls `run(count)` until `budget` is spent, and at least once. Short runs are timed in batches, so that reading the
/// clock does not count.
Timing measure(llvm::function_ref<void(int64_t count)> run, Seconds budget);

/// Operations a second on one thread, by the best of many runs of codegen::compilePeakProbe.
double measurePeak(const Target& target, bool integer);

} // namespace tensmith::driver
