#include "cli/ProgressLine.h"

#include "support/Error.h"

#include <sys/ioctl.h>
#include <unistd.h>

namespace tensmith::cli {
namespace {

constexpr std::chrono::milliseconds kTick{100};
/// A command that is done sooner draws only the stages that have a bar.
constexpr std::chrono::milliseconds kPatience{400};
constexpr llvm::StringLiteral kEraseToEnd = "\x1b[K";

std::atomic<bool> drawn = false;

void send(llvm::StringRef text) { std::ignore = write(STDERR_FILENO, text.data(), text.size()); }

bool canRedraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || llvm::StringRef(terminal) != "dumb");
}

bool isInBackground() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

size_t columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string describe(const Stage* stage) {
  constexpr int64_t kWidth = 20;
  if (stage->total == 0) return stage->name;
  const int64_t percent = 100 * std::min(stage->done.load(), stage->total) / stage->total;
  const int64_t filled = percent * kWidth / 100;
  return format("{} [{}{}] {}%", stage->name, std::string(filled, '#'), std::string(kWidth - filled, '.'), percent);
}

} // namespace

ProgressLine::ProgressLine() {
  if (!canRedraw()) return;
  try {
    ticker_ = std::thread(&ProgressLine::tick, this);
  } catch (const std::system_error&) {
    return;
  }
  Stage::watcher = this;
}

ProgressLine::~ProgressLine() {
  if (!ticker_.joinable()) return;
  Stage::watcher = nullptr;
  {
    const std::scoped_lock lock(mutex_);
    finished_ = true;
  }
  wake_.notify_one();
  ticker_.join();
}

void ProgressLine::erase() {
  if (drawn.exchange(false)) send(kEraseToEnd);
}

void ProgressLine::begin(const Stage& stage) {
  const std::scoped_lock lock(mutex_);
  stages_.push_back(&stage);
  if (stage.total > 0 || (!drawn && isOverdue())) draw();
}

void ProgressLine::end(const Stage& stage) {
  const std::scoped_lock lock(mutex_);
  std::erase(stages_, &stage);
  if (stages_.empty()) erase();
}

void ProgressLine::tick() {
  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, kTick, [this] { return finished_; }))
    if (!stages_.empty() && (drawn || isOverdue())) draw();
}

bool ProgressLine::isOverdue() const { return Clock::now() - start_ >= kPatience; }

/// The cursor goes back to the first column, and a line that would wrap is cut, so one erase() always removes it.
void ProgressLine::draw() {
  if (isInBackground()) return;
  const auto elapsed = Clock::now() - start_;
  const std::string line =
      format("{} {} ({} s)", "|/-\\"[elapsed / kTick % 4], llvm::join(llvm::map_to_vector(stages_, describe), ": "),
             elapsed / std::chrono::seconds(1));
  drawn = true;
  send(line.substr(0, columns() - 1) + kEraseToEnd.str() + "\r");
}

} // namespace tensmith::cli
