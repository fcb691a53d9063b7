// What a prepared entry point consists of, and where its runs spent their time.
#pragma once

#include "loader/Executable.h"

namespace tensmith::driver {

/// The times and counts are zeros unless Options::profile is set.
struct Profile {
  struct Kernel {
    codegen::KernelSummary summary;
    loader::KernelTime time;
  };
  struct InterpretedOp {
    /// The source node and its op; without one, `node` is empty and `kind` is the hub's op.
    std::string node, kind;
    loader::KernelTime time;
    /// As those of a kernel.
    std::vector<std::string> layers;
  };

  std::vector<Kernel> kernels;
  std::vector<InterpretedOp> interpreted;
  int64_t arenaBytes = 0;
  int64_t weightBytes = 0;
  /// Only with Options::profile. The arenas of several clusters lie one after the other; steps are `kernels`.
  std::vector<plan::ArenaUse> arena;
  /// The layers that will be compiled when a run has found their shapes.
  std::vector<std::string> deferred;
};

} // namespace tensmith::driver
