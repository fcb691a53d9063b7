// The names that TensorFlow's text gives the results of ops: %cst, %outputs, %control.
#pragma once

#include <mlir/IR/Dialect.h>

namespace tensmith::tf {

/// Call it once the ops of the dialect are registered.
void nameResults(mlir::Dialect& dialect);

} // namespace tensmith::tf
