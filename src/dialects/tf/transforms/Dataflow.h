// What the transforms share: the order of a graph's nodes, and the two halves of giving a graph structure.
#pragma once

#include "dialects/hub/Nodes.h"
#include "dialects/tf/Executor.h"

namespace tensmith::tf {

using Ops = llvm::SmallVector<mlir::Operation*>;
using Values = llvm::SmallVector<mlir::Value>;

/// The ops under `root` that have this full name, inner ones first.
Ops opsNamed(mlir::Operation* root, llvm::StringRef name);

/// The operands of `op`, and what its regions use from outside it.
llvm::SmallSetVector<mlir::Value, 4> inputsOf(mlir::Operation* op);
/// The ops of its own block that give those.
Ops producersOf(mlir::Operation* op);
/// `roots` and the ops that they depend on through ops which `includes` accepts, each after its inputs. Otherwise they
/// keep the order of `roots`. Throws on a cycle.
Ops withAncestors(llvm::ArrayRef<mlir::Operation*> roots, llvm::function_ref<bool(mlir::Operation*)> includes);

/// The input of an island that wraps an Identity; null for any other value.
mlir::Value identityInput(mlir::Value value);
/// Whether the node is an island with effects.
inline bool nodeHasEffects(mlir::Operation* node) { return is(node, kIsland) && hasEffects(node); }

/// The value itself if it has that type; otherwise a tf.Cast, which changes only how much of the shape is known.
mlir::Value castTo(mlir::OpBuilder& builder, mlir::Value value, mlir::Type type);

template <class... Arguments>
[[noreturn]] void failAt(mlir::Operation* op, const char* pattern, Arguments&&... arguments) {
  throw hub::NodeError(hub::describeNode(op) + ": " + format(pattern, std::forward<Arguments>(arguments)...));
}

/// Replaces each frame by an island that holds a tf.WhileRegion, whose two regions are graphs again.
void structureLoops(mlir::Operation* graph);
/// Replaces a graph without frames by plain ops.
void structureBranches(mlir::Operation* graph);

} // namespace tensmith::tf
