#include "runtime/ThreadPool.h"

#include "runtime/carried/Pool.h"

#include <pthread.h>

#include <system_error>

namespace tensmith::runtime {
namespace {

/// The forks that lie between the first pool's process and this one. Only a child writes it, while it has one thread.
int64_t forks = 0;

int64_t countForks() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

} // namespace

ThreadPool::ThreadPool(int64_t threads)
    : threads_(threads), memory_(poolBytes(threads)), pool_(tensmith_pool_start(memory_.data(), threads)),
      generation_(countForks()) {
  if (pool_ == nullptr)
    throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again),
                            "cannot start the threads");
}

ThreadPool::~ThreadPool() {
  if (generation_ == forks) tensmith_pool_stop(pool_);
}

void ThreadPool::run(void* self, Task task, void* arguments, intptr_t count) {
  ThreadPool& pool = *static_cast<ThreadPool*>(self);
  if (pool.generation_ != forks) {
    pool.generation_ = forks;
    pool.pool_ = tensmith_pool_start(pool.memory_.data(), pool.threads_);
    // Generated code takes no exception, and gives the same results on one thread.
    if (pool.pool_ == nullptr) pool.pool_ = tensmith_pool_start(pool.memory_.data(), 1);
  }
  tensmith_pool_run(pool.pool_, task, arguments, count);
}

} // namespace tensmith::runtime
