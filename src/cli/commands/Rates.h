// The figures that a profile's report and its page share.
#pragma once

#include "driver/run/Timing.h"
#include "driver/source/Profile.h"

namespace tensmith::cli {

/// Relates the times in a profile to one run, and to the processor's peak.
class Rates {
public:
  using Profile = driver::Profile;
  using Seconds = driver::Seconds;

  Rates(const Profile& profile, const Target& target, int64_t threads, int64_t runs)
      : floatPeak(driver::measurePeak(target, /*integer=*/false)),
        integerPeak(driver::measurePeak(target, /*integer=*/true)), threads_(static_cast<double>(threads)),
        runs_(static_cast<double>(runs)) {
    for (const Profile::Kernel& kernel : profile.kernels) total_ += timeOf(kernel.time);
    for (const Profile::InterpretedOp& op : profile.interpreted) total_ += timeOf(op.time);
  }

  Seconds timeOf(const loader::KernelTime& time) const { return time.total / runs_; }
  double shareOf(const loader::KernelTime& time) const { return ratio(timeOf(time), total_); }
  double callsOf(const loader::KernelTime& time) const { return static_cast<double>(time.calls) / runs_; }
  double operationsOf(const Profile::Kernel& kernel) const {
    return static_cast<double>(kernel.summary.operations) * callsOf(kernel.time);
  }
  double gigaflopsOf(const Profile::Kernel& kernel) const {
    return ratio(Seconds(operationsOf(kernel) / 1e9), timeOf(kernel.time));
  }
  double peakShareOf(const Profile::Kernel& kernel) const { return ratio(timeAtPeak(kernel), timeOf(kernel.time)); }
  double peakShareOf(const Profile& profile, Seconds run) const {
    Seconds least{0};
    for (const Profile::Kernel& kernel : profile.kernels) least += timeAtPeak(kernel);
    return ratio(least, run);
  }

  /// Operations a second on one thread.
  double floatPeak, integerPeak;

private:
  static double ratio(Seconds part, Seconds whole) { return whole.count() > 0 ? part / whole : 0; }
  Seconds timeAtPeak(const Profile::Kernel& kernel) const {
    return Seconds(operationsOf(kernel) / (threads_ * (kernel.summary.integer ? integerPeak : floatPeak)));
  }

  double threads_, runs_;
  Seconds total_{0};
};

} // namespace tensmith::cli
