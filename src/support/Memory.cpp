#include "support/Memory.h"

#include "support/Error.h"

#include <llvm/Support/Path.h>

#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace tensmith {
namespace {

/// Filling this much takes a hundred times as long as looking the limits up.
constexpr int64_t kLeastExamined = int64_t{32} << 20;

/// INT64_MAX if the file is missing, or says "max".
int64_t numberIn(const std::string& path) {
  int64_t number = 0;
  return std::ifstream(path) >> number ? number : INT64_MAX;
}

/// The lowest limit of the process's control group and of those around it.
int64_t groupLimit() {
  int64_t lowest = numberIn("/sys/fs/cgroup/memory/memory.limit_in_bytes");
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);)
    if (llvm::StringRef group = line; group.consume_front("0::"))
      for (; !group.empty(); group = llvm::sys::path::parent_path(group))
        lowest = std::min(lowest, numberIn(format("/sys/fs/cgroup{}/memory.max", group)));
  return lowest;
}

} // namespace

void requireMemory(int64_t bytes, llvm::StringRef purpose, int64_t givenBack) {
  if (bytes < kLeastExamined) return;
  const auto require = [&](int64_t used, int64_t limit, const char* source) {
    if (bytes > limit - used)
      fail("out of memory for {} of {} bytes: {} are in use, and the limit is {} ({})", purpose, bytes, used, limit,
           source);
  };
  int64_t mapped = 0, resident = 0, ofFiles = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> ofFiles;
  const int64_t page = sysconf(_SC_PAGESIZE);
  if (rlimit space{}; getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur < INT64_MAX)
    require(mapped * page, static_cast<int64_t>(space.rlim_cur), "ulimit -v");

  // The pages of files can be dropped and read again.
  const int64_t held = std::max<int64_t>((resident - ofFiles) * page - givenBack, 0);
  struct sysinfo machine{};
  if (sysinfo(&machine) != 0) return;
  const auto memory = static_cast<int64_t>(machine.totalram) * machine.mem_unit;
  const auto swap = static_cast<int64_t>(machine.totalswap) * machine.mem_unit;
  const int64_t group = groupLimit();
  require(held, std::min(group, memory) + swap, group < memory ? "this container's memory" : "this machine's memory");
}

} // namespace tensmith
