// Rearranging and indexing; Slicing.cpp has the rest of Layout.h.
#include "import/Layout.h"

namespace tensmith::import {
namespace {

using hub::Fn;
using mlir::Value;

/// Splits axes into `parts`, reorders those, and merges them into `shape`.
Value shuffle(hub::Builder& builder, Value input, llvm::ArrayRef<Size> parts, ShapeRef order,
              llvm::ArrayRef<Size> shape) {
  return reshapeTo(builder, builder.transpose(reshapeTo(builder, input, parts), order), shape);
}

int64_t checkedBlock(int64_t block) {
  if (block < 1) fail("its block size {} is not positive", block);
  return block;
}

Size inBlocks(const Size& size, const Size& block) {
  if (size.known() && size.number() % block.number() != 0)
    fail("an axis of size {} does not divide into blocks of {}", size.number(), block.number());
  return size / block;
}

Sizes imageDimensions(hub::Builder& builder, Value input) {
  if (hub::rankOf(input) != 4) fail("its input must have rank 4, but has the shape {}", toString(hub::shapeOf(input)));
  return dimensionsOf(builder, input);
}

/// The order from [N, (positions, block)..., rest...] to [block..., N, positions..., rest...].
Shape blockOrder(Value input, ShapeRef blocks, llvm::ArrayRef<Size> margins) {
  const int64_t axes = std::ssize(blocks);
  if (hub::rankOf(input) <= axes)
    fail("{} blocked axes and a batch do not fit the shape {}", axes, toString(hub::shapeOf(input)));
  if (std::ssize(margins) != 2 * axes)
    fail("{} blocked axes need {} margins, but have {}", axes, 2 * axes, margins.size());
  for (const Size& margin : margins)
    if (margin.known() && margin.number() < 0) fail("its margin {} is negative", margin.number());
  llvm::for_each(blocks, checkedBlock);
  Shape order;
  for (int64_t axis = 0; axis < axes; ++axis) order.push_back(2 * axis + 2);
  order.push_back(0);
  for (int64_t axis = 0; axis < axes; ++axis) order.push_back(2 * axis + 1);
  llvm::append_range(order, llvm::seq(2 * axes + 1, hub::rankOf(input) + axes));
  return order;
}

} // namespace

//===--- Rearranging ---===//

Value permute(hub::Builder& builder, Value input, ShapeRef permutation) {
  return llvm::is_sorted(permutation) ? input : builder.transpose(input, permutation);
}

Shape inverseOf(ShapeRef permutation) {
  Shape inverse(permutation.size());
  for (auto [position, axis] : llvm::enumerate(permutation)) inverse[axis] = static_cast<int64_t>(position);
  return inverse;
}

Value transposeMatrices(hub::Builder& builder, Value input) {
  const int64_t rows = normalizeAxis(-2, hub::rankOf(input));
  return moveAxis(builder, input, rows, rows + 1);
}

Value broadcastLike(hub::Builder& builder, Value input, Value like) {
  if (hub::hasStaticShape(like)) return builder.broadcast(input, hub::shapeOf(like));
  const Value shape = builder.make<hub::ShapeOfOp>(builder.type(DType::I64), like);
  return builder.make<hub::BroadcastOp>(hub::elementTypeOf(input), input, shape);
}

Value stack(hub::Builder& builder, mlir::ValueRange inputs, int64_t axis) {
  if (inputs.empty()) fail("there is nothing to join");
  const int64_t rank = hub::rankOf(inputs[0]);
  axis = normalizeAxis(axis, rank + 1);
  Values parts;
  for (const Value input : inputs) {
    if (hub::rankOf(input) != rank)
      fail("cannot stack {} and {}", toString(hub::shapeOf(inputs[0])), toString(hub::shapeOf(input)));
    parts.push_back(insertAxes(builder, input, axis));
  }
  return parts.size() == 1 ? parts[0] : builder.concat(parts, axis);
}

Value tile(hub::Builder& builder, Value input, llvm::ArrayRef<Size> counts) {
  if (hub::rankOf(input) != std::ssize(counts))
    fail("it has {} multiples for the shape {}", counts.size(), toString(hub::shapeOf(input)));
  Sizes parts;
  Sizes repeated;
  Sizes shape;
  for (auto [size, count] : llvm::zip(dimensionsOf(builder, input), counts)) {
    if (count.number() != 1) {
      parts.emplace_back(1);
      repeated.push_back(count);
    }
    parts.push_back(size);
    repeated.push_back(size);
    shape.push_back(count * size);
  }
  return reshapeTo(builder, broadcastTo(builder, reshapeTo(builder, input, parts), repeated), shape);
}

Value spaceToDepth(hub::Builder& builder, Value input, int64_t block) {
  const Size side = checkedBlock(block);
  const Sizes in = imageDimensions(builder, input);
  const Size rows = inBlocks(in[1], side);
  const Size columns = inBlocks(in[2], side);
  return shuffle(builder, input, {in[0], rows, side, columns, side, in[3]}, {0, 1, 3, 2, 4, 5},
                 {in[0], rows, columns, side * side * in[3]});
}

Value depthToSpace(hub::Builder& builder, Value input, int64_t block) {
  const Size side = checkedBlock(block);
  const Sizes in = imageDimensions(builder, input);
  const Size channels = inBlocks(in[3], side * side);
  return shuffle(builder, input, {in[0], in[1], in[2], side, side, channels}, {0, 1, 3, 2, 4, 5},
                 {in[0], in[1] * side, in[2] * side, channels});
}

Value spaceToBatch(hub::Builder& builder, Value input, ShapeRef blocks, llvm::ArrayRef<Size> margins) {
  const Shape order = blockOrder(input, blocks, margins);
  Sizes amounts(2 * hub::rankOf(input), 0);
  llvm::copy(margins, amounts.begin() + 2);
  const Value padded = padBy(builder, input, amounts);
  Sizes shape = dimensionsOf(builder, padded);
  Sizes parts{shape.front()};
  shape.front() = shape.front() * elementCount(blocks);
  for (auto [size, block] : llvm::zip(llvm::drop_begin(shape), blocks)) {
    size = inBlocks(size, block);
    parts.append({size, block});
  }
  llvm::append_range(parts, llvm::drop_begin(shape, blocks.size() + 1));
  return shuffle(builder, padded, parts, order, shape);
}

Value batchToSpace(hub::Builder& builder, Value input, ShapeRef blocks, llvm::ArrayRef<Size> margins) {
  const Shape order = inverseOf(blockOrder(input, blocks, margins));
  Sizes shape = dimensionsOf(builder, input);
  shape[0] = inBlocks(shape[0], elementCount(blocks));
  Sizes parts(blocks.begin(), blocks.end());
  parts.append(shape);
  Sizes begin(shape.size(), 0);
  Sizes end(shape.size(), kPastEnd);
  for (auto [index, block] : llvm::enumerate(blocks)) {
    const size_t axis = index + 1;
    shape[axis] = shape[axis] * block;
    begin[axis] = margins[2 * index];
    end[axis] = shape[axis] - margins[2 * index + 1];
    if (begin[axis].known() && end[axis].known() && begin[axis].number() > end[axis].number())
      fail("it crops more than the {} positions of axis {}", shape[axis].number(), axis);
  }
  return sliceBetween(builder, shuffle(builder, input, parts, order, shape), begin, end);
}

//===--- Indexing ---===//

Value gather(hub::Builder& builder, Value input, Value indices, int64_t axis, int64_t batchAxes) {
  return builder.make<hub::GatherOp>(hub::elementTypeOf(input), input, indices, axis, batchAxes);
}

Value gatherNd(hub::Builder& builder, Value input, Value indices) {
  return builder.make<hub::GatherNdOp>(hub::elementTypeOf(input), input, indices);
}

Value scatter(hub::Builder& builder, Value into, Value indices, Value updates, std::optional<hub::Reduce> combine) {
  return builder.make<hub::ScatterNdOp>(hub::elementTypeOf(into), into, indices, updates,
                                        combine ? hub::ReduceAttr::get(builder.ir.getContext(), *combine) : nullptr);
}

Value oneHot(hub::Builder& builder, Value indices, const Size& depth, int64_t axis) {
  const int64_t rank = hub::rankOf(indices) + 1;
  axis = normalizeAxis(axis, rank);
  // The positions must not wrap.
  if (sizeOf(hub::dtypeOf(indices)) < 4) indices = builder.cast(indices, DType::I32);
  const Value placed = insertAxes(builder, indices, axis);
  return builder.map(Fn::Equal, {placed, iota(builder, depth, hub::dtypeOf(indices), axis, rank)});
}

Value diagonalMask(hub::Builder& builder, const Size& rows, const Size& columns) {
  return builder.map(Fn::Equal, {iota(builder, rows, DType::I32, 0, 2), iota(builder, columns, DType::I32, 1, 2)});
}

} // namespace tensmith::import
