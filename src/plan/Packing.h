// Rearranges constants, at compile time, into the order in which kernels read them.
#pragma once

#include "plan/Kernel.h"
#include "plan/View.h"
#include "support/Tensor.h"

namespace tensmith::plan {

/// The elements that `view` names in `buffer`. A dense view shares the buffer's storage.
Tensor densify(const Tensor& buffer, const View& view);

/// From [batch, column, run, depth] to [batch][panel][run][step][column][pack], where a step is `pack` positions of the
/// depth. Zeros fill up the last step of a run, and the last panel to a multiple of `lanes`.
Tensor packPanels(const Tensor& weights, const Pieces& columns, int64_t lanes, int64_t pack);

/// From an f32 filter [O, 3, 3, C] to its values at the transform's points, [point, O, C].
Tensor winogradWeights(const Tensor& filter, const WinogradTransform& transform);

/// The operand of a Table node, for the table of a hub.lookup whose input has the 8-bit type `index`.
Tensor shuffleTable(const Tensor& table, DType index, Architecture architecture);

} // namespace tensmith::plan
