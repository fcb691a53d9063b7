// The functions of hub.map, table look-up and ranges. Functions.cpp in the dialect says what each function means.
//
// Integers are computed in 64 bits and wrap when they are narrowed again. The 16-bit floats are computed in f32.
// Transcendental functions are computed in f64 and rounded once.
#include "reference/Elements.h"
#include "reference/Evaluator.h"
#include "reference/Special.h"
#include "reference/Strided.h"

#include <bit>
#include <numbers>

namespace tensmith::reference {
namespace {

using hub::Fn;
using enum hub::Fn;

/// Vectors of equal length with elements of type T, to which a function of one, two or three of them applies.
template <class T>
class Lanes {
public:
  explicit Lanes(llvm::ArrayRef<Tensor> operands) : operands_(operands) {}

  /// The result holds T, unless the function returns bool.
  template <class Function>
  Tensor operator()(Function function) const {
    const T* x = operands_.front().values<T>().data();
    const T* last = operands_.back().values<T>().data();
    if constexpr (std::is_invocable_v<Function, T>)
      return generate([=](int64_t i) { return function(x[i]); });
    else if constexpr (std::is_invocable_v<Function, T, T>)
      return generate([=](int64_t i) { return function(x[i], last[i]); });
    else
      return generate([=, y = operands_[1].values<T>().data()](int64_t i) { return function(x[i], y[i], last[i]); });
  }

private:
  template <class Element>
  Tensor generate(Element element) const {
    using Result = std::conditional_t<std::is_same_v<decltype(element(0)), bool>, bool, T>;
    Tensor result(dtypeFor<Result>(), operands_[0].shape());
    Result* values = result.values<Result>().data();
    for (int64_t i = 0, count = result.count(); i < count; ++i) values[i] = static_cast<Result>(element(i));
    return result;
  }

