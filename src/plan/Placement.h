// Where the values of one block lie in memory. A value is written straight to where it is needed if it can be: into a
// result, a concatenation, or the buffer that a loop carries.
#pragma once

#include "plan/Groups.h"
#include "plan/Schedule.h"

namespace tensmith::plan {

class Placement {
public:
  /// The terminator's operands must end up in `targets`, unless there are none. `outer` has the values from around.
  Placement(Schedule& schedule, mlir::Block& block, const Grouping& grouping, llvm::ArrayRef<View> targets,
            Placement* outer);

  /// An argument that lies in one of the targets may be overwritten once it is dead.
  void bindArguments(llvm::ArrayRef<View> arguments);
  /// Steps from now on belong to this group.
  void advanceTo(int group) { now_ = group; }

  /// May append a copy, for a reshape that strides cannot express.
  View viewOf(mlir::Value value);
  /// Memory for a value that is about to be written.
  View allocate(mlir::Value value);
  /// Memory for `result` that starts with the content of `source`: the same memory, if nothing else will read it.
  View takeOver(mlir::OpOperand& source, mlir::Value result);
  /// Copies the terminator's operands to their targets, where they are not there yet.
  void deliver();

private:
  void wish(mlir::Value value, const View& view) { wishes_.try_emplace(value, view); }
  /// Passes the wish for the op's result on to its operands.
  void propagateWish(mlir::Operation* op);
  View resolveView(mlir::Operation* op);
  View settle(mlir::Value value, const View& view);
  bool isOnlyReader(mlir::OpOperand& source);

  Schedule& schedule_;
  mlir::Block& block_;
  const Grouping& grouping_;
  llvm::SmallVector<View> targets_;
  Placement* outer_;
  int now_ = 0;
  llvm::DenseMap<mlir::Value, View> views_, wishes_;
  /// For each buffer that this block may write, the last group that reads anything in it.
  llvm::DenseMap<int, int> readUntil_;
  /// For a carried buffer, the last group that needs what came in it. Wishes for it are refused until then.
  llvm::DenseMap<int, int> occupiedUntil_;
};

} // namespace tensmith::plan
