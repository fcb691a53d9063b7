#include "import/tensorflow/Ragged.h"

#include "dialects/hub/SearchOps.h"

namespace tensmith::import::flow {
namespace {

using hub::Reduce;
using mlir::Value;

/// Where each value of a ragged tensor lies in the smallest dense tensor that holds it.
struct Placement {
  Placement(Builder& builder, const Ragged& ragged) {
    Size count = lengthOf(builder, ragged.values);
    Value items = iota(builder, count, DType::I64);
    for (const Value given : llvm::reverse(ragged.splits)) {
      const Expression splits(builder, builder.cast(given, DType::I64));
      const Value owners = rowIds(builder, splits, count);
      const Value rows = coordinates.empty() ? owners : gather(builder, owners, items);
      coordinates.insert(coordinates.begin(),
                         Expression(builder, items) - Expression(builder, gather(builder, splits, rows)));
      const Expression lengths = Expression(builder, builder.sliceAxis(splits, 0, 1, kPastEnd)) -
                                 Expression(builder, builder.sliceAxis(splits, 0, 0, -1));
      extents.insert(extents.begin(), Size(builder, maximum(lengths.reduce(Reduce::Max, 0, true), 0)));
      items = rows;
      count = lengthOf(builder, splits) - 1;
    }
    coordinates.insert(coordinates.begin(), items);
    extents.insert(extents.begin(), count);
  }

