// Arithmetic on the 16-bit floats means the same in f32, rounded after each op.
#pragma once

#include "dialects/hub/Builder.h"

namespace tensmith::hub {

/// What replaces the first result of the op in that form; the uses of any others are moved. Null unless the op computes
/// on 16-bit floats. `fold` is given the cast of each constant, and returns what to use instead.
mlir::Value inFloat32(Builder& builder, mlir::Operation* op,
                      llvm::function_ref<mlir::Value(mlir::Value)> fold = nullptr);

} // namespace tensmith::hub
