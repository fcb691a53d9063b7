#include "driver/run/Timing.h"

#include "loader/Executable.h"
#include "support/Stage.h"

namespace tensmith::driver {
namespace {

constexpr Seconds kShortestBatch{200e-6};
constexpr Seconds kPeakBudget{0.15};

} // namespace

Timing measure(llvm::function_ref<void(int64_t count)> run, Seconds budget) {
  std::vector<Seconds> samples;
  Seconds spent{0};
  int64_t runs = 0;
  Stage stage("timing", std::llround(budget / Seconds(1e-3)));
  for (int64_t batch = 1; samples.empty() || spent < budget;) {
    const Seconds time = timeOf([&] { run(batch); });
    samples.push_back(time / batch);
    spent += time;
    stage.done = std::llround(spent / Seconds(1e-3));
    runs += batch;
    if (time < kShortestBatch) batch *= 2;
  }
  llvm::sort(samples);
  return {samples[samples.size() / 2], samples.front(), runs};
}

double measurePeak(const Target& target, bool integer) {
  const Stage stage("measuring the peak");
  loader::Executable probe(codegen::compilePeakProbe(target, integer), {});
  probe.run({}, {});
  const Timing timing = measure([&](int64_t count) { probe.repeat(count); }, kPeakBudget);
  return static_cast<double>(probe.kernels().front().operations) / timing.fastest.count();
}

} // namespace tensmith::driver
