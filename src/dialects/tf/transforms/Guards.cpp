#include "dialects/tf/transforms/Guards.h"

#include "support/Limits.h"

namespace tensmith::tf {

using mlir::Operation;
using mlir::Value;

bool Guard::isImpossible() const {
  return std::ranges::adjacent_find(choices_, {}, &Choice::selector) != choices_.end();
}

bool Guard::decides(int selector) const {
  return std::ranges::binary_search(choices_, selector, {}, &Choice::selector);
}

Guard Guard::with(Choice choice) const {
  Guard one;
  one.choices_ = {choice};
  return *this | one;
}

Guard Guard::operator|(const Guard& other) const {
  Guard either;
  std::ranges::set_union(choices_, other.choices_, std::back_inserter(either.choices_));
  return either;
}

Guard Guard::operator&(const Guard& other) const {
  Guard both;
  std::ranges::set_intersection(choices_, other.choices_, std::back_inserter(both.choices_));
  return both;
}

Guards::Guards(Operation* graph) {
  for (Operation& node : bodyOf(graph).without_terminator()) {
    Guard guard = guardFor(&node);
    if (guard.choices().size() > kMaxCallDepth)
      failAt(&node, "conditionals nest deeper than the limit of {}", kMaxCallDepth);
    guards_[&node] = std::move(guard);
    if (isSwitch(&node)) noteSwitch(&node);
  }
}

Guard Guards::of(Value value) const {
  Operation* node = value.getDefiningOp();
  const auto found = guards_.find(node);
  if (found == guards_.end()) return {};
  if (!isSwitch(node) || isControl(value)) return found->second;
  return found->second.with(
      {selectorOfSwitch_.at(node), static_cast<int>(mlir::cast<mlir::OpResult>(value).getResultNumber())});
}

Guard Guards::guardFor(Operation* node) const {
  Guard guard;
  if (is(node, kControlTrigger)) return guard;
  if (!is(node, kMerge)) {
    for (const Value input : inputsOf(node)) guard = guard | of(input);
    return guard;
  }
  guard = of(node->getOperand(0));
  for (const Value input : dataIn(node->getOperands()))
    if (const Guard other = of(input); !other.isImpossible()) guard = guard.isImpossible() ? other : guard & other;
  return guard;
}

void Guards::noteSwitch(Operation* node) {
  // Each tf.cond copies its predicate, and an inner one has it switched.
  Value value = node->getOperand(1);
  while (guards_.contains(value.getDefiningOp())) {
    const Value source = isSwitch(value.getDefiningOp()) ? value.getDefiningOp()->getOperand(0) : identityInput(value);
    if (!source) break;
    value = source;
  }
  const int branches = static_cast<int>(node->getNumResults()) - 1;
  const auto [number, isNew] = numbers_.try_emplace(value, selectors_.size());
  if (isNew) selectors_.push_back({value, branches, is(node, kSwitch)});
  if (selectors_[number->second].branches != branches)
    failAt(node, "it has {} branches, but another with the same index has {}", branches,
           selectors_[number->second].branches);
  selectorOfSwitch_[node] = number->second;
}

} // namespace tensmith::tf
