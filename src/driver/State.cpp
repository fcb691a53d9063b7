#include "driver/State.h"

#include "dialects/hub/CoreOps.h"

namespace tensmith::driver {
namespace {

/// The value is absent for a variable that never changes.
struct Start {
  std::string name;
  Tensor value;
};

void transfer(Archive& archive, Start& start) { archive(start.name, start.value); }

} // namespace

State::Slots State::slotsOf(const Digest& key, llvm::function_ref<HeldModule()> module) {
  const std::vector<Start> starts = compiler_.cache().remember(Digest::of(key, std::string("state")), [&] {
    std::vector<Start> found;
    for (const passes::Variable& variable : initialVariables(module()->get()))
      found.push_back({variable.name, variable.changes ? variable.value : Tensor()});
    return found;
  });
  Slots slots;
  for (const auto& [name, value] : starts) {
    if (value && named_.try_emplace(name, slots_.size()).second) slots_.push_back({value, value});
    slots.push_back(value ? named_.at(name) : kNoSlot);
  }
  return slots;
}

void State::reset() {
  for (Slot& slot : slots_) slot = {slot.initial, slot.initial};
}

const Tensor& State::read(size_t slot) {
  slots_[slot].shared = true;
  return slots_[slot].value;
}

const Tensor& State::writable(size_t slot) {
  Slot& held = slots_[slot];
  if (std::exchange(held.shared, false)) held.value = held.value.clone();
  return held.value;
}

void State::assign(size_t slot, Tensor value) { slots_[slot] = {slots_[slot].initial, std::move(value)}; }

std::vector<Shape> State::shapes(const Slots& slots) const {
  std::vector<Shape> shapes;
  for (const size_t slot : slots)
    if (slot != kNoSlot) shapes.emplace_back(slots_[slot].value.shape());
  return shapes;
}

std::vector<passes::Variable> State::variables(mlir::ModuleOp module) {
  std::vector<passes::Variable> variables = initialVariables(module);
  for (passes::Variable& variable : variables)
    if (const auto found = named_.find(variable.name); variable.changes && found != named_.end())
      variable.value = slots_[found->second].value;
  return variables;
}

const std::vector<passes::Variable>& State::initialVariables(mlir::ModuleOp module) {
  std::string declarations;
  for (hub::VariableOp variable : module.getOps<hub::VariableOp>())
    declarations += format("{}\n", mlir::Attribute(variable->getAttrDictionary())) + variable.getSymName().str();
  if (const auto found = initialVariables_.find(declarations); found != initialVariables_.end()) return found->second;
  passes::Options options = compiler_.passOptions();
  options.dumpFolder.clear();
  std::vector<passes::Variable> variables = passes::initialState(module, options);
  return initialVariables_[declarations] = std::move(variables);
}

} // namespace tensmith::driver
