// Turns Fourier transforms into matrix products, which are compiled.
#pragma once

#include "passes/Pass.h"

namespace tensmith::passes {

/// Expands each hub.rfft of static shape whose matrices stay within a few megabytes.
void expandFourier(mlir::ModuleOp module, const Options& options);

} // namespace tensmith::passes
