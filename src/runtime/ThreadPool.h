// The pool of carried/Pool.h, with its memory, for code that runs in this process.
#pragma once

#include "runtime/Abi.h"

#include <cstddef>
#include <vector>

namespace tensmith::runtime {

/// One thread at a time may use it. Workers flush denormals; the calling thread keeps its own setting.
/// The child of a fork starts workers of its own when it first needs them.
class ThreadPool {
public:
  /// `threads` counts the caller. Throws std::system_error if the system refuses a thread.
  explicit ThreadPool(int64_t threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int64_t threads() const { return threads_; }
  /// For a Frame, or the Context of a library.
  template <class User>
  void serve(User& user) {
    user.pool = this;
    user.parallelFor = run;
  }

private:
  static void run(void* self, Task task, void* arguments, intptr_t count);

  int64_t threads_;
  std::vector<std::byte> memory_;
  void* pool_;
  /// Tells the process whose threads the workers are.
  int64_t generation_;
};

} // namespace tensmith::runtime
