// XLA's general forms of padding, broadcasting, products, gather and scatter, built from the hub's plainer ops.
// Each follows the StableHLO op of its name, and throws if its attributes do not fit the shapes.
#pragma once

#include "import/Builder.h"
#include "import/Sizes.h"

#include <optional>

namespace tensmith::import {

/// Throws unless there are `count` values, from `least` to the largest i32.
void checkList(ShapeRef values, int64_t count, int64_t least, llvm::StringRef role);
/// The axes below `rank` that `axes` leaves out. Throws unless those are distinct and below it.
Shape otherAxes(ShapeRef axes, int64_t rank);

inline Sizes toSizes(ShapeRef numbers) { return {numbers.begin(), numbers.end()}; }

/// `low` and `high` may be negative, and `interior` goes between neighbours.
mlir::Value padGeneral(hub::Builder& builder, mlir::Value input, mlir::Value value, llvm::ArrayRef<Size> low,
                       llvm::ArrayRef<Size> high, ShapeRef interior);
/// The same for a (low, high) pair on each axis, and the distances at which neighbours end up.
mlir::Value padDilated(hub::Builder& builder, mlir::Value input, mlir::Value value, ShapeRef pairs, ShapeRef dilations);

/// Combines `a` and `b` as a reduction of that kind does.
mlir::Value combine(hub::Builder& builder, hub::Reduce kind, mlir::Value a, mlir::Value b);

/// Combines the elements of some tensors with those of as many others.
using Combination = llvm::function_ref<Values(mlir::ValueRange, mlir::ValueRange)>;

/// Reduces every whole window, without padding or an initial value.
Values reduceWindows(hub::Builder& builder, Values inputs, ShapeRef window, ShapeRef strides, ShapeRef dilations,
                     Combination combination);

/// The operand of a hub.broadcast, or any other value as it is.
mlir::Value withoutBroadcast(mlir::Value value);
/// `input` with axes of size 1, so that its own lie at `axes` when it is broadcast to `rank`.
mlir::Value alignAxes(hub::Builder& builder, mlir::Value input, ShapeRef axes, int64_t rank);
mlir::Value broadcastInDim(hub::Builder& builder, mlir::Value input, ShapeRef axes, llvm::ArrayRef<Size> shape);

/// The type in which a contraction sums towards `result`, to which `lhs` and `rhs` are cast unless they can stay
/// narrow.
DType prepareFactors(hub::Builder& builder, mlir::Value& lhs, mlir::Value& rhs, DType result);

struct DotOperand {
  mlir::Value value;
  Shape batchAxes, contractedAxes;
};

mlir::Value dotGeneral(hub::Builder& builder, DotOperand lhs, DotOperand rhs, DType result);

/// The block of `sizes` at the scalar `starts`, which are clamped so that it fits.
mlir::Value clampedSlice(hub::Builder& builder, mlir::Value input, mlir::ValueRange starts, llvm::ArrayRef<Size> sizes);

/// How a tensor of start positions addresses windows of an operand.
struct WindowIndexing {
  /// The axes of the gathered result, or of the updates, that run within a window.
  Shape windowAxes;
  /// The axes of the operand along which a window has size 1, and which have no window axis.
  Shape collapsedAxes;
  /// The operand's axis for each entry of a start position.
  Shape startAxes;
  /// The axis of the positions that lists the entries; their rank if each position is one number.
  int64_t entryAxis;
  /// Axes of the operand, and the axes of the positions that run along with them.
  Shape operandBatchAxes, startBatchAxes;
};

/// Starts are clamped so that the windows fit.
mlir::Value gatherGeneral(hub::Builder& builder, mlir::Value operand, mlir::Value starts, WindowIndexing indexing,
                          llvm::ArrayRef<Size> window);

/// The tensors that a scatter writes, as they lie in a hub.scatter_nd.
class Scattering {
public:
  /// All operands have the shape of `operand`, and all updates that of `updates`.
  Scattering(Builder& builder, mlir::Value operand, mlir::Value starts, mlir::Value updates, WindowIndexing indexing);

  /// Elements that fall outside the operand are dropped. Without a `kind`, updates replace what was there.
  mlir::Value apply(mlir::Value operand, mlir::Value updates, std::optional<hub::Reduce> kind);
  /// The same for any combination of what is there with the updates. Unless the positions are `unique`, it is a loop.
  Values apply(mlir::ValueRange operands, mlir::ValueRange updates, bool unique, Combination combination);

private:
  mlir::Value arrangeOperand(mlir::Value operand);
  mlir::Value arrangeUpdates(mlir::Value updates);
  mlir::Value restore(mlir::Value written);

  Builder& builder_;
  /// The operand's axes, the addressed ones first, and the source layout's axis for each of the arranged updates.
  Shape order_, places_;
  Sizes updatesShape_;
  mlir::Value coordinates_;
  bool hasSpareRow_ = true;
};

/// A hub.while. Both functions build with `builder`, from the carried values.
Values loopWhile(Builder& builder, mlir::ValueRange initial,
                 llvm::function_ref<mlir::Value(mlir::ValueRange)> condition, Builder::Definition body);
/// Runs `body` on the carried values for each i64 scalar from 0 up to `count`.
Values loopOver(Builder& builder, const Size& count, mlir::ValueRange initial,
                llvm::function_ref<Values(mlir::Value, mlir::ValueRange)> body);

} // namespace tensmith::import
