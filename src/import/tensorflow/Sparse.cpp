// Ops on sparse tensors, each of which is three inputs: [count, rank] indices, values, and a dense shape.
#include "dialects/hub/SearchOps.h"
#include "import/Common.h"
#include "import/Segments.h"
#include "import/tensorflow/Ragged.h"

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

struct Sparse {
  /// The parts are the inputs `first`, `first + step` and `first + 2 * step`.
  static Sparse of(Node& node, size_t first = 0, size_t step = 1) {
    const Value shape = node.inputOfRank(first + 2 * step, 1);
    const Value indices = node.inputOfRank(first, 2);
    // Either may be the only one that tells the rank.
    const Size rank = hub::hasStaticShape(shape) ? lengthOf(node, shape) : dimensionsOf(node, indices)[1];
    return {reshapeTo(node, indices, {lengthOf(node, indices), rank}), node.inputOfRank(first + step, 1),
            reshapeTo(node, shape, rank)};
  }

  /// Every element of a dense tensor.
  static Sparse allOf(Node& node, Value dense) {
    const Value everywhere = broadcastLike(node, node.integer(1, DType::Bool), dense);
    return {node.make<hub::WhereOp>(node.type(DType::I64), everywhere), flattened(node, dense),
            toVector(node, dimensionsOf(node, dense))};
  }

  Sparse ordered(Node& node) const {
    const Values sorted = hub::callRoutine(node, "SparseReorder", {indices, values, shape});
    return {sorted[0], sorted[1], shape};
  }
  Sparse only(Node& node, Value mask) const {
    const Value kept = positionsOf(node, mask);
    return {gather(node, indices, kept), gather(node, values, kept), shape};
  }
  /// In order, and with the values that share an index combined.
  Sparse merged(Node& node, Reduce kind) const {
    const Sparse sorted = ordered(node);
    const Values distinct = hub::callRoutine(node, "DistinctRows", sorted.indices);
    return {gather(node, sorted.indices, distinct[0]),
            reduceSegments(node, kind, sorted.values, distinct[1], lengthOf(node, distinct[0])), shape};
  }
  Value dense(Node& node, Value background) const {
    return scatter(node, broadcastTo(node, background, entriesOf(node, shape)), indices, values, std::nullopt);
  }
  Values parts() const { return {indices, values, shape}; }

  Value indices, values, shape;
};

//===--- With dense tensors ---===//

void importDenseAdd(Node& node) {
  const Sparse sparse = Sparse::of(node);
  node.setResult(scatter(node, node.input(3), sparse.indices, sparse.values, Reduce::Sum));
}

void importDenseProduct(Node& node) {
  const Sparse sparse = Sparse::of(node);
  const int64_t outer = node.boolOption("adjoint_a") ? 1 : 0;
  Expression weights(node, insertAxes(node, sparse.values, 1));
  Expression matrix(node, node.inputOfRank(3, 2));
  if (outer == 1) weights = weights.conjugate();
  if (node.boolOption("adjoint_b")) matrix = Expression(node, transposeMatrices(node, matrix)).conjugate();
  const Expression rows(node, gather(node, matrix, columnOf(node, sparse.indices, 1 - outer)));
  const Size count = entriesOf(node, node.reshape(sparse.shape, 2))[outer];
  node.setResult(reduceSegments(node, Reduce::Sum, weights * rows, columnOf(node, sparse.indices, outer), count));
}

/// The dense operand broadcasts to the sparse one's shape.
template <Fn Function>
void importWithDense(Node& node) {
  const Sparse sparse = Sparse::of(node);
  const Value dense = hub::rankOf(node.input(3)) == 0 ? node.reshape(node.input(3), 1) : node.input(3);
  const Expression indices(node, node.sliceAxis(sparse.indices, 1, -hub::rankOf(dense), kPastEnd));
  const Expression sizes(node, toVector(node, dimensionsOf(node, dense)));
  const Value places =
      reshapeTo(node, select(equal(sizes, 1), 0, indices), {lengthOf(node, indices), hub::rankOf(dense)});
  node.setResult(node.map(Function, {sparse.values, gatherNd(node, dense, places)}));
}

//===--- Rearranging ---===//

