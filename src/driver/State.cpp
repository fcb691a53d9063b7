#include "driver/State.h"

namespace tensmith::driver {

State::State(Compiler& compiler) : compiler_(compiler) {
  initialValues_ = compiler.cache().remember(Digest::of(compiler.key(), std::string("state")), [&] {
    Tensors values;
    for (const passes::Variable& variable : initialVariables())
      values.push_back(variable.changes ? variable.value : Tensor());
    return values;
  });
  reset();
}

void State::reset() {
  slots_.clear();
  for (const Tensor& value : initialValues_) slots_.push_back({value});
}

const Tensor& State::read(size_t variable) {
  slots_[variable].shared = true;
  return slots_[variable].value;
}

const Tensor& State::writable(size_t variable) {
  Slot& slot = slots_[variable];
  if (slot.shared) slot = {slot.value.clone(), /*shared=*/false};
  return slot.value;
}

void State::assign(size_t variable, Tensor value) { slots_[variable] = {std::move(value)}; }

std::vector<Shape> State::shapes() const {
  std::vector<Shape> shapes;
  for (const Slot& slot : slots_)
    if (slot.value) shapes.emplace_back(slot.value.shape());
  return shapes;
}

std::vector<passes::Variable> State::variables() {
  std::vector<passes::Variable> variables = initialVariables();
  for (auto [variable, slot] : llvm::zip(variables, slots_))
    if (variable.changes) variable.value = slot.value;
  return variables;
}

const std::vector<passes::Variable>& State::initialVariables() {
  if (!initialVariables_) {
    passes::Options options = compiler_.passOptions();
    options.dumpFolder.clear();
    initialVariables_ = passes::initialState(compiler_.source().module(), options);
  }
  return *initialVariables_;
}

} // namespace tensmith::driver
