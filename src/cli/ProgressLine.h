// Shows the stages of long work in one line of the terminal.
#pragma once

#include "support/Stage.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace tensmith::cli {

/// Watches the stages while it exists, if standard error is a terminal. The line is gone whenever no stage is open, so
/// that what a command then prints, or the error that ended its stages, starts on an empty line.
class ProgressLine : private Stage::Watcher {
public:
  ProgressLine();
  ~ProgressLine() override;

  /// Safe in a signal handler.
  static void erase();

private:
  using Clock = std::chrono::steady_clock;

  void begin(const Stage& stage) override;
  void end(const Stage& stage) override;
  void tick();
  void draw();
  bool isOverdue() const;

  Clock::time_point start_ = Clock::now();
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<const Stage*> stages_;
  bool finished_ = false;
  std::thread ticker_;
};

} // namespace tensmith::cli
