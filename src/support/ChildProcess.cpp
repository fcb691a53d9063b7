// The child's output is followed by the message of its error if it has one, and then by a trailer. The trailer, not the
// exit status, tells that it came through, as a program that has us as a library may reap children itself.
#include "support/ChildProcess.h"

#include "support/Error.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/Errno.h>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>

namespace tensmith {
namespace {

/// The child's processor time: so many seconds, and one more for so many bytes.
constexpr rlim_t kLeastSeconds = 5;
constexpr size_t kBytesPerSecond = size_t{8} << 20;
/// It may last so many times as long on the clock.
constexpr rlim_t kWaitingFactor = 30;
constexpr rlim_t kLeastMemory = rlim_t{256} << 20;

struct Trailer {
  uint64_t outputBytes, totalBytes;
  uint64_t hasError;
};

void limitSelf(ChildLimits limits) {
  const auto lower = [](int resource, rlim_t value) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur < value) return;
    limit = {value, value};
    setrlimit(resource, &limit);
  };
  const rlim_t seconds = kLeastSeconds + limits.inputBytes / kBytesPerSecond;
  lower(RLIMIT_CPU, seconds);
  lower(RLIMIT_CORE, 0);
  // Waiting for a lock that another thread of the parent held at the fork takes no processor time.
  alarm(kWaitingFactor * seconds);
  rlim_t other = 0, dataPages = 0;
  if (std::ifstream("/proc/self/statm") >> other >> other >> other >> other >> other >> dataPages)
    lower(RLIMIT_DATA, dataPages * sysconf(_SC_PAGESIZE) + kLeastMemory + limits.memoryBytes);
}

/// Dies quietly, whatever handlers the parent has.
[[noreturn]] void runChild(ChildLimits limits, llvm::function_ref<void(llvm::raw_ostream&)> work, int pipe) {
  for (const int number :
       {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGPIPE, SIGXCPU, SIGALRM, SIGINT, SIGTERM})
    std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (pipe != STDERR_FILENO) close(STDERR_FILENO);
  limitSelf(limits);
  const auto die = [](void*, const char*, bool) { _exit(1); };
  llvm::remove_fatal_error_handler();
  llvm::install_fatal_error_handler(die);
  llvm::remove_bad_alloc_error_handler();
  llvm::install_bad_alloc_error_handler(die);

  llvm::raw_fd_ostream out(pipe, false);
  Trailer trailer{};
  try {
    work(out);
    trailer.outputBytes = out.tell();
  } catch (const Error& error) {
    trailer = {.outputBytes = out.tell(), .hasError = 1};
    out << error.what();
  } catch (...) {
    _exit(1);
  }
  trailer.totalBytes = out.tell();
  out.write(reinterpret_cast<const char*>(&trailer), sizeof trailer).flush();
  _exit(0);
}

} // namespace

std::optional<std::string> outputOfChild(ChildLimits limits, llvm::function_ref<void(llvm::raw_ostream&)> work) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("no pipe can be made: {}", llvm::sys::StrError());
  const pid_t child = fork();
  if (child == 0) {
    close(ends[0]);
    runChild(limits, work, ends[1]);
  }
  const std::string cause = llvm::sys::StrError();
  close(ends[1]);
  const llvm::scope_exit finish([&] {
    close(ends[0]);
    if (child > 0) llvm::sys::RetryAfterSignal(-1, waitpid, child, nullptr, 0);
  });
  if (child < 0) fail("no process can be started: {}", cause);
  std::string output;
  std::array<char, 1 << 16> block{};
  for (ssize_t count = 0; (count = llvm::sys::RetryAfterSignal(-1, read, ends[0], block.data(), block.size())) > 0;)
    output.append(block.data(), count);

  Trailer trailer{};
  if (output.size() < sizeof trailer) return std::nullopt;
  std::memcpy(&trailer, &output[output.size() - sizeof trailer], sizeof trailer);
  output.resize(output.size() - sizeof trailer);
  if (trailer.totalBytes != output.size() || trailer.outputBytes > output.size()) return std::nullopt;
  if (trailer.hasError != 0) throw Error(output.substr(trailer.outputBytes));
  return output;
}

} // namespace tensmith
