// The pool of carried/Pool.h, with its memory, for code that runs in this process.
#pragma once

#include "runtime/Abi.h"

#include <cstddef>
#include <vector>

namespace tensmith::runtime {

/// One thread at a time may use it. Workers flush denormals; the calling thread keeps its own setting.
class ThreadPool {
public:
  /// `threads` counts the caller. Throws std::system_error if the system refuses a thread.
  explicit ThreadPool(int64_t threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int64_t threads() const { return threads_; }
  /// Sets the frame's `parallelFor` and `pool`.
  void serve(Frame& frame);

private:
  int64_t threads_;
  std::vector<std::byte> memory_;
  void* pool_;
};

} // namespace tensmith::runtime
