// Clusters the ops of a block into maximal groups without cycles, and moves a group into a function.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>

#include <vector>

namespace tensmith::passes {

struct Group {
  int kind;
  /// In the order of the block.
  std::vector<mlir::Operation*> ops;
};

/// Groups the ops of `block` by their kind, a number below `kinds`, and reorders the block so that each group is one
/// run of it. Constants and the terminator join no group, and ops with effects keep their order.
///
/// The kinds take turns, and each turn takes every op of its kind whose operands are ready. So a group depends only on
/// earlier ones, and with two kinds, any two groups of one kind have a path between them through the other kind.
std::vector<Group> groupOps(mlir::Block& block, int kinds, llvm::function_ref<int(mlir::Operation*)> kindOf);

/// Replaces a run of ops by a call of a new private function, which gets its own copy of each constant. Its arguments
/// and its results are distinct values. `name` gains a number if it is taken.
mlir::func::FuncOp outline(llvm::ArrayRef<mlir::Operation*> ops, llvm::StringRef name, mlir::SymbolTable& symbols);

} // namespace tensmith::passes
