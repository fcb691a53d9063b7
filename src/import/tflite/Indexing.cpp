// Ops that read or write at positions which a tensor gives.
#include "import/Sizes.h"
#include "import/tflite/Table.h"

namespace tensmith::import::lite {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

Value gather(Node& node, Value input, Value indices, int64_t axis = 0, int64_t batchAxes = 0) {
  return node.make<hub::GatherOp>(hub::elementTypeOf(input), input, indices, axis, batchAxes);
}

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
  const Value input = withoutChannelScales(node, node.input());
  node.setResult(node.make<hub::GatherNdOp>(hub::elementTypeOf(input), input, node.integerInput(1)));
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

Value scatter(Node& node, Value into, Value indices, Value updates, std::optional<Reduce> combine) {
  return node.make<hub::ScatterNdOp>(hub::elementTypeOf(into), into, indices, updates,
                                     combine ? hub::ReduceAttr::get(node.ir.getContext(), *combine) : nullptr);
}

/// Updates that meet are added; for bools that is an or.
void importScatterNd(Node& node) {
  const Value updates = node.stored(node.input(1));
  const Value zeros = broadcastTo(node, node.zero(hub::elementTypeOf(updates)), entriesOf(node, node.integerInput(2)));
  node.setResult(scatter(node, zeros, node.integerInput(0), updates,
                         hub::dtypeOf(updates) == DType::Bool ? Reduce::Max : Reduce::Sum));
}

/// The inputs are the positions, the shape, the values there, and the value elsewhere.
void importSparseToDense(Node& node) {
  Value indices = node.integerInput(0);
  if (hub::rankOf(indices) < 2) indices = node.reshape(indices, {kFree, 1});
  const Value background =
      broadcastTo(node, node.reshape(node.stored(node.input(3)), {}), entriesOf(node, node.integerInput(1)));
  const Value values = broadcastTo(node, node.stored(node.input(2)), dimensionsOf(node, indices)[0]);
  node.setResult(scatter(node, background, indices, values, std::nullopt));
}

/// What TFLite leaves in a segment without members.
Value emptySegment(Node& node, Reduce kind, DType type) {
  if (type != DType::F32 && type != DType::I32) unsupported("its input holds {}", nameOf(type));
  if (kind == Reduce::Sum || kind == Reduce::Product) return node.integer(kind == Reduce::Sum ? 0 : 1, type);
  if (type == DType::I32) return node.integer(kind == Reduce::Max ? INT32_MIN : INT32_MAX);
  return node.real(kind == Reduce::Max ? std::numeric_limits<float>::lowest() : std::numeric_limits<float>::max());
}

/// `ids` has the leading axes of `data`, and names the segment of each of its rows.
Value reduceSegments(Node& node, Reduce kind, Value data, Value ids, const Size& count) {
  const int64_t leading = hub::rankOf(ids);
  if (leading > hub::rankOf(data)) fail("its ids have rank {}, but its data only {}", leading, hub::rankOf(data));
  Sizes shape{count};
  llvm::append_range(shape, llvm::drop_begin(dimensionsOf(node, data), leading));
  const Value empty = broadcastTo(node, emptySegment(node, kind, hub::dtypeOf(data)), shape);
  return scatter(node, empty, insertAxes(node, ids, leading), data, kind);
}

void importSegmentSum(Node& node) {
  node.inputOfRank(1, 1);
  const Value ids = node.integerInput(1);
  const Value highest = node.clamp(node.reduce(Reduce::Max, ids, 0, true), -1, HUGE_VAL);
  node.setResult(reduceSegments(node, Reduce::Sum, node.input(), ids, entriesOf(node, highest)[0] + 1));
}

/// Rows with negative ids go to one more segment at the front, which is dropped.
template <Reduce Kind>
void importUnsortedSegments(Node& node) {
  const Value ids = node.integerInput(1);
  const Value shifted = node.map(Fn::Add, {node.clamp(ids, -1, HUGE_VAL), node.integer(1, hub::dtypeOf(ids))});
  const Size count = entriesOf(node, node.reshape(node.integerInput(2), 1))[0];
  node.setResult(node.sliceAxis(reduceSegments(node, Kind, node.input(), shifted, count + 1), 0, 1, kPastEnd));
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

void importOneHot(Node& node) {
  const Value indices = node.integerInput(0);
  const int64_t rank = hub::rankOf(indices) + 1;
  const int64_t axis = normalizeAxis(node.intOption("axis"), rank);
  const Size depth = entriesOf(node, node.reshape(node.integerInput(1), 1))[0];
  const Value hot =
      node.map(Fn::Equal, {insertAxes(node, indices, axis), iota(node, depth, hub::dtypeOf(indices), axis, rank)});
  const auto scalar = [&](size_t index) { return node.reshape(node.stored(node.input(index)), {}); };
  node.setResult(node.map(Fn::Select, {hot, scalar(2), scalar(3)}));
}

/// Whether each element of a matrix is on its diagonal.
Value diagonalMask(Node& node, const Size& rows, const Size& columns) {
  return node.map(Fn::Equal, {iota(node, rows, DType::I32, 0, 2), iota(node, columns, DType::I32, 1, 2)});
}

void importMatrixDiag(Node& node) {
  const Value diagonal = node.stored(node.input());
  const int64_t last = normalizeAxis(-1, hub::rankOf(diagonal));
  const Size size = dimensionsOf(node, diagonal)[last];
  node.setResult(node.map(Fn::Select, {diagonalMask(node, size, size), insertAxes(node, diagonal, last),
                                       node.zero(hub::elementTypeOf(diagonal))}));
}

void importMatrixSetDiag(Node& node) {
  const Value matrix = node.stored(node.input());
  const int64_t row = normalizeAxis(-2, hub::rankOf(matrix));
  const Value diagonal = node.stored(node.inputOfRank(1, row + 1));
  const Sizes shape = dimensionsOf(node, matrix);
  Sizes amounts(2 * (row + 1), 0);
  amounts.back() = shape.back() - dimensionsOf(node, diagonal).back();
  const Value line = insertAxes(node, padBy(node, diagonal, amounts), row);
  node.setResult(node.map(Fn::Select, {diagonalMask(node, shape[row], shape.back()), line, matrix}));
}

void importReverseSequence(Node& node) {
  const int64_t rank = hub::rankOf(node.input());
  const int64_t batch = normalizeAxis(node.intOption("batch_dim"), rank);
  const int64_t time = normalizeAxis(node.intOption("seq_dim"), rank);
  if (batch == time) fail("axis {} cannot be both the batch and the sequence", batch);
  node.inputOfRank(1, 1);
  const Value lengths = insertAxes(node, node.integerInput(1), 1);
  const DType type = hub::dtypeOf(lengths);
  const Value steps = iota(node, dimensionsOf(node, node.input())[time], type, 1, 2);
  const Value mirrored = node.map(Fn::Sub, {node.map(Fn::Sub, {lengths, node.integer(1, type)}), steps});
  const Value sources = node.map(Fn::Select, {node.map(Fn::Less, {steps, lengths}), mirrored, steps});
  const Value reversed =
      gather(node, moveAxis(node, node.input(), batch, 0), sources, time < batch ? time + 1 : time, 1);
  node.setResult(moveAxis(node, reversed, 0, batch));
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
