// The few edits of IR that passes are made of.
#pragma once

#include "dialects/hub/Builder.h"
#include "dialects/hub/Nodes.h"
#include "dialects/hub/Types.h"

#include <vector>

namespace tensmith::passes {

using Values = llvm::SmallVector<mlir::Value>;

/// The ops of one type under `root` in the order of the program, each after those in its regions.
template <class Op = mlir::Operation*>
std::vector<Op> opsIn(mlir::Operation* root) {
  std::vector<Op> ops;
  root->walk([&](Op op) { ops.push_back(op); });
  return ops;
}

/// Erases `op` if it has no uses and no effects, and then likewise the ops that only it used.
void eraseIfDead(mlir::Operation* op);

/// Offers each op of one type to `rewrite(op, builder)`, which returns the value that replaces it, or null. What
/// becomes dead is erased at once, so later rewrites count uses rightly. New ops are not offered.
template <class Op, class Rewrite>
void rewriteEach(mlir::Operation* root, Rewrite rewrite) {
  for (Op op : opsIn<Op>(root)) {
    hub::Builder builder(op);
    const mlir::Value replacement = hub::atNode(op, [&]() -> mlir::Value { return rewrite(op, builder); });
    if (!replacement) continue;
    op->getResult(0).replaceAllUsesWith(replacement);
    eraseIfDead(op);
  }
}

/// Gives each use of `from` the matching value of `to`, through a bitcast where their quantised types differ.
void forward(hub::Builder& builder, mlir::ValueRange from, mlir::ValueRange to);

/// Replaces `op` by the ops of `region`, which are moved, and whose arguments become `arguments`.
void replaceByRegion(mlir::Operation* op, mlir::Region& region, mlir::ValueRange arguments);

/// An op like `op`, just before it, that takes over its regions. The caller moves the uses and erases `op`.
mlir::Operation* rebuild(mlir::Operation* op, mlir::ValueRange operands, mlir::TypeRange results);

/// A copy of an op with one result and no regions, on other operands, with its shape inferred again.
mlir::Value withOperands(hub::Builder& builder, mlir::Operation* op, mlir::ValueRange operands);

/// Sets the function's type to those of its arguments and of what it returns.
void updateSignature(mlir::func::FuncOp function);
/// The same for each public function that has a body.
void updateEntries(mlir::ModuleOp module);

/// Whether every operand and result has a static shape.
bool hasStaticShapes(mlir::Operation* op);

/// `value` as seen through any labels.
mlir::Value withoutLabels(mlir::Value value);

/// Whether each turn of the loop leaves the carried value at `index` as it was.
bool isCarriedUnchanged(hub::WhileOp loop, unsigned index);

} // namespace tensmith::passes
