// The limits on inlining, for functions of any dialect. A few nested calls can stand for any number of ops, so those
// are counted before any is copied.
#pragma once

#include "support/Limits.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace tensmith::hub {

using Callees = llvm::SmallVector<mlir::func::FuncOp, 2>;

/// The functions that the attributes of `op` name. Those that are missing are left out.
Callees calleesOf(mlir::Operation* op, const mlir::SymbolTable& symbols);

class InliningBudget {
public:
  /// Counts a function that is to be inlined, and throws past kMaxCallDepth or kMaxInlinedOps. Recursion adds nothing
  /// to the count, and is left to the caller.
  void admit(mlir::func::FuncOp function, llvm::function_ref<Callees(mlir::Operation*)> callees);
  /// Notes that one op is imported. Throws once that has happened far more often than there are ops.
  void spend();

private:
  struct Extent {
    double ops = 0;
    int64_t depth = 0;
  };

  Extent measure(mlir::Region& root, llvm::function_ref<Callees(mlir::Operation*)> callees);

  llvm::DenseMap<mlir::Region*, Extent> extents_;
  int64_t admitted_ = 0, spent_ = 0;
};

/// Throws if `depth` calls, loops and branches within each other are past the limit.
void checkCallDepth(size_t depth);

} // namespace tensmith::hub
