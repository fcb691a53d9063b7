// For each family of kernel: from a draft that has its expression to a tiled, scheduled call.
#pragma once

#include "dialects/hub/Window.h"
#include "plan/Schedule.h"

namespace tensmith::plan {

/// With `ordered`, the points are done in row-major order wherever the offsets of their stores may differ.
void scheduleMap(Schedule& schedule, Draft draft, bool ordered = false);
/// Nothing if the two coincide.
void scheduleCopy(Schedule& schedule, const View& from, const View& to);
View scheduleDenseCopy(Schedule& schedule, const View& from);
/// `view`, or a copy of it if its last axis is not contiguous.
View withContiguousRows(Schedule& schedule, const View& view);

/// The draft's domain is the shape of the input.
void scheduleReduction(Schedule& schedule, Draft draft, Reduction reduction, ShapeRef axes);

/// The factors of a contraction over the domain [batch axes..., row axes..., columns].
struct Factors {
  /// [batch axes..., row axes..., summed axes...], with the last contiguous.
  View input;
  /// [batch axes..., columns, summed axes...]
  View weights;
  /// Broadcasts to the domain.
  std::optional<View> bias;
  int64_t batchAxes = 0;
  DType sum = DType::F32;
  /// Only for an 8-bit input, whose weights and bias are constant.
  int64_t inputZeroPoint = 0;
  /// Whether the rows are a band, whose size may depend on the number of threads.
  bool banded = false;
};

void scheduleContraction(Schedule& schedule, Draft draft, Factors factors);

/// A convolution or a pool over the domain [batch, spatial..., channels].
struct Convolution {
  View input;
  hub::Window window;
  /// [output channels, kernel..., input channels of a group]; a pool has none.
  std::optional<View> filter, bias;
  int64_t groups = 1;
  hub::Fn combine = hub::Fn::Add;
  DType sum = DType::F32;
  int64_t inputZeroPoint = 0;
  /// For integers, the largest tile for which Winograd's algorithm cannot overflow.
  int64_t largestExactTile = 0;
};

/// Only a pool or a depthwise convolution may have padding.
void scheduleConvolution(Schedule& schedule, Draft draft, Convolution convolution);

/// The tile for which Winograd's algorithm is the fastest way, or 0 if it is not.
int64_t winogradTile(Schedule& schedule, const Convolution& convolution);
void scheduleWinograd(Schedule& schedule, const Draft& draft, const Convolution& convolution, int64_t tile);

} // namespace tensmith::plan
