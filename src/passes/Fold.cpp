// Shape inference and constant folding. Each feeds the other, so they are one walk through the program.
#include "dialects/hub/Constants.h"
#include "dialects/hub/RecurrentOps.h"
#include "passes/Core.h"
#include "passes/Rewrite.h"
#include "reference/Interpreter.h"
#include "support/Limits.h"

#include <llvm/Support/MathExtras.h>

namespace tensmith::passes {
namespace {

using mlir::Operation;
using mlir::Value;

int64_t bytesOf(Value value) {
  if (!hub::hasStaticShape(value)) return 0;
  const DType type = hub::dtypeOf(value);
  return elementCount(hub::shapeOf(value)) * (type == DType::String ? int64_t{sizeof(std::string)} : sizeOf(type));
}

/// Whether code is only good, or only possible, if this operand is a constant.
bool needsConstant(mlir::OpOperand& operand) {
  using namespace hub;
  Operation* op = operand.getOwner();
  if (mlir::isa<ConvOp, ConvTransposeOp, DenseOp, MatmulOp, LookupOp, RnnOp, GruOp, LstmOp, LstmCellOp, SvdfOp>(op))
    return operand.getOperandNumber() > 0;
  return mlir::isa<IfOp>(op) || decidesShape(operand);
}

/// The terms in each element of the result, for the ops whose cost is not bounded by the size of their tensors.
int64_t termsOf(Operation* op) {
  if (!hasStaticShapes(op)) return 0;
  if (auto pool = mlir::dyn_cast<hub::PoolOp>(op)) return elementCount(hub::spatial(hub::shapeOf(pool.getInput())));
  if (mlir::isa<hub::MatmulOp>(op)) return hub::shapeOf(op->getOperand(0)).back();
  if (!mlir::isa<hub::ConvOp, hub::ConvTransposeOp, hub::DenseOp>(op)) return 0;
  return elementCount(hub::shapeOf(op->getOperand(1)).drop_front());
}

bool alwaysHolds(hub::CheckOp op) {
  const Tensor condition = hub::constantOf(op.getCondition());
  return condition && condition.type() == DType::Bool && !llvm::is_contained(condition.values<bool>(), false);
}

/// Keeps a small model from making a huge one, or from running for minutes in the compiler.
class Budget {
public:
  explicit Budget(mlir::ModuleOp module) {
    module.walk([&](hub::ConstantOp constant) { bytes_ += kWidening * bytesOf(constant); });
  }

  /// Whether the results are not much larger than the operands. A large broadcast is cheaper to run than to load.
  static bool isWorthwhile(Operation* op) {
    int64_t allowed = kSmallBytes;
    for (const Value operand : op->getOperands()) allowed += kWidening * bytesOf(operand);
    return resultBytes(op) <= allowed;
  }

  bool spendOn(Operation* op) {
    int64_t largest = 0;
    for (const Value operand : op->getOperands()) largest = std::max(largest, bytesOf(operand));
    const int64_t growth = std::max<int64_t>(resultBytes(op) - largest, 0);
    const int64_t terms = termsOf(op);
    const uint64_t work =
        terms == 0 ? 0 : llvm::SaturatingMultiply<uint64_t>(terms, elementCount(hub::shapeOf(op->getResult(0))));
    if (growth > bytes_ || work > work_) return false;
    bytes_ -= growth;
    work_ -= work;
    return true;
  }

private:
  static constexpr int64_t kSmallBytes = 16 << 10;
  /// From int8 to f32.
  static constexpr int64_t kWidening = 4;

  static int64_t resultBytes(Operation* op) {
    int64_t bytes = 0;
    for (const Value result : op->getResults()) bytes += bytesOf(result);
    return bytes;
  }

  int64_t bytes_ = kMaxFoldedGrowth;
  uint64_t work_ = kMaxFoldedWork;
};

class Folder {
public:
  Folder(mlir::ModuleOp module, bool foldsAll) : budget_(module), foldsAll_(foldsAll) {}

