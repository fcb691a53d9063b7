#include "plan/Sharing.h"

#include <llvm/ADT/StringMap.h>

namespace tensmith::plan {
namespace {

/// The constant nodes that would cost nothing as loads. A known divisor becomes a multiplication, so it is not one.
llvm::SmallVector<Node*> constantsOf(Kernel& kernel) {
  llvm::SmallVector<Node*> constants;
  const auto collect = [&](Expression& expression) {
    std::vector<bool> divisor(expression.size());
    for (const Node& node : expression)
      if (node.kind == Node::Kind::Apply && isInteger(node.type) && divides(node.fn)) divisor[node.inputs[1]] = true;
    for (auto [index, node] : llvm::enumerate(expression))
      if (node.kind == Node::Kind::Constant && !divisor[index]) constants.push_back(&node);
  };
  collect(kernel.expression);
  if (auto* reduction = std::get_if<Reduction>(&kernel.family)) collect(reduction->prologue);
  return constants;
}

/// A kernel whose constants are blank, and the steps that call it with the values that they have.
struct Pattern {
  Kernel kernel;
  std::vector<std::pair<Step*, Shape>> calls;
};

Kernel fillIn(Pattern pattern, Plan& plan) {
  Kernel& kernel = pattern.kernel;
  std::vector<size_t> varying;
  for (auto [index, node] : llvm::enumerate(constantsOf(kernel))) {
    node->value = pattern.calls.front().second[index];
    if (llvm::all_of(pattern.calls, [&](const auto& call) { return call.second[index] == node->value; })) continue;
    node->kind = Node::Kind::Parameter;
    node->operand = static_cast<int>(kernel.operands.size());
    node->value = std::ssize(varying);
    varying.push_back(index);
  }
  if (varying.empty()) return std::move(kernel);
  kernel.operands.push_back({DType::I64, Shape(kernel.domain.size(), 0)});
  for (const auto& [step, values] : pattern.calls) {
    const auto own = llvm::map_to_vector(varying, [&](size_t index) { return values[index]; });
    const Tensor parameters = Tensor::of<int64_t>(std::ssize(own), own);
    step->addresses.push_back({static_cast<int>(plan.buffers.size())});
    plan.buffers.push_back({.region = Buffer::Region::Weights, .bytes = parameters.byteSize(), .data = parameters});
  }
  return std::move(kernel);
}

} // namespace

void shareKernels(Plan& plan) {
  std::vector<Pattern> patterns;
  llvm::StringMap<llvm::SmallVector<int, 1>> byName;
  for (Step& step : plan.steps) {
    if (step.kind != Step::Kind::Call) continue;
    Kernel kernel = std::move(plan.kernels[step.kernel]);
    Shape values;
    for (Node* node : constantsOf(kernel)) values.push_back(std::exchange(node->value, 0));
    llvm::SmallVector<int, 1>& namesakes = byName[nameOf(kernel)];
    const int* same = llvm::find_if(namesakes, [&](int index) { return patterns[index].kernel == kernel; });
    step.kernel = same != namesakes.end() ? *same : static_cast<int>(patterns.size());
    if (same == namesakes.end()) {
      namesakes.push_back(step.kernel);
      patterns.push_back({std::move(kernel)});
    }
    patterns[step.kernel].calls.emplace_back(&step, std::move(values));
  }
  plan.kernels.clear();
  for (Pattern& pattern : patterns) plan.kernels.push_back(fillIn(std::move(pattern), plan));
}

} // namespace tensmith::plan
