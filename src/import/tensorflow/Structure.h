// How values flow through the calls, branches and loops of a tf module, told without importing it.
#pragma once

#include "dialects/hub/Inlining.h"

#include <llvm/ADT/StringSet.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/SymbolTable.h>

#include <optional>

namespace tensmith::import::flow {

/// What an op runs, whether that is in functions or in regions of its own.
struct Nested {
  /// The callee; the branches; or the condition and the body.
  llvm::SmallVector<mlir::Region*, 2> bodies;
  /// Those of the op's operands that each body takes.
  mlir::ValueRange arguments;
  bool isLoop = false;
};

class Structure {
public:
  explicit Structure(mlir::ModuleOp module) : symbols_(module) {}

  /// Throws if there is none.
  mlir::func::FuncOp functionNamed(mlir::Attribute callee) const;
  /// Has no bodies for a leaf op. Throws if a function is missing, or does not fit the op.
  Nested nestedIn(mlir::Operation* op) const;
  /// Counts `function`, with all that it runs, towards the limits on inlining.
  void admit(mlir::func::FuncOp function, hub::InliningBudget& budget) const;
  /// Whether every turn of a loop leaves the value at `index` as it was.
  bool isCarriedUnchanged(mlir::Operation* loop, unsigned index);
  /// The names of the variables and tables that a function may write.
  llvm::StringSet<> resourcesWrittenBy(mlir::func::FuncOp function) const;

private:
  /// The earliest value of its region that `value` is sure to equal.
  mlir::Value originOf(mlir::Value value, size_t depth);

  mlir::SymbolTable symbols_;
  llvm::DenseMap<mlir::Value, mlir::Value> origins_;
};

/// The ops of which each result is the operand at the same position.
llvm::ArrayRef<llvm::StringLiteral> forwardingOps();
bool forwardsOperands(mlir::Operation* op);
/// Whether the op takes this operand as a TensorFlow 1 variable, and not as the tensor in it.
bool takesReference(mlir::Operation* op, unsigned operand);
/// Whether the op may change the resources and variables that it takes as such.
bool mayWrite(mlir::Operation* op);
/// Whether the op gives the handle of a variable or a table.
bool makesResource(mlir::Operation* op);
/// The name under which all ops of a model find the resource that `op` makes.
std::string sharedNameOf(mlir::Operation* op);

} // namespace tensmith::import::flow
