// Operators and lane shuffles on emitted values.
#pragma once

#include "emit/Code.h"

namespace tensmith::emit {

/// A value, or a number that takes the type of the value that it meets.
struct Term {
  Value value;
  double number = 0;

  Term(const Value& value) : value(value) {} // NOLINT(google-explicit-constructor)
  Term(double number) : number(number) {}    // NOLINT(google-explicit-constructor)

  Value like(const Value& other) const { return value ? value : other.code->real(other.type, number); }
};

Value add(const Value& a, const Term& b);
Value subtract(const Term& a, const Term& b);
Value multiply(const Value& a, const Term& b);
Value quotient(const Term& a, const Term& b);
Value bitAnd(const Value& a, const Term& b);
Value bitOr(const Value& a, const Term& b);
Value bitXor(const Value& a, const Term& b);
Value shiftLeft(const Value& a, const Term& count);
Value shiftRight(const Value& a, const Term& count);
Value less(const Term& a, const Term& b);
Value equal(const Value& a, const Term& b);
Value select(const Value& condition, const Term& a, const Term& b);

/// a * b + c, in one rounding where the target has that.
Value multiplyAdd(const Value& a, const Term& b, const Term& c);
/// The bound where `x` passes it, else `x`: so a NaN stays.
Value atLeast(const Value& x, const Term& bound);
Value atMost(const Value& x, const Term& bound);
/// For bounds that are in order.
Value clamp(const Value& x, const Term& low, const Term& high);
Value magnitude(const Value& x);
inline Value negative(const Value& x) { return x.code->negate(x); }
/// An LLVM intrinsic whose result is like its arguments.
Value intrinsic(llvm::StringRef name, llvm::ArrayRef<Value> arguments);

/// The lanes [first, first + count); those past the end hold anything.
Value lanesOf(const Value& vector, int64_t first, int64_t count);
/// The lanes of `vector`, and then zeros.
Value zeroExtend(const Value& vector, int64_t lanes);
Value join(llvm::ArrayRef<Value> vectors);
/// Applies `part` to pieces of `lanes` of the arguments, which are alike, and joins the results.
Value inPieces(llvm::ArrayRef<Value> arguments, int64_t lanes, llvm::function_ref<Value(llvm::ArrayRef<Value>)> part);
/// Combines the lanes by halves until `lanes` remain, which must be 1 unless both are powers of two.
Value foldLanes(Value vector, llvm::function_ref<Value(const Value&, const Value&)> combine, int64_t lanes = 1);
/// Lane i is the sum of the lanes of vectors[i]. These are alike, with a power of two of lanes.
Value sumsOfLanes(llvm::ArrayRef<Value> vectors);

} // namespace tensmith::emit
