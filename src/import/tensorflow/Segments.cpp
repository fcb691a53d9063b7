// Ops that group rows by ids: segment reductions, counts, partitions and distinct values.
#include "import/Segments.h"

#include "dialects/hub/SearchOps.h"
#include "import/tensorflow/Ragged.h"
#include "support/Elements.h"

#include <mlir/IR/TypeUtilities.h>

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

//===--- Segments ---===//

/// How many of a vector of ids name each segment.
Value memberCounts(Node& node, Value ids, const Size& count, DType type) {
  return reduceSegments(node, Reduce::Sum, broadcastLike(node, node.integer(1, type), ids), ids, count);
}

/// A sum may be divided by the number of its terms, or by the root of that.
enum class Fold : uint8_t { Sum, Product, Max, Min, Mean, SqrtN };

/// A segment without members has a maximum, a minimum and a mean of 0.
Value foldSegments(Node& node, Fold fold, Value data, Value ids, const Size& count) {
  constexpr Reduce kKinds[] = {Reduce::Sum, Reduce::Product, Reduce::Max, Reduce::Min, Reduce::Sum, Reduce::Sum};
  const Expression folded(node, reduceSegments(node, kKinds[static_cast<int>(fold)], data, ids, count));
  if (fold == Fold::Sum || fold == Fold::Product) return folded;
  const Expression members(node,
                           insertAxes(node, memberCounts(node, ids, count, DType::I32), 1, hub::rankOf(data) - 1));
  if (fold == Fold::Max || fold == Fold::Min) return select(members > 0, folded, 0);
  const Expression divisor = maximum(members, 1).cast(folded.type());
  return folded / (fold == Fold::Mean ? divisor : divisor.map(Fn::Sqrt));
}

template <Fold Kind>
void importSegments(Node& node) {
  const Value ids = node.inputOfRank(1, 1);
  node.setRounded(foldSegments(node, Kind, node.operand(), ids, segmentCount(node, ids)));
}

/// The rows are first gathered. A fourth input gives the number of segments.
template <Fold Kind>
void importSparseSegments(Node& node) {
  const Expression rows(node, gather(node, node.input(), node.inputOfRank(1, 1)));
  const Value ids = node.inputOfRank(2, 1);
  const Size count = node.inputCount() > 3 ? countInput(node, 3) : segmentCount(node, ids);
  node.setRounded(foldSegments(node, Kind, isHalf(rows.type()) ? rows.cast(DType::F32) : rows, ids, count));
}

//===--- Counts ---===//

/// A weight for each of a vector of `values`: those of an input, or ones if it is empty.
Value weightsFor(Node& node, size_t input, Value values) {
  const Value weights = flattened(node, node.input(input));
  const Value ones = broadcastLike(node, node.scalarLike(weights, 1), values);
  const Size given = lengthOf(node, weights);
  if (node.boolOption("binary_output", false) || given.number() == 0) return ones;
  if (given.known()) return weights;
  const Size isEmpty = Size(1) / (given + 1);
  return node.concat({weights, sliceAlong(node, ones, 0, 0, isEmpty * lengthOf(node, values))}, 0);
}

/// The size is input `sizeInput`, and the weights follow it. Values past it go to one more bin, which is dropped.
void countValues(Node& node, Value values, size_t sizeInput, Value rows = {}, const Size& rowCount = 1) {
  const Size size = countInput(node, sizeInput);
  const Value weights = weightsFor(node, sizeInput + 1, values);
  Values coordinates{minimum(Expression(node, values).cast(DType::I64), size)};
  Sizes shape{size + 1};
  if (rows) {
    coordinates.insert(coordinates.begin(), rows);
    shape.insert(shape.begin(), rowCount);
  }
  const Value bins = scatter(node, broadcastTo(node, node.scalarLike(weights, 0), shape), stack(node, coordinates, 1),
                             weights, node.boolOption("binary_output", false) ? Reduce::Max : Reduce::Sum);
  node.setResult(sliceAlong(node, bins, std::ssize(shape) - 1, 0, size));
}

void importBincount(Node& node) { countValues(node, flattened(node, node.input()), 1); }

