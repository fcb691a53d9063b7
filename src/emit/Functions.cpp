#include "emit/Functions.h"

#include "dialects/hub/Functions.h"
#include "emit/Arithmetic.h"
#include "emit/Halves.h"
#include "emit/Integers.h"
#include "emit/Rounding.h"
#include "emit/Transcendental.h"
#include "support/Elements.h"
#include "support/Error.h"

#include <numbers>

namespace tensmith::emit {
namespace {

using hub::Fn;
using enum hub::Fn;

/// These have libm's names.
constexpr std::array kFromLibrary{Sin,   Cos,   Tan,  Asin, Acos,   Atan, Sinh,  Cosh,     Asinh,
                                  Acosh, Atanh, Cbrt, Erfc, Lgamma, Pow,  Atan2, NextAfter};

/// One call of libm for each lane.
Value fromLibrary(llvm::StringRef name, llvm::ArrayRef<Value> inputs) {
  const std::string symbol = name.str() + (inputs[0].type == DType::F32 ? "f" : "");
  return inPieces(inputs, 1, [&](llvm::ArrayRef<Value> scalars) { return inputs[0].code->library(symbol, scalars); });
}

/// Vector code for f32, and libm for f64.
Value either(Value (*vector)(const Value&), llvm::StringRef name, const Value& x) {
  return x.type == DType::F32 ? vector(x) : fromLibrary(name, x);
}

Value anyLogistic(const Value& x) {
  return x.type == DType::F32 ? logistic(x) : quotient(1, add(fromLibrary("exp", negative(x)), 1));
}

Value isNan(const Value& x) { return x.code->compare(Relation::Unordered, x, x); }

/// NaN if either is. x86's own instruction keeps only the NaN of one side; all ones are a NaN too.
Value extreme(bool greatest, const Value& x, const Value& y) {
  Code& code = *x.code;
  if (isFloat(x.type) && code.target.architecture == Architecture::AArch64)
    return intrinsic(greatest ? "llvm.maximum" : "llvm.minimum", {x, y});
  const Value plain = greatest ? atLeast(x, y) : atMost(x, y);
  if (!isFloat(x.type)) return plain;
  const DType bits = x.type == DType::F32 ? DType::I32 : DType::I64;
  return code.bitcast(bitOr(code.bitcast(plain, bits), select(isNan(y), code.integer(bits, -1), 0)), x.type);
}

Value cast(const Value& x, DType type) {
  if (isHalf(x.type)) return cast(widenHalf(x), type);
  if (isHalf(type)) return narrowToHalf(cast(x, DType::F32), type);
  if (!isFloat(x.type) || !isInteger(type)) return x.code->convert(x, type);
  if (sizeOf(type) >= 4)
    return x.code->intrinsic(isSigned(type) ? "llvm.fptosi.sat" : "llvm.fptoui.sat", type, x.lanes, x.ir);
  const Value bounded = clamp(x, static_cast<double>(minimumOf(type)), static_cast<double>(maximumOf(type)));
  return x.code->convert(x.code->convert(select(isNan(x), 0, bounded), DType::I32), type, /*fits=*/true);
}

Value roundToInt(const Value& x) {
  Code& code = *x.code;
  if (code.target.architecture != Architecture::X86) return code.convert(rounded(RoundEven, x), DType::I32);
  // Without AVX, LLVM 22 gives lrint an unaligned memory operand, which faults.
  const bool legacy = !code.target.has("avx");
  return inPieces(x, legacy ? 4 : code.target.lanes(), [&](llvm::ArrayRef<Value> piece) {
    return code.intrinsic(legacy ? "llvm.x86.sse2.cvtps2dq" : "llvm.lrint", DType::I32, piece[0].lanes, piece[0].ir);
  });
}

/// Whether truncating division rounded up, so that flooring differs from it.
Value roundedUp(const Value& rest, const Value& divisor) {
  return bitAnd(rest.code->compare(Relation::NotEqual, rest, Term(0).like(rest)),
                bitXor(less(rest, 0), less(divisor, 0)));
}

Value floorRemainder(const Value& rest, const Value& divisor) {
  return select(roundedUp(rest, divisor), add(rest, divisor), rest);
}

Value onFloats(Fn fn, const Value& x, const Value& y) {
  switch (fn) {
  case RoundToInt: return roundToInt(x);
  case Sqrt: return intrinsic("llvm.sqrt", x);
  case Rsqrt: return quotient(1, intrinsic("llvm.sqrt", x));
  case Exp: return either(exp, "exp", x);
  case Expm1: return either(expm1, "expm1", x);
  case Log: return either(log, "log", x);
  case Log1p: return either(log1p, "log1p", x);
  case Tanh: return either(tanh, "tanh", x);
  case Erf: return either(erf, "erf", x);
  case Logistic: return anyLogistic(x);
  case Softplus: return add(atLeast(x, 0), either(log1p, "log1p", either(exp, "exp", negative(magnitude(x)))));
  case Floor:
  case Ceil:
  case RoundEven:
  case RoundAway: return rounded(fn, x);
  case Elu: return select(less(x, 0), either(expm1, "expm1", atMost(x, 0)), x);
  case Gelu:
    if (x.type == DType::F32) return multiply(x, normalBelow(x));
    return multiply(multiply(x, 0.5), fromLibrary("erfc", multiply(x, -1 / std::numbers::sqrt2)));
  case GeluTanh: {
    // (1 + tanh u) / 2 is logistic(2 u).
    const double scale = 2 * std::sqrt(2 / std::numbers::pi);
    return multiply(x, anyLogistic(multiply(x, multiplyAdd(multiply(x, x), 0.044715 * scale, scale))));
  }
  case HardSwish: return multiply(x, clamp(multiplyAdd(x, 1.0 / 6, 0.5), 0, 1));
  case Prelu: return select(less(x, 0), multiply(x, y), x);
  case Div: return quotient(x, y);
  case Rem: return fromLibrary("fmod", {x, y});
  case FloorDiv: return rounded(Floor, quotient(x, y));
  case FloorMod: return floorRemainder(fromLibrary("fmod", {x, y}), y);
  default: break;
  }
  if (!llvm::is_contained(kFromLibrary, fn)) fail("there is no code for {} of floats", stringifyFn(fn));
  return fromLibrary(stringifyFn(fn).lower(), llvm::ArrayRef<Value>{x, y}.take_front(hub::infoOf(fn).arity));
}

/// The minimum over -1 wraps, where the instruction would trap.
Value wrappingQuotient(const Value& x, const Value& y) {
  if (!isSigned(x.type)) return quotient(x, y);
  const Value negates = equal(y, -1);
  return select(negates, negative(x), quotient(x, select(negates, 1, y)));
}

Value onIntegers(Fn fn, const Value& x, const Value& y) {
  Code& code = *x.code;
  const auto count = [&] { return clamp(y, 0, static_cast<double>(8 * sizeOf(x.type) - 1)); };
  const auto rest = [&] { return subtract(x, multiply(wrappingQuotient(x, y), y)); };
  switch (fn) {
  case Not: return bitXor(x, -1);
  case And: return bitAnd(x, y);
  case Or: return bitOr(x, y);
  case Xor: return bitXor(x, y);
  case LeadingZeros: return code.intrinsic("llvm.ctlz", x.type, x.lanes, {x.ir, code.integer(DType::Bool, 0).ir});
  case PopulationCount: return intrinsic("llvm.ctpop", x);
  case ShiftLeft: return shiftLeft(x, count());
  case ShiftRight: return shiftRight(x, count());
  case DoublingHighMul: return doublingHighMul(x, y);
  case RoundingShiftRight: return roundingShiftRight(x, count());
  case Div: return wrappingQuotient(x, y);
  case Rem: return rest();
  case FloorDiv: return subtract(wrappingQuotient(x, y), code.convert(roundedUp(rest(), y), x.type));
  case FloorMod: return floorRemainder(rest(), y);
  default: fail("there is no code for {} of integers", stringifyFn(fn));
  }
}

} // namespace

Value apply(Fn fn, DType type, llvm::ArrayRef<Value> inputs) {
  const Value& x = inputs.front();
  const Value& y = inputs.back();
  Code& code = *x.code;
  switch (fn) {
  case Cast: return cast(x, type);
  case Abs: return magnitude(x);
  case Neg: return negative(x);
  case Sign: return select(less(0, x), 1, isUnsigned(type) ? x : select(less(x, 0), -1, x));
  case Square: return multiply(x, x);
  case Add: return add(x, y);
  case Sub: return subtract(x, y);
  case Mul: return multiply(x, y);
  case Maximum: return extreme(true, x, y);
  case Minimum: return extreme(false, x, y);
  case SquaredDifference: return multiply(subtract(x, y), subtract(x, y));
  case Equal: return equal(x, y);
  case NotEqual: return code.compare(Relation::NotEqual, x, y);
  case Less: return less(x, y);
  case LessEqual: return code.compare(Relation::LessEqual, x, y);
  case Greater: return less(y, x);
  case GreaterEqual: return code.compare(Relation::LessEqual, y, x);
  case Select: return select(x, inputs[1], y);
  case Clamp: return select(less(x, inputs[1]), inputs[1], atMost(x, y));
  default: return isFloat(x.type) ? onFloats(fn, x, y) : onIntegers(fn, x, y);
  }
}

int64_t instructionsOf(Fn fn) {
  if (llvm::is_contained({Exp, Expm1, Log, Log1p, Tanh, Logistic, Softplus, Erf, Elu, Gelu, GeluTanh}, fn) ||
      llvm::is_contained(kFromLibrary, fn))
    return 15;
  return llvm::is_contained({HardSwish, DoublingHighMul, RoundingShiftRight}, fn) ? 5 : 1;
}

Value identityOf(Code& code, Fn fn, DType type, int64_t lanes) {
  if (fn != Maximum && fn != Minimum) return code.integer(type, fn == Mul ? 1 : fn == And ? -1 : 0, lanes);
  const double infinity = std::numeric_limits<double>::infinity();
  if (isFloat(type)) return code.real(type, fn == Maximum ? -infinity : infinity, lanes);
  return code.integer(type, fn == Maximum ? minimumOf(type) : isSigned(type) ? maximumOf(type) : -1, lanes);
}

} // namespace tensmith::emit
