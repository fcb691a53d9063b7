// Common subexpressions and dead code.
#include "dialects/hub/Signature.h"
#include "passes/Core.h"
#include "passes/Rewrite.h"

#include <llvm/ADT/BitVector.h>

namespace tensmith::passes {
namespace {

using mlir::Operation;

bool isControlFlow(Operation* op) { return mlir::isa<hub::WhileOp, hub::IfOp>(op); }

struct SameComputation : llvm::DenseMapInfo<Operation*> {
  using Equivalence = mlir::OperationEquivalence;

  static unsigned getHashValue(Operation* op) {
    return Equivalence::computeHash(op, Equivalence::directHashValue, Equivalence::ignoreHashValue,
                                    Equivalence::IgnoreLocations);
  }

  static bool isEqual(Operation* a, Operation* b) {
    const auto isOp = [](Operation* op) { return op != getEmptyKey() && op != getTombstoneKey(); };
    return a == b || (isOp(a) && isOp(b) && Equivalence::isEquivalentTo(a, b, Equivalence::IgnoreLocations));
  }
};

using Available = llvm::DenseSet<Operation*, SameComputation>;

void mergeEqualOps(mlir::Block& block, Available& available) {
  std::vector<Operation*> added;
  for (Operation& op : llvm::make_early_inc_range(block.without_terminator())) {
    for (mlir::Region& region : op.getRegions()) {
      // Any other region, such as a decomposition, stays complete in itself.
      Available none;
      for (mlir::Block& inner : region) mergeEqualOps(inner, isControlFlow(&op) ? available : none);
    }
    if (op.getNumRegions() != 0 || !mlir::isMemoryEffectFree(&op)) continue;
    if (const auto [first, isNew] = available.insert(&op); isNew) {
      added.push_back(&op);
    } else {
      op.replaceAllUsesWith(*first);
      op.erase();
    }
  }
  for (Operation* op : added) available.erase(op);
}

void hoistConstants(mlir::ModuleOp module) {
  for (hub::ConstantOp constant : opsIn<hub::ConstantOp>(module)) {
    Operation* outermost = constant;
    while (isControlFlow(outermost->getParentOp())) outermost = outermost->getParentOp();
    if (outermost != constant) constant->moveBefore(outermost);
  }
}

/// Everything is dead until a result or an effect needs it, so a carried value that only feeds itself is dead too.
class Liveness {
public:
  Liveness(mlir::func::FuncOp function, OpaqueOps opaque) {
    ops_.insert(function);
    function.walk([&](Operation* op) {
      if (mlir::isa<mlir::func::ReturnOp>(op) || hasEffect(op, opaque)) markOp(op);
    });
    while (!pending_.empty()) markSources(pending_.pop_back_val());
  }

  void sweep(mlir::Block& block) {
    // The block's own reverse iterator points at its op, so unlike std::reverse_iterator it survives an erasure.
    for (Operation& op : llvm::make_early_inc_range(llvm::drop_begin(llvm::reverse(block)))) {
      if (!ops_.contains(&op))
        op.erase();
      else if (isControlFlow(&op))
        sweepControlFlow(&op);
    }
  }

private:
  static bool hasEffect(Operation* op, OpaqueOps opaque) {
    if (const auto stated = op->getAttrOfType<mlir::BoolAttr>(hub::kEffectsAttribute)) return stated.getValue();
    if (mlir::isa<hub::OpaqueOp>(op)) return opaque == OpaqueOps::Keep;
    if (op->hasTrait<mlir::OpTrait::HasRecursiveMemoryEffects>() || mlir::isa<hub::ReadOp>(op)) return false;
    return !mlir::isMemoryEffectFree(op);
  }

  void markValue(mlir::Value value) {
    if (values_.insert(value).second) pending_.push_back(value);
  }

  void markOperands(Operation* op) {
    for (const mlir::Value operand : op->getOperands()) markValue(operand);
  }

  void markOp(Operation* op) {
    if (!ops_.insert(op).second) return;
    markOp(op->getParentOp());
    if (auto loop = mlir::dyn_cast<hub::WhileOp>(op))
      markOperands(&loop.getCondition().front().back());
    else if (mlir::isa<hub::IfOp>(op))
      markOperands(op);
    else
      op->walk([&](Operation* inner) { markOperands(inner); });
  }

  /// A carried value is live if its loop's result is marked.
  void markSources(mlir::Value value) {
    if (const auto argument = mlir::dyn_cast<mlir::BlockArgument>(value)) {
      if (auto loop = mlir::dyn_cast<hub::WhileOp>(argument.getOwner()->getParentOp()))
        markValue(loop.getResult(argument.getArgNumber()));
      return;
    }
    Operation* op = value.getDefiningOp();
    markOp(op);
    if (!isControlFlow(op)) return;
    const unsigned index = mlir::cast<mlir::OpResult>(value).getResultNumber();
    Operation* other = mlir::isa<hub::WhileOp>(op) ? op : &op->getRegion(0).front().back();
    markValue(other->getOperand(index));
    markValue(op->getRegion(1).front().back().getOperand(index));
  }

  void sweepControlFlow(Operation* op) {
    const bool isLoop = mlir::isa<hub::WhileOp>(op);
    llvm::BitVector dead;
    Values kept;
    for (const mlir::Value result : op->getResults()) {
      dead.push_back(!values_.contains(result));
      if (!dead.back()) kept.push_back(result);
    }
    for (mlir::Region& region : op->getRegions()) {
      mlir::Block& block = region.front();
      if (!isLoop || region.getRegionNumber() == 1) block.back().eraseOperands(dead);
      sweep(block);
      if (isLoop) block.eraseArguments(dead);
    }
    if (dead.none()) return;
    if (isLoop) op->eraseOperands(dead);
    Operation* narrower = rebuild(op, op->getOperands(), mlir::ValueRange(kept).getTypes());
    for (auto [old, result] : llvm::zip(kept, narrower->getResults())) old.replaceAllUsesWith(result);
    op->erase();
  }

  llvm::DenseSet<Operation*> ops_;
  llvm::DenseSet<mlir::Value> values_;
  Values pending_;
};

} // namespace

void removeDeadCode(mlir::ModuleOp module, OpaqueOps opaque) {
  for (auto function : module.getOps<mlir::func::FuncOp>())
    if (function.getBody().hasOneBlock()) Liveness(function, opaque).sweep(function.front());
}

void clean(mlir::ModuleOp module, const Options&) {
  hoistConstants(module);
  for (auto function : module.getOps<mlir::func::FuncOp>()) {
    Available available;
    if (function.getBody().hasOneBlock()) mergeEqualOps(function.front(), available);
  }
  removeDeadCode(module);
}

} // namespace tensmith::passes
