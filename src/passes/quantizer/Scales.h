// Gives a grid to each activation. Tensors that TFLite wants on one scale form a group, whose range covers what the
// ops outside it read.
#pragma once

#include "passes/quantizer/Choice.h"
#include "passes/quantizer/Distribution.h"

#include <llvm/ADT/IntEqClasses.h>

namespace tensmith::passes {

using Observations = llvm::DenseMap<mlir::Value, Distribution>;
using Grids = llvm::DenseMap<mlir::Value, Grid>;

class Scales {
public:
  /// `stated` holds the ranges that the user fixed. Throws for one that a kernel rules out.
  Scales(const Choice& choice, const Recipe& recipe, const llvm::MapVector<mlir::Value, Interval>& stated);

  /// The values that calibration has to watch.
  std::vector<mlir::Value> watched() const;

  /// Has no entry for a value whose range is not known. Call it once.
  Grids solve(const Observations& observations);

private:
  struct Group {
    /// Those of the user, of FakeQuant ops and of kernels.
    std::optional<Grid> pinned;
    /// The members that something outside the group reads, and the part of each one's range that matters there.
    llvm::MapVector<mlir::Value, Interval> read;
    int64_t readers = 0;
    /// Whether none of its values may be clipped.
    bool exact = false;
    bool isCell = false;
    /// What is known of its values.
    std::optional<Interval> range;
    std::vector<Distribution::Bin> bins;
    bool finite = true;

    void cover(Interval interval) { range = range.value_or(interval).hull(interval); }
  };

  Group& groupOf(mlir::Value value);
  void unite(mlir::Value a, mlir::Value b);
  void tieResults();
  void pin(const llvm::MapVector<mlir::Value, Interval>& stated);
  void noteReaders();
  void joinSoleReaders();
  void measure(Group& group, const Observations& observations) const;
  void joinSimilar();
  std::optional<Grid> gridOf(const Group& group) const;
  void coarsen(mlir::Value value, double leastScale);

  /// Offers each operand that is not a constant and has one of these ties.
  void forEachActivation(llvm::ArrayRef<Tie> ties, llvm::function_ref<void(const Activation&)> visit);

  const Choice& choice_;
  const Recipe& recipe_;
  llvm::MapVector<mlir::Value, unsigned> numbers_;
  llvm::IntEqClasses classes_;
  /// By number; only that of a class's leader counts.
  std::vector<Group> groups_;
};

} // namespace tensmith::passes
