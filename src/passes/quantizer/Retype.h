// Rewrites a float module in the types that were chosen for it.
#pragma once

#include "passes/quantizer/Scales.h"

namespace tensmith::passes {

/// `grids` has an entry for every activation of the chosen ops. Leaves the float constants behind, dead.
void retype(mlir::ModuleOp module, const Recipe& recipe, const Choice& choice, const Grids& grids,
            const Observations& observations);

/// Makes the weights of the ops that are not `kept` f16 or, for the dynamic-range form, int8.
void narrowWeights(mlir::ModuleOp module, const Recipe& recipe, const llvm::DenseSet<mlir::Operation*>& kept);

} // namespace tensmith::passes