void importConcat(Node& node) {
  const size_t count = node.inputCount() / 3;
  const Size rank = lengthOf(node, Sparse::of(node, 0, count).shape);
  const int64_t axis = node.intOption("concat_dim");
  const Expression isAxis = equal(Expression(node, iota(node, rank, DType::I64)), axis < 0 ? rank + axis : axis);
  Expression offsets(node, node.integer(0, DType::I64));
  Expression shape = offsets;
  Values indices;
  Values values;
  for (size_t index = 0; index < count; ++index) {
    const Sparse part = Sparse::of(node, index, count);
    const Expression sizes(node, part.shape);
    if (index > 0) node.check(isAxis | equal(sizes, shape), "the shapes differ in another axis than the joined one");
    indices.push_back(Expression(node, part.indices) + offsets);
    values.push_back(part.values);
    shape = sizes + offsets;
    offsets = select(isAxis, shape, 0);
  }
  node.setResults(Sparse{node.concat(indices, 0), node.concat(values, 0), shape}.ordered(node).parts());
}

Sparse sliceOf(Node& node, const Sparse& sparse, const Expression& start, const Expression& size) {
  const Expression moved = Expression(node, sparse.indices) - start;
  const Expression shape = maximum(minimum(Expression(node, sparse.shape) - start, size), 0);
  return Sparse{moved, sparse.values, shape}.only(node, ((moved >= 0) & (moved < shape)).reduce(Reduce::Min, 1));
}

void importSlice(Node& node) {
  node.setResults(sliceOf(node, Sparse::of(node), node.operand(3), node.operand(4)).parts());
}

/// The first parts take what is left over.
void importSplit(Node& node) {
  const Sparse sparse = Sparse::of(node, 1);
  const auto count = static_cast<int64_t>(node.resultCount() / 3);
  const Size rank = lengthOf(node, sparse.shape);
  const Expression axis(node, node.scalarInput(0));
  const Expression isAxis = equal(Expression(node, iota(node, rank, DType::I64)), select(axis < 0, axis + rank, axis));
  const Expression shape(node, sparse.shape);
  const auto startOf = [&](int64_t part) {
    return shape / count * part + minimum(shape - shape / count * count, part);
  };
  Values results(3 * count);
  for (int64_t part = 0; part < count; ++part) {
    const Expression size = select(isAxis, startOf(part + 1) - startOf(part), shape);
    for (const auto [index, value] :
         llvm::enumerate(sliceOf(node, sparse, select(isAxis, startOf(part), 0), size).parts()))
      results[index * count + part] = value;
  }
  node.setResults(results);
}

//===--- Arithmetic ---===//

/// Only a sum of two values is dropped for being below the threshold.
void importAdd(Node& node) {
  const Sparse a = Sparse::of(node, 0);
  const Sparse b = Sparse::of(node, 3);
  node.check(node.map(Fn::Equal, {a.shape, b.shape}), "the two sparse tensors differ in shape");
  const Sparse terms = Sparse{node.concat({a.indices, b.indices}, 0), node.concat({a.values, b.values}, 0), a.shape};
  const Sparse sums = terms.merged(node, Reduce::Sum);
  const Sparse counts =
      Sparse{terms.indices, broadcastLike(node, node.integer(1), terms.values), a.shape}.merged(node, Reduce::Sum);
  const Expression values(node, sums.values);
  const Expression magnitudes = values.map(isComplex(values.type()) ? Fn::Magnitude : Fn::Abs);
  const Expression threshold(node, node.scalarInput(6));
  node.setResults(sums.only(node, (Expression(node, counts.values) < 2) | (magnitudes >= threshold)).parts());
}

/// A value that only one side has meets a zero.
template <Fn Function>
void importExtreme(Node& node) {
  const Sparse a = Sparse::of(node, 0);
  const Sparse b = Sparse::of(node, 3);
  node.check(node.map(Fn::Equal, {a.shape, b.shape}), "the two sparse tensors differ in shape");
  const auto spread = [&](Value first, Value second) {
    return Sparse{node.concat({a.indices, b.indices}, 0), node.concat({first, second}, 0), a.shape}.merged(node,
                                                                                                           Reduce::Sum);
  };
  const Value zero = node.scalarLike(a.values, 0);
  const Sparse left = spread(a.values, broadcastLike(node, zero, b.values));
  const Sparse right = spread(broadcastLike(node, zero, a.values), b.values);
  node.setResults({left.indices, node.map(Function, {left.values, right.values})});
}

