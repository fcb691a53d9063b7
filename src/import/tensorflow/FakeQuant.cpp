// Ops that round floats as quantisation would and leave them floats, and their gradients.
#include "import/Layers.h"
#include "import/Layout.h"
#include "import/tensorflow/Table.h"

#include <cfloat>

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

Levels levelsOf(Node& node) { return {node.intOption("num_bits"), node.boolOption("narrow_range")}; }

NudgedRange statedRange(Node& node) {
  return nudge(node, static_cast<float>(node.floatOption("min")), static_cast<float>(node.floatOption("max")),
               levelsOf(node));
}

/// The composite is TFLite's op of that name; with a range for each channel, `low` and `high` are arrays.
void setWhole(Node& node, mlir::Attribute low, mlir::Attribute high, const NudgedRange& range) {
  const mlir::DictionaryAttr options = node.ir.getDictionaryAttr({{"min", low},
                                                                  {"max", high},
                                                                  {"num_bits", node.option("num_bits")},
                                                                  {"narrow_range", node.option("narrow_range")}});
  node.setResults(node.composite("FAKE_QUANT", options, node.input(), [&](mlir::ValueRange inputs) {
    return Values{fakeQuantize(node, inputs[0], range)};
  }));
}

void importWithArgs(Node& node) { setWhole(node, node.option("min"), node.option("max"), statedRange(node)); }

void importWithVars(Node& node) {
  const NudgedRange range = nudge(node, node.input(1), node.input(2), levelsOf(node));
  const Tensor low = evaluateKnown(node.input(1));
  const Tensor high = evaluateKnown(node.input(2));
  if (!low || !high || low.shape() != high.shape() ||
      !std::ranges::equal(low.values<float>(), high.values<float>(), std::less()))
    return node.setResult(fakeQuantize(node, node.input(), range));
  const auto attribute = [&](const Tensor& bound) -> mlir::Attribute {
    if (bound.rank() == 0) return node.ir.getF32FloatAttr(bound.values<float>()[0]);
    return node.ir.getDenseF32ArrayAttr(bound.values<float>());
  };
  setWhole(node, attribute(low), attribute(high), range);
}

/// The gradient (input 0) passes where the tensor (input 1) is within the range, and goes to the nearer bound
/// elsewhere. Each bound sums it over `axes`.
Values splitGradient(Node& node, Value low, Value high, ShapeRef axes) {
  const Expression gradient = node.operand(0);
  const Expression below = node.operand(1) < Expression(node, low);
  const Expression above = node.operand(1) > Expression(node, high);
  return {select(below | above, 0, gradient), select(below, gradient, 0).reduce(Reduce::Sum, axes),
          select(above, gradient, 0).reduce(Reduce::Sum, axes)};
}

void importWithArgsGradient(Node& node) {
  const NudgedRange range = statedRange(node);
  node.setResult(splitGradient(node, range.low, range.high, {})[0]);
}

void importWithVarsGradient(Node& node) {
  const NudgedRange range = nudge(node, node.input(2), node.input(3), levelsOf(node));
  // A range that has not been learnt yet lets everything pass.
  const Expression unset = equal(Expression(node, range.step), 0);
  const Shape axes =
      llvm::to_vector<6>(llvm::seq(std::max<int64_t>(hub::rankOf(node.input()) - hub::rankOf(node.input(2)), 0)));
  node.setResults(splitGradient(node, select(unset, -HUGE_VAL, Expression(node, range.low)),
                                select(unset, HUGE_VAL, Expression(node, range.high)), axes));
}

//===--- Symmetric scales ---===//

/// The axes along which an op with an `axis` attribute has one range.
Shape sharedAxes(Node& node) {
  const int64_t rank = hub::rankOf(node.input());
  const int64_t own = node.intOption("axis", -1);
  if (own != -1) normalizeAxis(own, rank);
  return llvm::filter_to_vector<6>(llvm::seq(rank), [&](int64_t axis) { return axis != own; });
}

Expression boundInput(Node& node, size_t index) {
  const int64_t axis = node.intOption("axis", -1);
  if (axis == -1) return {node, node.reshape(node.operand(index), {})};
  return {node, alongAxis(node, node.operand(index), axis, hub::rankOf(node.input()))};
}

/// Zero stays zero, and the side of the range that leaves the less room sets the scale.
void importQuantizeAndDequantize(Node& node) {
  const int64_t bits = node.inputCount() > 3 ? node.knownInteger(3) : node.intOption("num_bits");
  const bool isSigned = node.boolOption("signed_input");
  if (bits < 1 || bits > (isSigned ? 61 : 62)) fail("it cannot have {} bits", bits);
  const double last = std::ldexp(1, static_cast<int>(bits) - (isSigned ? 1 : 0)) - 1;
  const double first = !isSigned ? 0 : node.boolOption("narrow_range", false) ? -last : -last - 1;
  Expression x = node.operand();
  const bool given = node.boolOption("range_given");
  const auto bound = [&](Reduce kind, size_t index, llvm::StringRef option) {
    if (!given) return x.reduce(kind, sharedAxes(node), true);
    return node.inputCount() > 1 ? boundInput(node, index)
                                 : Expression(node, node.scalarLike(x, node.floatOption(option)));
  };
  const Expression low = bound(Reduce::Min, 1, "input_min");
  const Expression high = bound(Reduce::Max, 2, "input_max");
  const double most = x.type() == DType::F64 ? DBL_MAX : FLT_MAX;
  const Expression fromLow = select(low * first > 0, first / low, most);
  const Expression fromHigh = select(high * last > 0, last / high, most);
  const Expression lowDecides = fromLow < fromHigh;
  const Expression step = select(lowDecides, low / first, high / last);
  if (given) x = clamp(x, select(lowDecides, low, step * first), select(lowDecides, step * last, high));
  const Expression scaled = x * minimum(fromLow, fromHigh);
  node.setRounded(
      (node.textOption("round_mode") == "HALF_UP" ? (scaled + 0.5).map(Fn::Floor) : scaled.map(Fn::RoundEven)) * step);
}

/// The bounds get no gradient.
void importQuantizeAndDequantizeGrad(Node& node) {
  const Value low = boundInput(node, 2);
  const Value zeros = broadcastLike(node, node.zero(node.element()), node.input(2));
  node.setRounded({splitGradient(node, low, boundInput(node, 3), {})[0], zeros, zeros});
}

constexpr OpRow kRows[] = {
    {"FakeQuantWithMinMaxArgs", importWithArgs},
    {"FakeQuantWithMinMaxArgsGradient", importWithArgsGradient},
    {"FakeQuantWithMinMaxVars", importWithVars},
    {"FakeQuantWithMinMaxVarsGradient", importWithVarsGradient},
    {"FakeQuantWithMinMaxVarsPerChannel", importWithVars},
    {"FakeQuantWithMinMaxVarsPerChannelGradient", importWithVarsGradient},
    {"QuantizeAndDequantize", importQuantizeAndDequantize},
    {"QuantizeAndDequantizeV2", importQuantizeAndDequantize},
    {"QuantizeAndDequantizeV3", importQuantizeAndDequantize},
    {"QuantizeAndDequantizeV4", importQuantizeAndDequantize},
    {"QuantizeAndDequantizeV4Grad", importQuantizeAndDequantizeGrad},
};

} // namespace

Family fakeQuantOps() { return kRows; }

} // namespace tensmith::import::flow
