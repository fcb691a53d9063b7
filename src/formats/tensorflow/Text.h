// The small differences between a tf module as we hold it and as TensorFlow's MLIR text has it.
#pragma once

#include <mlir/IR/BuiltinOps.h>

namespace tensmith::graphdef {

/// After parsing: gives each op a hub::nodeLocation, decodes constants that are TensorProtos, and does
/// tf::lowerGlobals.
void normalizeText(mlir::ModuleOp module);
/// Before printing: encodes the constants of qint types, and puts large constants in line.
void prepareText(mlir::ModuleOp module);

} // namespace tensmith::graphdef
