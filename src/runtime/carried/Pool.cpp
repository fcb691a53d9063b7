#include "runtime/carried/Pool.h"

#include "runtime/carried/Processor.h"

// One copy of this code serves every system, so it cannot include their headers.
extern "C" {
int pthread_create(void** thread, const void* attributes, void* (*start)(void*), void* argument);
int pthread_join(void* thread, void** result);
int pthread_mutex_init(void* mutex, const void* attributes);
int pthread_mutex_destroy(void* mutex);
int pthread_mutex_lock(void* mutex);
int pthread_mutex_unlock(void* mutex);
int pthread_cond_init(void* condition, const void* attributes);
int pthread_cond_destroy(void* condition);
int pthread_cond_signal(void* condition);
int pthread_cond_wait(void* condition, void* mutex);
int sched_yield();
}

namespace tensmith::runtime {
namespace {

/// Two cache lines, since x86 prefetches them in pairs.
constexpr uintptr_t kUnsharedBytes = 128;
/// A round of looks takes about a microsecond. After this many, a waiting thread offers its core to others each round.
constexpr intptr_t kLooksPerRound = 64, kRoundsBeforeYielding = 16;
/// Longer than the serial kernels of a run and the gap between two runs, so that an inference costs at most one
/// wake-up.
constexpr intptr_t kRoundsBeforeSleeping = 1500;
/// A share is cut into at most this many grains, so that its last pieces are small beside the whole.
constexpr intptr_t kGrainsPerShare = 32;

/// Whether `ready` came true within the limit.
template <class Ready>
bool spinUntil(Ready ready, intptr_t rounds) {
  for (intptr_t round = 0; round < rounds; ++round) {
    for (intptr_t look = 0; look < kLooksPerRound; ++look) {
      if (ready()) return true;
      relax();
    }
    if (round >= kRoundsBeforeYielding) sched_yield();
  }
  return false;
}

struct Job {
  Task task;
  void* arguments;
  intptr_t items, grains;

  intptr_t startOf(intptr_t grain) const { return items / grains * grain + items % grains * grain / grains; }
};

/// The grains of one thread that nobody has begun. The owner takes them from the front, and others from the back.
class alignas(kUnsharedBytes) Share {
public:
  void reset(intptr_t begin, intptr_t end) { __atomic_store_n(&left_, packed(begin, end), __ATOMIC_RELAXED); }

  /// Does half of what is left at a time, until nothing is.
  void drain(const Job& job, bool own) {
    while (true) {
      uint32_t left = __atomic_load_n(&left_, __ATOMIC_RELAXED);
      const intptr_t begin = left >> 16, end = left & 0xffff, half = (end - begin + 1) / 2;
      if (begin == end) return;
      const uint32_t rest = own ? packed(begin + half, end) : packed(begin, end - half);
      if (!__atomic_compare_exchange_n(&left_, &left, rest, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) continue;
      const intptr_t first = own ? begin : end - half;
      job.task(job.arguments, job.startOf(first), job.startOf(first + half));
    }
  }

private:
  static uint32_t packed(intptr_t begin, intptr_t end) { return static_cast<uint32_t>(begin << 16 | end); }

  uint32_t left_;
};

/// A thread with its share and its mailbox. The state and the job lie in one cache line, so a hand-over moves only
/// that line. A pool is an array of these, of which the first stands for the caller.
class Member {
public:
  Share share;

  void enrol(Member* pool, intptr_t threads) {
    share.reset(0, 0);
    state_ = kIdle;
    pool_ = pool;
    threads_ = threads;
  }
  intptr_t threads() const { return threads_; }

  bool start() {
    pthread_mutex_init(mutex_, nullptr);
    pthread_cond_init(wakeUp_, nullptr);
    if (pthread_create(&thread_, nullptr, [](void* self) { return static_cast<Member*>(self)->work(); }, this) == 0)
      return true;
    release();
    return false;
  }

  void stop() {
    signal(kStopping);
    pthread_join(thread_, nullptr);
    release();
  }

