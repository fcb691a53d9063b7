// Elementwise formulas written with operators: `select(x > 0, gradient, gradient * alpha)`.
#pragma once

#include "import/Builder.h"
#include "import/Sizes.h"

namespace tensmith::import {

/// A hub value and the builder that goes on from it.
class Expression {
public:
  /// An expression, or a number or a size, which takes the type of the expression that it meets.
  class Operand {
  public:
    // NOLINTBEGIN(google-explicit-constructor): they mix freely in formulas
    Operand(const Expression& expression) : builder_(expression.builder_), value_(expression.value_) {}
    Operand(double number) : number_(number) {}
    Operand(int number) : size_(number) {}
    Operand(int64_t number) : size_(number) {}
    Operand(const Size& size) : size_(size) {}
    // NOLINTEND(google-explicit-constructor)

  private:
    friend Expression;

    mlir::Value like(Builder& builder, mlir::Value other) const;

    Builder* builder_ = nullptr;
    mlir::Value value_;
    double number_ = 0;
    std::optional<Size> size_;
  };

  Expression(Builder& builder, mlir::Value value) : builder_(&builder), value_(value) {}

  operator mlir::Value() const { return value_; } // NOLINT(google-explicit-constructor)
  DType type() const { return hub::dtypeOf(value_); }

  /// hub.map of operands of which at least one is an expression.
  static Expression map(hub::Fn fn, llvm::ArrayRef<Operand> operands);
  Expression map(hub::Fn fn) const { return map(fn, {*this}); }
  Expression cast(DType type) const { return {*builder_, builder_->cast(value_, type)}; }
  /// The complex conjugate; any other number stays as it is.
  Expression conjugate() const { return isComplex(type()) ? map(hub::Fn::Conj) : *this; }
  Expression reduce(hub::Reduce kind, ShapeRef axes, bool keepDims = false) const;

  friend Expression operator+(const Operand& a, const Operand& b) { return map(hub::Fn::Add, {a, b}); }
  friend Expression operator-(const Operand& a, const Operand& b) { return map(hub::Fn::Sub, {a, b}); }
  friend Expression operator*(const Operand& a, const Operand& b) { return map(hub::Fn::Mul, {a, b}); }
  friend Expression operator/(const Operand& a, const Operand& b) { return map(hub::Fn::Div, {a, b}); }
  friend Expression operator<(const Operand& a, const Operand& b) { return map(hub::Fn::Less, {a, b}); }
  friend Expression operator<=(const Operand& a, const Operand& b) { return map(hub::Fn::LessEqual, {a, b}); }
  friend Expression operator>(const Operand& a, const Operand& b) { return map(hub::Fn::Greater, {a, b}); }
  friend Expression operator>=(const Operand& a, const Operand& b) { return map(hub::Fn::GreaterEqual, {a, b}); }
  friend Expression operator&(const Operand& a, const Operand& b) { return map(hub::Fn::And, {a, b}); }
  friend Expression operator|(const Operand& a, const Operand& b) { return map(hub::Fn::Or, {a, b}); }
  friend Expression equal(const Operand& a, const Operand& b) { return map(hub::Fn::Equal, {a, b}); }
  friend Expression maximum(const Operand& a, const Operand& b) { return map(hub::Fn::Maximum, {a, b}); }
  friend Expression minimum(const Operand& a, const Operand& b) { return map(hub::Fn::Minimum, {a, b}); }
  friend Expression clamp(const Operand& x, const Operand& low, const Operand& high) {
    return map(hub::Fn::Clamp, {x, low, high});
  }
  friend Expression select(const Operand& condition, const Operand& a, const Operand& b) {
    return map(hub::Fn::Select, {condition, a, b});
  }
  Expression operator-() const { return map(hub::Fn::Neg); }
  Expression operator!() const { return map(hub::Fn::Not); }

private:
  Builder* builder_;
  mlir::Value value_;
};

/// The positions along `axis` of a tensor of `rank`, as i32.
Expression positionsAlong(Builder& builder, const Size& count, int64_t axis = 0, int64_t rank = 1);

} // namespace tensmith::import
