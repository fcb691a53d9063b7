// The loops of LiteRT's text, whose regions a file can only hold as subgraphs.
#pragma once

#include <mlir/IR/BuiltinOps.h>

namespace tensmith::tflite {

/// Leaves each region of a tfl.while as one call of a function. Constants from outside are copied into it, and other
/// values from outside join those that the loop carries.
void outlineLoops(mlir::ModuleOp module);

/// The call that is all that a region does, with its arguments and for its results; null if it does more.
mlir::Operation* onlyCallIn(mlir::Region& region);

} // namespace tensmith::tflite