void importDenseBincount(Node& node) {
  if (hub::rankOf(node.input()) < 2) return importBincount(node);
  const Sizes shape = dimensionsOf(node, node.inputOfRank(0, 2));
  const Value rows = flattened(node, broadcastTo(node, iota(node, shape[0], DType::I64, 0, 2), shape));
  countValues(node, flattened(node, node.input()), 1, rows, shape[0]);
}

void importRaggedBincount(Node& node) {
  const Value values = flattened(node, node.input(1));
  countValues(node, values, 2, rowIds(node, node.input(0), lengthOf(node, values)), lengthOf(node, node.input(0)) - 1);
}

void importSparseBincount(Node& node) {
  const Sizes shape = entriesOf(node, node.input(2));
  if (shape.size() < 2) return countValues(node, node.inputOfRank(1, 1), 3);
  countValues(node, node.inputOfRank(1, 1), 3, columnOf(node, node.inputOfRank(0, 2), 0), shape[0]);
}

void importHistogram(Node& node) {
  const auto bound = [&](int64_t index) { return Expression(node, gather(node, node.input(1), node.integer(index))); };
  const Size count = countInput(node, 2);
  const Expression low = bound(0).cast(DType::F64);
  const Expression high = bound(1).cast(DType::F64);
  node.check(low < high, "the range of a histogram must ascend");
  const Expression values = Expression(node, flattened(node, node.input())).cast(DType::F64);
  const Expression bins = clamp((values - low) / (high / count - low / count), 0, count - 1);
  node.setResult(memberCounts(node, bins.cast(DType::I32), count, node.resultType()));
}

//===--- Partitions ---===//

/// `data` with the axes that it shares with `ids` as one.
Value rowsUnder(Node& node, Value data, Value ids) {
  const Sizes shape = dimensionsOf(node, data);
  const int64_t leading = hub::rankOf(ids);
  if (leading > std::ssize(shape) ||
      mlir::failed(mlir::verifyCompatibleShape(hub::shapeOf(data).take_front(leading), hub::shapeOf(ids))))
    fail("the shape {} must start with {}", toString(hub::shapeOf(data)), toString(hub::shapeOf(ids)));
  Sizes rows{product(dimensionsOf(node, ids))};
  llvm::append_range(rows, llvm::drop_begin(shape, leading));
  return reshapeTo(node, data, rows);
}

void importPartition(Node& node) {
  const Value rows = rowsUnder(node, node.input(0), node.input(1));
  const Expression ids(node, flattened(node, node.input(1)));
  const auto count = static_cast<int64_t>(node.resultCount());
  node.check((ids >= 0) & (ids < count), format("a partition is not one of {}", count));
  Values parts;
  for (int64_t part = 0; part < count; ++part) parts.push_back(gather(node, rows, positionsOf(node, equal(ids, part))));
  node.setResults(parts);
}

void importStitch(Node& node) {
  const size_t count = node.inputCount() / 2;
  if (count == 0) fail("it has no inputs");
  Values places;
  Values parts;
  for (size_t part = 0; part < count; ++part) {
    places.push_back(flattened(node, node.input(part)));
    parts.push_back(rowsUnder(node, node.input(count + part), node.input(part)));
  }
  const Value ids = foldKnown(node, node.concat(places, 0));
  const Value rows = node.concat(parts, 0);
  Sizes shape = dimensionsOf(node, rows);
  shape[0] = segmentCount(node, ids);
  const Value background = broadcastTo(node, node.constant(Tensor(hub::dtypeOf(rows), {})), shape);
  // Sizes are often stitched from constants and dimensions.
  node.setResult(foldKnown(node, scatter(node, background, insertAxes(node, ids, 1), rows, std::nullopt)));
}

void importSegmentJoin(Node& node) {
  importAsRoutine(node, "UnsortedSegmentJoin",
                  {rowsUnder(node, node.input(0), node.input(1)), flattened(node, node.input(1)), node.sizeInput(2)});
}

//===--- Distinct values ---===//

