#include "emit/Arithmetic.h"

#include <llvm/ADT/Sequence.h>

namespace tensmith::emit {
namespace {

Value binary(Binary op, const Term& a, const Term& b) {
  const Value& model = a.value ? a.value : b.value;
  return model.code->binary(op, a.like(model), b.like(model));
}

/// LLVM finds a maximum in a comparison and a selection only if they fit one register.
Value inRegisters(llvm::ArrayRef<Value> arguments, llvm::function_ref<Value(llvm::ArrayRef<Value>)> part) {
  const int64_t lanes = arguments[0].code->target.vectorBytes / sizeOf(arguments[0].type);
  return std::max(arguments[0].lanes, arguments[1].lanes) > lanes ? inPieces(arguments, lanes, part) : part(arguments);
}

using Picks = llvm::SmallVector<int32_t, 32>;

} // namespace

Value add(const Value& a, const Term& b) { return binary(Binary::Add, a, b); }
Value subtract(const Term& a, const Term& b) { return binary(Binary::Sub, a, b); }
Value multiply(const Value& a, const Term& b) { return binary(Binary::Mul, a, b); }
Value quotient(const Term& a, const Term& b) { return binary(Binary::Div, a, b); }
Value bitAnd(const Value& a, const Term& b) { return binary(Binary::And, a, b); }
Value bitOr(const Value& a, const Term& b) { return binary(Binary::Or, a, b); }
Value bitXor(const Value& a, const Term& b) { return binary(Binary::Xor, a, b); }
Value shiftLeft(const Value& a, const Term& count) { return binary(Binary::ShiftLeft, a, count); }
Value shiftRight(const Value& a, const Term& count) { return binary(Binary::ShiftRight, a, count); }
Value equal(const Value& a, const Term& b) { return a.code->compare(Relation::Equal, a, b.like(a)); }

Value less(const Term& a, const Term& b) {
  const Value& model = a.value ? a.value : b.value;
  return model.code->compare(Relation::Less, a.like(model), b.like(model));
}

Value select(const Value& condition, const Term& a, const Term& b) {
  const Value& model = a.value ? a.value : b.value;
  return condition.code->select(condition, a.like(model), b.like(model));
}

Value multiplyAdd(const Value& a, const Term& b, const Term& c) {
  if (isFloat(a.type) && a.code->target.fusedMultiplyAdd) return intrinsic("llvm.fma", {a, b.like(a), c.like(a)});
  return add(multiply(a, b), c);
}

Value atLeast(const Value& x, const Term& bound) {
  if (isInteger(x.type)) return intrinsic(isSigned(x.type) ? "llvm.smax" : "llvm.umax", {x, bound.like(x)});
  return inRegisters({x, bound.like(x)}, [](llvm::ArrayRef<Value> v) { return select(less(v[0], v[1]), v[1], v[0]); });
}

Value atMost(const Value& x, const Term& bound) {
  if (isInteger(x.type)) return intrinsic(isSigned(x.type) ? "llvm.smin" : "llvm.umin", {x, bound.like(x)});
  return inRegisters({x, bound.like(x)}, [](llvm::ArrayRef<Value> v) { return select(less(v[1], v[0]), v[1], v[0]); });
}

Value clamp(const Value& x, const Term& low, const Term& high) { return atMost(atLeast(x, low), high); }

Value magnitude(const Value& x) {
  if (isFloat(x.type)) return intrinsic("llvm.fabs", x);
  if (!isSigned(x.type)) return x;
  return x.code->intrinsic("llvm.abs", x.type, x.lanes, {x.ir, x.code->integer(DType::Bool, 0).ir});
}

Value intrinsic(llvm::StringRef name, llvm::ArrayRef<Value> arguments) {
  Code& code = *arguments.front().code;
  int64_t lanes = 1;
  for (const Value& argument : arguments) lanes = std::max(lanes, argument.lanes);
  const auto alike = llvm::map_to_vector(arguments, [&](const Value& value) { return code.splat(value, lanes).ir; });
  return code.intrinsic(name, arguments.front().type, lanes, alike);
}

Value lanesOf(const Value& vector, int64_t first, int64_t count) {
  if (first == 0 && count == vector.lanes) return vector;
  Picks picks;
  for (int64_t lane = first; lane < first + count; ++lane)
    picks.push_back(lane < vector.lanes ? static_cast<int32_t>(lane) : -1);
  return vector.code->shuffle(vector, vector, picks);
}

Value zeroExtend(const Value& vector, int64_t lanes) {
  if (vector.lanes == lanes) return vector;
  Picks picks;
  for (int64_t lane = 0; lane < lanes; ++lane) picks.push_back(static_cast<int32_t>(std::min(lane, vector.lanes)));
  return vector.code->shuffle(vector, vector.code->integer(vector.type, 0, vector.lanes), picks);
}

Value join(llvm::ArrayRef<Value> vectors) {
  if (vectors.size() == 1) return vectors.front();
  const size_t half = llvm::PowerOf2Ceil(vectors.size()) / 2;
  const Value low = join(vectors.take_front(half));
  const Value high = join(vectors.drop_front(half));
  const int64_t lanes = std::max(low.lanes, high.lanes);
  Picks picks = llvm::to_vector(llvm::seq(static_cast<int32_t>(low.lanes)));
  for (int64_t lane = 0; lane < high.lanes; ++lane) picks.push_back(static_cast<int32_t>(lanes + lane));
  return low.code->shuffle(lanesOf(low, 0, lanes), lanesOf(high, 0, lanes), picks);
}

Value inPieces(llvm::ArrayRef<Value> arguments, int64_t lanes, llvm::function_ref<Value(llvm::ArrayRef<Value>)> part) {
  int64_t total = 1;
  for (const Value& argument : arguments) total = std::max(total, argument.lanes);
  Values results;
  for (int64_t first = 0; first < total; first += lanes)
    results.push_back(part(llvm::map_to_vector(arguments, [&](const Value& value) {
      return value.lanes == 1 ? value.code->splat(value, lanes) : lanesOf(value, first, lanes);
    })));
  return lanesOf(join(results), 0, total);
}

Value foldLanes(Value vector, llvm::function_ref<Value(const Value&, const Value&)> combine, int64_t lanes) {
  if (vector.lanes == lanes) return vector;
  const int64_t half = vector.lanes / 2;
  const Value folded = foldLanes(combine(lanesOf(vector, 0, half), lanesOf(vector, half, half)), combine, lanes);
  return vector.lanes % 2 == 0 ? folded : combine(folded, lanesOf(vector, 2 * half, 1));
}

Value sumsOfLanes(llvm::ArrayRef<Value> vectors) {
  if (vectors.size() == 1) return foldLanes(vectors.front(), [](const Value& a, const Value& b) { return add(a, b); });
  Value sums = join(vectors);
  while (sums.lanes > std::ssize(vectors)) {
    const auto everyOther = [&](int32_t first) {
      Picks picks;
      for (int32_t lane = first; lane < sums.lanes; lane += 2) picks.push_back(lane);
      return sums.code->shuffle(sums, sums, picks);
    };
    sums = add(everyOther(0), everyOther(1));
  }
  return sums;
}

} // namespace tensmith::emit
