// The one place where quantised types become plain integers with explicit rescales. See docs/quantization.md.
#pragma once

#include "passes/Pass.h"

namespace tensmith::passes {

/// Replaces the quantised composites that have integer arithmetic of their own; the others mean their decomposition.
void lowerQuantizedComposites(mlir::ModuleOp module, const Options& options);

/// Lowers every op on quantised types, and then gives all values and signatures their stored types.
void lowerQuantized(mlir::ModuleOp module, const Options& options);

/// Replaces each costly elementwise formula from one 8-bit tensor to another by one hub.lookup.
void mergeIntoLookups(mlir::ModuleOp module, const Options& options);

} // namespace tensmith::passes