/// A second input holds an axis, or nothing. A third result holds the counts.
void importUnique(Node& node) {
  const Value input = node.input();
  const Shape axes = node.inputCount() > 1 ? node.knownIntegers(1) : Shape();
  if (axes.size() > 1) fail("it takes one axis, not {}", axes.size());
  if (axes.empty()) node.inputOfRank(0, 1);
  const int64_t axis = axes.empty() ? 0 : normalizeAxis(axes[0], hub::rankOf(input));
  const DType type = hub::dtypeOf(input);
  Values results;
  if (hub::rankOf(input) == 1 && type != DType::String && !isComplex(type)) {
    results = node.makeAll<hub::UniqueOp>({node.element(0), node.element(1)}, input)->getResults();
  } else {
    const Values distinct = hub::callRoutine(node, "DistinctRows", moveAxis(node, input, axis, 0));
    results = {gather(node, input, distinct[0], axis), node.cast(distinct[1], node.resultType(1))};
  }
  if (node.resultCount() > 2)
    results.push_back(memberCounts(node, results[1], dimensionsOf(node, results[0])[axis], node.resultType(2)));
  node.setResults(results);
}

/// With the second list put first, a value is missing from it if it is of a later kind.
void importListDiff(Node& node) {
  const Value excluded = node.inputOfRank(1, 1);
  const Size skipped = lengthOf(node, excluded);
  const Value kinds = hub::callRoutine(node, "DistinctRows", node.concat({excluded, node.inputOfRank(0, 1)}, 0))[1];
  const Value kept = Expression(node, sliceAlong(node, kinds, 0, skipped, kPastEnd)) >=
                     segmentCount(node, sliceAlong(node, kinds, 0, 0, skipped));
  // tf.tensordot finds the axes of a transpose this way, so they must be known if the lists are.
  const Tensor known = evaluateKnown(kept);
  const Value positions =
      known ? node.indices(llvm::filter_to_vector(llvm::seq(known.count()),
                                                  [&](int64_t index) { return known.integerAt(index) != 0; }))
            : positionsOf(node, kept);
  node.setResults({gather(node, node.input(0), positions), node.cast(positions, node.resultType(1))});
}

constexpr OpRow kRows[] = {
    {"Bincount", importBincount},
    {"DenseBincount", importDenseBincount},
    {"DynamicPartition", importPartition},
    {"DynamicStitch", importStitch},
    {"HistogramFixedWidth", importHistogram},
    {"ListDiff", importListDiff},
    {"ParallelDynamicStitch", importStitch},
    {"RaggedBincount", importRaggedBincount},
    {"SegmentMax", importSegments<Fold::Max>},
    {"SegmentMaxV2", importUnsortedSegments<Reduce::Max>},
    {"SegmentMean", importSegments<Fold::Mean>},
    {"SegmentMin", importSegments<Fold::Min>},
    {"SegmentMinV2", importUnsortedSegments<Reduce::Min>},
    {"SegmentProd", importSegments<Fold::Product>},
    {"SegmentProdV2", importUnsortedSegments<Reduce::Product>},
    {"SegmentSum", importSegments<Fold::Sum>},
    {"SegmentSumV2", importUnsortedSegments<Reduce::Sum>},
    {"SparseBincount", importSparseBincount},
    {"SparseSegmentMean", importSparseSegments<Fold::Mean>},
    {"SparseSegmentMeanWithNumSegments", importSparseSegments<Fold::Mean>},
    {"SparseSegmentSqrtN", importSparseSegments<Fold::SqrtN>},
    {"SparseSegmentSqrtNWithNumSegments", importSparseSegments<Fold::SqrtN>},
    {"SparseSegmentSum", importSparseSegments<Fold::Sum>},
    {"SparseSegmentSumWithNumSegments", importSparseSegments<Fold::Sum>},
    {"Unique", importUnique},
    {"UniqueV2", importUnique},
    {"UniqueWithCounts", importUnique},
    {"UniqueWithCountsV2", importUnique},
    {"UnsortedSegmentJoin", importSegmentJoin},
    {"UnsortedSegmentMax", importUnsortedSegments<Reduce::Max>},
    {"UnsortedSegmentMin", importUnsortedSegments<Reduce::Min>},
    {"UnsortedSegmentProd", importUnsortedSegments<Reduce::Product>},
    {"UnsortedSegmentSum", importUnsortedSegments<Reduce::Sum>},
};

} // namespace

Family segmentOps() { return kRows; }

} // namespace tensmith::import::flow
