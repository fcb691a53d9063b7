// Reductions of the rows of a tensor by segment, as scatters.
#pragma once

#include "import/Node.h"
#include "import/Sizes.h"

namespace tensmith::import {

/// `ids` has the leading axes of `data`, and names the segment of each of its rows. A segment without members holds 0
/// for a Sum, 1 for a Product, and the lowest or highest finite number for a Max or a Min.
mlir::Value reduceSegments(Builder& builder, hub::Reduce kind, mlir::Value data, mlir::Value ids, const Size& count);
/// One more than the highest of a vector of ids.
Size segmentCount(Builder& builder, mlir::Value ids);

/// The inputs are the data, the ids and the number of segments. Rows with negative ids are dropped.
void importUnsortedSegments(Node& node, hub::Reduce kind);
template <hub::Reduce Kind>
void importUnsortedSegments(Node& node) {
  importUnsortedSegments(node, Kind);
}

} // namespace tensmith::import
