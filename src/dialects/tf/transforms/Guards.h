// The conditions under which each node of a graph without frames runs.
//
// A Switch gives its value on one output, and leaves the others dead. A node with a dead input is dead too, except that
// a Merge needs only one that is alive. So a node runs if a set of choices holds, which is its guard.
#pragma once

#include "dialects/tf/transforms/Dataflow.h"

namespace tensmith::tf {

/// That a selector, which is a predicate or an index, picks one output of its Switches.
struct Choice {
  int selector, branch;
  auto operator<=>(const Choice&) const = default;
};

class Guard {
public:
  /// In the order of their selectors.
  llvm::ArrayRef<Choice> choices() const { return choices_; }
  /// Whether it makes two choices with one selector, and so never holds.
  bool isImpossible() const;
  bool implies(const Guard& other) const { return std::ranges::includes(choices_, other.choices_); }
  bool decides(int selector) const;

  Guard with(Choice choice) const;
  /// The choices that either makes, and those that both make.
  Guard operator|(const Guard& other) const;
  Guard operator&(const Guard& other) const;

private:
  llvm::SmallVector<Choice, 2> choices_;
};

struct Selector {
  mlir::Value value;
  int branches;
  bool isPredicate;
};

inline bool isSwitch(mlir::Operation* node) { return is(node, kSwitch) || is(node, kSwitchN); }

class Guards {
public:
  explicit Guards(mlir::Operation* graph);

  const Guard& of(mlir::Operation* node) const { return guards_.at(node); }
  Guard of(mlir::Value value) const;
  /// Whatever decides if a selector is computed has a lower number than that selector.
  const Selector& selector(int number) const { return selectors_[number]; }

private:
  Guard guardFor(mlir::Operation* node) const;
  void noteSwitch(mlir::Operation* node);

  llvm::DenseMap<mlir::Operation*, Guard> guards_;
  std::vector<Selector> selectors_;
  llvm::DenseMap<mlir::Value, int> numbers_;
  llvm::DenseMap<mlir::Operation*, int> selectorOfSwitch_;
};

} // namespace tensmith::tf