/// The result is sparse if it has three parts. Places without a value take no part.
template <Reduce Kind>
void importReduction(Node& node) {
  Sparse sparse = Sparse::of(node);
  const int64_t rank = std::ssize(entriesOf(node, sparse.shape));
  Shape stays(rank, 1);
  for (const int64_t axis : node.knownIntegers(3)) stays[normalizeAxis(axis, rank)] = 0;
  if (node.boolOption("keep_dims")) {
    const Expression mask(node, node.indices(stays));
    sparse = {Expression(node, sparse.indices) * mask, sparse.values,
              select(mask > 0, Expression(node, sparse.shape), 1)};
  } else {
    const Value axes =
        node.indices(llvm::filter_to_vector(llvm::seq(rank), [&](int64_t axis) { return stays[axis] != 0; }));
    sparse = {gather(node, sparse.indices, axes, 1), sparse.values, gather(node, sparse.shape, axes)};
  }
  sparse = sparse.merged(node, Kind);
  node.setResults(node.resultCount() == 3 ? sparse.parts()
                                          : Values{sparse.dense(node, node.scalarLike(sparse.values, 0))});
}

void importSoftmax(Node& node) {
  const Sparse sparse = Sparse::of(node).ordered(node);
  const Values rows = hub::callRoutine(node, "DistinctRows", node.sliceAxis(sparse.indices, 1, 0, -1));
  const auto overRow = [&](Reduce kind, Value values) {
    return Expression(node,
                      gather(node, reduceSegments(node, kind, values, rows[1], lengthOf(node, rows[0])), rows[1]));
  };
  const Expression weights = (Expression(node, sparse.values) - overRow(Reduce::Max, sparse.values)).map(Fn::Exp);
  node.setResult(weights / overRow(Reduce::Sum, weights));
}

//===--- Rows as sets and sequences ---===//

/// All but the last entry of a dense shape.
Expression rowsOf(Node& node, const Sparse& sparse) { return {node, node.sliceAxis(sparse.shape, 0, 0, -1)}; }

/// The first `Dense` sets are dense tensors.
template <size_t Dense>
void importSetOperation(Node& node) {
  const Sparse a = Dense > 0 ? Sparse::allOf(node, node.input(0)) : Sparse::of(node, 0);
  const Sparse b = Dense > 1 ? Sparse::allOf(node, node.input(1)) : Sparse::of(node, node.inputCount() - 3);
  node.check(equal(rowsOf(node, a), rowsOf(node, b)), "the two sets differ in another axis than the last");
  const Values set = callWithOptions(node, "CombineSets", {a.indices, a.values, b.indices, b.values});
  const Size longest = segmentCount(node, flattened(node, node.sliceAxis(set[0], 1, -1, kPastEnd)));
  node.setResults({set[0], set[1], node.concat({rowsOf(node, a), longest.vector(node)}, 0)});
}

void importSetSize(Node& node) {
  const Sparse a = Sparse::of(node);
  const Values set = hub::callRoutine(node, "CombineSets", {a.indices, a.values, a.indices, a.values},
                                      {{"set_operation", node.ir.getStringAttr("union")}});
  const Value zeros = broadcastTo(node, node.integer(0), entriesOf(node, rowsOf(node, a)));
  const Value ones = broadcastLike(node, node.integer(1), set[1]);
  node.setResult(scatter(node, zeros, node.sliceAxis(set[0], 1, 0, -1), ones, Reduce::Sum));
}

void importEditDistance(Node& node) {
  const Sparse a = Sparse::of(node, 0);
  const Sparse b = Sparse::of(node, 3);
  importAsRoutine(node, "EditDistances",
                  {a.indices, a.values, b.indices, b.values, maximum(rowsOf(node, a), rowsOf(node, b))});
}

//===--- Decoded labels ---===//

