#include "passes/Rewrite.h"

namespace tensmith::passes {

void eraseIfDead(mlir::Operation* op) {
  llvm::SetVector<mlir::Operation*> candidates;
  candidates.insert(op);
  while (!candidates.empty()) {
    mlir::Operation* next = candidates.pop_back_val();
    if (!mlir::isOpTriviallyDead(next)) continue;
    for (const mlir::Value operand : next->getOperands())
      if (mlir::Operation* producer = operand.getDefiningOp()) candidates.insert(producer);
    next->erase();
  }
}

void forward(hub::Builder& builder, mlir::ValueRange from, mlir::ValueRange to) {
  for (auto [old, replacement] : llvm::zip(from, Values(to)))
    if (!old.use_empty()) mlir::Value(old).replaceAllUsesWith(builder.bitcast(replacement, hub::elementTypeOf(old)));
}

void replaceByRegion(mlir::Operation* op, mlir::Region& region, mlir::ValueRange arguments) {
  hub::Builder builder(op);
  mlir::Block& block = region.front();
  forward(builder, block.getArguments(), arguments);
  op->getBlock()->getOperations().splice(op->getIterator(), block.getOperations(), block.begin(),
                                         std::prev(block.end()));
  forward(builder, op->getResults(), block.back().getOperands());
  op->erase();
}

mlir::Operation* rebuild(mlir::Operation* op, mlir::ValueRange operands, mlir::TypeRange results) {
  mlir::OperationState state(op->getLoc(), op->getName(), operands, results, op->getAttrDictionary().getValue());
  for (mlir::Region& region : op->getRegions()) state.addRegion()->takeBody(region);
  return mlir::OpBuilder(op).create(state);
}

mlir::Value withOperands(hub::Builder& builder, mlir::Operation* op, mlir::ValueRange operands) {
  mlir::Operation* copy = builder.ir.clone(*op);
  copy->setOperands(operands);
  hub::inferResultShapes(copy);
  return copy->getResult(0);
}

void updateSignature(mlir::func::FuncOp function) {
  mlir::Block& body = function.front();
  function.setType(
      mlir::FunctionType::get(function.getContext(), body.getArgumentTypes(), body.back().getOperandTypes()));
}

void updateEntries(mlir::ModuleOp module) {
  for (auto function : module.getOps<mlir::func::FuncOp>())
    if (function.isPublic() && !function.isExternal()) updateSignature(function);
}

bool hasStaticShapes(mlir::Operation* op) {
  return llvm::all_of(op->getOperands(), hub::hasStaticShape) && llvm::all_of(op->getResults(), hub::hasStaticShape);
}

mlir::Value withoutLabels(mlir::Value value) {
  while (auto label = value.getDefiningOp<hub::LabelOp>()) value = label.getInput();
  return value;
}

bool isCarriedUnchanged(hub::WhileOp loop, unsigned index) {
  mlir::Block& body = loop.getBody().front();
  const mlir::Value next = withoutLabels(body.back().getOperand(index));
  return next == body.getArgument(index) || next == loop.getOperand(index);
}

} // namespace tensmith::passes
