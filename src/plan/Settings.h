// What a plan is made for.
#pragma once

#include "target/Target.h"

#include <array>
#include <optional>
#include <set>
#include <string>

namespace tensmith::plan {

class WeightStore;

enum class Optimization : uint8_t {
  Fusion,
  Views,
  InPlace,
  Winograd,
  Bands,
  Prefetch,
  OneStepRescale,

  ArenaReuse
};

/// In the order of Optimization.
inline constexpr auto kOptimizationNames = std::to_array<llvm::StringLiteral>(
    {"fusion", "views", "in-place", "winograd", "bands", "prefetch", "one-step-rescale", "arena-reuse"});

struct Settings {
  Target target;
  int64_t threads = 1;
  std::set<std::string> disabled;
  /// Null for a plan that has its weights to itself.
  WeightStore* store = nullptr;
  /// What a band of rows may take, where bands are to make the arena small and not to suit a cache.
  std::optional<int64_t> bandBytes;

  bool allows(Optimization optimization) const {
    return !disabled.contains(kOptimizationNames[static_cast<size_t>(optimization)].str());
  }
};

} // namespace tensmith::plan
