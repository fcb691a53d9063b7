// What the graph optimisations read from ops with static shapes, and how they build them again.
#pragma once

#include "passes/Rewrite.h"

#include <optional>

namespace tensmith::passes {

/// The value of a constant that is not quantised and whose elements are all the same real number.
std::optional<double> uniformValue(mlir::Value value);

/// Null unless `value` is the result of this function.
hub::MapOp mapOf(mlir::Value value, hub::Fn fn);

/// Whether all shapes are static and the result has the very element type of the first operand, with one scale.
bool keepsElements(mlir::Operation* op);

/// The producer of `value`, if it is an `Op` that keeps its elements.
template <class Op>
Op layoutOf(mlir::Value value) {
  auto op = value.getDefiningOp<Op>();
  return op && keepsElements(op) ? op : Op();
}

/// Whether a reshape can spell the shape out with a -1: it has at most one free dimension, such as a batch.
bool isSpellable(mlir::Value value);

/// Like layoutOf, for an op whose shapes need only have a rank.
template <class Op>
Op freeLayoutOf(mlir::Value value) {
  auto op = value.getDefiningOp<Op>();
  return op && hub::hasRank(op.getInput()) && hub::hasRank(value) &&
                 hub::elementTypeOf(op.getInput()) == hub::elementTypeOf(value) &&
                 !mlir::isa<mlir::quant::UniformQuantizedPerAxisType>(hub::elementTypeOf(value))
             ? op
             : Op();
}

/// Whether a tensor of this shape broadcasts along every axis but the last.
bool isPerChannel(ShapeRef shape);

/// Whether a contraction quantises its input at run time, so that each result depends on the range of the input.
bool isDynamicRange(mlir::Operation* op);

/// `count` positions of an axis. The stride of a single position is 1.
struct Span {
  int64_t start, stride, count;

  bool operator==(const Span&) const = default;
};

/// A span for each axis.
using Selection = llvm::SmallVector<Span, 6>;

Selection wholeOf(mlir::Value value);
/// Nothing unless the bounds are constants and the op keeps its elements.
std::optional<Selection> selectionOf(hub::SliceOp op);
/// A slice, or `value` itself if all of it is selected.
mlir::Value take(hub::Builder& builder, mlir::Value value, const Selection& selection);

/// A constant pad: a (before, after) pair for each axis, and the number stored in the border.
struct Border {
  Shape amounts;
  double stored;
};

std::optional<Border> borderOf(hub::PadOp op);
/// The number that stands for zero in the tensor.
double storedZero(mlir::Value value);

/// A copy of a convolution or a pool on another input, with the strides, dilations and padding of `window`.
mlir::Value withWindow(hub::Builder& builder, mlir::Operation* op, mlir::Value input, const hub::Window& window);

} // namespace tensmith::passes
