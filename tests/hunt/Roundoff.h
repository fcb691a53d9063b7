// How far a correct engine may stray from the interpreter in each float op.
#pragma once

#include "hunt/Case.h"
#include "hunt/Dice.h"

namespace tensmith::hunt {

/// Our engines round each plain arithmetic op as IEEE does. Other runtimes also contract and reassociate them, and an
/// export may replace a function by a formula.
enum class Arithmetic : uint8_t { Ours, Foreign };

/// Disturbs a run of the interpreter by as much as rounding may.
class Roundoff {
public:
  explicit Roundoff(Arithmetic arithmetic) : arithmetic_(arithmetic) {}

  /// Prepares a module for the hooks.
  void instrument(mlir::ModuleOp module);
  /// Each run with them errs in another way.
  reference::Hooks hooks();

  /// What the runs with those hooks have met, of the things on which other runtimes differ from ours.
  struct {
    /// A NaN to be ordered, a float to be cast to an integer that cannot hold it, or an infinity in a convolution,
    /// where it may meet zeros that stand for padding, dilation or other groups.
    bool openCase = false;
    /// Arithmetic on an infinity or a NaN, a float to be rounded that is beyond int32, or an integer power that is.
    bool overflow = false;
    bool emptyTensor = false;
    bool denormal = false;
  } met;

private:
  void disturb(mlir::Operation* op, const Tensor& result);

  Arithmetic arithmetic_;
  Dice dice_{1};
  /// The ops that may round otherwise than in the interpreter.
  llvm::DenseSet<mlir::Operation*> inexact_;
  /// The latest tensor of each operand.
  llvm::DenseMap<mlir::Value, Tensor> operands_;
};

} // namespace tensmith::hunt
