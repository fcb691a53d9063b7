// Layers that combine a list of tensors, and their masks.
#include "import/Einsum.h"
#include "import/keras/Formulas.h"
#include "import/keras/Table.h"

namespace tensmith::import::layers {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

/// The inputs in one type.
Flows operandsOf(Node& node, bool floats = false) {
  Flows flows = node.inputs();
  for (auto [flow, value] : llvm::zip(flows, promoted(node, node.argument(0, {"inputs"}).leaves(), floats)))
    flow.value = value;
  return flows;
}

/// Missing axes come after the batch.
Flows alignedOperands(Node& node, bool floats = false) {
  Flows flows = operandsOf(node, floats);
  int64_t rank = 0;
  for (const Flow& flow : flows) rank = std::max(rank, hub::rankOf(flow.value));
  for (Flow& flow : flows)
    if (const int64_t own = hub::rankOf(flow.value); own > 0) flow.value = insertAxes(node, flow.value, 1, rank - own);
  return flows;
}

Value mergedMask(Node& node, const Flows& flows) {
  Value mask = flows.front().mask;
  for (const Flow& flow : llvm::drop_begin(flows)) {
    if (!node.since(kMergesUniteMasks))
      mask = node.both(mask, flow.mask);
    else
      mask = mask && flow.mask ? node.map(Fn::Or, {mask, flow.mask}) : Value();
  }
  return mask;
}

/// A mask with an axis for the features.
Value widened(Node& node, Value mask) { return insertAxes(node, mask, hub::rankOf(mask)); }

Value folded(Node& node, Fn fn, const Flows& flows) {
  Value total = flows.front().value;
  for (const Flow& flow : llvm::drop_begin(flows)) total = node.map(fn, {total, flow.value});
  return total;
}

template <Fn Function>
void importFold(Node& node) {
  const Flows flows = alignedOperands(node);
  node.setResult(folded(node, Function, flows), mergedMask(node, flows));
}

void importAverage(Node& node) {
  const Flows flows = alignedOperands(node, true);
  node.setResult(node.apply(Fn::Div, folded(node, Fn::Add, flows), static_cast<double>(flows.size())),
                 mergedMask(node, flows));
}

/// A hidden factor is 1, and a product of only such factors is 0.
void importMultiply(Node& node) {
  if (!node.since(kMergesUniteMasks)) return importFold<Fn::Mul>(node);
  Flows flows = alignedOperands(node);
  for (Flow& flow : flows)
    if (flow.mask) flow.value = node.where(widened(node, flow.mask), flow.value, 1);
  const Value product = folded(node, Fn::Mul, flows);
  const Value mask = mergedMask(node, flows);
  node.setResult(mask ? node.where(widened(node, mask), product, 0) : product, mask);
}

template <Fn Function>
void importExtreme(Node& node) {
  if (!node.since(kMergesUniteMasks)) return importFold<Function>(node);
  const Flows flows = alignedOperands(node);
  Flow best = flows.front();
  for (Flow next : llvm::drop_begin(flows)) {
    if (next.mask) next.value = node.map(Fn::Select, {widened(node, next.mask), next.value, best.value});
    if (best.mask) best.value = node.map(Fn::Select, {widened(node, best.mask), best.value, next.value});
    best = {node.map(Function, {best.value, next.value}), mergedMask(node, {best, next})};
  }
  node.setResult(best.value, best.mask);
}

void importConcatenate(Node& node) {
  const Flows flows = operandsOf(node);
  const int64_t rank = hub::rankOf(flows.front().value);
  const int64_t axis = normalizeAxis(node.intOption("axis", -1), rank);
  const Value joined = node.concat(llvm::map_to_vector(flows, std::mem_fn(&Flow::value)), axis);
  if (llvm::none_of(flows, [](const Flow& flow) { return flow.mask != nullptr; })) return node.setResult(joined);
  Values masks;
  for (const Flow& flow : flows) {
    Sizes shape = dimensionsOf(node, flow.value);
    shape.back() = 1;
    const Value own = flow.mask ? widened(node, flow.mask) : node.constant(Tensor::of<bool>({}, true));
    masks.push_back(broadcastTo(node, own, shape));
  }
  const Reduce allOrAny = node.since(kMergesUniteMasks) ? Reduce::Max : Reduce::Min;
  node.setResult(joined, node.reduce(allOrAny, node.concat(masks, axis), rank - 1, false));
}

/// For each sample, contracts one axis of each input. The product of two vectors keeps an axis of 1.
void importDot(Node& node) {
  const Flows flows = operandsOf(node, true);
  const Shape axes = smallIntegers(node.option("axes"));
  if (flows.size() != 2 || axes.empty())
    fail("it takes 2 tensors and their axes, but is given {} tensors", flows.size());
  Values operands;
  std::array<std::string, 2> subscripts;
  std::string result = "n";
  char next = 'A';
  for (auto [flow, given, subscript] : llvm::zip(flows, Shape{axes.front(), axes.back()}, subscripts)) {
    const int64_t axis = normalizeAxis(given, hub::rankOf(flow.value));
    if (axis == 0 || next + hub::rankOf(flow.value) > 'Z') fail("it cannot contract axis {}", axis);
    operands.push_back(node.option("normalize").flag()
                           ? toUnitLength(node, flow.value, axis, node.isKeras2() ? 1e-6 : 1e-7)
                           : flow.value);
    subscript = "n";
    for (int64_t other = 1; other < hub::rankOf(flow.value); ++other) {
      subscript += other == axis ? 'k' : next;
      if (other != axis) result += next++;
    }
  }
  const Value product = einsum(node, format("{},{}->{}", subscripts[0], subscripts[1], result), operands);
  node.setResult(result.size() == 1 ? insertAxes(node, product, 1) : product);
}

/// Inception-ResNet's.
void importScaledResidual(Node& node) {
  const Flows flows = operandsOf(node, true);
  if (flows.size() != 2 || node.option("scale").isNone()) unsupported("it is a custom layer");
  node.setResult(node.plus(flows[0].value, node.apply(Fn::Mul, flows[1].value, node.floatOption("scale"))));
}

constexpr LayerRow kRows[] = {
    {"Add", importFold<Fn::Add>},
    {"Average", importAverage},
    {"Concatenate", importConcatenate},
    {"CustomScaleLayer", importScaledResidual},
    {"Dot", importDot},
    {"Maximum", importExtreme<Fn::Maximum>},
    {"Minimum", importExtreme<Fn::Minimum>},
    {"Multiply", importMultiply},
    {"Subtract", importFold<Fn::Sub>},
};

} // namespace

Family mergingLayers() { return kRows; }

} // namespace tensmith::import::layers
