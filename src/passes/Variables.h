// Turns variables into plain values.
#pragma once

#include "passes/Pipeline.h"

#include <llvm/ADT/MapVector.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace tensmith::passes {

/// The value that each variable holds, by its name.
using Bindings = llvm::MapVector<mlir::StringAttr, mlir::Value>;

/// The variables that ops under `root` read or assign, in the order of their first use.
std::vector<mlir::StringAttr> variablesUsedIn(mlir::Operation* root);

/// Removes the reads and assignments of a function without calls; loops and branches carry what they assign.
/// `bindings` holds the values at the function's start, and afterwards those at its end. Shapes are left to be
/// inferred.
void threadVariables(mlir::func::FuncOp function, Bindings& bindings);

/// The variables that some signature assigns.
llvm::DenseSet<mlir::StringAttr> changingVariables(mlir::ModuleOp module);

/// Of two variables with one name, the later counts.
llvm::StringMap<Tensor> valuesByName(llvm::ArrayRef<Variable> state);

} // namespace tensmith::passes
