#include "runtime/ThreadPool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <span>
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

/// A share is cut into at most this many grains, so that its last pieces are small beside the whole.
constexpr int64_t kGrainsPerShare = 32;

struct Job {
  Task task = nullptr;
  void* arguments = nullptr;
  int64_t items = 0;
  int64_t grains = 0;
};

} // namespace

/// The grains of one thread that nobody has begun. The owner takes them from the front, and others from the back.
class alignas(kUnsharedBytes) ThreadPool::Share {
public:
  void reset(int64_t begin, int64_t end) {
    left_.store({static_cast<int32_t>(begin), static_cast<int32_t>(end)}, std::memory_order_relaxed);
  }

  /// Does half of what is left at a time, until nothing is.
  void drain(const Job& job, bool own) {
    for (Range left = left_.load(std::memory_order_relaxed); left.begin < left.end;) {
      const int32_t half = (left.end - left.begin + 1) / 2;
      const Range taken = own ? Range{left.begin, left.begin + half} : Range{left.end - half, left.end};
      const Range rest = own ? Range{taken.end, left.end} : Range{left.begin, taken.begin};
      if (!left_.compare_exchange_weak(left, rest, std::memory_order_relaxed)) continue;
      job.task(job.arguments, job.items * taken.begin / job.grains, job.items * taken.end / job.grains);
      left = left_.load(std::memory_order_relaxed);
    }
  }

private:
  struct alignas(8) Range {
    int32_t begin, end;
  };

  std::atomic<Range> left_{Range{0, 0}};
};

/// A thread and its mailbox. The state and the job lie in one cache line, so a hand-over moves only that line.
class alignas(kUnsharedBytes) ThreadPool::Worker {
public:
  Worker(std::span<Share> shares, size_t index) : shares_(shares), index_(index), thread_([this] { work(); }) {}
  ~Worker() {
    signal(State::Stopping);
    thread_.join();
  }

  /// Does the share `index`, and then what is left of the others.
  static void takePart(const Job& job, std::span<Share> shares, size_t index) {
    for (size_t step = 0; step < shares.size(); ++step) shares[(index + step) % shares.size()].drain(job, step == 0);
  }

  void post(const Job& job) {
    job_ = job;
    signal(State::Posted);
  }

  /// Withdraws the job, unless the worker has begun it.
  void withdraw() {
    if (state() == State::Posted) change(State::Posted, State::Idle);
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
        takePart(job_, shares_, index_);
        state_.store(State::Idle, std::memory_order_release);
      } else if (state() == State::Stopping) {
        return;
      }
    }
  }

  std::atomic<State> state_ = State::Idle;
  Job job_;
  std::span<Share> shares_;
  size_t index_;
  std::mutex mutex_;
  std::condition_variable wakeUp_;
  std::thread thread_;
};

ThreadPool::ThreadPool(int64_t threads) : shares_(threads) {
  for (int64_t index = 1; index < threads; ++index) workers_.push_back(std::make_unique<Worker>(shares_, index));
}

ThreadPool::~ThreadPool() = default;

void ThreadPool::parallelFor(Task task, void* arguments, int64_t count) {
  if (count <= 0) return;
  const int64_t shares = std::min(threads(), count);
  const Job job{task, arguments, count, std::min(count, shares * kGrainsPerShare)};
  for (int64_t index = 0; index < shares; ++index)
    shares_[index].reset(job.grains * index / shares, job.grains * (index + 1) / shares);
  for (int64_t index = 1; index < shares; ++index) workers_[index - 1]->post(job);
  Worker::takePart(job, shares_, 0);
  for (int64_t index = 1; index < shares; ++index) workers_[index - 1]->withdraw();
  for (int64_t index = 1; index < shares; ++index) workers_[index - 1]->await();
}

void ThreadPool::serve(Frame& frame) {
  frame.pool = this;
  frame.parallelFor = [](void* pool, Task task, void* arguments, int64_t count) {
    static_cast<ThreadPool*>(pool)->parallelFor(task, arguments, count);
  };
}

} // namespace tensmith::runtime
