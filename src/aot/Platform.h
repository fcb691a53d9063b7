// The system and the processors that an object is made for, from the flags that name them.
#pragma once

#include "runtime/carried/Processor.h"
#include "target/Target.h"

#include <vector>

namespace tensmith::aot {

struct PlatformOptions {
  /// A triple, or a short name such as "ios" or "wasm32"; empty for this machine.
  std::string target;
  /// LLVM's names, or "native". If there is none: this machine's without a `target`, or else the target's oldest.
  std::vector<std::string> cpus;
  /// As in "+avx2,-fma".
  std::string features;
  bool compact = false;
};

/// An optional part of an instruction set, and where a processor says that it has it.
struct Feature {
  const char* name;
  runtime::FeatureWord word;
  uint32_t mask;
};

struct Platform {
  struct Level {
    std::string cpu;
    /// Where features can be checked, it has only those that are.
    Target target;
    std::vector<const Feature*> required;
  };

  /// From the best down.
  std::vector<Level> levels;
  /// What runs before the processor has been asked.
  Target base;
  bool hasPthreads = false;
  bool isElf = false;

  /// Throws for unknown names, and for choices that do not go together.
  static Platform of(const PlatformOptions& options);
};

} // namespace tensmith::aot
