// Stresses the thread pool for ThreadSanitizer. The tasks touch plain memory that other threads wrote in the call
// before, so any hand-over that does not order memory is reported as a race.
#include "runtime/ThreadPool.h"

#include <chrono>
#include <cstdio>
#include <numeric>
#include <random>
#include <string_view>
#include <thread>

namespace tensmith::runtime {
namespace {

/// Each item reads the far end of what the last call wrote, and so mostly another thread's work.
struct Layer {
  const std::vector<int64_t>& input;
  std::vector<int64_t>& output;
  /// Shared without a lock, to show that a race is seen.
  int64_t* unguarded;

  static void compute(void* self, intptr_t begin, intptr_t end) {
    const auto& [input, output, unguarded] = *static_cast<Layer*>(self);
    for (intptr_t item = begin; item < end; ++item) output[item] = input.end()[-1 - item] + 1;
    if (unguarded != nullptr) ++*unguarded;
    // On a machine with few cores, this lets the workers in.
    if (begin % 3 == 0) std::this_thread::yield();
  }
};

/// Runs calls of every size, with pauses that are short enough for workers to spin and long enough for them to sleep.
bool computesRightly(int64_t threads, int64_t calls, bool races) {
  std::mt19937 random(threads + calls);
  ThreadPool pool(threads);
  Frame frame{};
  pool.serve(frame);
  int64_t unguarded = 0;
  std::vector<int64_t> values(300), next(values.size());
  for (int64_t call = 0; call < calls; ++call) {
    const auto count = static_cast<intptr_t>(random() % (call % 2 == 0 ? 2 * threads : values.size()));
    const int64_t wanted = std::accumulate(values.end() - count, values.end(), int64_t{count});
    Layer layer{values, next, races ? &unguarded : nullptr};
    frame.parallelFor(frame.pool, Layer::compute, &layer, count);
    if (std::accumulate(next.begin(), next.begin() + count, int64_t{0}) != wanted) return false;
    values.swap(next);
    if (call % 200 == 199) std::this_thread::sleep_for(std::chrono::milliseconds(40));
  }
  return true;
}

} // namespace
} // namespace tensmith::runtime

int main(int argc, char** argv) {
  using tensmith::runtime::computesRightly;
  const bool races = argc > 1 && std::string_view(argv[1]) == "--race";
  bool right = true;
  for (const int64_t threads : {2, 3, 8}) right = right && computesRightly(threads, 600, races);
  // Pools that end while their workers start or spin, beside another pool.
  bool otherRight = false;
  std::thread other([&] { otherRight = computesRightly(2, 400, races); });
  for (int64_t calls = 0; calls < 40; ++calls) right = right && computesRightly(4, calls % 4, races);
  other.join();
  if (!right || !otherRight) std::puts("an item was not done");
  return right && otherRight ? 0 : 1;
}
