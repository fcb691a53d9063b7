// How a model is compiled and run.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace tensmith::driver {

enum class Engine : uint8_t { Jit, Reference };

inline constexpr int64_t kMaxThreads = 256;

/// What to load of a SavedModel.
struct Loading {
  /// Those of one of its graphs; none for the one that serves.
  std::vector<std::string> tags;
  /// The prefix of a checkpoint to restore in place of its own.
  std::string checkpoint;
};

struct Options {
  Loading loading;
  Engine engine = Engine::Jit;
  /// Whether quantised ops rescale in f32, not as TensorFlow's reference kernels do.
  bool fastRounding = false;
  int64_t threads = 1;
  /// When false, arithmetic on constants is left for the run.
  bool fold = true;
  /// One of LLVM's processor names, whose code this host must be able to run; empty for the host's own.
  std::string cpu;
  /// Names from optimizationNames() to switch off.
  std::set<std::string> disabled;
  /// Whether compiled code is read from and written to the disk cache.
  bool cache = true;
  /// Whether runs record the time of each kernel and each interpreted op.
  bool profile = false;
  /// See loader::LoadOptions::guarded. The IR is verified after every pass too.
  bool guarded = false;
  /// A folder that receives the IR after every pass, the plan and the assembly; empty for none.
  std::string dumpFolder;
};

/// Those of the passes and those of the code generator.
std::vector<std::string> optimizationNames();

} // namespace tensmith::driver
