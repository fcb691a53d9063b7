// The thread pool covers every item once, whatever the count of threads and cores.
#include "runtime/ThreadPool.h"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <limits>

#include <set>
#include <thread>

namespace tensmith::runtime {
namespace {

template <class Body>
void forEachShare(ThreadPool& pool, int64_t count, Body body) {
  Frame frame{};
  pool.serve(frame);
  frame.parallelFor(
      frame.pool, [](void* closure, int64_t begin, int64_t end) { (*static_cast<Body*>(closure))(begin, end); }, &body,
      count);
}

/// Makes each share wait for all others, so that none can go back to the caller.
template <class Body>
void onEveryThread(ThreadPool& pool, Body body) {
  std::atomic<int64_t> arrived = 0;
  forEachShare(pool, pool.threads(), [&](int64_t begin, int64_t) {
    ++arrived;
    while (arrived < pool.threads()) std::this_thread::yield();
    body(begin);
  });
}

TEST(ThreadPool, CoversEveryItemOnce) {
  for (const int64_t threads : {1, 2, 3, 17}) {
    ThreadPool pool(threads);
    for (int64_t count = 0; count < 200; ++count) {
      std::vector<int> visits(count);
      forEachShare(pool, count, [&](int64_t begin, int64_t end) {
        EXPECT_LT(begin, end);
        for (int64_t item = begin; item < end; ++item) ++visits[item];
      });
      ASSERT_EQ(visits, std::vector<int>(count, 1)) << threads << " threads";
    }
  }
}

TEST(ThreadPool, OthersFinishTheShareOfAThreadThatIsHeldUp) {
  ThreadPool pool(2);
  std::atomic<int64_t> done = 0;
  int64_t held = 0;
  // The call that has the first item waits for all other items, which includes the rest of its own share.
  forEachShare(pool, 64, [&](int64_t begin, int64_t end) {
    if (begin == 0) held = end;
    for (done += end - begin; begin == 0 && done < 64;) std::this_thread::yield();
  });
  EXPECT_LE(held, 16);
}

TEST(ThreadPool, SleepingWorkersWakeForTheSameShares) {
  ThreadPool pool(3);
  std::vector<std::thread::id> first(3);
  std::vector<std::thread::id> second(3);
  onEveryThread(pool, [&](int64_t share) { first[share] = std::this_thread::get_id(); });
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  onEveryThread(pool, [&](int64_t share) { second[share] = std::this_thread::get_id(); });
  EXPECT_EQ(first, second);
  EXPECT_EQ(first[0], std::this_thread::get_id());
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), 3U);
}

TEST(ThreadPool, OnlyWorkersFlushDenormals) {
  ThreadPool pool(2);
  std::vector<float> halves(2);
  onEveryThread(pool, [&](int64_t share) {
    const volatile float smallest = std::numeric_limits<float>::min();
    halves[share] = smallest / 2;
  });
  EXPECT_GT(halves[0], 0);
  EXPECT_EQ(halves[1], 0);
}

} // namespace
} // namespace tensmith::runtime
