// Where a buffer lies in the arena, and when.
#pragma once

#include <cstdint>
#include <vector>

namespace tensmith::plan {

/// Time counts the steps that a profile lists.
struct ArenaUse {
  int64_t offset = 0, bytes = 0;
  /// The steps from which and up to which its memory is its own.
  int64_t first = 0, last = 0;
  /// The steps that read or write it.
  std::vector<int64_t> users;
};

} // namespace tensmith::plan