/// The results are the indices of all paths, then their values, then their shapes, and last the scores.
void importCtcDecoder(Node& node) {
  const Values decoded =
      callWithOptions(node, node.kind() == "CTCGreedyDecoder" ? "GreedyLabels" : "BeamLabels", node.inputs());
  const int64_t paths = hub::shapeOf(decoded[0])[0];
  Values results(3 * paths + 1, decoded[1]);
  for (int64_t path = 0; path < paths; ++path) {
    const Expression labels(node, gather(node, decoded[0], node.integer(path)));
    const Value indices = node.make<hub::WhereOp>(node.type(DType::I64), labels >= 0);
    results[path] = indices;
    results[paths + path] = gatherNd(node, labels, indices);
    results[2 * paths + path] =
        toVector(node, {lengthOf(node, labels), segmentCount(node, columnOf(node, indices, 1))});
  }
  node.setResults(results);
}

//===--- Crossed features ---===//

/// The inputs are the indices, values and shapes of the sparse features, and then the dense ones.
void importCross(Node& node) {
  llvm::SmallVector<mlir::NamedAttribute> options = hub::routineOptionsAmong("CrossFeatures", node.options());
  const bool takesSeparator = node.kind() == "SparseCrossV2";
  const Tensor separator =
      takesSeparator ? node.knownInput(node.inputCount() - 1) : Tensor::of<std::string>({}, {"_X_"});
  if (separator.count() != 1) fail("its separator must be one string, but is {}", separator.describe());
  options.emplace_back("separator", node.ir.getStringAttr(separator.values<std::string>()[0]));
  const size_t sparse = node.intOption("N");
  Values operands(1);
  for (size_t index = 0; index < sparse; ++index) {
    const Sparse feature = Sparse::of(node, index, sparse);
    operands[0] = gather(node, feature.shape, node.integer(0));
    operands.append({columnOf(node, feature.indices, 0), feature.values});
  }
  for (size_t index = 3 * sparse; index < node.inputCount() - (takesSeparator ? 1 : 0); ++index) {
    const Sizes shape = dimensionsOf(node, node.inputOfRank(index, 2));
    operands[0] = node.reshape(shape[0].vector(node), {});
    operands.append({flattened(node, broadcastTo(node, iota(node, shape[0], DType::I64, 0, 2), shape)),
                     flattened(node, node.input(index))});
  }
  if (!operands[0]) fail("it has no features");
  node.setResults(hub::callRoutine(node, "CrossFeatures", operands, options, {node.element(0), node.element(1)}));
}

constexpr OpRow kRows[] = {
    {"CTCBeamSearchDecoder", importCtcDecoder},
    {"CTCGreedyDecoder", importCtcDecoder},
    {"CTCLoss", importRoutine},
    {"DenseToDenseSetOperation", importSetOperation<2>},
    {"DenseToSparseSetOperation", importSetOperation<1>},
    {"EditDistance", importEditDistance},
    {"SetSize", importSetSize},
    {"SparseAdd", importAdd},
    {"SparseConcat", importConcat},
    {"SparseCross", importCross},
    {"SparseCrossV2", importCross},
    {"SparseDenseCwiseAdd", importWithDense<Fn::Add>},
    {"SparseDenseCwiseDiv", importWithDense<Fn::Div>},
    {"SparseDenseCwiseMul", importWithDense<Fn::Mul>},
    {"SparseFillEmptyRows", importRoutine},
    {"SparseReduceMax", importReduction<Reduce::Max>},
    {"SparseReduceMaxSparse", importReduction<Reduce::Max>},
    {"SparseReduceSum", importReduction<Reduce::Sum>},
    {"SparseReduceSumSparse", importReduction<Reduce::Sum>},
    {"SparseReorder", importRoutine},
    {"SparseReshape", importRoutine},
    {"SparseSlice", importSlice},
    {"SparseSoftmax", importSoftmax},
    {"SparseSparseMaximum", importExtreme<Fn::Maximum>},
    {"SparseSparseMinimum", importExtreme<Fn::Minimum>},
    {"SparseSplit", importSplit},
    {"SparseTensorDenseAdd", importDenseAdd},
    {"SparseTensorDenseMatMul", importDenseProduct},
    {"SparseToDense", importSparseToDense},
    {"SparseToSparseSetOperation", importSetOperation<0>},
};

} // namespace

Family sparseOps() { return kRows; }

} // namespace tensmith::import::flow
