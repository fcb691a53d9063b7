// How a float model is to be quantised.
#pragma once

#include "support/DType.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

namespace tensmith::passes {

enum class Scheme : uint8_t { None, F16, Dynamic, Int8, Int16x8 };

/// Real numbers from `low` to `high`.
struct Interval {
  double low = 0, high = 0;

  double width() const { return high - low; }
  Interval hull(const Interval& other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
  double hold(double value) const { return std::min(std::max(value, low), high); }
};

struct NamedInterval {
  std::string name;
  Interval interval;
};

struct Recipe {
  Scheme scheme = Scheme::None;
  /// What the model's float inputs and outputs become: F32; I8 or U8 for Int8; I16 for Int16x8.
  DType inputType = DType::F32;
  DType outputType = DType::F32;
  /// Patterns for the names or kinds of the layers that stay in float.
  std::vector<std::string> keepFloat;
  /// Ranges of tensors, which win over FakeQuant ops and calibration.
  std::vector<NamedInterval> ranges;
  /// The range of each tensor that gets none in any other way.
  std::optional<Interval> defaultRange;
  /// Whether weights have a scale for each output channel. Older runtimes take none for dense layers.
  bool perChannel = true;
  bool perChannelDense = true;
  /// Whether rare values are clipped where that lowers the squared error, and biases make up for rounded weights.
  bool refine = true;

  bool quantizesActivations() const { return scheme == Scheme::Int8 || scheme == Scheme::Int16x8; }
};

} // namespace tensmith::passes
