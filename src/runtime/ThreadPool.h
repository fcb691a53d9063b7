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

  /// Cuts [0, count) into a share for each thread. Thread i starts on share i, so its caches stay useful from call to
  /// call, and then helps with the others, so a slow, sleeping or descheduled thread holds little up.
  void parallelFor(Task task, void* arguments, int64_t count);

  /// Sets the frame's `parallelFor` and `pool`.
  void serve(Frame& frame);

private:
  class Share;
  class Worker;
  std::vector<Share> shares_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

} // namespace tensmith::runtime
