#include "hunt/Shrink.h"

#include "passes/Rewrite.h"

namespace tensmith::hunt {
namespace {

using mlir::Operation;

bool isWork(Operation* op) { return op->getNumOperands() > 0 && !op->hasTrait<mlir::OpTrait::IsTerminator>(); }

std::vector<Operation*> workIn(const Case& subject) {
  std::vector<Operation*> ops = passes::opsIn(subject.entry());
  std::erase_if(ops, std::not_fn(isWork));
  return ops;
}

Operation& endOf(const Case& subject) { return subject.entry().front().back(); }
bool isOutermost(Operation* op) { return mlir::isa<mlir::func::FuncOp>(op->getParentOp()); }

// Each edit returns whether it applies to the op.

bool returnEarly(Case& subject, Operation* op) {
  if (!isOutermost(op) || op->getNumResults() == 0) return false;
  endOf(subject).setOperands(op->getResults());
  return true;
}

/// The op's results become inputs, with the values that they had.
bool feedResults(Case& subject, Operation* op) {
  if (!isOutermost(op) || op->getNumResults() == 0) return false;
  const auto outputs = llvm::to_vector(endOf(subject).getOperands());
  endOf(subject).setOperands(op->getResults());
  Case probe = subject.clone();
  probe.tidy();
  endOf(subject).setOperands(outputs);
  const Oracle oracle(probe, Arithmetic::Ours);
  for (auto [inputs, values] : llvm::zip(subject.inputs, oracle.outputs())) llvm::append_range(inputs, values);
  for (mlir::Value result : op->getResults())
    result.replaceAllUsesWith(subject.entry().front().addArgument(result.getType(), op->getLoc()));
  return true;
}

/// An operand stands in for the result. An assignment just goes.
bool bypass(Case&, Operation* op) {
  // Without its counter, which comes last, a loop would not end.
  if (mlir::isa<hub::WhileOp>(op->getParentOp()) && op->getBlock()->back().getOperands().back().getDefiningOp() == op)
    return false;
  for (const auto [index, result] : llvm::enumerate(op->getResults())) {
    const auto same = llvm::find(op->getOperandTypes(), result.getType());
    if (same == op->getOperandTypes().end()) return false;
    mlir::Value(result).replaceAllUsesWith(op->getOperand(same - op->getOperandTypes().begin()));
  }
  op->erase();
  return true;
}

class Shrinker {
public:
  Shrinker(Case& subject, Variant& variant, llvm::function_ref<bool(const Case&, const Variant&)> fails)
      : subject_(subject), variant_(variant), fails_(fails) {}

  void run() {
    shrinkOptions();
    while (subject_.inputs.size() > 1 && attempt([](Case& smaller) { return smaller.inputs.pop_back(), true; })) {
    }
    for (size_t before = SIZE_MAX; before > size();) {
      before = size();
      shrinkOutputs();
      shrinkOps(returnEarly, /*backwards=*/false);
      // It takes the oracle to find the values.
      if (variant_.way != Way::Oracle) shrinkOps(feedResults, /*backwards=*/true);
      shrinkOps(bypass, /*backwards=*/true);
    }
  }

private:
  static size_t sizeOf(const Case& subject) { return 16 * workIn(subject).size() + endOf(subject).getNumOperands(); }
  size_t size() const { return sizeOf(subject_); }

  bool attempt(llvm::function_ref<bool(Case&)> edit) {
    Case smaller = subject_.clone();
    if (!edit(smaller)) return false;
    smaller.tidy();
    if ((sizeOf(smaller) >= size() && smaller.inputs.size() == subject_.inputs.size()) || !fails_(smaller, variant_))
      return false;
    subject_ = std::move(smaller);
    return true;
  }

  void shrinkOptions() {
    const auto attemptWith = [&](auto edit) {
      Variant plainer = variant_;
      edit(plainer);
      if (plainer.describe() != variant_.describe() && fails_(subject_, plainer)) variant_ = plainer;
    };
    attemptWith([](Variant& plainer) { plainer.disabled.clear(); });
    attemptWith([](Variant& plainer) { plainer.fold = true; });
    attemptWith([](Variant& plainer) { plainer.threads = false; });
    attemptWith([](Variant& plainer) { plainer.tinyCaches = false; });
    for (const std::string& name : std::set(variant_.disabled))
      attemptWith([&](Variant& plainer) { plainer.disabled.erase(name); });
  }

  void shrinkOutputs() {
    for (unsigned index = endOf(subject_).getNumOperands(); index-- > 0 && endOf(subject_).getNumOperands() > 1;)
      attempt([&](Case& smaller) { return endOf(smaller).eraseOperand(index), true; });
  }

  void shrinkOps(bool (*edit)(Case&, Operation*), bool backwards) {
    for (size_t passed = 0; passed < workIn(subject_).size();) {
      const bool done = attempt([&](Case& smaller) {
        const std::vector<Operation*> ops = workIn(smaller);
        return edit(smaller, backwards ? ops[ops.size() - 1 - passed] : ops[passed]);
      });
      passed += done ? 0 : 1;
    }
  }

  Case& subject_;
  Variant& variant_;
  llvm::function_ref<bool(const Case&, const Variant&)> fails_;
};

} // namespace

void shrink(Case& subject, Variant& variant, llvm::function_ref<bool(const Case&, const Variant&)> fails) {
  Shrinker(subject, variant, fails).run();
}

} // namespace tensmith::hunt
