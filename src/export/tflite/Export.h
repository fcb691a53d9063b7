// From the hub to the tfl dialect. See docs/convert.md.
#pragma once

#include "export/Prepare.h"
#include "export/tflite/Options.h"

namespace tensmith::exporter {

/// The composites that toTflite wants whole: those that stand for one TFLite op.
bool isTfliteOp(hub::CompositeOp composite);

/// Turns a module from gather() and optimize(), quantised or not, into a tfl module in place. Tensors take the first
/// name of their input or output, or the last if `namesTensorsLast`. Throws an error that lists the ops that cannot be
/// written.
void toTflite(mlir::ModuleOp module, const TfliteOptions& options, bool namesTensorsLast,
              std::vector<std::string>& warnings);

/// Gives each op of a tfl module its lowest version, and notes the oldest runtime that has them all. Throws an error
/// that lists the ops which `runtime` lacks.
void setVersions(mlir::ModuleOp module, llvm::StringRef runtime);

} // namespace tensmith::exporter
