// Ops that combine the elements along axes.
#include "import/Sizes.h"
#include "import/tflite/Table.h"

namespace tensmith::import::lite {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

template <Reduce Kind>
void importReduction(Node& node) {
  const Value input = node.input();
  // The axes may repeat, and those of a scalar are ignored.
  std::set<int64_t> axes;
  if (hub::rankOf(input) > 0)
    for (const int64_t axis : node.knownIntegers(1)) axes.insert(normalizeAxis(axis, hub::rankOf(input)));
  const bool rescales = Kind != Reduce::Max && Kind != Reduce::Min && hub::isQuantized(input) &&
                        sizeOf(hub::dtypeOf(input)) < 4 && mlir::isa<mlir::quant::QuantizedType>(node.element());
  node.setResult(node.reduce(Kind, rescales ? input : node.stored(input), llvm::to_vector(axes),
                             node.boolOption("keep_dims"), rescales ? node.element() : mlir::Type()));
}

template <Reduce Kind>
void importArgReduction(Node& node) {
  const int64_t axis = normalizeAxis(node.knownInteger(1), hub::rankOf(node.input()));
  node.setResult(
      node.make<hub::ArgReduceOp>(node.type(hub::dtypeOf(node.element())), node.stored(node.input()), Kind, axis));
}

void importCumsum(Node& node) {
  const int64_t axis = normalizeAxis(node.knownInteger(1), hub::rankOf(node.input()));
  node.setResult(node.make<hub::CumulateOp>(node.element(), node.input(), Reduce::Sum, axis,
                                            node.boolOption("exclusive"), node.boolOption("reverse")));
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

/// Counts the boundaries that each element is not below.
void importBucketize(Node& node) {
  auto given = mlir::dyn_cast_if_present<mlir::DenseF32ArrayAttr>(node.option("boundaries"));
  const llvm::ArrayRef<float> boundaries = given ? given.asArrayRef() : llvm::ArrayRef<float>();
  if (!llvm::is_sorted(boundaries)) fail("its {} boundaries are not in ascending order", boundaries.size());
  const DType type = hub::dtypeOf(node.input()) == DType::F64 ? DType::F64 : DType::F32;
  const int64_t axis = hub::rankOf(node.input());
  const Value values = insertAxes(node, node.cast(node.stored(node.input()), type), axis);
  const Value limits = node.cast(node.constant(Tensor::of<float>(std::ssize(boundaries), boundaries)), type);
  const Value passed = node.map(Fn::Not, node.map(Fn::Less, {values, limits}));
  node.setResult(node.reduce(Reduce::Sum, node.cast(passed, DType::I32), axis, false));
}

constexpr OpRow kRows[] = {
    {"ARG_MAX", importArgReduction<Reduce::Max>},
    {"ARG_MIN", importArgReduction<Reduce::Min>},
    {"BUCKETIZE", importBucketize},
    {"CUMSUM", importCumsum},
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
