// Marks work that may take long, so that a program can show its progress. Nothing here prints.
#pragma once

#include <atomic>
#include <cstdint>

namespace tensmith {

/// Lasts as long as the work does. Stages nest.
class Stage {
public:
  class Watcher {
  public:
    virtual ~Watcher() = default;
    virtual void begin(const Stage& stage) = 0;
    virtual void end(const Stage& stage) = 0;
  };
  /// Only the command line sets one.
  static inline std::atomic<Watcher*> watcher = nullptr;

  /// `name` is a literal such as "compiling". `total` is in any unit, or 0 if the amount of work is not known.
  explicit Stage(const char* name, int64_t total = 0) : name(name), total(total), watcher_(watcher) {
    if (watcher_ != nullptr) watcher_->begin(*this);
  }
  ~Stage() {
    if (watcher_ != nullptr) watcher_->end(*this);
  }
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  const char* const name;
  const int64_t total;
  std::atomic<int64_t> done = 0;

private:
  Watcher* watcher_;
};

} // namespace tensmith
