// The plain interpreter: the definition of what each hub op computes, and the check on every pass and emitter.
//
// It takes sizes from the tensors that it is given, so types may have free dimensions. It takes no quantised
// arithmetic and no variables: passes lower those first.
#pragma once

#include "support/Tensor.h"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>

#include <functional>
#include <optional>
#include <vector>

namespace tensmith::reference {

using Tensors = std::vector<Tensor>;

struct Hooks {
  /// Runs the callee of a func.call in another way, such as compiled code, or declines with nullopt.
  std::function<std::optional<Tensors>(mlir::func::FuncOp callee, llvm::ArrayRef<Tensor> arguments)> call;
  /// Told after each op that has no regions and is not a call.
  std::function<void(mlir::Operation* op, llvm::ArrayRef<Tensor> results)> opDone;
};

/// Throws a NodeError for bad data, such as an index out of range.
Tensors run(mlir::func::FuncOp function, llvm::ArrayRef<Tensor> arguments, const Hooks& hooks = {});

/// Whether evaluate() takes the op.
bool canEvaluate(mlir::Operation* op);
/// The results of one op without regions, given a tensor for each operand.
Tensors evaluate(mlir::Operation* op, llvm::ArrayRef<Tensor> operands);

} // namespace tensmith::reference
