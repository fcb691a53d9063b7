// The ops that the runtime does whole: top-k, sorting, running totals and suppression.
#pragma once

#include "plan/Schedule.h"

namespace tensmith::plan {

/// Whether scheduleRoutine takes the op, given that its shapes are static.
bool isRoutine(mlir::Operation* op);

/// There is a view for each operand and each result of the op.
void scheduleRoutine(Schedule& schedule, mlir::Operation* op, llvm::ArrayRef<View> operands,
                     llvm::ArrayRef<View> results);

} // namespace tensmith::plan
