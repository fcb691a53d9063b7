// The cost model of contractions: chooses the register tile and the cache blocks.
//
// It takes a core to do two vector multiply-adds and two loads in a cycle, with a latency of four.
#pragma once

#include "plan/Kernel.h"

namespace tensmith::plan {

/// About what one core draws from main memory.
inline constexpr double kStreamedBytesPerCycle = 5;

inline constexpr int64_t kMostVectors = 8;
inline int64_t widestPanel(const Target& target) { return kMostVectors * target.lanes(); }

/// The sums that one register holds.
inline int64_t sumLanes(const Target& target, DType sum) { return target.vectorBytes / sizeOf(sum); }

/// Sets the contraction's rows, columns and lineAxes for these row axes and columns. Returns the cycles that it takes.
/// The panels have from `least` to `most` columns, if the registers allow it.
double chooseTile(Contraction& contraction, ShapeRef rowAxes, int64_t columns, const Target& target, int64_t least = 0,
                  int64_t most = INT64_MAX);

/// The cycles of the product with vectors along the depth, which it sets up.
double chooseDotTile(Contraction& contraction, ShapeRef rowAxes, int64_t columns, const Target& target);

/// Sets blockTiles and prefetch, given the bytes of one row of the input and of one column of the weights.
void chooseBlocks(Contraction& contraction, int64_t tiles, int64_t rowBytes, int64_t columnBytes, const Target& target);

} // namespace tensmith::plan