  void visit(mlir::Block& block) {
    for (Operation& op : llvm::make_early_inc_range(block.without_terminator())) visit(&op);
  }

private:
  void visit(Operation* op) {
    if (mlir::isa<hub::ConstantOp>(op)) return hub::inferResultShapes(op);
    for (mlir::OpOperand& operand : op->getOpOperands())
      if (isPending(operand.get()) && needsConstant(operand)) demand(operand.get().getDefiningOp());
    if (auto loop = mlir::dyn_cast<hub::WhileOp>(op)) return visitLoop(loop);
    if (auto branch = mlir::dyn_cast<hub::IfOp>(op)) return visitBranch(branch);
    if (auto check = mlir::dyn_cast<hub::CheckOp>(op); check && alwaysHolds(check)) return erase(op);
    if (auto composite = mlir::dyn_cast<hub::CompositeOp>(op)) visitDecomposition(composite);
    hub::inferResultShapes(op);
    if (!reference::canEvaluate(op)) return;
    if (!llvm::all_of(op->getOperands(), [&](Value value) { return hub::isConstant(value) || isPending(value); }))
      return foldFromShapes(op);
    pending_[op] = ++clock_;
    if (!hasStaticShapes(op))
      demand(op);
    else if (foldsAll_ && Budget::isWorthwhile(op))
      evaluate(op);
  }

  bool isPending(Value value) const { return pending_.contains(value.getDefiningOp()); }

  /// Evaluates a pending op, after the pending ops that it needs.
  void demand(Operation* op) {
    llvm::SetVector<Operation*> needed;
    needed.insert(op);
    for (size_t i = 0; i < needed.size(); ++i)
      for (const Value operand : needed[i]->getOperands())
        if (isPending(operand)) needed.insert(operand.getDefiningOp());
    auto ordered = needed.takeVector();
    llvm::sort(ordered, [&](Operation* a, Operation* b) { return pending_.at(a) < pending_.at(b); });
    for (Operation* next : ordered) {
      pending_.erase(next);
      evaluate(next);
    }
  }

  void evaluate(Operation* op) {
    if (!llvm::all_of(op->getOperands(), hub::isConstant) || !budget_.spendOn(op)) return;
    reference::Tensors results;
    try {
      results = reference::evaluate(op, llvm::map_to_vector(op->getOperands(), hub::constantOf));
    } catch (const Error&) {
      // It may be in a branch that no run takes, so it is left to fail when it runs.
      pending_.erase(op);
      return;
    }
    replace(op, results);
  }

  /// Results that the shapes alone decide: empty tensors, and sizes.
  void foldFromShapes(Operation* op) {
    if (op->getNumResults() != 1 || !hub::hasStaticShape(op->getResult(0)) || mlir::isa<hub::LabelOp>(op)) return;
    const Value result = op->getResult(0);
    const ShapeRef shape = hub::shapeOf(result);
    if (elementCount(shape) == 0) return replace(op, Tensor(hub::dtypeOf(result), shape));
    const std::optional<Shape> entries = hub::knownEntries(result);
    // kFree + 1 also stands for the lowest i64.
    if (entries && isStatic(*entries) && !llvm::is_contained(*entries, kFree + 1))
      replace(op, Tensor::ofIntegers(hub::dtypeOf(result), shape, *entries));
  }

  /// Weights pass through several forms, and each is let go as soon as the next is made.
  void replace(Operation* op, llvm::ArrayRef<Tensor> tensors) {
    hub::Builder builder(op);
    for (auto [result, tensor] : llvm::zip(op->getResults(), tensors)) {
      const Value constant = builder.constant(tensor, hub::elementTypeOf(result));
      made_.insert(constant.getDefiningOp());
      result.replaceAllUsesWith(constant);
    }
    const llvm::SetVector<Value> operands(op->operand_begin(), op->operand_end());
    erase(op);
    for (const Value operand : operands)
      if (operand.use_empty() && made_.contains(operand.getDefiningOp())) {
        hub::releaseBlob(operand.getDefiningOp<hub::ConstantOp>().getValue());
        erase(operand.getDefiningOp());
      }
  }

  void erase(Operation* op) {
    op->walk([&](Operation* inner) {
      pending_.erase(inner);
      made_.erase(inner);
    });
    op->erase();
  }

