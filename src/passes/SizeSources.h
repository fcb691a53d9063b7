// Where the values that decide shapes come from.
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace tensmith::passes {

/// Follows each size operand back through the arithmetic of small tensors, and gives the values at which that ends:
/// arguments, and results that depend on data. Constants and the dimensions of tensors are left out.
llvm::DenseSet<mlir::Value> sizeSources(mlir::func::FuncOp function);

} // namespace tensmith::passes
