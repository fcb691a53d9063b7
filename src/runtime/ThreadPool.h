// The threads behind Frame::parallelFor, built for calls that last only microseconds.
#pragma once

#include "runtime/Abi.h"

#include <cstdint>
#include <memory>
#include <vector>

namespace tensmith::runtime {

/// One thread at a time may call parallelFor. Workers flush denormals; the calling thread keeps its own setting.
class ThreadPool {
public:
  /// `threads` counts the caller. Throws std::system_error if the system refuses a thread.
  explicit ThreadPool(int64_t threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int64_t threads() const { return static_cast<int64_t>(workers_.size()) + 1; }

  /// Cuts [0, count) into n = min(threads, count) shares, and calls `task` once for each, with the items from
  /// count * i / n up to count * (i + 1) / n. Thread i takes share i, so its caches stay useful from call to call. Only
  /// a share whose worker has not begun when the caller is done with its own goes to the caller, so a sleeping or
  /// descheduled worker holds nothing up.
  void parallelFor(Task task, void* arguments, int64_t count);

  /// Sets the frame's `parallelFor` and `pool`.
  void serve(Frame& frame);

private:
  class Worker;
  std::vector<std::unique_ptr<Worker>> workers_;
};

} // namespace tensmith::runtime