  llvm::ArrayRef<Tensor> operands_;
};

template <class T>
Tensor onAnything(Fn fn, Lanes<T> each) {
  if (fn == Equal) return each([](const T& x, const T& y) { return x == y; });
  if (fn == NotEqual) return each([](const T& x, const T& y) { return x != y; });
  fail("{} is not defined for {}", stringifyFn(fn), nameOf(dtypeFor<T>()));
}

template <class T>
T subtract(T x, T y) {
  if constexpr (std::is_integral_v<T>) return static_cast<T>(static_cast<uint64_t>(x) - static_cast<uint64_t>(y));
  return x - y;
}

template <class T>
Tensor onNumbers(Fn fn, Lanes<T> each) {
  switch (fn) {
  case Square: return each([](T x) { return multiply(x, x); });
  case Add: return each([](T x, T y) { return add(x, y); });
  case Sub: return each([](T x, T y) { return subtract(x, y); });
  case Mul: return each([](T x, T y) { return multiply(x, y); });
  default: return onAnything(fn, each);
  }
}

template <class T>
Tensor onReals(Fn fn, Lanes<T> each) {
  switch (fn) {
  case Sign: return each([](T x) { return x > 0 ? T(1) : x < 0 ? T(-1) : x; });
  case Maximum: return each([](T x, T y) { return maximum(x, y); });
  case Minimum: return each([](T x, T y) { return minimum(x, y); });
  case SquaredDifference: return each([](T x, T y) { return multiply(subtract(x, y), subtract(x, y)); });
  case Less: return each([](T x, T y) { return x < y; });
  case LessEqual: return each([](T x, T y) { return x <= y; });
  case Greater: return each([](T x, T y) { return x > y; });
  case GreaterEqual: return each([](T x, T y) { return x >= y; });
  case Clamp: return each([](T x, T low, T high) { return x < low ? low : x > high ? high : x; });
  default: return onNumbers(fn, each);
  }
}

/// The functions of real and complex numbers alike, computed in `Wide`. An absent tensor for any other.
template <class Wide, class T>
Tensor onAnalytic(Fn fn, Lanes<T> each) {
  const auto apply = [&](Wide (*function)(Wide)) { return each(function); };
  switch (fn) {
  case Exp: return apply([](Wide x) { return std::exp(x); });
  case Log: return apply([](Wide x) { return std::log(x); });
  case Sin: return apply([](Wide x) { return std::sin(x); });
  case Cos: return apply([](Wide x) { return std::cos(x); });
  case Tan: return apply([](Wide x) { return std::tan(x); });
  case Asin: return apply([](Wide x) { return std::asin(x); });
  case Acos: return apply([](Wide x) { return std::acos(x); });
  case Atan: return apply([](Wide x) { return std::atan(x); });
  case Sinh: return apply([](Wide x) { return std::sinh(x); });
  case Cosh: return apply([](Wide x) { return std::cosh(x); });
  case Tanh: return apply([](Wide x) { return std::tanh(x); });
  case Asinh: return apply([](Wide x) { return std::asinh(x); });
  case Acosh: return apply([](Wide x) { return std::acosh(x); });
  case Atanh: return apply([](Wide x) { return std::atanh(x); });
  case Logistic: return apply([](Wide x) { return 1.0 / (1.0 + std::exp(-x)); });
  default: return {};
  }
}

Complex complexAtan2(Complex y, Complex x) {
  const Complex i(0, 1);
  return -i * std::log((x + i * y) / std::sqrt(x * x + y * y));
}

Tensor onComplex(Fn fn, Lanes<Complex> each) {
  if (Tensor result = onAnalytic<Complex>(fn, each)) return result;
  switch (fn) {
  case Sign: return each([](Complex x) { return x == 0.0 ? x : x / std::abs(x); });
  case Sqrt: return each([](Complex x) { return std::sqrt(x); });
  case Rsqrt: return each([](Complex x) { return 1.0 / std::sqrt(x); });
  case Cbrt: return each([](Complex x) { return complexPower(x, 1.0 / 3); });
  case Expm1: return each(complexExpm1);
  case Log1p: return each(complexLog1p);
  case Pow: return each(complexPower);
  case Atan2: return each(complexAtan2);
  case Conj: return each([](Complex x) { return std::conj(x); });
  case Angle: return each([](Complex x) { return std::arg(x); });
  case Neg: return each([](Complex x) { return -x; });
  case Real: return each([](Complex x) { return x.real(); });
  case Imag: return each([](Complex x) { return x.imag(); });
  case Magnitude: return each([](Complex x) { return std::abs(x); });
  case Div: return each([](Complex x, Complex y) { return x / y; });
  default: return onNumbers(fn, each);
  }
}

/// Whether truncating division rounded up, so that flooring differs from it.
template <class T>
bool roundedUp(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0);
}

template <class T>
T floorRemainder(T remainder, T divisor) {
  return roundedUp(remainder, divisor) ? remainder + divisor : remainder;
}

/// (1 + tanh u) / 2 is logistic(2 u), which does not cancel.
double geluTanh(double x) {
  return x / (1 + std::exp(-2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

template <class T>
Tensor onSpecial(Fn fn, Lanes<T> each) {
  switch (fn) {
  case Cbrt: return each([](double x) { return std::cbrt(x); });
  case Softplus: return each(softplus);
  case Erfc: return each([](double x) { return std::erfc(x); });
  case ErfInv: return each(inverseErf);
  case Ndtri: return each(normalQuantile);
  case Lgamma: return each([](double x) { return std::lgamma(x); });
  case Digamma: return each(digamma);
  case BesselI0e: return each([](double x) { return scaledBessel(0, x); });
  case BesselI1e: return each([](double x) { return scaledBessel(1, x); });
  case Igamma: return each(lowerGamma);
  case Igammac: return each(upperGamma);
  case Zeta: return each(zeta);
  case Polygamma: return each(polygamma);
  case Betainc: return each(incompleteBeta);
  default: return onReals(fn, each);
  }
}

template <class T>
Tensor onFloats(Fn fn, Lanes<T> each) {
  if (Tensor result = onAnalytic<double>(fn, each)) return result;
  switch (fn) {
  case Abs: return each([](T x) { return std::abs(x); });
  case Neg: return each([](T x) { return -x; });
  case Sqrt: return each([](T x) { return std::sqrt(x); });
  case Rsqrt: return each([](T x) { return 1 / std::sqrt(x); });
  case Expm1: return each([](double x) { return std::expm1(x); });
  case Log1p: return each([](double x) { return std::log1p(x); });
  case Erf: return each([](double x) { return std::erf(x); });
  case Floor: return each([](T x) { return std::floor(x); });
  case Ceil: return each([](T x) { return std::ceil(x); });
  case RoundToInt:
  case RoundEven: return each([](T x) { return std::rint(x); });
  case RoundAway: return each([](T x) { return std::round(x); });
  case Elu: return each([](double x) { return x < 0 ? std::expm1(x) : x; });
  case Gelu: return each([](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); });
  case GeluTanh: return each([](double x) { return geluTanh(x); });
  case HardSwish: return each([](T x) { return x * std::clamp<T>(x + 3, 0, 6) / 6; });
  case Div: return each([](T x, T y) { return x / y; });
  case Rem: return each([](T x, T y) { return std::fmod(x, y); });
  case FloorDiv: return each([](T x, T y) { return std::floor(x / y); });
  case FloorMod: return each([](T x, T y) { return floorRemainder(std::fmod(x, y), y); });
  case Pow: return each([](double x, double y) { return std::pow(x, y); });
  case Atan2: return each([](double x, double y) { return std::atan2(x, y); });
  case Prelu: return each([](T x, T slope) { return x < 0 ? x * slope : x; });
  case NextAfter: return each([](T x, T y) { return std::nextafter(x, y); });
  default: return onSpecial(fn, each);
  }
}

template <class T>
T quotient(T x, T y) {
  if (y == 0) fail("the integer {} is divided by zero", x);
  return std::cmp_equal(y, -1) ? subtract<T>(0, x) : x / y;
}

template <class T>
T remainder(T x, T y) {
  return subtract(x, multiply(quotient(x, y), y));
}

template <class T>
T power(T base, T exponent) {
  if (exponent < 0) fail("an integer cannot be raised to the negative power {}", exponent);
  T result = 1;
  for (; exponent > 0; exponent /= 2, base = multiply(base, base))
    if (exponent % 2 == 1) result = multiply(result, base);
  return result;
}

int64_t doublingHighMul(int64_t x, int64_t y, int width) {
  const __int128 high = (__int128{x} * y + (__int128{1} << (width - 2))) >> (width - 1);
  return static_cast<int64_t>(std::min(high, (__int128{1} << (width - 1)) - 1));
}

template <class T>
T roundingShiftRight(T x, T count) {
  const T mask = static_cast<T>((uint64_t{1} << count) - 1);
  const T half = mask / 2 + (x < 0 ? 1 : 0);
  return (x >> count) + ((x & mask) > half ? 1 : 0);
}

template <class T>
Tensor onIntegers(Fn fn, Lanes<T> each, DType type) {
  const int width = type == DType::Bool ? 1 : 8 * static_cast<int>(sizeOf(type));
  const uint64_t mask = ~uint64_t{0} >> (64 - width);
  const auto shift = [=](T count) { return std::clamp<T>(count, 0, width - 1); };
  switch (fn) {
  case Abs: return each([](T x) { return x < 0 ? subtract<T>(0, x) : x; });
  case Neg: return each([](T x) { return subtract<T>(0, x); });
  case Not: return each([=](T x) { return ~x & mask; });
  case LeadingZeros: return each([=](T x) { return width - std::bit_width(x & mask); });
  case PopulationCount: return each([=](T x) { return std::popcount(x & mask); });
  case Div: return each([](T x, T y) { return quotient(x, y); });
  case Rem: return each([](T x, T y) { return remainder<T>(x, y); });
  case FloorDiv: return each([](T x, T y) { return quotient(x, y) - (roundedUp(remainder<T>(x, y), y) ? 1 : 0); });
  case FloorMod: return each([](T x, T y) { return floorRemainder(remainder<T>(x, y), y); });
  case Pow: return each([](T x, T y) { return power(x, y); });
  case And: return each([](T x, T y) { return x & y; });
  case Or: return each([](T x, T y) { return x | y; });
  case Xor: return each([](T x, T y) { return x ^ y; });
  case ShiftLeft: return each([=](T x, T y) { return static_cast<uint64_t>(x) << shift(y); });
  case ShiftRight: return each([=](T x, T y) { return x >> shift(y); });
  case DoublingHighMul: return each([=](int64_t x, int64_t y) { return doublingHighMul(x, y, width); });
  case RoundingShiftRight: return each([=](T x, T y) { return roundingShiftRight(x, shift(y)); });
  default: return onReals(fn, each);
  }
}

DType laneType(DType type) {
  if (isComplex(type)) return DType::C128;
  if (isFloat(type)) return type == DType::F64 ? type : DType::F32;
  return type == DType::U64 ? type : DType::I64;
}

/// NextAfter in a 16-bit float, whose neighbours have neighbouring bits.
float nextHalf(float x, float toward, DType type) {
  if (x == toward || std::isunordered(x, toward)) return std::nextafter(x, toward);
  const uint16_t bits = (type == DType::F16 ? floatToHalf : floatToBfloat)(x == 0 ? std::copysign(x, toward) : x);
  return (type == DType::F16 ? halfToFloat : bfloatToFloat)(x == 0 || (x < toward) == (x > 0) ? bits + 1 : bits - 1);
}

/// `lanes` have the lane type of `type`.
Tensor onLanes(Fn fn, llvm::ArrayRef<Tensor> lanes, DType type) {
  if (fn == MakeComplex) {
    const std::array parts{convert(lanes[0], DType::C128), convert(lanes[1], DType::C128)};
    return Lanes<Complex>(parts)([](Complex x, Complex y) { return Complex(x.real(), y.real()); });
  }
  if (fn == NextAfter && laneType(type) != type)
    return Lanes<float>(lanes)([=](float x, float y) { return nextHalf(x, y, type); });
  switch (laneType(type)) {
  case DType::F32: return onFloats(fn, Lanes<float>(lanes));
  case DType::F64: return onFloats(fn, Lanes<double>(lanes));
  case DType::C128: return onComplex(fn, Lanes<Complex>(lanes));
  case DType::U64: return onIntegers(fn, Lanes<uint64_t>(lanes), type);
  default: return onIntegers(fn, Lanes<int64_t>(lanes), type);
  }
}

Tensor select(llvm::ArrayRef<Tensor> operands) {
  Tensor result = operands[2].clone();
  for (auto [i, chosen] : llvm::enumerate(operands[0].values<bool>()))
    if (chosen) copyRun(operands[1], static_cast<int64_t>(i), result, static_cast<int64_t>(i), 1);
  return result;
}

Tensor map(hub::MapOp op, const Evaluation& evaluation) {
  const Fn fn = op.getFn();
  const DType type = evaluation.operands[0].type();
  if (fn == Cast) return convert(evaluation.operands[0], evaluation.resultType());
  // Numbers go a cache-sized run at a time, so that the lanes stay small and a scalar is repeated only that often.
  constexpr int64_t kRun = 2048;
  const bool inRuns = fn != Select && type != DType::String;
  const int64_t count = elementCount(evaluation.shapes[0]);
  Tensors operands;
  for (const Tensor& operand : evaluation.operands)
    operands.push_back(inRuns && operand.count() == 1
                           ? broadcastTo(convert(operand.reshaped({}), laneType(type)), std::min(count, kRun))
                           : broadcastTo(operand, evaluation.shapes[0]));
  if (!inRuns) return fn == Select ? select(operands) : onAnything(fn, Lanes<std::string>(operands));
  Tensor result = evaluation.newResult();
  for (int64_t at = 0; at < count; at += kRun) {
    const int64_t length = std::min(kRun, count - at);
    Tensors lanes;
    for (const Tensor& operand : operands)
      lanes.push_back(convert(runOf(operand, operand.count() == count ? at : 0, length), laneType(type)));
    copyRun(convert(onLanes(fn, lanes, type), result.type()), 0, result, at, length);
  }
  return result;
}

Tensor lookup(hub::LookupOp op, const Evaluation& evaluation) {
  const Tensor input = convert(evaluation[op.getInput()], DType::I32);
  const Tensor table = evaluation[op.getTable()];
  const int64_t lowest = minimumOf(evaluation[op.getInput()].type());
  Tensor result = evaluation.newResult();
  for (auto [i, x] : llvm::enumerate(input.values<int32_t>()))
    copyRun(table, x - lowest, result, static_cast<int64_t>(i), 1);
  return result;
}

Tensor range(hub::RangeOp op, const Evaluation& evaluation) {
  return visitWide(evaluation.resultType(), [&]<class T>() {
    const T start = convert(evaluation[op.getStart()], dtypeFor<T>()).template values<T>()[0];
    const T step = convert(evaluation[op.getStep()], dtypeFor<T>()).template values<T>()[0];
    const Tensor result(dtypeFor<T>(), evaluation.shapes[0]);
    for (auto [i, value] : llvm::enumerate(result.values<T>())) value = add(start, multiply(static_cast<T>(i), step));
    return convert(result, evaluation.resultType());
  });
}

} // namespace

std::vector<Evaluator> elementwiseEvaluators() { return {evaluator<map>(), evaluator<lookup>(), evaluator<range>()}; }

} // namespace tensmith::reference
