// Elementwise formulas over plain tensors, written with operators.
//
// A formula over constants is computed at once, and any other becomes hub.map ops. So one definition of a fixed-point
// function both fills a table and runs in the model. Steps that cannot change their operand are left out.
#pragma once

#include "dialects/hub/Builder.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <concepts>

namespace tensmith::passes {

/// Inclusive bounds on integers.
struct Range {
  int64_t low, high;

  static Range of(DType type) { return {minimumOf(type), maximumOf(type)}; }
  bool covers(Range other) const { return low <= other.low && other.high <= high; }
  int64_t magnitude() const { return std::max(-low, high); }
};

/// A value, a constant, or a bare number, which takes the element type of the other operands.
class Term {
public:
  /// A quantised value stands for its stored integers.
  Term(hub::Builder& builder, mlir::Value value);
  Term(hub::Builder& builder, Tensor constant) : builder_(&builder), constant_(std::move(constant)) {}
  Term(std::integral auto number) : constant_(Tensor::of<int64_t>({}, static_cast<int64_t>(number))) {}
  Term(std::floating_point auto number) : constant_(Tensor::of<double>({}, static_cast<double>(number))) {}

  hub::Builder& builder() const { return *builder_; }
  DType type() const;
  /// Absent unless the term is known at compile time.
  const Tensor& constant() const { return constant_; }
  mlir::Value value() const;
  /// What is known of an integer term.
  Range range() const;

  /// The same term, which the caller knows to lie within these bounds.
  Term within(Range bounds) const;
  /// The same term as a constant, if its value is a hub.constant.
  Term folded() const;
  /// Fn::Cast.
  Term to(DType type) const;
  /// `number` as a scalar of this term's type.
  Term like(const Term& number) const;

  /// `result` is needed only where the function does not imply it.
  static Term apply(hub::Fn fn, llvm::ArrayRef<Term> operands, std::optional<DType> result = {});

private:
  hub::Builder* builder_ = nullptr;
  mlir::Value value_;
  Tensor constant_;
  std::optional<Range> range_;
};

inline Term operator-(const Term& x) { return Term::apply(hub::Fn::Neg, {x}); }
inline Term operator+(const Term& x, const Term& y) { return Term::apply(hub::Fn::Add, {x, y}); }
inline Term operator-(const Term& x, const Term& y) { return Term::apply(hub::Fn::Sub, {x, y}); }
inline Term operator*(const Term& x, const Term& y) { return Term::apply(hub::Fn::Mul, {x, y}); }
inline Term operator/(const Term& x, const Term& y) { return Term::apply(hub::Fn::Div, {x, y}); }
inline Term operator&(const Term& x, const Term& y) { return Term::apply(hub::Fn::And, {x, y}); }
inline Term operator<<(const Term& x, const Term& y) { return Term::apply(hub::Fn::ShiftLeft, {x, y}); }
inline Term operator>>(const Term& x, const Term& y) { return Term::apply(hub::Fn::ShiftRight, {x, y}); }
inline Term operator<(const Term& x, const Term& y) { return Term::apply(hub::Fn::Less, {x, y}); }
inline Term operator>(const Term& x, const Term& y) { return Term::apply(hub::Fn::Greater, {x, y}); }
inline Term equal(const Term& x, const Term& y) { return Term::apply(hub::Fn::Equal, {x, y}); }
inline Term abs(const Term& x) { return Term::apply(hub::Fn::Abs, {x}); }
inline Term min(const Term& x, const Term& y) { return Term::apply(hub::Fn::Minimum, {x, y}); }
inline Term max(const Term& x, const Term& y) { return Term::apply(hub::Fn::Maximum, {x, y}); }
inline Term leadingZeros(const Term& x) { return Term::apply(hub::Fn::LeadingZeros, {x}); }
inline Term roundAway(const Term& x) { return Term::apply(hub::Fn::RoundAway, {x}); }
inline Term roundToInt(const Term& x) { return Term::apply(hub::Fn::RoundToInt, {x}, DType::I32); }
inline Term clamp(const Term& x, const Term& low, const Term& high) {
  return Term::apply(hub::Fn::Clamp, {x, low, high});
}
inline Term select(const Term& condition, const Term& then, const Term& otherwise) {
  return Term::apply(hub::Fn::Select, {condition, then, otherwise});
}
inline Term reduce(hub::Reduce kind, const Term& x, ShapeRef axes, bool keepDims = true) {
  return {x.builder(), x.builder().reduce(kind, x.value(), axes, keepDims)};
}
/// An integer held within the range of `type`, as that type.
inline Term saturate(const Term& x, DType type) { return clamp(x, minimumOf(type), maximumOf(type)).to(type); }

/// The same elements under another shape, in which kFree stands for -1.
Term reshape(const Term& x, ShapeRef shape);
/// Every value of an 8- or 16-bit type, ascending.
Tensor allValuesOf(DType type);
/// hub.lookup.
Term lookup(const Term& x, const Tensor& table);
/// formula(x) for an 8- or 16-bit x, as one hub.lookup. The formula may use only its argument and scalar constants.
Term tabulate(const Term& x, llvm::function_ref<Term(const Term&)> formula);

} // namespace tensmith::passes
