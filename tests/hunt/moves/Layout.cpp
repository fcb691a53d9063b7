// Views of views, and reads and writes at positions that are known only in a run.
#include "hunt/Graph.h"

namespace tensmith::hunt {
namespace {

using hub::dtypeOf;
using hub::elementTypeOf;
using hub::rankOf;

DType indexType(Graph& graph) { return graph.oneOf({I32, I32, I64}); }

Value reshape(Graph& graph) {
  const Value x = graph.any();
  Shape shape = sizesOf(x);
  for (int64_t edits = graph.between(1, 3); edits > 0; --edits) {
    const int64_t axis = graph.between(0, std::ssize(shape)), factor = graph.between(2, 4);
    if (axis + 1 < std::ssize(shape) && graph.chance(0.5)) {
      shape[axis + 1] *= shape[axis];
      shape.erase(shape.begin() + axis);
    } else if (axis < std::ssize(shape) && shape[axis] % factor == 0) {
      shape[axis] /= factor;
      shape.insert(shape.begin() + axis + graph.below(2), factor);
    } else if (graph.chance(0.5)) {
      shape.insert(shape.begin() + axis, 1);
    } else {
      llvm::erase(shape, 1);
    }
  }
  return graph.reshaped(x, graph.chance(0.1) ? graph.shuffled(shape) : shape);
}

Value transpose(Graph& graph) {
  const Value x = graph.any();
  return graph.transpose(x, graph.shuffled(llvm::to_vector<6>(llvm::seq(rankOf(x)))));
}

Value broadcast(Graph& graph) {
  const Value x = graph.any();
  Shape shape = sizesOf(x);
  for (int64_t& size : shape) size = size == 1 ? graph.anySize() : size;
  if (graph.chance(0.5)) shape.insert(shape.begin(), graph.anySize());
  return graph.broadcast(x, shape);
}

Value slice(Graph& graph) {
  const Value x = graph.any();
  Shape begins, ends, strides;
  for (const int64_t size : hub::shapeOf(x)) {
    const bool whole = graph.chance(0.5);
    int64_t begin = whole ? 0 : graph.between(0, size / 2);
    int64_t end = whole ? INT64_MAX : graph.between(begin + (graph.theme.hasEmptyTensors ? 0 : 1), size + 1);
    strides.push_back(graph.chance(0.7) ? 1 : graph.oneOf({2, 2, 3, -1, -1, -2}));
    if (strides.back() < 0)
      std::tie(begin, end) = whole ? std::pair<int64_t, int64_t>(-1, INT64_MIN + 1) : std::pair(end, begin - size - 1);
    begins.push_back(begin > 0 && begin < size && graph.chance(0.3) ? begin - size : begin);
    ends.push_back(end);
  }
  return graph.slice(x, begins, ends, strides);
}

Value concatenate(Graph& graph) {
  const Value x = graph.ofRank(1);
  const int64_t axis = graph.below(rankOf(x));
  Values pieces{x};
  do {
    Shape shape = sizesOf(x);
    if (graph.chance(0.6)) shape[axis] = graph.anySize();
    pieces.push_back(graph.chance(0.2) ? x : graph.shaped(elementTypeOf(x), shape));
  } while (graph.chance(0.3));
  return graph.concat(graph.shuffled(pieces), axis);
}

/// The parts of a value, or those joined again, in their order or not.
Values split(Graph& graph) {
  const Value x = graph.ofRank(1);
  const int64_t axis = graph.below(rankOf(x)), size = hub::shapeOf(x)[axis];
  Values parts;
  for (int64_t begin = 0, end = 0; begin < size; begin = end) {
    end = parts.size() == 2 ? size : graph.between(begin + 1, size);
    parts.push_back(graph.sliceAxis(x, axis, begin, end));
  }
  if (parts.empty() || graph.chance(0.5)) return parts;
  return {graph.concat(graph.chance(0.5) ? parts : graph.shuffled(parts), axis)};
}

Value pad(Graph& graph) {
  using enum hub::PadMode;
  const Value x = graph.ofRank(1);
  const hub::PadMode mode = graph.oneOf({Constant, Constant, Constant, Reflect, Symmetric});
  Shape amounts;
  for (const int64_t size : hub::shapeOf(x)) {
    const int64_t most = graph.chance(0.4)  ? 0
                         : mode == Constant ? 2
                                            : std::clamp<int64_t>(size - (mode == Reflect), 0, 3);
    amounts.append({graph.between(0, most), graph.between(0, most)});
  }
  return graph.pad(x, amounts, mode == Constant && graph.chance(0.5) ? graph.shaped(elementTypeOf(x), {}) : Value(),
                   mode);
}

/// Only integers are read as others, since the bits of a computed NaN are not defined.
Value bitcast(Graph& graph) {
  const Value x = graph.operand(hub::kIntegers);
  const DType type = graph.oneOf({I8, U8, I16, U16, I32, U32, I64});
  Shape shape = sizesOf(x);
  const int64_t parts = sizeOf(type) / sizeOf(dtypeOf(x));
  if (parts > 1) (shape.empty() ? shape.emplace_back() : shape.back()) = parts;
  return graph.bitcast(graph.fitted(x, shape), graph.type(type));
}

Value view(Graph& graph) { return graph.fitted(graph.any(), graph.anyShape(graph.between(0, 4))); }

/// The sizes of a value as numbers, and a range up to one of them.
/// A scalar of at most a few thousand, by the arithmetic that models do on a shape.
Value lengthFrom(Graph& graph, Value sizes) {
  const int64_t axis = graph.below(countOf(sizes));
  const auto number = [&](int64_t most) { return graph.integer(graph.between(1, most), dtypeOf(sizes)); };
  Value length = graph.chance(0.7)
                     ? graph.reshape(graph.sliceAxis(sizes, 0, axis, axis + 1), {})
                     : graph.reduce(graph.oneOf({Reduce::Sum, Reduce::Product, Reduce::Max}), sizes, 0, false);
  while (graph.chance(0.5)) {
    const Fn fn = graph.oneOf({Fn::Add, Fn::Sub, Fn::FloorDiv, Fn::FloorMod, Fn::Div, Fn::Maximum});
    length = graph.map(fn, {length, number(4)});
    if (fn == Fn::Sub) length = graph.map(Fn::Abs, length);
  }
  return graph.map(Fn::Minimum, {length, number(3000)});
}

Value measure(Graph& graph) {
  const DType type = indexType(graph);
  const Value x = graph.ofRank(1);
  const Value sizes = graph.make<hub::ShapeOfOp>(graph.type(type), x);
  if (graph.chance(0.5)) return sizes;
  const Value range = graph.make<hub::RangeOp>(graph.type(type), graph.integer(0, type), lengthFrom(graph, sizes),
                                               graph.integer(graph.between(1, 2), type));
  // Only inference finds this length.
  if (graph.depth == 0) graph.ragged.push_back(range);
  return sizes;
}

//===--- Positions from data ---===//

/// A vector whose entry i is from 0 to `lasts[i]`, in a tensor whose other axes are `lists`.
Value coordinates(Graph& graph, Shape lists, ShapeRef lasts) {
  const DType type = indexType(graph);
  lists.push_back(1);
  const Values columns = llvm::map_to_vector(lasts, [&](int64_t last) { return graph.positions(lists, last, type); });
  return graph.concat(columns, std::ssize(lists) - 1);
}

/// The sizes of a block of `x`, and the last start on each axis at which it fits.
std::pair<Shape, Shape> blockIn(Graph& graph, Value x) {
  Shape sizes, room;
  for (const int64_t size : hub::shapeOf(x)) {
    sizes.push_back(size == 0 || graph.chance(0.5) ? size : graph.between(graph.theme.hasEmptyTensors ? 0 : 1, size));
    room.push_back(size - sizes.back());
  }
  return {sizes, room};
}

Value readBlock(Graph& graph) {
  const Value x = graph.ofRank(1, 4);
  const auto [sizes, room] = blockIn(graph, x);
  return graph.make<hub::DynamicSliceOp>(elementTypeOf(x), x, coordinates(graph, {}, room), graph.indices(sizes));
}

/// The update is often a view of the very tensor that it overwrites, and the start may need clamping.
Value writeBlock(Graph& graph) {
  const Value x = graph.ofRank(1, 4);
  const Shape sizes = blockIn(graph, x).first;
  const Value update = graph.chance(0.4) ? graph.fitted(x, sizes) : graph.shaped(elementTypeOf(x), sizes);
  const Tensor start = graph.integers(indexType(graph), rankOf(x), -1, 5);
  return graph.make<hub::UpdateSliceOp>(elementTypeOf(x), x, update,
                                        graph.chance(0.4) ? graph.constant(start) : graph.input(start));
}

Value gather(Graph& graph) {
  const Value x = graph.ofRank(1, 4);
  const int64_t axis = graph.below(rankOf(x)), batch = graph.chance(0.8) ? 0 : graph.between(0, axis);
  Shape shape(hub::shapeOf(x).take_front(batch));
  llvm::append_range(shape, graph.anyShape(graph.between(0, 2)));
  const Value indices = graph.positions(shape, hub::shapeOf(x)[axis] - 1, indexType(graph));
  return graph.make<hub::GatherOp>(elementTypeOf(x), x, indices, axis, batch);
}

Value gatherOrScatter(Graph& graph) {
  const Value x = graph.ofRank(1, 4);
  Shape lasts(hub::shapeOf(x).take_front(graph.between(1, rankOf(x))));
  for (int64_t& last : lasts) --last;
  const Value indices = coordinates(graph, graph.anyShape(graph.between(0, 2)), lasts);
  const Value gathered = graph.make<hub::GatherNdOp>(elementTypeOf(x), x, indices);
  if (graph.chance(0.4) || countOf(gathered) > 2000) return gathered;
  hub::ReduceAttr combine;
  if (!hub::isQuantized(x) && dtypeOf(x) != Bool && graph.chance(0.6))
    combine = hub::ReduceAttr::get(x.getContext(),
                                   graph.oneOf({Reduce::Sum, Reduce::Sum, Reduce::Product, Reduce::Max, Reduce::Min}));
  const Value updates =
      graph.chance(0.2) ? graph.fitted(x, sizesOf(gathered)) : graph.shaped(elementTypeOf(x), sizesOf(gathered));
  return graph.make<hub::ScatterNdOp>(elementTypeOf(x), x, indices, updates, combine);
}

} // namespace

std::vector<Move> layoutMoves() {
  return {move<reshape>(3),   move<transpose>(4),  move<broadcast>(1), move<slice>(4),          move<concatenate>(3),
          move<split>(1),     move<pad>(2),        move<bitcast>(1),   move<view>(2),           move<measure>(1),
          move<readBlock>(1), move<writeBlock>(2), move<gather>(2),    move<gatherOrScatter>(2)};
}

} // namespace tensmith::hunt
