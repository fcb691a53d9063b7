// Ops that combine the elements along axes.
#include "import/Common.h"
#include "import/tflite/Table.h"

namespace tensmith::import::lite {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

template <Reduce Kind>
void importReduction(Node& node) {
  const Value input = node.input();
  const bool rescales = Kind != Reduce::Max && Kind != Reduce::Min && hub::isQuantized(input) &&
                        sizeOf(hub::dtypeOf(input)) < 4 && mlir::isa<mlir::quant::QuantizedType>(node.element());
  node.setResult(node.reduce(Kind, rescales ? input : node.stored(input), reducedAxes(node),
                             node.boolOption("keep_dims"), rescales ? node.element() : mlir::Type()));
}

template <bool Logarithm>
void importSoftmax(Node& node) {
  const llvm::APFloat beta(static_cast<float>(node.floatOption("beta", 1)));
  node.setResult(node.make<hub::SoftmaxOp>(node.element(), node.input(), beta, Logarithm));
}

void importL2Normalization(Node& node) {
  constexpr double kLeastNorm = 1e-6;
  const int64_t axis = normalizeAxis(-1, hub::rankOf(node.input()));
  node.setResult(node.realComposite([&](mlir::ValueRange inputs) {
    const Value norm = node.map(Fn::Sqrt, node.reduce(Reduce::Sum, node.map(Fn::Square, inputs[0]), axis, true));
    return node.activate(node.map(Fn::Div, {inputs[0], node.clamp(norm, kLeastNorm, HUGE_VAL)}));
  }));
}

constexpr OpRow kRows[] = {
    {"ARG_MAX", importArgReduction<Reduce::Max>},
    {"ARG_MIN", importArgReduction<Reduce::Min>},
    {"BUCKETIZE", importBucketize},
    {"CUMSUM", importCumulation<Reduce::Sum>},
    {"L2_NORMALIZATION", importL2Normalization},
    {"LOG_SOFTMAX", importSoftmax<true>},
    {"MEAN", importReduction<Reduce::Mean>},
    {"REDUCE_ALL", importReduction<Reduce::Min>},
    {"REDUCE_ANY", importReduction<Reduce::Max>},
    {"REDUCE_MAX", importReduction<Reduce::Max>},
    {"REDUCE_MIN", importReduction<Reduce::Min>},
    {"REDUCE_PROD", importReduction<Reduce::Product>},
    {"SOFTMAX", importSoftmax<false>},
    {"SUM", importReduction<Reduce::Sum>},
};

} // namespace

Family reductionOps() { return kRows; }

} // namespace tensmith::import::lite
