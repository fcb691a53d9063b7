// Arithmetic on dimensions that may be free: known sizes give numbers, and the others give ops that fold later.
#pragma once

#include "dialects/hub/Builder.h"

namespace tensmith::import {

/// Ends of a slice that lie beyond every axis.
inline constexpr int64_t kPastEnd = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kBeforeStart = -kPastEnd;

/// A number, or a vector of one i64 that the model computes.
class Size {
public:
  Size(int64_t number) : number_(number) {} // NOLINT(google-explicit-constructor): numbers mix freely with sizes
  Size(hub::Builder& builder, mlir::Value vector) : builder_(&builder), vector_(vector) {}

  bool known() const { return !vector_; }
  /// kFree unless the size is known.
  int64_t number() const { return number_; }
  mlir::Value vector(hub::Builder& builder) const { return known() ? builder.indices(number_) : vector_; }

  friend Size operator+(const Size& lhs, const Size& rhs) { return combine(hub::Fn::Add, lhs, rhs); }
  friend Size operator-(const Size& lhs, const Size& rhs) { return combine(hub::Fn::Sub, lhs, rhs); }
  friend Size operator*(const Size& lhs, const Size& rhs) { return combine(hub::Fn::Mul, lhs, rhs); }
  friend Size operator/(const Size& lhs, const Size& rhs) { return combine(hub::Fn::Div, lhs, rhs); }
  friend Size larger(const Size& lhs, const Size& rhs) { return combine(hub::Fn::Maximum, lhs, rhs); }
  friend Size smaller(const Size& lhs, const Size& rhs) { return combine(hub::Fn::Minimum, lhs, rhs); }

private:
  static Size combine(hub::Fn fn, const Size& lhs, const Size& rhs);

  int64_t number_ = kFree;
  hub::Builder* builder_ = nullptr;
  mlir::Value vector_;
};

using Sizes = llvm::SmallVector<Size, 6>;

/// The value of something that follows from constants and fixed dimensions; an absent tensor for anything else.
Tensor evaluateKnown(mlir::Value value);

/// `value` itself, or a constant if evaluateKnown can tell what it holds.
mlir::Value foldKnown(hub::Builder& builder, mlir::Value value);

/// The dimensions of a ranked tensor.
Sizes dimensionsOf(hub::Builder& builder, mlir::Value tensor);
/// The elements of an integer tensor, which must have a fixed shape and few of them.
Sizes entriesOf(hub::Builder& builder, mlir::Value integers);
/// kFree for each that is not known.
Shape numbersOf(llvm::ArrayRef<Size> sizes);
/// A vector of i64.
mlir::Value toVector(hub::Builder& builder, llvm::ArrayRef<Size> sizes);
Size product(llvm::ArrayRef<Size> sizes);

mlir::Value reshapeTo(hub::Builder& builder, mlir::Value input, llvm::ArrayRef<Size> shape);
mlir::Value broadcastTo(hub::Builder& builder, mlir::Value input, llvm::ArrayRef<Size> shape);
/// Puts `count` axes of size 1 before `axis`.
mlir::Value insertAxes(hub::Builder& builder, mlir::Value input, int64_t axis, int64_t count = 1);
/// Drops axes of size 1.
mlir::Value removeAxes(hub::Builder& builder, mlir::Value input, ShapeRef axes);
/// Moves axis `from` to position `to`, and keeps the order of the others.
mlir::Value moveAxis(hub::Builder& builder, mlir::Value input, int64_t from, int64_t to);
/// hub.slice; empty `strides` mean ones.
mlir::Value sliceBetween(hub::Builder& builder, mlir::Value input, llvm::ArrayRef<Size> begin, llvm::ArrayRef<Size> end,
                         ShapeRef strides = {});
/// The positions from `begin` up to `end` of one axis.
mlir::Value sliceAlong(hub::Builder& builder, mlir::Value input, int64_t axis, const Size& begin, const Size& end);
/// hub.pad with a constant; `amounts` holds a (before, after) pair for each axis.
mlir::Value padBy(hub::Builder& builder, mlir::Value input, llvm::ArrayRef<Size> amounts, mlir::Value value = {});
/// 0, 1, ... `count` - 1 along `axis` of a tensor of `rank` whose other dimensions are 1.
mlir::Value iota(hub::Builder& builder, const Size& count, DType type, int64_t axis = 0, int64_t rank = 1);

} // namespace tensmith::import
