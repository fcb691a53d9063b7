#include "import/Common.h"

#include "dialects/hub/SearchOps.h"

namespace tensmith::import {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

/// The result has no rank until the model is specialised.
Value squeezeFreeAxes(Node& node, Value input) {
  const mlir::Type i64 = node.type(DType::I64);
  const Value shape = node.make<hub::ShapeOfOp>(i64, input);
  const Value kept = node.make<hub::WhereOp>(i64, node.map(Fn::NotEqual, {shape, node.integer(1, DType::I64)}));
  return node.make<hub::ReshapeOp>(hub::elementTypeOf(input), input, node.make<hub::GatherNdOp>(i64, shape, kept));
}

void pad(Node& node, hub::PadMode mode) {
  const mlir::Type element = hub::elementTypeOf(node.input());
  Value value = node.optionalInput(2);
  if (value) value = node.retype(value, element, "the padding value");
  node.setResult(node.make<hub::PadOp>(element, node.input(), node.sizeInput(1), value, mode));
}

} // namespace

//===--- Shapes, and tensors made from them ---===//

void importShape(Node& node) {
  node.setResult(node.make<hub::ShapeOfOp>(node.type(hub::dtypeOf(node.element())), node.input()));
}
void importRank(Node& node) { node.setResult(node.integer(hub::rankOf(node.input()))); }

void importBroadcast(Node& node) {
  node.setResult(node.make<hub::BroadcastOp>(hub::elementTypeOf(node.input()), node.input(), node.sizeInput(1)));
}

void importFill(Node& node) {
  const Value value = node.reshape(node.input(1), {});
  node.setResult(node.make<hub::BroadcastOp>(hub::elementTypeOf(value), value, node.sizeInput(0)));
}

void importZerosLike(Node& node) { node.setResult(broadcastLike(node, node.zero(node.element()), node.input())); }

void importRange(Node& node) {
  const Values bounds =
      llvm::map_to_vector(node.inputs(), [&](Value bound) { return foldKnown(node, node.stored(bound)); });
  node.setResult(node.make<hub::RangeOp>(hub::elementTypeOf(bounds[0]), bounds[0], bounds[1], bounds[2]));
}

void importBroadcastArgs(Node& node) {
  Sizes lhs = entriesOf(node, node.integerInput(0));
  Sizes rhs = entriesOf(node, node.integerInput(1));
  if (lhs.size() < rhs.size()) std::swap(lhs, rhs);
  rhs.insert(rhs.begin(), lhs.size() - rhs.size(), 1);
  for (auto [a, b] : llvm::zip(lhs, rhs))
    if (a.known() && b.known() && a.number() != 1 && b.number() != 1 && a.number() != b.number())
      fail("the sizes {} and {} do not broadcast", a.number(), b.number());
  const Value first = toVector(node, lhs);
  const Value yields = node.map(Fn::Equal, {first, node.integer(1, DType::I64)});
  const Value shape = node.map(Fn::Select, {yields, toVector(node, rhs), first});
  node.setResult(foldKnown(node, node.cast(shape, hub::dtypeOf(node.input(0)))));
}

//===--- Rearranging ---===//

void importExpandDims(Node& node) {
  node.setResult(insertAxes(node, node.input(), normalizeAxis(node.knownInteger(1), hub::rankOf(node.input()) + 1)));
}

void importSqueeze(Node& node) {
  const ShapeRef shape = hub::shapeOf(node.input());
  Shape axes = node.listOption("squeeze_dims");
  for (int64_t& axis : axes) axis = normalizeAxis(axis, std::ssize(shape));
  if (axes.empty()) {
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
      if (shape[axis] == 1) axes.push_back(axis);
    const mlir::TensorType declared = node.declaredType();
    if (!isStatic(shape) && (!declared.hasRank() || declared.getRank() != std::ssize(shape) - std::ssize(axes)))
      return node.setResult(squeezeFreeAxes(node, node.input()));
  }
  node.setResult(removeAxes(node, node.input(), axes));
}

void importTranspose(Node& node) {
  Shape permutation = node.knownIntegers(1);
  for (int64_t& axis : permutation) axis = normalizeAxis(axis, hub::rankOf(node.input()));
  node.setResult(node.transpose(node.input(), permutation));
}

void importSpaceToBatch(Node& node) {
  node.setResult(spaceToBatch(node, node.input(), node.knownIntegers(1), entriesOf(node, node.integerInput(2))));
}

void importBatchToSpace(Node& node) {
  node.setResult(batchToSpace(node, node.input(), node.knownIntegers(1), entriesOf(node, node.integerInput(2))));
}

void importTile(Node& node) { node.setResult(tile(node, node.input(), entriesOf(node, node.integerInput(1)))); }
void importPad(Node& node) { pad(node, hub::PadMode::Constant); }

void importMirrorPad(Node& node) {
  pad(node, node.textOption("mode") == "REFLECT" ? hub::PadMode::Reflect : hub::PadMode::Symmetric);
}

//===--- Cutting ---===//

void importSlice(Node& node) {
  const Sizes start = entriesOf(node, node.integerInput(1));
  Sizes size = entriesOf(node, node.integerInput(2));
  const bool isFixed = llvm::all_of(start, std::mem_fn(&Size::known));
  // With each -1 spelt out, the start decides the shape only on those axes. That matters if it moves on another.
  const auto movesFreely = [&](size_t axis) { return !start[axis].known() && size[axis].number() != -1; };
  if (hub::hasRank(node.input()) && llvm::any_of(llvm::seq(std::min(start.size(), size.size())), movesFreely))
    for (auto [count, first, whole] : llvm::zip(size, start, dimensionsOf(node, node.input())))
      if (count.number() == -1) count = whole - first;
  // Its shape rule checks the bounds, even where a plain slice replaces it.
  const Value block = dynamicSlice(node, node.input(), start, size);
  if (!hub::hasStaticShape(node.input()) || !hub::hasStaticShape(block) || !isFixed) return node.setResult(block);
  Sizes end;
  for (auto [first, count] : llvm::zip(start, hub::shapeOf(block))) end.push_back(first + count);
  block.getDefiningOp()->erase();
  node.setResult(sliceBetween(node, node.input(), start, end));
}