  /// Does its own share, and then what is left of the others.
  void takePart(const Job& job) {
    for (intptr_t step = 0; step < threads_; ++step)
      pool_[(this - pool_ + step) % threads_].share.drain(job, step == 0);
  }

  void post(const Job& job) {
    job_ = job;
    signal(kPosted);
  }

  /// Withdraws the job, unless the worker has begun it.
  void withdraw() {
    if (state() == kPosted) change(kPosted, kIdle);
  }

  void await() const {
    spinUntil([&] { return state() != kRunning; }, INTPTR_MAX);
  }

private:
  enum : uint32_t { kIdle, kSleeping, kPosted, kRunning, kStopping };

  uint32_t state() const { return __atomic_load_n(&state_, __ATOMIC_ACQUIRE); }
  bool change(uint32_t from, uint32_t to) {
    return __atomic_compare_exchange_n(&state_, &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
  }

  void signal(uint32_t state) {
    if (__atomic_exchange_n(&state_, state, __ATOMIC_ACQ_REL) != kSleeping) return;
    pthread_mutex_lock(mutex_);
    pthread_cond_signal(wakeUp_);
    pthread_mutex_unlock(mutex_);
  }

  void sleep() {
    pthread_mutex_lock(mutex_);
    if (change(kIdle, kSleeping))
      while (state() == kSleeping) pthread_cond_wait(wakeUp_, mutex_);
    pthread_mutex_unlock(mutex_);
  }

  void* work() {
    const FlushedDenormals flushed;
    while (true) {
      if (!spinUntil([&] { return state() != kIdle; }, kRoundsBeforeSleeping)) {
        sleep();
      } else if (change(kPosted, kRunning)) {
        takePart(job_);
        __atomic_store_n(&state_, kIdle, __ATOMIC_RELEASE);
      } else if (state() == kStopping) {
        return nullptr;
      }
    }
  }

  void release() {
    pthread_cond_destroy(wakeUp_);
    pthread_mutex_destroy(mutex_);
  }

  uint32_t state_;
  Job job_;
  Member* pool_;
  intptr_t threads_;
  void* thread_;
  /// As large as the largest that a system has, which is Apple's mutex.
  uint64_t mutex_[8], wakeUp_[8];
};

static_assert(sizeof(Member) + kUnsharedBytes <= poolBytes(1));

constexpr intptr_t kMostThreads = 0xffff / kGrainsPerShare;

void stopBefore(Member* pool, intptr_t end) {
  for (intptr_t index = 1; index < end; ++index) pool[index].stop();
}

} // namespace

extern "C" void* tensmith_pool_start(void* memory, intptr_t threads) {
  if (memory == nullptr || threads < 1 || threads > kMostThreads) return nullptr;
  auto* pool = static_cast<Member*>(__builtin_align_up(memory, kUnsharedBytes));
  for (intptr_t index = 0; index < threads; ++index) pool[index].enrol(pool, threads);
  for (intptr_t index = 1; index < threads; ++index)
    if (!pool[index].start()) {
      stopBefore(pool, index);
      return nullptr;
    }
  return pool;
}

extern "C" void tensmith_pool_run(void* memory, Task task, void* arguments, intptr_t count) {
  if (count <= 0) return;
  auto* pool = static_cast<Member*>(memory);
  const intptr_t shares = __builtin_elementwise_min(pool->threads(), count);
  const Job job{task, arguments, count, __builtin_elementwise_min(count, shares * kGrainsPerShare)};
  for (intptr_t index = 0; index < shares; ++index)
    pool[index].share.reset(job.grains * index / shares, job.grains * (index + 1) / shares);
  for (intptr_t index = 1; index < shares; ++index) pool[index].post(job);
  pool->takePart(job);
  for (intptr_t index = 1; index < shares; ++index) pool[index].withdraw();
  for (intptr_t index = 1; index < shares; ++index) pool[index].await();
}

extern "C" void tensmith_pool_stop(void* memory) {
  if (auto* pool = static_cast<Member*>(memory)) stopBefore(pool, pool->threads());
}

} // namespace tensmith::runtime
