#include "runtime/ThreadPool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace tensmith::runtime {
namespace {

using Clock = std::chrono::steady_clock;

/// After this long, a waiting thread offers its core to others between looks.
constexpr std::chrono::microseconds kYieldAfter{20};
/// Longer than the serial kernels of a run and the gap between two runs, so that an inference costs at most one
/// wake-up.
constexpr std::chrono::microseconds kSleepAfter{2000};
/// Two cache lines, since x86 prefetches them in pairs.
constexpr size_t kUnsharedBytes = 128;

void relax() {
#if defined(__x86_64__)
  _mm_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

void flushDenormals() {
#if defined(__x86_64__)
  constexpr unsigned kFlushToZeroAndDenormalsAreZero = 0x8040;
  _mm_setcsr(_mm_getcsr() | kFlushToZeroAndDenormalsAreZero);
#elif defined(__aarch64__)
  constexpr uint64_t kFlushToZero = uint64_t{1} << 24;
  __builtin_arm_wsr64("fpcr", __builtin_arm_rsr64("fpcr") | kFlushToZero);
#endif
}

/// Whether `ready` came true within the limit. Short waits never read the clock.
template <class Ready>
bool spinUntil(Ready ready, Clock::duration limit) {
  constexpr int kLooksPerRound = 64;
  for (Clock::time_point start;;) {
    for (int look = 0; look < kLooksPerRound; ++look) {
      if (ready()) return true;
      relax();
    }
    const Clock::time_point now = Clock::now();
    if (start == Clock::time_point()) start = now;
    if (now - start > limit) return false;
    if (now - start > kYieldAfter) std::this_thread::yield();
  }
}

struct Share {
  Task task = nullptr;
  void* arguments = nullptr;
  int64_t begin = 0;
  int64_t end = 0;

  void run() const { task(arguments, begin, end); }
};

} // namespace

/// A thread and its mailbox. The state and the share lie in one cache line, so a hand-over moves only that line.
class alignas(kUnsharedBytes) ThreadPool::Worker {
public:
  Worker() : thread_([this] { work(); }) {}
  ~Worker() {
    signal(State::Stopping);
    thread_.join();
  }

  void post(const Share& share) {
    share_ = share;
    signal(State::Posted);
  }

  /// Does the posted share on the calling thread, unless the worker has begun it.
  void takeBack() {
    if (state() == State::Posted && change(State::Posted, State::Idle)) share_.run();
  }

  void await() const {
    spinUntil([&] { return state() != State::Running; }, Clock::duration::max());
  }

private:
  enum class State : uint8_t { Idle, Sleeping, Posted, Running, Stopping };

  State state() const { return state_.load(std::memory_order_acquire); }
  bool change(State from, State to) { return state_.compare_exchange_strong(from, to, std::memory_order_acq_rel); }

  void signal(State state) {
    if (state_.exchange(state, std::memory_order_acq_rel) != State::Sleeping) return;
    const std::scoped_lock lock(mutex_);
    wakeUp_.notify_one();
  }

  void sleep() {
    std::unique_lock lock(mutex_);
    if (change(State::Idle, State::Sleeping)) wakeUp_.wait(lock, [&] { return state() != State::Sleeping; });
  }

  void work() {
    flushDenormals();
    while (true) {
      if (!spinUntil([&] { return state() != State::Idle; }, kSleepAfter)) {
        sleep();
      } else if (change(State::Posted, State::Running)) {
        share_.run();
        state_.store(State::Idle, std::memory_order_release);
      } else if (state() == State::Stopping) {
        return;
      }
    }
  }

  std::atomic<State> state_ = State::Idle;
  Share share_;
  std::mutex mutex_;
  std::condition_variable wakeUp_;
  std::thread thread_;
};

ThreadPool::ThreadPool(int64_t threads) {
  for (int64_t index = 1; index < threads; ++index) workers_.push_back(std::make_unique<Worker>());
}

ThreadPool::~ThreadPool() = default;

void ThreadPool::parallelFor(Task task, void* arguments, int64_t count) {
  if (count <= 0) return;
  const int64_t shares = std::min(threads(), count);
  for (int64_t index = 1; index < shares; ++index)
    workers_[index - 1]->post({task, arguments, count * index / shares, count * (index + 1) / shares});
  task(arguments, 0, count / shares);
  for (int64_t index = 1; index < shares; ++index) workers_[index - 1]->takeBack();
  for (int64_t index = 1; index < shares; ++index) workers_[index - 1]->await();
}

void ThreadPool::serve(Frame& frame) {
  frame.pool = this;
  frame.parallelFor = [](void* pool, Task task, void* arguments, int64_t count) {
    static_cast<ThreadPool*>(pool)->parallelFor(task, arguments, count);
  };
}

} // namespace tensmith::runtime
