// MLIR text in the tfl dialect, as we print it and as LiteRT's converter does.
#pragma once

#include <mlir/IR/BuiltinOps.h>

namespace tensmith::tflite {

/// Gives a parsed module the form of dialects/tfl/Dialect.h. Throws if it says anything that a file could not.
void normalizeText(mlir::ModuleOp module);

/// The first half of that: LiteRT's constants, regions, types, options and names become ours. It leaves a module that
/// we printed as it is.
void adoptLiteRtForms(mlir::ModuleOp module);

} // namespace tensmith::tflite
