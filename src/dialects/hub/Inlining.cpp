#include "dialects/hub/Inlining.h"

#include "dialects/hub/Nodes.h"

namespace tensmith::hub {

Callees calleesOf(mlir::Operation* op, const mlir::SymbolTable& symbols) {
  Callees callees;
  for (const llvm::StringRef key : {"callee", "decomposition"})
    if (const auto symbol = op->getAttrOfType<mlir::FlatSymbolRefAttr>(key))
      if (auto callee = symbols.lookup<mlir::func::FuncOp>(symbol.getAttr())) callees.push_back(callee);
  return callees;
}

/// Nothing bounds the depth yet, so this keeps a stack of its own.
InliningBudget::Extent InliningBudget::measure(mlir::Region& root,
                                               llvm::function_ref<Callees(mlir::Operation*)> callees) {
  struct Open {
    mlir::Region* region;
    Extent extent;
    llvm::SmallVector<mlir::Region*> inner;
  };
  std::vector<Open> path;
  const auto enter = [&](mlir::Region* region) {
    Open& open = path.emplace_back(region);
    for (mlir::Operation& op : region->getOps()) {
      open.extent.ops += op.hasTrait<mlir::OpTrait::IsTerminator>() ? 0 : 1;
      llvm::append_range(open.inner, llvm::make_pointer_range(op.getRegions()));
      for (mlir::func::FuncOp callee : callees(&op)) open.inner.push_back(&callee.getBody());
    }
  };
  if (extents_.try_emplace(&root).second) enter(&root);
  while (!path.empty()) {
    auto& [region, extent, inner] = path.back();
    if (inner.empty()) {
      extents_[region] = extent;
      path.pop_back();
    } else if (extents_.try_emplace(inner.back()).second) {
      enter(inner.back());
    } else {
      const Extent part = extents_[inner.pop_back_val()];
      extent = {extent.ops + part.ops, std::max(extent.depth, part.depth + 1)};
    }
  }
  return extents_[&root];
}

void InliningBudget::admit(mlir::func::FuncOp function, llvm::function_ref<Callees(mlir::Operation*)> callees) {
  const Extent extent = measure(function.getBody(), callees);
  checkCallDepth(extent.depth);
  const double ops = static_cast<double>(admitted_) + extent.ops;
  if (ops > kMaxInlinedOps)
    fail("with its calls inlined, the model has {:f0} ops, which is past the limit of {} ops", ops, kMaxInlinedOps);
  admitted_ = static_cast<int64_t>(ops);
}

void InliningBudget::spend() {
  const int64_t budget = kLeastImportBudget + kImportBudgetPerOp * admitted_;
  if (++spent_ > budget)
    throw NodeError(format("the model has {} ops, but its nested loops or calls are read so often that it is past the "
                           "limit of {} ops read",
                           admitted_, budget));
}

void checkCallDepth(size_t depth) {
  if (std::cmp_greater(depth, kMaxCallDepth))
    fail("calls, loops and branches nest {} deep, past the limit of {}", depth, kMaxCallDepth);
}

} // namespace tensmith::hub
