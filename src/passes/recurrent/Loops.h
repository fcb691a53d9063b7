// What can be told of a hub.while from its structure: its counters, how often it runs, and which step an index means.
#pragma once

#include "dialects/hub/CoreOps.h"

#include <optional>

namespace tensmith::passes {

/// An integer as `base + offset`. A constant has no base.
struct Position {
  mlir::Value base;
  int64_t offset = 0;

  bool operator==(const Position&) const = default;
};

/// The elements of a small integer tensor, seen through reshapes, widening casts, slices, concatenations and added
/// constants. Empty if an element cannot be told apart from the others.
llvm::SmallVector<Position> positionsIn(mlir::Value value);

mlir::Value withoutReshapes(mlir::Value value);

/// Whether the rank is known, and at most one dimension is free: the batch.
bool isStaticButForBatch(mlir::Value value);

/// A read of one step from a sequence that the loop does not change.
struct StepRead {
  mlir::Value sequence;
  int64_t axis;
  /// The position on that axis of the loop's first step.
  int64_t first;
};

/// A loop that runs while counters, which start at constants and grow by 1, are below constants.
class CountedLoop {
public:
  /// Also nullopt for a loop that never runs its body.
  static std::optional<CountedLoop> of(hub::WhileOp op);

  hub::WhileOp op() const { return op_; }
  int64_t trips() const { return trips_; }
  mlir::Block& body() const { return op().getBody().front(); }
  /// The value that the body gives to a carried one.
  mlir::Value next(unsigned index) const { return body().getTerminator()->getOperand(index); }

  bool isInvariant(mlir::Value value) const;
  /// If the position is `first` in the first turn and one more in each next one, `first`.
  std::optional<int64_t> firstOf(Position position) const;
  /// If `value` holds the elements of one step of a sequence, which is known to have every step that is read.
  std::optional<StepRead> stepReadBy(mlir::Value value) const;

private:
  explicit CountedLoop(hub::WhileOp op) : op_(op) {}
  std::optional<int64_t> tripsWhile(mlir::Value condition, int depth) const;

  hub::WhileOp op_;
  int64_t trips_ = 0;
};

/// The counted loops of a module, the inner ones first.
std::vector<CountedLoop> countedLoops(mlir::ModuleOp module);

} // namespace tensmith::passes
