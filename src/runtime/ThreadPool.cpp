#include "runtime/ThreadPool.h"

#include "runtime/carried/Pool.h"

#include <system_error>

namespace tensmith::runtime {

ThreadPool::ThreadPool(int64_t threads)
    : threads_(threads), memory_(poolBytes(threads)), pool_(tensmith_pool_start(memory_.data(), threads)) {
  if (pool_ == nullptr)
    throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again),
                            "cannot start the threads");
}

ThreadPool::~ThreadPool() { tensmith_pool_stop(pool_); }

void ThreadPool::serve(Frame& frame) {
  frame.pool = pool_;
  frame.parallelFor = tensmith_pool_run;
}

} // namespace tensmith::runtime
