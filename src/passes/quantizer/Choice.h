// Which ops of a module compute in integers.
#pragma once

#include "passes/quantizer/Rules.h"

#include <llvm/ADT/MapVector.h>

namespace tensmith::passes {

class Choice {
public:
  /// Takes every op that has an integer form, and those that follow them, other than the `kept`.
  Choice(mlir::ModuleOp module, const Recipe& recipe, const llvm::DenseSet<mlir::Operation*>& kept);

  mlir::ModuleOp module() const { return module_; }
  /// The type of activations.
  DType type() const { return type_; }
  /// In the order of the program. An assignment is one, and so is a return of quantised outputs.
  llvm::ArrayRef<mlir::Operation*> ops() const { return ops_; }
  const Rule& ruleFor(mlir::Operation* op) const { return rules_.find(op)->second; }

  /// Whether the value is made as integers. Any other that a chosen op reads is quantised after it is made.
  bool isProduced(mlir::Value value) const;
  /// Null unless the user is chosen and takes this operand as an activation.
  const Activation* activationAt(mlir::OpOperand& use) const;
  /// The inputs of signatures that become integers.
  llvm::ArrayRef<mlir::Value> inputs() const { return inputs_; }
  /// The reads of each variable that becomes integers.
  llvm::SmallVector<llvm::ArrayRef<mlir::Value>> variables() const;

  /// Leaves these ops in float after all, and chooses again.
  void refuse(llvm::ArrayRef<mlir::Operation*> ops, llvm::StringRef reason);
  /// The ops that compute with floats, and why.
  std::vector<std::pair<mlir::Operation*, llvm::StringRef>> refusals() const;

private:
  struct Variable {
    llvm::SmallVector<mlir::Value> reads;
    llvm::SmallVector<mlir::Operation*> assignments;
  };

  void addRules(mlir::func::FuncOp function, const Recipe& recipe);
  void choose();
  bool followsInputs(const Rule& rule) const;
  bool followsReaders(mlir::Operation* op) const;

  mlir::ModuleOp module_;
  DType type_;
  llvm::MapVector<mlir::Operation*, Rule> rules_;
  llvm::MapVector<mlir::Attribute, Variable> variables_;
  llvm::SmallVector<mlir::Value> inputs_;
  llvm::DenseSet<mlir::Operation*> chosen_;
  std::vector<mlir::Operation*> ops_;
};

} // namespace tensmith::passes
