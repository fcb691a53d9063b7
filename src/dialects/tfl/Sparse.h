// The meaning of tfl.sparse_constant.
//
// Axis block_map[i] is cut into blocks, whose inner position is the further axis rank + i. The values are the leaves
// of a tree whose level i walks axis traversal_order[i]. A level is a dictionary: it has either a `size`, and all
// those children under every node, or `segments` and `indices`, and the children indices[segments[n]:segments[n + 1]]
// under its node n.
#pragma once

#include "dialects/tfl/Dialect.h"

namespace tensmith::tfl {

/// Elements that are left out are stored zeros. Throws if the parts do not fit one another or the shape.
Tensor densify(SparseConstantOp op);

} // namespace tensmith::tfl
