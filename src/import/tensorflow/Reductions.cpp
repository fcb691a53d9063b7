// Ops that combine the elements along axes, and the losses.
#include "import/Common.h"
#include "import/Layers.h"
#include "import/tensorflow/Table.h"

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

template <Reduce Kind>
void importReduction(Node& node) {
  node.setResult(Expression(node, node.input()).reduce(Kind, reducedAxes(node), node.boolOption("keep_dims")));
}

void importEuclideanNorm(Node& node) {
  const Expression x = node.operand();
  const Expression sum = (x * x.conjugate()).reduce(Reduce::Sum, reducedAxes(node), node.boolOption("keep_dims"));
  node.setRounded((isInteger(x.type()) ? sum.cast(DType::F64) : sum).map(Fn::Sqrt));
}

Expression logOfSummedExps(const Expression& a, const Expression& b) {
  const Expression high = maximum(a, b);
  // The difference of equal infinities is not a number.
  return select(equal(high.map(Fn::Abs), HUGE_VAL), high, high + (minimum(a, b) - high).map(Fn::Exp).map(Fn::Log1p));
}

/// After step k, each position has the sum of the 2^k that end with it.
void importCumulativeLogsumexp(Node& node) {
  const int64_t rank = hub::rankOf(node.input());
  const int64_t axis = node.axisInput(1, rank);
  const Size length = dimensionsOf(node, node.input())[axis];
  const int64_t direction = node.boolOption("reverse") ? 1 : -1;
  const auto shifted = [&](Value value, int64_t distance) {
    const Expression wanted = positionsAlong(node, length) + direction * distance;
    const Expression inside = clamp(wanted, 0, length - 1);
    return select(Expression(node, alongAxis(node, equal(wanted, inside), axis, rank)),
                  Expression(node, gather(node, value, inside, axis)), -HUGE_VAL);
  };
  Expression sums = node.boolOption("exclusive") ? shifted(node.operand(), 1) : node.operand();
  constexpr int64_t kLongest = int64_t{1} << 30;
  for (int64_t distance = 1; distance < (length.known() ? length.number() : kLongest); distance *= 2)
    sums = logOfSummedExps(sums, shifted(sums, distance));
  node.setRounded(sums);
}

template <bool Logarithm>
void importSoftmax(Node& node) {
  node.setResult(softmaxAlong(node, node.input(), -1, Logarithm));
}

void importL2Loss(Node& node) {
  const Shape axes = llvm::to_vector<6>(llvm::seq(hub::rankOf(node.input())));
  node.setRounded(node.operand().map(Fn::Square).reduce(Reduce::Sum, axes) * 0.5);
}

/// The results are the loss of each row, and its gradient by the logits.
void importCrossEntropy(Node& node) {
  const Expression labels = node.operand(1);
  Expression logits = node.operand(0);
  if (hub::shapeOf(logits) != hub::shapeOf(labels)) logits = {node, broadcastLike(node, logits, logits + labels)};
  if (hub::rankOf(logits) != 2)
    fail("its logits must be a matrix, but have the shape {}", toString(hub::shapeOf(logits)));
  const Expression logarithms(node, softmaxAlong(node, logits, -1, true));
  node.setRounded({-(labels * logarithms).reduce(Reduce::Sum, 1), logarithms.map(Fn::Exp) - labels});
}

void importSparseCrossEntropy(Node& node) {
  const Size classes = dimensionsOf(node, node.inputOfRank(0, 2))[1];
  const Value labels = node.inputOfRank(1, 1);
  const Expression logarithms(node, softmaxAlong(node, node.operand(), -1, true));
  const Expression hot = Expression(node, oneHot(node, labels, classes)).cast(logarithms.type());
  node.setRounded({-Expression(node, gather(node, logarithms, labels, 1, 1)), logarithms.map(Fn::Exp) - hot});
}

constexpr OpRow kRows[] = {
    {"All", importReduction<Reduce::Min>},
    {"Any", importReduction<Reduce::Max>},
    {"ArgMax", importArgReduction<Reduce::Max>},
    {"ArgMin", importArgReduction<Reduce::Min>},
    {"Cumprod", importCumulation<Reduce::Product>},
    {"Cumsum", importCumulation<Reduce::Sum>},
    {"CumulativeLogsumexp", importCumulativeLogsumexp},
    {"EuclideanNorm", importEuclideanNorm},
    {"L2Loss", importL2Loss},
    {"LogSoftmax", importSoftmax<true>},
    {"Max", importReduction<Reduce::Max>},
    {"Mean", importReduction<Reduce::Mean>},
    {"Min", importReduction<Reduce::Min>},
    {"Prod", importReduction<Reduce::Product>},
    {"Softmax", importSoftmax<false>},
    {"SoftmaxCrossEntropyWithLogits", importCrossEntropy},
    {"SparseSoftmaxCrossEntropyWithLogits", importSparseCrossEntropy},
    {"Sum", importReduction<Reduce::Sum>},
};

} // namespace

Family reductionOps() { return kRows; }

} // namespace tensmith::import::flow
