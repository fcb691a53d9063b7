// Makes shapes static by trusting what the model's file declares, and checking it in each run.
#pragma once

#include <mlir/IR/BuiltinOps.h>

namespace tensmith::aot {

/// Gives a reshape, broadcast, slice, resize or transposed convolution the sizes of its declared result, in place of
/// those that it computes. The module is specialised.
void assumeDeclaredShapes(mlir::ModuleOp module);

} // namespace tensmith::aot
