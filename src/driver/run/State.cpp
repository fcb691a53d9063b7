#include "driver/run/State.h"

#include "dialects/hub/CoreOps.h"
#include "support/ErrorKinds.h"

namespace tensmith::driver {
namespace {

/// The value is absent for a variable that never changes.
struct Start {
  std::string name;
  Tensor value;
};

void transfer(Archive& archive, Start& start) { archive(start.name, start.value); }

void checkRestored(llvm::StringRef name, const Tensor& own, const Tensor& restored) {
  if (restored.type() != own.type())
    failWith<TypeError>("the variable '{}' is {}, but the saved state has {} for it", name, own.describe(),
                        restored.describe());
}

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
    if (value && !named_.contains(name)) {
      const Tensor restored = waiting_.lookup(name);
      if (restored) checkRestored(name, value, restored);
      waiting_.erase(name);
      named_[name] = slots_.size();
      slots_.push_back({value, restored ? restored : value});
    }
    slots.push_back(value ? named_.at(name) : kNoSlot);
  }
  return slots;
}

void State::reset(llvm::function_ref<bool(llvm::StringRef)> chosen) {
  for (const auto& [name, slot] : named_)
    if (!chosen || chosen(name)) assign(slot, slots_[slot].initial);
  for (const llvm::StringRef name : llvm::to_vector(waiting_.keys()))
    if (!chosen || chosen(name)) waiting_.erase(name);
}

std::vector<NamedTensor> State::saved() {
  return values([&](llvm::StringRef name) {
    const auto found = named_.find(name);
    return found == named_.end() || !slots_[found->second].value.identicalTo(slots_[found->second].initial);
  });
}

std::vector<NamedTensor> State::values(llvm::function_ref<bool(llvm::StringRef)> chosen) {
  std::vector<NamedTensor> found;
  for (const auto& [name, value] : waiting_)
    if (chosen(name)) found.push_back({name.str(), value});
  for (const auto& [name, slot] : named_)
    if (chosen(name)) found.push_back({name.str(), read(slot)});
  std::ranges::sort(found, {}, &NamedTensor::name);
  return found;
}

void State::set(llvm::StringRef name, const Tensor& value) {
  if (const auto found = named_.find(name); found != named_.end())
    assign(found->second, value);
  else
    waiting_[name] = value;
}

void State::restore(llvm::ArrayRef<NamedTensor> values) {
  for (const auto& [name, value] : values)
    if (const auto found = named_.find(name); found != named_.end())
      checkRestored(name, slots_[found->second].initial, value);
  reset();
  for (const auto& [name, value] : values) set(name, value);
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

void State::assign(size_t slot, Tensor value) {
  if (value.shape() != shapeOf(slot)) ++reshapings_;
  slots_[slot].value = std::move(value);
  slots_[slot].shared = true;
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
