// The passes that every model needs, and that run between the others.
#pragma once

#include "passes/Pass.h"

namespace tensmith::passes {

/// Replaces every func.call by its callee's body, and drops the private functions other than the initialiser.
void inlineCalls(mlir::ModuleOp module, const Options& options = {});
/// Replaces every hub.composite by its decomposition.
void inlineComposites(mlir::ModuleOp module, const Options& options = {});
void removeLabels(mlir::ModuleOp module, const Options& options = {});

/// In each public function: infers shapes, evaluates ops on constants, takes the branch of a constant condition, and
/// reads from outside a loop what it carries unchanged.
void inferAndFold(mlir::ModuleOp module, const Options& options);

/// Merges equal ops, moves constants out of loops and branches, and removes dead code.
void clean(mlir::ModuleOp module, const Options& options = {});

enum class OpaqueOps : uint8_t { Keep, KeepIfUsed };

/// Removes the ops, carried values and results of branches on which no result and no effect depends.
void removeDeadCode(mlir::ModuleOp module, OpaqueOps opaque = OpaqueOps::Keep);

} // namespace tensmith::passes
