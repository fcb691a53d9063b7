// The updates that the interpreter does in place, so that a loop which fills a list does not copy it in every turn.
#pragma once

#include "dialects/hub/CoreOps.h"
#include "support/Tensor.h"

namespace tensmith::reference {

/// The slice updates and scatters that lead from a carried value to its next one, where all else that reads the value
/// copies from it, and does so first. From the second turn on, nothing shares what they are given.
llvm::SmallVector<mlir::Operation*> soleUpdatesIn(hub::WhileOp loop);

/// One of those, on operands that its shape rule has accepted. Returns the first, which nothing else may share.
Tensor overwrite(mlir::Operation* update, llvm::ArrayRef<Tensor> operands);

} // namespace tensmith::reference
