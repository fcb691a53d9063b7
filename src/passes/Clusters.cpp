// Splits a function into what is compiled now, what is compiled once its shapes are known, and what is interpreted.
#include "dialects/hub/RecurrentOps.h"
#include "dialects/hub/RoutineOps.h"
#include "dialects/hub/SearchOps.h"
#include "passes/Groups.h"
#include "passes/Pipeline.h"
#include "passes/Rewrite.h"
#include "passes/SizeSources.h"
#include "reference/InPlace.h"

namespace tensmith::passes {
namespace {

using mlir::Operation;
using mlir::func::FuncOp;

enum Engine : int { kInterpreted, kDeferred, kCompiled, kEngines };

/// Copying this many elements takes about as long as an interpreted op.
constexpr int64_t kLongList = 8192;

/// Only these repay a compilation in the middle of a run.
bool isHeavy(Operation* op) {
  using namespace hub;
  return mlir::isa<ConvOp, ConvTransposeOp, DenseOp, MatmulOp, RnnOp, GruOp, LstmOp, LstmCellOp, SvdfOp>(op);
}

/// The interpreter does these without touching an element, where compiled code would copy.
bool isFree(Operation* op) { return mlir::isa<hub::ReshapeOp, hub::BitcastOp>(op); }

/// Whether copying the tensor that a slice update or a scatter is given would cost far more than the update itself.
bool leavesMostAlone(Operation* update) {
  if (!hasStaticShapes(update)) return true;
  const mlir::Value part = update->getOperand(mlir::isa<hub::ScatterNdOp>(update) ? 2 : 1);
  return elementCount(hub::shapeOf(update->getOperand(0))) >= kLongList + 32 * elementCount(hub::shapeOf(part));
}

/// Whether compiled code can take or return the value, even if no op uses it.
bool isPlainBuffer(mlir::Value value) {
  const DType type = hub::dtypeOf(value);
  return hub::hasStaticShape(value) &&
         (isInteger(type) || type == DType::Bool || type == DType::F32 || type == DType::F64);
}

class Splitter {
public:
  Splitter(FuncOp entry, llvm::function_ref<bool(Operation*)> isCompilable, bool defer)
      : symbols_(entry->getParentOp()), isCompilable_(isCompilable), defer_(defer) {
    if (defer)
      for (const mlir::Value source : sizeSources(entry)) sizeSources_.insert(source.getDefiningOp());
  }

  void split(mlir::Block& block) {
    for (const Group& group : groupOps(block, kEngines, [&](Operation* op) { return engineFor(op); })) {
      if (group.kind == kCompiled && !llvm::all_of(group.ops, isFree))
        moveOut(group, "compiled", kCompiledAttribute);
      else if (group.kind == kDeferred && llvm::any_of(group.ops, isHeavy))
        moveOut(group, "deferred", kDeferredAttribute);
      else
        for (Operation* op : group.ops) splitRegions(op);
    }
  }

private:
  /// The interpreter updates a loop's list in place, where a cluster would copy it in every turn.
  void splitRegions(Operation* op) {
    if (auto loop = mlir::dyn_cast<hub::WhileOp>(op))
      for (Operation* update : reference::soleUpdatesIn(loop))
        if (leavesMostAlone(update)) {
          listUsers_.insert_range(update->getOperand(0).getUsers());
          listUsers_.insert_range(update->getUsers());
        }
    for (mlir::Region& region : op->getRegions())
      if (region.hasOneBlock()) split(region.front());
  }

  /// An op whose result gives rise to a shape ends a deferred group, so that the next one starts with known shapes.
  Engine engineFor(Operation* op) const {
    if (listUsers_.contains(op)) return kInterpreted;
    if (isCompilable_(op)) return kCompiled;
    const bool makesShape = mlir::isa<hub::WhereOp, hub::UniqueOp, hub::RoutineOp>(op) || sizeSources_.contains(op);
    const bool isPlain = op->getNumRegions() == 0 && mlir::isMemoryEffectFree(op);
    return defer_ && isPlain && !makesShape && !hasStaticShapes(op) ? kDeferred : kInterpreted;
  }

  void moveOut(const Group& group, llvm::StringRef stem, llvm::StringRef attribute) {
    FuncOp function = outline(group.ops, format("{}{}", stem, count_++), symbols_);
    function->setAttr(attribute, mlir::UnitAttr::get(function.getContext()));
  }

  mlir::SymbolTable symbols_;
  llvm::function_ref<bool(Operation*)> isCompilable_;
  bool defer_;
  llvm::DenseSet<Operation*> sizeSources_, listUsers_;
  int count_ = 0;
};

} // namespace

void splitIntoClusters(mlir::ModuleOp module, llvm::function_ref<bool(Operation*)> isCompilable, bool defer) {
  FuncOp entry = entryOf(module);
  mlir::Block& body = entry.front();
  const auto fits = [&](Operation& op) { return mlir::isa<hub::ConstantOp>(op) || isCompilable(&op); };
  if (llvm::all_of(body.without_terminator(), fits) && llvm::all_of(body.getArguments(), isPlainBuffer) &&
      llvm::all_of(body.back().getOperands(), isPlainBuffer))
    entry->setAttr(kCompiledAttribute, mlir::UnitAttr::get(module.getContext()));
  else
    Splitter(entry, isCompilable, defer).split(body);
}

OwnedModule extract(FuncOp function) {
  OwnedModule module = mlir::ModuleOp::create(function.getLoc());
  FuncOp copy = function.clone();
  copy.setPublic();
  copy->removeAttr(kDeferredAttribute);
  module->push_back(copy);
  return module;
}

} // namespace tensmith::passes
