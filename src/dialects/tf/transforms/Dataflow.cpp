#include "dialects/tf/transforms/Dataflow.h"

#include <mlir/Transforms/RegionUtils.h>

namespace tensmith::tf {

using mlir::Operation;
using mlir::Value;

Ops opsNamed(Operation* root, llvm::StringRef name) {
  Ops found;
  root->walk([&](Operation* op) {
    if (is(op, name)) found.push_back(op);
  });
  return found;
}

llvm::SmallSetVector<Value, 4> inputsOf(Operation* op) {
  llvm::SmallSetVector<Value, 4> inputs(op->operand_begin(), op->operand_end());
  for (mlir::Region& region : op->getRegions())
    mlir::visitUsedValuesDefinedAbove(region, region, [&](mlir::OpOperand* use) { inputs.insert(use->get()); });
  return inputs;
}

Ops producersOf(Operation* op) {
  llvm::SmallSetVector<Operation*, 4> producers;
  for (const Value input : inputsOf(op))
    if (Operation* producer = input.getDefiningOp(); producer != nullptr && producer->getBlock() == op->getBlock())
      producers.insert(producer);
  return Ops(producers.getArrayRef());
}

Ops withAncestors(llvm::ArrayRef<Operation*> roots, llvm::function_ref<bool(Operation*)> includes) {
  llvm::DenseMap<Operation*, bool> isDone;
  // An op, and the producers that are still to be visited, last first.
  std::vector<std::pair<Operation*, Ops>> path;
  const auto enter = [&](Operation* op) {
    const auto [state, isNew] = isDone.try_emplace(op, false);
    if (isNew)
      path.emplace_back(op, llvm::reverse(producersOf(op)));
    else if (!state->second)
      failAt(op, "it depends on itself");
  };
  Ops order;
  for (Operation* root : roots) {
    enter(root);
    while (!path.empty()) {
      auto& [op, producers] = path.back();
      if (producers.empty()) {
        isDone[op] = true;
        order.push_back(op);
        path.pop_back();
      } else if (Operation* producer = producers.pop_back_val(); includes(producer)) {
        enter(producer);
      }
    }
  }
  return order;
}

Value identityInput(Value value) {
  Operation* wrapped = wrappedBy(value.getDefiningOp());
  return opName(wrapped) == "Identity" && !isControl(value) ? wrapped->getOperand(0) : Value();
}

Value castTo(mlir::OpBuilder& builder, Value value, mlir::Type type) {
  if (value.getType() == type) return value;
  return create(builder, value.getLoc(), "Cast", value, type,
                builder.getNamedAttr("Truncate", builder.getBoolAttr(false)))
      ->getResult(0);
}

} // namespace tensmith::tf
