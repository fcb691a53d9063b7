// Removes the structure that only names things: calls, composites and labels.
#include "dialects/hub/Inlining.h"
#include "dialects/hub/Signature.h"
#include "passes/Core.h"
#include "passes/Rewrite.h"

namespace tensmith::passes {
namespace {

using mlir::func::CallOp;
using mlir::func::FuncOp;

class Inliner {
public:
  explicit Inliner(mlir::ModuleOp module) : symbols_(module) {}

  /// The functions of a model are lowered one at a time, so each has the limits to itself.
  void checkLimits(FuncOp function) const {
    hub::InliningBudget().admit(function, [&](mlir::Operation* op) {
      return mlir::isa<CallOp>(op) ? hub::calleesOf(op, symbols_) : hub::Callees();
    });
  }

  void inlineInto(FuncOp function) {
    if (flat_.contains(function)) return;
    if (!active_.insert(function).second) fail("the function '{}' calls itself", function.getName());
    hub::checkCallDepth(active_.size() - 1);
    if (!function.getBody().hasOneBlock()) fail("the body of the function '{}' must be one block", function.getName());
    for (CallOp call : opsIn<CallOp>(function)) {
      FuncOp callee = calleeOf(call);
      inlineInto(callee);
      if (callee.getNumResults() != call.getNumResults())
        fail("a call expects {} results of '{}', which has {}", call.getNumResults(), callee.getName(),
             callee.getNumResults());
      const mlir::OwningOpRef<FuncOp> copy = callee.clone();
      replaceByRegion(call, copy.get().getBody(), call.getOperands());
    }
    updateSignature(function);
    active_.erase(function);
    flat_.insert(function);
  }

private:
  FuncOp calleeOf(CallOp call) const {
    auto callee = symbols_.lookup<FuncOp>(call.getCallee());
    if (!callee) fail("there is no function '{}'", call.getCallee());
    return callee;
  }

  mlir::SymbolTable symbols_;
  llvm::DenseSet<FuncOp> active_, flat_;
};

} // namespace

void inlineCalls(mlir::ModuleOp module, const Options&) {
  const auto initializer = module->getAttrOfType<mlir::FlatSymbolRefAttr>(hub::kInitializerAttribute);
  Inliner inliner(module);
  std::vector<FuncOp> others;
  for (FuncOp function : module.getOps<FuncOp>()) {
    if (function.isPublic() || (initializer && function.getName() == initializer.getValue())) {
      inliner.checkLimits(function);
      inliner.inlineInto(function);
    } else {
      others.push_back(function);
    }
  }
  for (FuncOp function : others) function.erase();
}

void inlineComposites(mlir::ModuleOp module, const Options&) {
  for (hub::CompositeOp op : opsIn<hub::CompositeOp>(module))
    replaceByRegion(op, op.getDecomposition(), op.getInputs());
  updateEntries(module);
}

void removeLabels(mlir::ModuleOp module, const Options&) {
  for (hub::LabelOp label : opsIn<hub::LabelOp>(module)) {
    hub::Builder builder(label);
    forward(builder, label.getResult(), label.getInput());
    label.erase();
  }
  updateEntries(module);
}

} // namespace tensmith::passes
