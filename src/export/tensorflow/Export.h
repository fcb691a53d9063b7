// From the hub to the tf dialect. See docs/convert.md.
#pragma once

#include "export/Prepare.h"

namespace tensmith::exporter {

/// The composites that toTensorflow wants whole.
bool staysWholeForTensorflow(hub::CompositeOp composite);

/// Turns a module from gather() and optimize() into a tf module in place. Throws an error that lists the ops that
/// TensorFlow lacks.
void toTensorflow(mlir::ModuleOp module, const passes::Options& options);

} // namespace tensmith::exporter
