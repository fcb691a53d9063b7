// The layers and tensors that a recipe names.
#pragma once

#include "dialects/hub/CoreOps.h"
#include "passes/quantizer/Recipe.h"

#include <llvm/ADT/DenseSet.h>

namespace tensmith::passes {

/// The ops that one of `patterns` matches, with those that TFLite would fuse them with. A pattern is a glob for a
/// layer's kind, or for a run of whole parts of its name between slashes and semicolons. Throws if one matches none.
llvm::DenseSet<mlir::Operation*> opsMatching(mlir::ModuleOp module, llvm::ArrayRef<std::string> patterns);

/// The float tensors that have this name as an input, an output or a layer's result; one for each signature that has
/// it. Throws if there is none.
llvm::SmallVector<mlir::Value> tensorsNamed(mlir::ModuleOp module, llvm::StringRef name);

/// The name of an input, or of the layer that computes the value.
std::string nameOfTensor(mlir::Value value);

/// Removes the labels. An op without a source node takes the name of its label.
void moveLabelsToLocations(mlir::ModuleOp module);

} // namespace tensmith::passes
