// One request for gradients, worked out.
#pragma once

#include "import/Gradients.h"

namespace tensmith::passes::gradient {

/// Builds the results of an op from import::askForGradients just before it, and leaves the op. A gradient is null if
/// nothing depends on its value. Composites and recurrent layers on the way become plain ops.
import::Values gradientsFor(hub::OpaqueOp request);

/// Replaces each composite from import::watch by the value that it watches.
void removeWatches(mlir::ModuleOp module);

} // namespace tensmith::passes::gradient
