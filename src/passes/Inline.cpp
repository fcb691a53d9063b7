// Removes the structure that only names things: calls, composites and labels.
#include "dialects/hub/Signature.h"
#include "passes/Core.h"
#include "passes/Rewrite.h"

namespace tensmith::passes {
namespace {

using mlir::func::CallOp;
using mlir::func::FuncOp;

constexpr int kMaxCallDepth = 64;
constexpr int64_t kMaxInlinedOps = int64_t{1} << 21;

class Inliner {
public:
  explicit Inliner(mlir::ModuleOp module) : symbols_(module) {}

  /// The ops that the function has once its calls are inlined. A few nested calls can stand for any number, so they
  /// are counted before any is copied.
  int64_t checkedSize(FuncOp function, int depth = 0) {
    const auto [entry, isNew] = sizes_.try_emplace(function, kInProgress);
    if (!isNew && entry->second == kInProgress) fail("the function '{}' calls itself", function.getName());
    if (!isNew) return entry->second;
    if (depth > kMaxCallDepth) fail("calls nest deeper than the limit of {}", kMaxCallDepth);
    if (!function.getBody().hasOneBlock()) fail("the body of the function '{}' must be one block", function.getName());
    int64_t size = 0;
    for (mlir::Operation* op : opsIn(function)) {
      auto call = mlir::dyn_cast<CallOp>(op);
      size += call ? checkedSize(calleeOf(call), depth + 1) : 1;
      if (size > kMaxInlinedOps)
        fail("with its calls inlined, '{}' is past the limit of {} ops", function.getName(), kMaxInlinedOps);
    }
    return sizes_[function] = size;
  }

  void inlineInto(FuncOp function) {
    for (CallOp call : opsIn<CallOp>(function)) {
      FuncOp callee = calleeOf(call);
      if (flat_.insert(callee).second) inlineInto(callee);
      if (callee.getNumResults() != call.getNumResults())
        fail("a call expects {} results of '{}', which has {}", call.getNumResults(), callee.getName(),
             callee.getNumResults());
      const mlir::OwningOpRef<FuncOp> copy = callee.clone();
      replaceByRegion(call, copy.get().getBody(), call.getOperands());
    }
    updateSignature(function);
  }

private:
  static constexpr int64_t kInProgress = -1;

  FuncOp calleeOf(CallOp call) const {
    auto callee = symbols_.lookup<FuncOp>(call.getCallee());
    if (!callee) fail("there is no function '{}'", call.getCallee());
    return callee;
  }

  mlir::SymbolTable symbols_;
  llvm::DenseMap<FuncOp, int64_t> sizes_;
  llvm::DenseSet<FuncOp> flat_;
};

} // namespace

void inlineCalls(mlir::ModuleOp module, const Options&) {
  const auto initializer = module->getAttrOfType<mlir::FlatSymbolRefAttr>(hub::kInitializerAttribute);
  Inliner inliner(module);
  std::vector<FuncOp> others;
  for (FuncOp function : module.getOps<FuncOp>()) {
    if (function.isPublic() || (initializer && function.getName() == initializer.getValue())) {
      inliner.checkedSize(function);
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
  for (FuncOp function : module.getOps<FuncOp>())
    if (function.isPublic()) updateSignature(function);
}

void removeLabels(mlir::ModuleOp module, const Options&) {
  for (hub::LabelOp label : opsIn<hub::LabelOp>(module)) {
    hub::Builder builder(label);
    forward(builder, label.getResult(), label.getInput());
    label.erase();
  }
  for (FuncOp function : module.getOps<FuncOp>())
    if (function.isPublic()) updateSignature(function);
}

} // namespace tensmith::passes