  /// A vector for the outer axis, and one for each ragged axis.
  Values coordinates;
  Sizes extents;
};

Size limitOr(Builder& builder, const Size& limit, const Size& natural) {
  if (limit.known()) return limit.number() < 0 ? natural : limit;
  const Expression given(builder, limit.vector(builder));
  return {builder, select(given < 0, Expression(builder, natural.vector(builder)), given)};
}

/// Cuts the axes after the first to `limits`, or pads them.
Value fitRows(Builder& builder, Value values, Value padding, llvm::ArrayRef<Size> limits) {
  Sizes shape = dimensionsOf(builder, values);
  const auto keeps = [](const Size& limit, const Size& size) {
    return limit.known() && (limit.number() < 0 || limit.number() == size.number());
  };
  if (limits.empty() || llvm::equal(limits, llvm::drop_begin(shape), keeps)) return values;
  for (auto [size, limit] : llvm::zip(llvm::drop_begin(shape), limits)) size = limitOr(builder, limit, size);
  const Sizes origin(shape.size(), 0);
  return builder.make<hub::UpdateSliceOp>(hub::elementTypeOf(values), broadcastTo(builder, padding, shape),
                                          sliceBetween(builder, values, origin, shape), toVector(builder, origin));
}

void importRange(Node& node) {
  Value like = node.input(0);
  for (const Value input : node.inputs())
    if (hub::rankOf(input) > 0) like = input;
  importAsRoutine(node, "RaggedRange", llvm::map_to_vector(node.inputs(), [&](Value input) {
                    return hub::rankOf(input) > 0 ? input : flattened(node, broadcastLike(node, input, like));
                  }));
}

void importToSparse(Node& node) {
  Values splits = node.inputs();
  const Value values = splits.pop_back_val();
  node.setResults(toSparse(node, {splits, values}));
}

/// The splits of `count` rows, from the row of each value.
Value splitsOf(Node& node, Value rows, const Size& count) {
  const Value firsts = iota(node, count + 1, hub::dtypeOf(rows), 1, 2);
  return flattened(
      node, hub::callRoutine(node, "LowerBound", {insertAxes(node, rows, 0), firsts}, {}, node.type(DType::I64))[0]);
}

void importToTensor(Node& node) {
  const auto kinds = mlir::dyn_cast_if_present<mlir::ArrayAttr>(node.option("row_partition_types"));
  if (!kinds || kinds.size() + 3 != node.inputCount()) fail("each of its partitions needs a type");
  Ragged ragged{{}, node.input(1)};
  std::optional<Size> rows;
  for (const auto [index, attribute] : llvm::enumerate(kinds)) {
    const auto kind = mlir::dyn_cast<mlir::StringAttr>(attribute);
    if (kind == "FIRST_DIM_SIZE" && index == 0) {
      rows = countInput(node, 3);
      continue;
    }
    const Value partition = node.inputOfRank(3 + index, 1);
    if (kind != "ROW_SPLITS" && !(kind == "VALUE_ROWIDS" && rows)) fail("partition {} cannot be {}", index, attribute);
    ragged.splits.push_back(kind == "ROW_SPLITS" ? partition : splitsOf(node, partition, *rows));
    rows = lengthOf(node, partition);
    if (kind == "ROW_SPLITS") rows = entriesOf(node, node.reshape(node.sliceAxis(partition, 0, -1, kPastEnd), 1))[0];
  }
  const Sizes limits = hub::rankOf(node.input(0)) == 0 ? Sizes() : entriesOf(node, node.input(0));
  const size_t rank = ragged.splits.size() + hub::rankOf(ragged.values);
  if (!limits.empty() && limits.size() != rank) fail("its shape has {} entries for {} axes", limits.size(), rank);
  node.setResult(toDense(node, ragged, node.input(2), limits));
}

// The axes of the indices after the first become rows of one length. Each level of the source then turns the chosen
// rows into the ranges of their items.
void importGather(Node& node) {
  Values levels = node.inputs();
  const Value indices = levels.pop_back_val();
  const Value values = levels.pop_back_val();
  const Sizes shape = dimensionsOf(node, indices);
  if (shape.empty()) fail("its indices must have an axis");
  const DType type = node.resultType(0);
  Values results;
  for (size_t axis = 1; axis < shape.size(); ++axis)
    results.push_back(Expression(node, iota(node, product(llvm::ArrayRef(shape).take_front(axis)) + 1, type)) *
                      shape[axis]);
  Value chosen = flattened(node, indices);
  for (const Value splits : levels) {
    const Value starts = gather(node, node.sliceAxis(splits, 0, 0, -1), chosen);
    const Value limits = gather(node, node.sliceAxis(splits, 0, 1, kPastEnd), chosen);
    const Value steps = broadcastLike(node, node.integer(1, type), starts);
    const Values ranges = hub::callRoutine(node, "RaggedRange", {starts, limits, steps}, {}, node.type(type));
    results.push_back(ranges[0]);
    chosen = ranges[1];
  }
  results.push_back(gather(node, values, chosen));
  node.setResults(results);
}

void importFillEmptyRows(Node& node) {
  Values results = hub::callRoutine(
      node, "SparseFillEmptyRows",
      {insertAxes(node, node.inputOfRank(0, 1), 1), node.input(1), flattened(node, node.input(2)), node.input(3)});
  results[0] = flattened(node, results[0]);
  node.setResults(results);
}

constexpr OpRow kRows[] = {
    {"RaggedFillEmptyRows", importFillEmptyRows},
    {"RaggedGather", importGather},
    {"RaggedRange", importRange},
    {"RaggedTensorToSparse", importToSparse},
    {"RaggedTensorToTensor", importToTensor},
};

} // namespace

Size lengthOf(Builder& builder, Value tensor) {
  if (hub::rankOf(tensor) == 0) fail("expected a tensor with rows, but found a scalar");
  return dimensionsOf(builder, tensor)[0];
}

Size countInput(Node& node, size_t index) { return entriesOf(node, node.reshape(node.integerInput(index), 1))[0]; }

Value flattened(Builder& builder, Value tensor) {
  if (!hub::hasRank(tensor)) return builder.reshape(tensor, kFree);
  return hub::rankOf(tensor) == 1 ? tensor : reshapeTo(builder, tensor, product(dimensionsOf(builder, tensor)));
}

Value positionsOf(Builder& builder, Value mask) {
  return flattened(builder, builder.make<hub::WhereOp>(builder.type(DType::I64), mask));
}

Value columnOf(Builder& builder, Value matrix, int64_t column) {
  return gather(builder, matrix, builder.integer(column), 1);
}

Value rowIds(Builder& builder, Value splits, const Size& count) {
  return hub::callRoutine(builder, "RowIds", {splits, count.vector(builder)})[0];
}

Values toSparse(Builder& builder, const Ragged& ragged) {
  Placement placement(builder, ragged);
  const Sizes shape = dimensionsOf(builder, ragged.values);
  if (shape.size() > 1) {
    for (Value& rows : placement.coordinates)
      rows = flattened(builder, broadcastTo(builder, insertAxes(builder, rows, 1, shape.size() - 1), shape));
    for (size_t axis = 1; axis < shape.size(); ++axis) {
      const Value positions = iota(builder, shape[axis], DType::I64, axis, shape.size());
      placement.coordinates.push_back(flattened(builder, broadcastTo(builder, positions, shape)));
      placement.extents.push_back(shape[axis]);
    }
  }
  return {stack(builder, placement.coordinates, 1), flattened(builder, ragged.values),
          toVector(builder, placement.extents)};
}

// What lies past a limit goes to one more position of that axis, which is then dropped.
Value toDense(Builder& builder, const Ragged& ragged, Value padding, llvm::ArrayRef<Size> limits) {
  Placement placement(builder, ragged);
  const size_t outer = placement.extents.size();
  const Value values = fitRows(builder, ragged.values, padding, limits.drop_front(std::min(outer, limits.size())));
  Sizes shape = placement.extents;
  llvm::append_range(shape, llvm::drop_begin(dimensionsOf(builder, values)));
  Sizes ends(shape.size(), kPastEnd);
  for (auto [limit, coordinate, size, end] : llvm::zip(limits, placement.coordinates, shape, ends)) {
    if (limit.known() && limit.number() < 0) continue;
    end = limitOr(builder, limit, size);
    size = end + 1;
    coordinate = minimum(Expression(builder, coordinate), end);
  }
  const Value filled = scatter(builder, broadcastTo(builder, padding, shape), stack(builder, placement.coordinates, 1),
                               values, std::nullopt);
  return sliceBetween(builder, filled, Sizes(shape.size(), 0), ends);
}

Family raggedOps() { return kRows; }

} // namespace tensmith::import::flow
