// A formula of one 8-bit tensor has only 256 results, however many ops spell it: swish, or a float island.
#include "dialects/hub/Constants.h"
#include "passes/Rewrite.h"
#include "passes/quantization/Quantization.h"
#include "passes/quantization/Term.h"
#include "reference/Interpreter.h"

namespace tensmith::passes {
namespace {

using hub::Fn;

/// In simple vector steps. A single rescale, with its zero points and its clamp, stays just below it.
constexpr int kLookupCost = 7;

bool isByte(mlir::Value value) { return hub::dtypeOf(value) == DType::I8 || hub::dtypeOf(value) == DType::U8; }
bool isElementwise(mlir::Operation* op) { return mlir::isa<hub::MapOp, hub::LookupOp>(op); }

int costOf(mlir::Operation* op) {
  auto map = mlir::dyn_cast<hub::MapOp>(op);
  if (!map) return kLookupCost;
  const Fn fn = map.getFn();
  if (fn == Fn::Cast) return 0;
  // A table also makes both engines agree where they would approximate a float function differently.
  const bool simple = !isFloat(hub::dtypeOf(map.getResult())) || llvm::is_contained({Fn::Add, Fn::Mul, Fn::Clamp}, fn);
  return simple ? 1 : kLookupCost;
}

/// Whether some value that the model never meets could make the op fail.
bool canFail(hub::MapOp op) {
  return isInteger(hub::dtypeOf(op.getResult())) &&
         llvm::is_contained({Fn::Div, Fn::Rem, Fn::FloorDiv, Fn::FloorMod, Fn::Pow}, op.getFn());
}

/// A value as a function of the 8-bit `source` alone.
struct Formula {
  mlir::Value source;
  int cost = 0;
};

class Merger {
public:
  /// Call for each op in program order.
  void analyse(mlir::Operation* op) {
    auto map = mlir::dyn_cast<hub::MapOp>(op);
    if (!hub::hasRank(op->getResult(0)) || (map ? canFail(map) : !hub::isConstant(op->getOperand(1)))) return;
    Formula formula{.cost = costOf(op)};
    for (const mlir::Value operand : op->getOperands().take_front(map ? op->getNumOperands() : 1)) {
      if (hub::isConstant(operand) && elementCount(hub::shapeOf(operand)) == 1) continue;
      const Formula part = formulaOf(operand);
      if (!part.source || (formula.source && part.source != formula.source)) return;
      formula = {part.source, std::min(formula.cost + part.cost, 2 * kLookupCost)};
    }
    if (formula.source && hub::hasRank(formula.source) &&
        hub::shapeOf(formula.source) == hub::shapeOf(op->getResult(0)))
      formulas_[op->getResult(0)] = formula;
  }

  /// Call for each op in reverse order, so that only the end of a chain becomes a table.
  void merge(mlir::Operation* op) {
    mlir::Value result = op->getResult(0);
    const Formula formula = formulas_.lookup(result);
    if (!result.use_empty() && formula.cost > kLookupCost && isByte(result)) {
      hub::Builder builder(op);
      result.replaceAllUsesWith(lookup({builder, formula.source}, tableOf(result, formula.source)).value());
    }
    if (result.use_empty() && formula.source) op->erase();
  }

private:
  /// An 8-bit value that is stored anyway starts formulas of its own.
  Formula formulaOf(mlir::Value value) {
    const auto [entry, added] = starts_.try_emplace(value, false);
    if (added)
      entry->second = isByte(value) && (!formulas_.contains(value) || !llvm::all_of(value.getUsers(), isElementwise));
    return entry->second ? Formula{value} : formulas_.lookup(value);
  }

  /// `result` for each value of `source`.
  static Tensor tableOf(mlir::Value result, mlir::Value source) {
    llvm::DenseMap<mlir::Value, Tensor> known{{source, allValuesOf(hub::dtypeOf(source))}};
    for (Values pending{result}; !pending.empty();) {
      const mlir::Value value = pending.back();
      const Tensor constant = hub::constantOf(value);
      if (constant) known.try_emplace(value, constant.count() == 1 ? constant.reshaped({}) : constant);
      if (known.contains(value)) {
        pending.pop_back();
        continue;
      }
      mlir::Operation* op = value.getDefiningOp();
      reference::Tensors operands;
      for (const mlir::Value operand : op->getOperands()) {
        operands.push_back(known.lookup(operand));
        if (!operands.back()) pending.push_back(operand);
      }
      if (pending.back() == value) known[value] = reference::evaluate(op, operands)[0];
    }
    return known[result];
  }

  llvm::DenseMap<mlir::Value, Formula> formulas_;
  llvm::DenseMap<mlir::Value, bool> starts_;
};

} // namespace

void mergeIntoLookups(mlir::ModuleOp module, const Options&) {
  const auto ops = llvm::filter_to_vector(opsIn(module), isElementwise);
  Merger merger;
  for (mlir::Operation* op : ops) merger.analyse(op);
  for (mlir::Operation* op : llvm::reverse(ops)) merger.merge(op);
}

} // namespace tensmith::passes
