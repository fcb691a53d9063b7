// Ops that read or write at positions which a tensor gives, and those that search for positions.
#include "dialects/hub/SearchOps.h"
#include "import/Common.h"
#include "import/tensorflow/Table.h"
#include "import/tensorflow/Writes.h"
#include "reference/Interpreter.h"

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

void importGather(Node& node) { node.setResult(gather(node, node.input(), node.integerInput(1))); }

void importGatherV2(Node& node) {
  const Value indices = node.integerInput(1);
  int64_t batchAxes = node.intOption("batch_dims");
  if (batchAxes < 0) batchAxes += hub::rankOf(indices);
  int64_t axis = node.knownInteger(2);
  if (axis < 0) axis = normalizeAxis(axis, hub::rankOf(node.input()));
  node.setResult(gather(node, node.input(), indices, axis, batchAxes));
}

void importGatherNd(Node& node) { node.setResult(gatherNd(node, node.input(), node.integerInput(1))); }

/// A vector of indices lists rows.
template <Scatter Kind>
void importTensorScatter(Node& node) {
  const Value indices = node.integerInput(1);
  const Value positions = hub::rankOf(indices) == 1 ? insertAxes(node, indices, 1) : indices;
  node.setResult(scatterInto(node, Kind, node.input(), positions, node.input(2)));
}

void importInvertPermutation(Node& node) {
  const Value order = node.inputOfRank(0, 1);
  const Value positions = iota(node, dimensionsOf(node, order)[0], node.resultType());
  node.setResult(foldKnown(node, scatter(node, order, insertAxes(node, order, 1), positions, std::nullopt)));
}

void importUnravelIndex(Node& node) {
  const Value sizes = node.inputOfRank(1, 1);
  const Value strides = node.make<hub::CumulateOp>(node.element(), sizes, Reduce::Product, 0, true, true);
  const auto column = [&](Value vector) {
    return Expression(node, insertAxes(node, vector, 1, hub::rankOf(node.input())));
  };
  node.setResult(Expression::map(Fn::Rem, {node.operand() / column(strides), column(sizes)}));
}

//===--- Searching ---===//

void importWhere(Node& node) {
  const Value input = isComplex(hub::dtypeOf(node.input())) ? node.cast(node.input(), DType::Bool) : node.input();
  const Value places = node.make<hub::WhereOp>(node.element(), input);
  // How many there are decides the rank after a Squeeze.
  const Tensor known = evaluateKnown(input);
  node.setResult(known ? node.constant(reference::evaluate(places.getDefiningOp(), {known})[0]) : places);
}

/// A binary search of each row, with a step for each bit of its length.
template <Fn Precedes>
void importSearchSorted(Node& node) {
  const Value sorted = node.inputOfRank(0, 2);
  const Value queries = node.inputOfRank(1, 2);
  const Size length = dimensionsOf(node, sorted)[1];
  Expression passed(node, broadcastLike(node, node.integer(0, DType::I64), queries));
  const uint64_t longest = length.known() ? length.number() : INT32_MAX;
  for (auto step = static_cast<int64_t>(std::bit_floor(longest)); step > 0; step /= 2) {
    const Expression next = minimum(passed + step, length);
    passed =
        select(Expression(node, node.map(Precedes, {gather(node, sorted, next - 1, 1, 1), queries})), next, passed);
  }
  node.setRounded(passed);
}

hub::TopKOp largest(Node& node, Value count, mlir::Type positions) {
  return node.makeAll<hub::TopKOp>({hub::elementTypeOf(node.input()), positions}, node.input(), count);
}

void importTopK(Node& node) {
  const Value count = node.inputCount() > 1 ? node.sizeInput(1) : node.integer(node.intOption("k"));
  node.setResults(largest(node, count, node.element(1)).getResults());
}

void importNthElement(Node& node) {
  const int64_t axis = normalizeAxis(-1, hub::rankOf(node.input()));
  const Size length = dimensionsOf(node, node.input())[axis];
  const Size n = entriesOf(node, node.scalarInput(1))[0];
  if (n.known() && (n.number() < 0 || (length.known() && n.number() >= length.number())))
    fail("there is no element {} in an axis of size {}", n.number(), toString(length.number()));
  const Size count = node.boolOption("reverse") ? n + 1 : length - n;
  const Value best =
      largest(node, foldKnown(node, node.reshape(count.vector(node), {})), node.type(DType::I32)).getValues();
  node.setResult(removeAxes(node, sliceAlong(node, best, axis, -1, kPastEnd), axis));
}

/// Classes that tie with the target do not count against it. A bad target, or a score that is not finite, gives false.
void importInTopK(Node& node) {
  const Expression scores(node, node.inputOfRank(0, 2));
  const Expression targets(node, node.inputOfRank(1, 1));
  const Expression inside = clamp(targets, 0, dimensionsOf(node, scores)[1] - 1);
  const Expression own(node, insertAxes(node, gather(node, scores, inside, 1, 1), 1));
  const Expression better = (scores > own).cast(DType::I64).reduce(Reduce::Sum, 1);
  const Size k = node.inputCount() > 2 ? entriesOf(node, node.scalarInput(2))[0] : Size(node.intOption("k"));
  node.setResult((better < k) & equal(inside, targets) & (scores.map(Fn::Abs) < HUGE_VAL).reduce(Reduce::Min, 1));
}

constexpr OpRow kRows[] = {
    {"Gather", importGather},
    {"GatherNd", importGatherNd},
    {"GatherV2", importGatherV2},
    {"InTopK", importInTopK},
    {"InTopKV2", importInTopK},
    {"InplaceAdd", importTensorScatter<Scatter::Add>},
    {"InplaceSub", importTensorScatter<Scatter::Sub>},
    {"InplaceUpdate", importTensorScatter<Scatter::Update>},
    {"InvertPermutation", importInvertPermutation},
    {"LowerBound", importSearchSorted<Fn::Less>},
    {"NthElement", importNthElement},
    {"OneHot", importOneHot},
    {"ScatterNd", importScatterNd},
    {"ScatterNdNonAliasingAdd", importTensorScatter<Scatter::Add>},
    {"TensorScatterAdd", importTensorScatter<Scatter::Add>},
    {"TensorScatterMax", importTensorScatter<Scatter::Max>},
    {"TensorScatterMin", importTensorScatter<Scatter::Min>},
    {"TensorScatterSub", importTensorScatter<Scatter::Sub>},
    {"TensorScatterUpdate", importTensorScatter<Scatter::Update>},
    {"TopK", importTopK},
    {"TopKV2", importTopK},
    {"UnravelIndex", importUnravelIndex},
    {"UpperBound", importSearchSorted<Fn::LessEqual>},
    {"Where", importWhere},
};

} // namespace

Family indexingOps() { return kRows; }

} // namespace tensmith::import::flow