  void visitBranch(hub::IfOp op) {
    if (const Tensor condition = hub::constantOf(op.getCondition()); condition && condition.count() == 1) {
      mlir::Region& taken = condition.integerAt(0) != 0 ? op.getThenBranch() : op.getElseBranch();
      visit(taken.front());
      return replaceByRegion(op, taken, {});
    }
    for (mlir::Region& region : op->getRegions()) visit(region.front());
    hub::inferResultShapes(op);
  }

  static void setShape(Value value, mlir::Type like) {
    const auto shaped = mlir::cast<mlir::TensorType>(like);
    const mlir::Type element = hub::elementTypeOf(value);
    value.setType(shaped.hasRank() ? mlir::Type(mlir::RankedTensorType::get(shaped.getShape(), element))
                                   : mlir::UnrankedTensorType::get(element));
  }

  void visitDecomposition(hub::CompositeOp op) {
    mlir::Block& block = op.getDecomposition().front();
    hub::Builder inside(mlir::OpBuilder::atBlockBegin(&block), op.getLoc());
    for (auto [argument, input] : llvm::zip(block.getArguments(), op.getInputs())) {
      setShape(argument, input.getType());
      const std::optional<Shape> entries = hub::knownEntries(input);
      if (entries && isStatic(*entries) && !argument.use_empty())
        argument.replaceAllUsesWith(
            inside.constant(Tensor::ofIntegers(hub::dtypeOf(input), hub::shapeOf(input), *entries)));
    }
    visit(block);
  }

  /// Assumes that the carried values keep their first shapes, and widens the assumption until the body bears it out.
  /// Folding relies on it, so each attempt works on a copy.
  void visitLoop(hub::WhileOp op) {
    if (!op->getParentOfType<hub::WhileOp>()) retries_ = 0;
    hub::Builder builder(op);
    for (auto [index, initial] : llvm::enumerate(op.getInitial()))
      if (isCarriedUnchanged(op, index))
        forward(builder, {op.getCondition().getArgument(index), op.getBody().getArgument(index), op.getResult(index)},
                {initial, initial, initial});
    llvm::SmallVector<mlir::Type> assumed(op.getOperandTypes());
    for (;;) {
      auto attempt = mlir::cast<hub::WhileOp>(builder.ir.clone(*op));
      for (mlir::Region& region : attempt->getRegions()) {
        for (auto [argument, type] : llvm::zip(region.getArguments(), assumed)) setShape(argument, type);
        visit(region.front());
      }
      if (!widen(assumed, attempt.getBody().front().back().getOperands())) {
        hub::inferResultShapes(attempt);
        op->replaceAllUsesWith(attempt);
        return op.erase();
      }
      erase(attempt);
    }
  }

  /// Whether any type had to change to cover `next`.
  bool widen(llvm::MutableArrayRef<mlir::Type> types, mlir::ValueRange next) {
    bool changed = false;
    for (auto [type, value] : llvm::zip(types, next)) {
      const mlir::Type covering = hub::coveringType(type, value.getType());
      changed |= std::exchange(type, covering) != covering;
    }
    if (changed && ++retries_ > kMaxLoopAttempts)
      fail("the shapes that loops carry do not settle within the limit of {} attempts", kMaxLoopAttempts);
    return changed;
  }

  Budget budget_;
  bool foldsAll_;
  /// The ops that follow from constants but are not evaluated unless something needs them, with their order.
  llvm::DenseMap<Operation*, int64_t> pending_;
  int64_t clock_ = 0;
  /// The constants that this pass made, which no other module shares.
  llvm::DenseSet<Operation*> made_;
  /// Since the outermost loop began. Nested loops multiply them.
  int64_t retries_ = 0;
};

} // namespace

void inferAndFold(mlir::ModuleOp module, const Options& options) {
  Folder folder(module, options.fold);
  for (auto function : module.getOps<mlir::func::FuncOp>()) {
    if (!function.isPublic() || !function.getBody().hasOneBlock()) continue;
    folder.visit(function.front());
    updateSignature(function);
  }
}

} // namespace tensmith::passes
