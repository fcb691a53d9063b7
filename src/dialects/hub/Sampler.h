// The geometry of hub.resize, with the rounding of TFLite's reference kernels.
#pragma once

#include "dialects/hub/CoreOps.h"

#include <algorithm>
#include <cmath>

namespace tensmith::hub {

/// An output position lies `fraction` of the way from input position `low` to `high`. At an edge the two are equal, and
/// the fraction may be negative.
template <class Fraction>
struct Neighbours {
  int64_t low, high;
  Fraction fraction;
};

/// Where the positions of one output axis fall in the input.
class Sampler {
public:
  /// 1.0 in the fixed-point form.
  static constexpr int64_t kOne = 1 << 10;

  Sampler(ResizeOp op, int64_t input, int64_t output)
      : alignCorners_(op.getAlignCorners()), halfPixel_(op.getHalfPixelCenters()), last_(input - 1),
        from_(alignCorners_ && output > 1 ? input - 1 : input), to_(alignCorners_ && output > 1 ? output - 1 : output) {
  }

  int64_t nearest(int64_t position) const {
    const float at = (static_cast<float>(position) + (halfPixel_ ? 0.5F : 0.0F)) * scale();
    return inside(static_cast<int64_t>(alignCorners_ ? std::round(at) : std::floor(at)));
  }

  Neighbours<float> inFloat(int64_t position) const {
    const auto x = static_cast<float>(position);
    const float at = halfPixel_ ? (x + 0.5F) * scale() - 0.5F : x * scale();
    const int64_t low = inside(static_cast<int64_t>(std::floor(at)));
    return {low, inside(static_cast<int64_t>(std::ceil(at))), at - static_cast<float>(low)};
  }

  Neighbours<int64_t> inFixedPoint(int64_t position) const {
    const int64_t step = (kOne * from_ + to_ / 2) / to_;
    const int64_t at = position * step + (halfPixel_ ? step / 2 - kOne / 2 : 0);
    const int64_t low = inside(at / kOne);
    return {low, inside((at + kOne - 1) / kOne), at - low * kOne};
  }

private:
  float scale() const { return static_cast<float>(from_) / static_cast<float>(to_); }
  int64_t inside(int64_t position) const { return std::clamp<int64_t>(position, 0, last_); }

  bool alignCorners_, halfPixel_;
  int64_t last_, from_, to_;
};

class Builder;

/// The op as gathers at constant positions and the arithmetic between them. Both heights and widths must be known.
mlir::Value expandResize(Builder& builder, ResizeOp resize);

} // namespace tensmith::hub
