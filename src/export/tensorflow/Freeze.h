// Makes a SavedModel's signature fit for a GraphDef, which has no checkpoint and no init op.
#pragma once

#include "passes/Pipeline.h"

namespace tensmith::exporter {

/// Leaves only the first public function of a module of plain tf ops, with its calls inlined, its variables replaced
/// by their `values`, and its inputs and outputs named by their keys. Throws if it needs any other state.
void freeze(mlir::ModuleOp module, llvm::ArrayRef<passes::Variable> values);

} // namespace tensmith::exporter
