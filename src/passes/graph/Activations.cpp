// Finds activations of the form x * gate(x) that a model spells out. The arithmetic around the gate is read as a
// polynomial, so it does not matter how its products and sums are arranged.
#include "passes/graph/Graph.h"
#include "passes/graph/Matching.h"

#include <numbers>

namespace tensmith::passes {
namespace {

using hub::Fn;
using mlir::Value;

/// The coefficient of x^i t^j, by (i, j).
using Polynomial = std::map<std::pair<int, int>, double>;

/// No spelling of these functions nests deeper, or has a higher power.
constexpr int kMaxDepth = 6;
constexpr int kMaxDegree = 3;

/// f32 constants, written with at least six digits.
bool isNear(double a, double b) { return std::abs(a - b) <= 2e-6 * std::abs(b); }

bool isNear(const Polynomial& a, const Polynomial& b) {
  return std::ranges::equal(
      a, b, [](const auto& p, const auto& q) { return p.first == q.first && isNear(p.second, q.second); });
}

Polynomial product(const Polynomial& a, const Polynomial& b) {
  Polynomial result;
  for (const auto& [p, first] : a)
    for (const auto& [q, second] : b) result[{p.first + q.first, p.second + q.second}] += first * second;
  return result;
}

Polynomial number(double value) { return {{{0, 0}, value}}; }

hub::MapOp arithmeticOf(Value value) {
  auto map = value.getDefiningOp<hub::MapOp>();
  return map && llvm::is_contained({Fn::Add, Fn::Sub, Fn::Mul, Fn::Div, Fn::Square, Fn::Neg}, map.getFn())
             ? map
             : hub::MapOp();
}

std::optional<Polynomial> expand(Value value, Value x, Value t, int depth = kMaxDepth) {
  if (value == x) return Polynomial{{{1, 0}, 1}};
  if (value == t) return Polynomial{{{0, 1}, 1}};
  if (const std::optional<double> constant = uniformValue(value)) return number(*constant);
  hub::MapOp op = arithmeticOf(value);
  if (!op || depth == 0) return std::nullopt;
  std::optional<Polynomial> a = expand(op.getInputs().front(), x, t, depth - 1);
  const std::optional<Polynomial> b = a ? expand(op.getInputs().back(), x, t, depth - 1) : std::nullopt;
  if (!b) return std::nullopt;
  if (op.getFn() == Fn::Neg) return product(*a, number(-1));
  if (op.getFn() == Fn::Add || op.getFn() == Fn::Sub) {
    for (const auto& [powers, coefficient] : *b) (*a)[powers] += op.getFn() == Fn::Add ? coefficient : -coefficient;
    return a;
  }
  const std::optional<double> divisor = uniformValue(op.getInputs().back());
  if (op.getFn() == Fn::Div && !divisor) return std::nullopt;
  Polynomial result = product(*a, op.getFn() == Fn::Div ? number(1 / *divisor) : *b);
  return result.rbegin()->first.first <= kMaxDegree ? std::optional(std::move(result)) : std::nullopt;
}

/// fn(x) = x * (offset + slope * t).
struct Gated {
  Fn fn;
  double offset, slope;
};

/// The activation whose gate is `t`, as a function of `x`.
std::optional<Gated> gatedBy(hub::MapOp t, Value x) {
  std::optional<Polynomial> inner = expand(t.getOperand(0), x, {});
  if (!inner) return std::nullopt;
  if (t.getFn() == Fn::Erf && isNear(*inner, {{{1, 0}, 1 / std::numbers::sqrt2}})) return Gated{Fn::Gelu, 0.5, 0.5};
  if (t.getFn() == Fn::Erfc && isNear(*inner, {{{1, 0}, -1 / std::numbers::sqrt2}})) return Gated{Fn::Gelu, 0, 0.5};
  const double k = std::sqrt(2 / std::numbers::pi);
  if (t.getFn() == Fn::Tanh && isNear(*inner, {{{1, 0}, k}, {{3, 0}, k * 0.044715}}))
    return Gated{Fn::GeluTanh, 0.5, 0.5};
  if (t.getFn() != Fn::Clamp) return std::nullopt;
  // A ramp from `low` at x = -3 to `high` at x = 3.
  const std::optional<double> low = uniformValue(t.getOperand(1));
  const std::optional<double> high = uniformValue(t.getOperand(2));
  if (!low || !high || !(*low < *high) || !std::isfinite(*high - *low)) return std::nullopt;
  if (!isNear(*inner, {{{0, 0}, (*low + *high) / 2}, {{1, 0}, (*high - *low) / 6}})) return std::nullopt;
  return Gated{Fn::HardSwish, -*low / (*high - *low), 1 / (*high - *low)};
}

/// The values that the arithmetic of `root` reaches.
void collectTerms(Value root, llvm::SetVector<Value>& terms, int depth) {
  if (hub::MapOp op = arithmeticOf(root); op && depth > 0)
    for (const Value operand : op.getInputs())
      if (operand.getType() == root.getType() && terms.insert(operand)) collectTerms(operand, terms, depth - 1);
}

/// Whether all that reads `op` is a constant factor, which belongs to the same activation.
bool isScaledNext(hub::MapOp op) {
  auto reader = op->hasOneUse() ? mlir::dyn_cast<hub::MapOp>(*op->user_begin()) : hub::MapOp();
  if (!reader || reader.getType() != op.getType()) return false;
  if (reader.getFn() == Fn::Mul && uniformValue(reader.getOperand(0))) return true;
  return (reader.getFn() == Fn::Mul || reader.getFn() == Fn::Div) && uniformValue(reader.getOperand(1));
}

Value asActivation(hub::MapOp root, hub::Builder& builder) {
  const DType type = hub::dtypeOf(root.getResult());
  if (type != DType::F32 || !hub::hasRank(root) || isScaledNext(root)) return {};
  llvm::SetVector<Value> terms;
  collectTerms(root, terms, kMaxDepth / 2 + 1);
  for (const Value t : terms) {
    auto gate = t.getDefiningOp<hub::MapOp>();
    if (!gate || !llvm::is_contained({Fn::Erf, Fn::Erfc, Fn::Tanh, Fn::Clamp}, gate.getFn())) continue;
    for (const Value x : terms) {
      const std::optional<Gated> gated = gatedBy(gate, x);
      std::optional<Polynomial> found = gated ? expand(root, x, t) : std::nullopt;
      if (!found) continue;
      const double factor = (*found)[{1, 1}] / gated->slope;
      Polynomial wanted{{{1, 1}, factor * gated->slope}};
      if (gated->offset != 0) wanted[{1, 0}] = factor * gated->offset;
      if (!isNear(*found, wanted)) continue;
      const Value result = builder.map(gated->fn, x);
      return isNear(factor, 1) ? result : builder.map(Fn::Mul, {result, builder.real(factor)});
    }
  }
  return {};
}

} // namespace

void recognizeActivations(mlir::ModuleOp module, const Options&) { rewriteEach<hub::MapOp>(module, asActivation); }

} // namespace tensmith::passes
