// Where a free dimension inside a loop comes from, so that a list can be laid out before the loop that fills it.
#pragma once

#include "dialects/hub/CoreOps.h"

#include <optional>

namespace tensmith::import::flow {

struct Dimension {
  mlir::Value tensor;
  int64_t axis;
};

/// A dimension from before `loop` that `inside` equals in every turn. `next` gives what the body makes of each of its
/// arguments. Free dimensions that meet in an elementwise op are taken to be equal, so the answer must be checked
/// when the model runs.
std::optional<Dimension> dimensionBefore(hub::WhileOp loop, const llvm::DenseMap<mlir::Value, mlir::Value>& next,
                                         Dimension inside);

} // namespace tensmith::import::flow
