// Where the values that decide shapes come from.
#pragma once

#include "support/Tensor.h"

#include <llvm/ADT/DenseSet.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace tensmith::passes {

/// Follows each size operand back through the arithmetic of small tensors, and gives the values at which that ends:
/// arguments, and results that depend on data. Constants and the dimensions of tensors are left out.
llvm::DenseSet<mlir::Value> sizeSources(mlir::func::FuncOp function);

/// For each argument that is a vector of which some entries decide shapes and others do not: a bit for each that does.
/// Zero for any other argument.
std::vector<uint32_t> decidingEntries(mlir::func::FuncOp entry);
/// Makes those entries of an argument constants, with the values that they have in `value`.
void fixEntries(mlir::BlockArgument argument, uint32_t entries, const Tensor& value);

} // namespace tensmith::passes
