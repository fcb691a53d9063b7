// Decides which ops of a block share a kernel, and the order in which the kernels run.
#pragma once

#include "dialects/hub/CoreOps.h"
#include "plan/Settings.h"

#include <llvm/ADT/DenseMap.h>

namespace tensmith::plan {

/// Whether the op only names its first operand's elements in another way.
bool isView(mlir::Operation* op);
/// Whether the op looks 8-bit values up in a constant table of 8-bit values, which byte shuffles can do.
bool isByteLookup(mlir::Operation* op);

struct Group {
  /// The op that decides the kind of kernel; null for a plain map.
  mlir::Operation* anchor = nullptr;
  /// Pointwise ops of the shape of the anchor's result, or of its input for a reduction's `prologue`.
  llvm::SmallVector<mlir::Operation*> prologue, members;

  llvm::SmallVector<mlir::Operation*> ops() const;
  ShapeRef shape() const;
};

/// Views and constants belong to no group.
class Grouping {
public:
  Grouping(mlir::Block& block, const Settings& settings);

  llvm::ArrayRef<Group> groups() const { return groups_; }
  /// Whether anything but the other pointwise ops of its own loop reads the value.
  bool isStored(mlir::Value value) const;
  /// The value whose memory `value` is a view of.
  mlir::Value rootOf(mlir::Value value) const;
  /// The last group that reads the memory of `value`: their count for the terminator, and -1 for none.
  int lastReader(mlir::Value value) const { return lastReaders_.lookup_or(rootOf(value), -1); }

private:
  using Tree = llvm::SmallVector<mlir::Operation*>;

  bool waitsForUser(mlir::Operation* op);
  Tree treeOf(mlir::Operation* root) const;
  /// The group in whose loop the tree can run, or -1.
  int hostFor(const Tree& tree) const;
  void addTree(mlir::Operation* root);
  void addAnchor(mlir::Operation* anchor);
  void noteReads(mlir::Operation* op, int reader);

  bool fuses_;
  std::vector<Group> groups_;
  llvm::DenseMap<mlir::Operation*, int> groupOf_;
  /// The pointwise ops that run wherever their one user does, and the sizes of their trees.
  llvm::DenseMap<mlir::Operation*, int> waiting_;
  llvm::DenseMap<mlir::Value, int> lastReaders_;
  /// Those of the views that have been asked about, so that a chain is followed once.
  mutable llvm::DenseMap<mlir::Value, mlir::Value> roots_;
};

} // namespace tensmith::plan
