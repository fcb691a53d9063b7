// How a model is compiled and run.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace tensmith {
class MappedFile;
}

namespace tensmith::driver {

enum class Engine : uint8_t { Jit, Reference };

inline constexpr int64_t kMaxThreads = 256;

/// Where a model comes from, besides its path, and what to load of a SavedModel.
struct Loading {
  /// Those of one of its graphs; none for the one that serves.
  std::vector<std::string> tags;
  /// The prefix of a checkpoint to restore in place of its own.
  std::string checkpoint;
  /// If not empty, Source::files of an earlier load, or one file in memory. Nothing is then read from the disk.
  std::vector<std::shared_ptr<const MappedFile>> files;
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
  /// If present, it is handed the compiling that a call turns out to need, and must do it before it returns.
  void (*isolate)(const std::function<void()>& work) = nullptr;
};

/// Those of the passes and those of the code generator.
std::vector<std::string> optimizationNames();

} // namespace tensmith::driver