SliceIndex sliceIndex(Node& node, size_t first) {
  return {.begin = entriesOf(node, node.integerInput(first)),
          .end = entriesOf(node, node.integerInput(first + 1)),
          .strides = node.knownIntegers(first + 2),
          .beginMask = node.intOption("begin_mask"),
          .endMask = node.intOption("end_mask"),
          .ellipsisMask = node.intOption("ellipsis_mask"),
          .newAxisMask = node.intOption("new_axis_mask"),
          .shrinkMask = node.intOption("shrink_axis_mask"),
          .endIsOffset = node.boolOption("offset", false)};
}

void importSplit(Node& node) {
  const Value input = node.input(1);
  const int64_t axis = normalizeAxis(node.knownInteger(0), hub::rankOf(input));
  const auto count = static_cast<int64_t>(node.resultCount());
  node.setResults(split(node, input, axis, Sizes(count, dimensionsOf(node, input)[axis] / count)));
}

void importSplitV(Node& node) {
  const int64_t axis = normalizeAxis(node.knownInteger(2), hub::rankOf(node.input()));
  const Tensor known = evaluateKnown(node.integerInput(1));
  Sizes sizes = known ? llvm::to_vector_of<Size, 6>(node.knownIntegers(1)) : entriesOf(node, node.integerInput(1));
  // A size of -1 takes what the others leave; the sum starts at 1 to cancel it.
  const Size rest = dimensionsOf(node, node.input())[axis] - std::accumulate(sizes.begin(), sizes.end(), Size(1));
  for (Size& size : sizes) {
    if (size.number() == -1)
      size = rest;
    else if (!size.known())
      size = fromStart(node, size, rest + 1);
  }
  node.setResults(split(node, node.input(), axis, sizes));
}

void importUnpack(Node& node) {
  const int64_t axis = normalizeAxis(node.intOption("axis"), hub::rankOf(node.input()));
  const Values parts = split(node, node.input(), axis, Sizes(node.resultCount(), 1));
  node.setResults(llvm::map_to_vector(parts, [&](Value part) { return removeAxes(node, part, axis); }));
}

void importReverse(Node& node) { node.setResult(reverse(node, node.input(), node.knownIntegers(1))); }

//===--- Indexing ---===//

void importSelect(Node& node) {
  Value condition = node.input(0);
  const int64_t rank = hub::rankOf(node.input(1));
  if (hub::rankOf(condition) == 1 && rank > 1) condition = insertAxes(node, condition, 1, rank - 1);
  node.setResult(node.map(Fn::Select, {condition, node.stored(node.input(1)), node.stored(node.input(2))}));
}

/// Updates that meet are added; for bools that is an or.
void importScatterNd(Node& node) {
  const Value updates = node.stored(node.input(1));
  const Value zeros = broadcastTo(node, node.zero(hub::elementTypeOf(updates)), entriesOf(node, node.integerInput(2)));
  node.setResult(scatter(node, zeros, node.integerInput(0), updates,
                         hub::dtypeOf(updates) == DType::Bool ? Reduce::Max : Reduce::Sum));
}

void importSparseToDense(Node& node) {
  const Sizes shape = entriesOf(node, node.integerInput(1));
  Value indices = node.integerInput(0);
  const Size count = hub::rankOf(indices) == 0 ? Size(1) : dimensionsOf(node, indices)[0];
  indices = reshapeTo(node, indices, {count, std::ssize(shape)});
  const Value background = broadcastTo(node, node.reshape(node.stored(node.input(3)), {}), shape);
  node.setResult(
      scatter(node, background, indices, broadcastTo(node, node.stored(node.input(2)), count), std::nullopt));
}

void importOneHot(Node& node) {
  const Size depth = entriesOf(node, node.reshape(node.integerInput(1), 1))[0];
  const Value hot = oneHot(node, node.integerInput(0), depth, node.intOption("axis"));
  const auto scalar = [&](size_t index) { return node.reshape(node.stored(node.input(index)), {}); };
  node.setResult(node.map(Fn::Select, {hot, scalar(2), scalar(3)}));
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

//===--- Reducing ---===//

Shape reducedAxes(Node& node) {
  std::set<int64_t> axes;
  if (const int64_t rank = hub::rankOf(node.input()); rank > 0)
    for (const int64_t axis : node.knownIntegers(1)) axes.insert(normalizeAxis(axis, rank));
  return {axes.begin(), axes.end()};
}

/// Counts the boundaries that each element is not below.
void importBucketize(Node& node) {
  const llvm::SmallVector<float> boundaries = node.floatsOption("boundaries");
  if (!llvm::is_sorted(boundaries)) fail("its {} boundaries are not in ascending order", boundaries.size());
  const DType type = hub::dtypeOf(node.input()) == DType::F64 ? DType::F64 : DType::F32;
  const int64_t axis = hub::rankOf(node.input());
  const Value values = insertAxes(node, node.cast(node.stored(node.input()), type), axis);
  const Value limits = node.cast(node.constant(Tensor::of<float>(std::ssize(boundaries), boundaries)), type);
  const Value passed = node.map(Fn::Not, node.map(Fn::Less, {values, limits}));
  node.setResult(node.reduce(Reduce::Sum, node.cast(passed, DType::I32), axis, false));
}

} // namespace tensmith::import
