// Turns the functions of a StableHLO or MHLO module into hub ops. A callee is inlined wherever it is used, so it sees
// the shapes and the constants of that place.
#pragma once

#include "dialects/hub/Inlining.h"
#include "import/stablehlo/Table.h"

#include <mlir/IR/SymbolTable.h>

namespace tensmith::import::xla {

class Importer {
public:
  explicit Importer(mlir::ModuleOp source) : symbols_(source) {}

  /// Appends the ops of a function where `builder` builds. A tuple is the tensors in it, and a token is none.
  Values inlineFunction(mlir::func::FuncOp function, Builder& builder, mlir::ValueRange arguments);

private:
  /// The hub values for each value of one activation of a function.
  using Scope = llvm::DenseMap<mlir::Value, Values>;

  Values importRegion(mlir::Region& region, Builder& builder, mlir::ValueRange arguments);
  Values importOp(mlir::Operation* op, Builder& builder, const Values& inputs);
  Values importLeaf(mlir::Operation* op, Builder& builder, Values inputs);
  Values importConstant(mlir::Operation* op, Builder& builder);
  Values importLoop(mlir::Operation* op, Builder& builder, const Values& inputs);
  /// Runs the region that the unsigned `index` names, among those from `first` up to `end`, or else the last.
  Values importBranches(mlir::Operation* op, Builder& builder, mlir::Value index, unsigned first, unsigned end);
  Values importBranch(Builder& builder, mlir::Value condition, Builder::Definition yes, Builder::Definition no);
  Computation computationOf(mlir::Region& region);
  Values valuesOf(mlir::ValueRange sources);
  void define(mlir::ValueRange sources, mlir::ValueRange values);

  mlir::SymbolTable symbols_;
  std::vector<Scope> scopes_;
  llvm::DenseMap<mlir::Attribute, mlir::ElementsAttr> weights_;
  /// Whether the ops of a Computation are being built, on tensors in place of its scalars.
  bool isLifted_ = false;
  hub::InliningBudget budget_;
};

/// The hub's type for each tensor in values of these types. A quantised tensor is its stored integers.
llvm::SmallVector<mlir::Type> tensorTypesOf(mlir::TypeRange types);

} // namespace tensmith::import::xla
