// The calling convention of generated code.
#pragma once

#include <stdint.h>

namespace tensmith::runtime {

/// Does the items [begin, end) of one kernel.
using Task = void (*)(void* arguments, intptr_t begin, intptr_t end);
/// Covers [0, count) with calls of `task`, and returns when all have.
using ParallelFor = void (*)(void* pool, Task task, void* arguments, intptr_t count);

/// Everything that one run touches. Generated code reads it as an array of pointers, so the order is fixed.
struct Frame {
  /// The packed weights and the scratch arena, both aligned to kRegionAlignment. The arena's content does not matter.
  const void* weights;
  void* arena;
  /// A dense, row-major buffer for each argument and each result, aligned to its element. No result overlaps another
  /// buffer, except that a carried argument and its result (hub::kCarriedAttribute) must be the same one.
  void* const* arguments;
  void* const* results;
  /// Only for code compiled for several threads, which must flush denormals as the calling one does.
  ParallelFor parallelFor;
  void* pool;
  /// Only for code compiled for profiling: called after each kernel, with that kernel's index.
  void (*kernelDone)(void* profiler, intptr_t kernel);
  void* profiler;
};

inline constexpr int64_t kRegionAlignment = 64;

/// Returns 0, or one more than the index of the fault that stopped the run.
using Entry = int32_t (*)(const Frame* frame);
inline constexpr const char* kEntrySymbol = "tensmith_entry";

/// Does a whole op that has no kernel family; see carried/Routines.cpp.
using Routine = void (*)(void* const* operands, const intptr_t* parameters);

} // namespace tensmith::runtime
