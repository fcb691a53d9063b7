#include "passes/quantizer/Choice.h"

#include "dialects/hub/Constants.h"
#include "passes/Rewrite.h"

namespace tensmith::passes {
namespace {

using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;

/// A table of this many floats is worth narrowing even if its rows are dequantised at once.
constexpr int64_t kLargeTable = 1024;

/// Notes the values that follow from sizes and constants alone. Returns whether the op's results do.
bool computesSizes(Operation* op, llvm::DenseSet<Value>& sizes) {
  const auto isFixed = [&](Value value) { return hub::isConstant(value) || sizes.contains(value); };
  const bool fromSizes = op->getNumRegions() == 0 && llvm::all_of(op->getOperands(), isFixed) &&
                         llvm::any_of(op->getOperands(), [&](Value value) { return sizes.contains(value); });
  // A fill is a tensor like any other, though only its shape varies.
  if (mlir::isa<hub::BroadcastOp>(op) || (!fromSizes && !mlir::isa<hub::ShapeOfOp>(op))) return false;
  sizes.insert_range(op->getResults());
  return true;
}

} // namespace

Choice::Choice(mlir::ModuleOp module, const Recipe& recipe, const llvm::DenseSet<Operation*>& kept)
    : module_(module), type_(recipe.scheme == Scheme::Int8 ? DType::I8 : DType::I16) {
  for (FuncOp function : module.getOps<FuncOp>()) addRules(function, recipe);
  for (auto& [name, variable] : variables_)
    for (Operation* assignment : variable.assignments)
      if (!variable.reads.empty())
        rules_[assignment].activations = {{&assignment->getOpOperand(0), Tie::Joined, variable.reads.front()}};
  for (auto& [op, rule] : rules_)
    if (kept.contains(op)) rule.refusal = "--keep-float names it";
  choose();
}

void Choice::addRules(FuncOp function, const Recipe& recipe) {
  if (function.isPublic() && recipe.inputType != DType::F32)
    llvm::append_range(inputs_, llvm::make_filter_range(function.getArguments(), isReal));
  llvm::DenseSet<Value> sizes;
  for (Operation* op : opsIn(function)) {
    if (op->getParentOfType<hub::CompositeOp>() || computesSizes(op, sizes) ||
        mlir::isa<hub::ConstantOp, hub::YieldOp, hub::WhileOp, hub::IfOp>(op) ||
        (llvm::none_of(op->getOperands(), isReal) && llvm::none_of(op->getResults(), isReal)))
      continue;
    if (auto read = mlir::dyn_cast<hub::ReadOp>(op)) {
      variables_[read.getVariableAttr()].reads.push_back(read);
      rules_[op] = {.follows = true};
    } else if (auto assign = mlir::dyn_cast<hub::AssignOp>(op)) {
      variables_[assign.getVariableAttr()].assignments.push_back(op);
      rules_[op] = {};
    } else if (!function.isPublic()) {
      continue;
    } else if (!mlir::isa<mlir::func::ReturnOp>(op)) {
      rules_[op] = ruleOf(op, type_);
    } else if (recipe.outputType != DType::F32) {
      for (mlir::OpOperand& output : op->getOpOperands())
        if (isReal(output.get())) rules_[op].activations.push_back({&output});
    }
  }
}

bool Choice::isProduced(Value value) const {
  return isReal(value) && (chosen_.contains(value.getDefiningOp()) || llvm::is_contained(inputs_, value));
}

const Activation* Choice::activationAt(mlir::OpOperand& use) const {
  if (!chosen_.contains(use.getOwner())) return nullptr;
  const auto& activations = ruleFor(use.getOwner()).activations;
  const Activation* found = std::ranges::find(activations, &use, &Activation::use);
  return found == activations.end() ? nullptr : found;
}

bool Choice::followsInputs(const Rule& rule) const {
  bool any = false;
  for (const Activation& activation : rule.activations) {
    const Value operand = activation.use->get();
    if (!hub::isConstant(operand) && !isProduced(operand)) return false;
    any |=
        !hub::isConstant(operand) || (activation.tie == Tie::Same && hub::constantOf(operand).count() >= kLargeTable);
  }
  return any;
}

bool Choice::followsReaders(Operation* op) const {
  // It is fused with the float op before it.
  if (isRelu(op) && op->getOperand(0).hasOneUse() && op->getOperand(0).getDefiningOp()) return false;
  bool any = false;
  for (const Value result : llvm::make_filter_range(op->getResults(), isReal))
    for (mlir::OpOperand& use : result.getUses()) {
      if (mlir::isa<hub::ShapeOfOp>(use.getOwner())) continue;
      if (activationAt(use) == nullptr) return false;
      any = true;
    }
  return any;
}

void Choice::choose() {
  // A variable is integers only if every read of it can be, and each that is not may rule out others.
  for (bool settled = false; !settled;) {
    chosen_.clear();
    for (const auto& [op, rule] : rules_)
      if (rule.refusal.empty() && (!rule.follows || followsInputs(rule))) chosen_.insert(op);
    for (const auto& [op, rule] : llvm::reverse(rules_))
      if (rule.refusal.empty() && rule.follows && followsReaders(op)) chosen_.insert(op);
    settled = true;
    variables_.remove_if([&](const auto& entry) {
      const auto& [reads, assignments] = entry.second;
      if (!reads.empty() && llvm::all_of(reads, [&](Value read) { return isProduced(read); }) &&
          llvm::all_of(assignments, [&](Operation* assignment) { return chosen_.contains(assignment); }))
        return false;
      for (const Value read : reads)
        rules_[read.getDefiningOp()] = {.refusal = "its variable is float", .follows = true};
      for (Operation* assignment : assignments)
        rules_[assignment] = {.refusal = "its variable is float", .follows = true};
      settled = false;
      return true;
    });
  }
  ops_.clear();
  for (const auto& [op, rule] : rules_)
    if (chosen_.contains(op)) ops_.push_back(op);
}

llvm::SmallVector<llvm::ArrayRef<Value>> Choice::variables() const {
  return llvm::map_to_vector(variables_, [](const auto& entry) { return llvm::ArrayRef(entry.second.reads); });
}

void Choice::refuse(llvm::ArrayRef<Operation*> ops, llvm::StringRef reason) {
  for (Operation* op : ops) rules_[op].refusal = reason;
  choose();
}

std::vector<std::pair<Operation*, llvm::StringRef>> Choice::refusals() const {
  std::vector<std::pair<Operation*, llvm::StringRef>> refused;
  for (const auto& [op, rule] : rules_)
    if (!rule.follows && !rule.refusal.empty() && op->getNumResults() > 0) refused.emplace_back(op, rule.refusal);
  return refused;
}

} // namespace tensmith::passes
