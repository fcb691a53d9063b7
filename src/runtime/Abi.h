// The calling convention of generated code.
#pragma once

#include <cstdint>

namespace tensmith::runtime {

/// Does the items [begin, end) of one kernel.
using Task = void (*)(void* arguments, int64_t begin, int64_t end);

/// Everything that one run touches. Generated code reads it as an array of pointers, so the order is fixed.
struct Frame {
  /// The packed weights and the scratch arena, both aligned to kRegionAlignment. The arena's content does not matter.
  const void* weights;
  void* arena;
  /// A dense, row-major buffer for each argument and each result, aligned to its element. No result overlaps another
  /// buffer, except that a carried argument and its result (hub::kCarriedAttribute) must be the same one.
  void* const* arguments;
  void* const* results;
  /// Only for code compiled for several threads: covers [0, count) with calls of `task`, and returns when all have.
  /// Its threads must flush denormals as the calling one does.
  void (*parallelFor)(void* pool, Task task, void* arguments, int64_t count);
  void* pool;
  /// Only for code compiled for profiling: called after each kernel, with that kernel's index.
  void (*kernelDone)(void* profiler, int64_t kernel);
  void* profiler;
};

inline constexpr int64_t kRegionAlignment = 64;

/// Returns 0, or one more than the index of the fault that stopped the run.
using Entry = int32_t (*)(const Frame* frame);
inline constexpr const char* kEntrySymbol = "tensmith_entry";

} // namespace tensmith::runtime
