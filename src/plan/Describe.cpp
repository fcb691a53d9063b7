// Names of kernels, and the plan as text.
#include "plan/Plan.h"

#include "support/Error.h"

#include <llvm/ADT/StringExtras.h>

namespace tensmith::plan {
namespace {

using tensmith::toString;

std::string shortName(DType type) {
  if (type == DType::Bool) return "bool";
  return format("{}{}", isSigned(type) ? "i" : isUnsigned(type) ? "u" : "f", 8 * sizeOf(type));
}

std::string typeOf(const Kernel& kernel, int operand) { return shortName(kernel.operands[operand].type); }

std::string describe(const Kernel& kernel, const Map& map) {
  const auto has = [&](Node::Kind kind) {
    return llvm::any_of(kernel.expression, [&](const Node& node) { return node.kind == kind; });
  };
  const char* family = has(Node::Kind::Table)    ? "table"
                       : has(Node::Kind::Apply)  ? "map"
                       : !map.transposed.empty() ? "transpose"
                       : has(Node::Kind::Load)   ? "copy"
                                                 : "fill";
  return format("{}_{}_{}", family, shortName(kernel.expression.back().type), toString(kernel.domain));
}

std::string describe(const Kernel& kernel, const Reduction& reduction) {
  const ShapeRef domain = kernel.domain;
  return format("reduce{}_{}_{}_k{}", stringifyFn(reduction.combine).lower(),
                shortName(reduction.prologue[reduction.source].type), toString(domain.drop_back(reduction.reducedAxes)),
                elementCount(domain.take_back(reduction.reducedAxes)));
}

std::string describe(const Kernel& kernel, const Contraction& contraction) {
  int64_t depth = contraction.depth.count;
  for (const Tap& tap : contraction.taps) depth *= tap.count;
  return format("{}_{}_{}_k{}_{}{}x{}", contraction.taps.empty() ? "gemm" : "conv", typeOf(kernel, contraction.input),
                toString(kernel.domain), depth, contraction.alongDepth ? "dot" : "t", contraction.rows.size,
                contraction.columns.size);
}

std::string describe(const Kernel& kernel, const Window& window) {
  Shape sizes;
  for (const Slide& slide : window.slides) sizes.push_back(slide.kernel);
  const std::string family = window.weights >= 0 ? "depthwise" : "pool" + stringifyFn(window.combine).lower();
  return format("{}{}s{}_{}_{}_t{}x{}", family, toString(sizes), window.slides.front().stride,
                typeOf(kernel, window.input), toString(ShapeRef(kernel.domain).drop_front()), window.pixels,
                window.vectors * window.lanes);
}

std::string describe(const Kernel& kernel, const WinogradTransform& transform) {
  return format("winograd{}{}_{}_{}", transform.tile, transform.input >= 0 ? "in" : "out",
                typeOf(kernel, transform.points), toString(kernel.domain));
}

std::string describe(const Kernel& kernel, const Routine& routine) {
  return format("{}_{}", routine.name, toString(kernel.domain));
}

std::string describe(const Plan& plan, const Address& address) {
  const Buffer& buffer = plan.buffers[address.buffer];
  switch (buffer.region) {
  case Buffer::Region::Weights: return format("weights+{}", buffer.place + address.offset);
  case Buffer::Region::Arena: return format("arena+{}", buffer.place + address.offset);
  case Buffer::Region::Argument: return format("arg{}+{}", buffer.place, address.offset);
  default: return format("result{}+{}", buffer.place, address.offset);
  }
}

} // namespace

std::string nameOf(const Kernel& kernel) {
  return std::visit([&](const auto& family) { return describe(kernel, family); }, kernel.family);
}

std::vector<Step> timedSteps(const Plan& plan) {
  std::vector<Step> timed;
  for (auto step = plan.steps.begin(); step != plan.steps.end(); ++step) {
    if (step->kind == Step::Kind::Call) timed.push_back(*step);
    if (step->kind != Step::Kind::Fork) continue;
    const std::ranges::subrange inside(step, std::ranges::find(step, plan.steps.end(), Step::Kind::Join, &Step::kind));
    timed.push_back(std::ranges::max(inside, {}, &Step::operations));
    timed.back().operations = 0;
    for (const Step& call : inside) timed.back().operations += call.operations;
    step = inside.end();
  }
  return timed;
}

std::string toString(const Plan& plan) {
  constexpr std::array kBrackets = {"", "loop", "while", "repeat", "if", "else", "end", "fork", "branch", "join"};
  std::string text =
      format("weights {} bytes, arena {} bytes, {} kernels\n", plan.weightBytes, plan.arenaBytes, plan.kernels.size());
  for (const Step& step : plan.steps) {
    text += step.kind == Step::Kind::Call ? nameOf(plan.kernels[step.kernel]) : kBrackets[static_cast<int>(step.kind)];
    for (const Address& address : step.addresses) text += " " + describe(plan, address);
    text += step.parallel ? " parallel\n" : "\n";
  }
  return text;
}

} // namespace tensmith::plan
