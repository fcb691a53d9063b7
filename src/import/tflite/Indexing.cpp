// Ops that read or write at positions which a tensor gives.
#include "import/Common.h"
#include "import/Segments.h"
#include "import/tflite/Table.h"

namespace tensmith::import::lite {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

/// Scales for each channel describe only the whole tensor.
Value withoutChannelScales(Node& node, Value input) {
  return mlir::isa<mlir::quant::UniformQuantizedPerAxisType>(hub::elementTypeOf(input)) ? node.stored(input) : input;
}

void importGather(Node& node) {
  const Value indices = node.integerInput(1);
  const int64_t batchAxes = node.intOption("batch_dims");
  node.setResult(gather(node, withoutChannelScales(node, node.input()), indices,
                        normalizeAxis(node.intOption("axis"), hub::rankOf(node.input())),
                        batchAxes < 0 ? batchAxes + hub::rankOf(indices) : batchAxes));
}

void importGatherNd(Node& node) {
  node.setResult(gatherNd(node, withoutChannelScales(node, node.input()), node.integerInput(1)));
}

/// A quantised table stays narrow: only the rows that are read become floats. TFLite takes its bytes as symmetric int8.
void importEmbeddingLookup(Node& node) {
  const Value ids = node.integerInput(0);
  const Value table = node.input(1);
  if (!hub::isQuantized(table) || !isFloat(hub::dtypeOf(node.element())))
    return node.setResult(gather(node, withoutChannelScales(node, table), ids));
  Value rows = gather(node, node.stored(table), ids);
  if (hub::dtypeOf(rows) == DType::U8) rows = node.bitcast(rows, node.type(DType::I8));
  Value scale;
  if (auto type = mlir::dyn_cast<mlir::quant::UniformQuantizedPerAxisType>(hub::elementTypeOf(table))) {
    if (type.getQuantizedDimension() != 0) unsupported("its scales run along axis {}", type.getQuantizedDimension());
    Shape shape(hub::rankOf(table), 1);
    shape[0] = std::ssize(type.getScales());
    scale = gather(node, node.constant(Tensor::ofReals(DType::F32, shape, type.getScales())), ids);
  } else {
    scale = node.real(mlir::cast<mlir::quant::UniformQuantizedType>(hub::elementTypeOf(table)).getScale());
  }
  node.setResult(node.map(Fn::Mul, {node.cast(rows, DType::F32), scale}));
}

void importSegmentSum(Node& node) {
  node.inputOfRank(1, 1);
  const Value ids = node.integerInput(1);
  node.setResult(reduceSegments(node, Reduce::Sum, node.input(), ids, segmentCount(node, ids)));
}

/// The inputs are ids, their positions in a sparse tensor, its shape, their weights, and the table. The weighted rows
/// are combined along the last axis of that tensor.
void importSparseEmbeddingLookup(Node& node) {
  const Value rows = gather(node, node.input(4), node.inputOfRank(0, 1));
  const Value weights = insertAxes(node, node.inputOfRank(3, 1), 1, hub::rankOf(rows) - 1);
  const Value positions = node.sliceAxis(node.inputOfRank(1, 2), 1, 0, -1);
  const Sizes sparse = entriesOf(node, node.integerInput(2));
  if (sparse.empty()) fail("its sparse tensor has no axes");
  const auto total = [&](Value terms) {
    Sizes shape(llvm::ArrayRef(sparse).drop_back());
    llvm::append_range(shape, llvm::drop_begin(dimensionsOf(node, terms)));
    return scatter(node, broadcastTo(node, node.real(0), shape), positions, terms, Reduce::Sum);
  };
  const Value sum = total(node.map(Fn::Mul, {rows, weights}));
  const llvm::StringRef combiner = node.textOption("combiner");
  if (combiner == "SUM") return node.setResult(sum);
  const Value divisor = combiner == "MEAN" ? total(weights) : node.map(Fn::Sqrt, total(node.map(Fn::Square, weights)));
  const Value unused = node.map(Fn::Equal, {divisor, node.real(0)});
  node.setResult(node.map(Fn::Select, {unused, sum, node.map(Fn::Div, {sum, divisor})}));
}

constexpr OpRow kRows[] = {
    {"EMBEDDING_LOOKUP", importEmbeddingLookup},
    {"EMBEDDING_LOOKUP_SPARSE", importSparseEmbeddingLookup},
    {"GATHER", importGather},
    {"GATHER_ND", importGatherNd},
    {"MATRIX_DIAG", importMatrixDiag},
    {"MATRIX_SET_DIAG", importMatrixSetDiag},
    {"ONE_HOT", importOneHot},
    {"REVERSE_SEQUENCE", importReverseSequence},
    {"SCATTER_ND", importScatterNd},
    {"SEGMENT_SUM", importSegmentSum},
    {"SPARSE_TO_DENSE", importSparseToDense},
    {"UNSORTED_SEGMENT_MAX", importUnsortedSegments<Reduce::Max>},
    {"UNSORTED_SEGMENT_MIN", importUnsortedSegments<Reduce::Min>},
    {"UNSORTED_SEGMENT_PROD", importUnsortedSegments<Reduce::Product>},
    {"UNSORTED_SEGMENT_SUM", importUnsortedSegments<Reduce::Sum>},
};

} // namespace

Family indexingOps() { return kRows; }

} // namespace tensmith::import::lite
