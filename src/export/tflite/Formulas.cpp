// The functions that have no builtin, or none in some runtime or for some type, by those that have.
#include "export/tflite/Lowering.h"
#include "import/Expression.h"
#include "passes/graph/Matching.h"

#include <numbers>

namespace tensmith::exporter::lite {
namespace {

using Term = import::Expression;
using std::numbers::ln2;
using std::numbers::pi;

Term abs(const Term& x) { return x.map(Fn::Abs); }
Term exp(const Term& x) { return x.map(Fn::Exp); }
Term log(const Term& x) { return x.map(Fn::Log); }
Term sqrt(const Term& x) { return x.map(Fn::Sqrt); }
Term withSignOf(const Term& x, const Term& magnitude) { return select(x < 0, -magnitude, magnitude); }
Term remainder(const Term& x, const Term& y) { return withSignOf(x, Term::map(Fn::FloorMod, {abs(x), abs(y)})); }

/// The coefficient of the highest power comes first.
Term polynomial(const Term& x, llvm::ArrayRef<double> coefficients) {
  Term sum = x * coefficients[0] + coefficients[1];
  for (const double coefficient : coefficients.drop_front(2)) sum = sum * x + coefficient;
  return sum;
}

/// erfc |x| within 1.5e-7: formula 7.1.26 of Abramowitz and Stegun.
Term tailOfErf(const Term& x) {
  const Term t = 1 / (abs(x) * 0.3275911 + 1);
  return polynomial(t, {1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592}) * t * exp(-(x * x));
}

Term erf(const Term& x) {
  const Term near = polynomial(x * x, {-1.0 / 42, 0.1, -1.0 / 3, 1}) * (x * (2 * std::numbers::inv_sqrtpi));
  return select(abs(x) < 0.25, near, withSignOf(x, 1 - tailOfErf(x)));
}

Term log1p(const Term& x) { return select(abs(x) < 0.01, polynomial(x, {1.0 / 3, -0.5, 1}) * x, log(x + 1)); }

Term asinh(const Term& x) {
  const Term a = abs(x);
  return withSignOf(x, select(a < 1e9, log1p(a + a * a / (sqrt(a * a + 1) + 1)), log(a) + ln2));
}

/// Stirling's series holds from here on, so arguments are shifted up by it. Those below a half are reflected first.
constexpr int kShift = 6;

Term lgamma(const Term& x) {
  const Term y = select(x < 0.5, 1 - x, x);
  const Term z = y + kShift;
  const Term inverse = 1 / z;
  Term ratio = y * inverse;
  for (int step = 1; step < kShift; ++step) ratio = ratio * ((y + step) * inverse);
  const Term correction = polynomial(inverse * inverse, {1.0 / 1260, -1.0 / 360, 1.0 / 12}) * inverse;
  const Term direct = (y - 0.5) * log(z) - z + correction + std::log(2 * pi) / 2 - log(ratio);
  const Term sine = abs(((x - x.map(Fn::RoundEven)) * pi).map(Fn::Sin));
  return select(x < 0.5, std::log(pi) - log(sine) - direct, direct);
}

Term digamma(const Term& x) {
  const Term y = select(x < 0.5, 1 - x, x);
  const Term z = y + kShift;
  const Term inverse = 1 / z;
  const Term square = inverse * inverse;
  Term direct = log(z) - (polynomial(square, {1.0 / 252, -1.0 / 120, 1.0 / 12}) * square + inverse * 0.5);
  for (int step = 0; step < kShift; ++step) direct = direct - 1 / (y + step);
  const Term fraction = x - x.map(Fn::RoundEven);
  return select(x < 0.5, select(equal(fraction, 0), NAN, direct - pi / (fraction * pi).map(Fn::Tan)), direct);
}

/// Only for a constant exponent, which if it is whole must be small.
std::optional<Term> power(const Term& x, const Term& y) {
  constexpr double kMostFactors = 8;
  const std::optional<double> exponent = passes::uniformValue(y);
  if (!exponent) return std::nullopt;
  if (*exponent != std::round(*exponent)) return exp(log(x) * y);
  if (*exponent == 0 || std::abs(*exponent) > kMostFactors) return std::nullopt;
  Term product = x;
  for (int factor = 1; factor < std::abs(*exponent); ++factor) product = product * x;
  return *exponent > 0 ? product : 1 / product;
}

std::optional<Term> realFormula(Fn fn, const Term& x, const Term& y) {
  const auto relu = [](const Term& value, double high) { return clamp(value, 0, high); };
  switch (fn) {
  case Fn::Expm1: return (x * 0.5).map(Fn::Tanh) * (exp(x) + 1);
  case Fn::Log1p: return log1p(x);
  case Fn::Softplus: return relu(x, HUGE_VAL) + log(exp(-abs(x)) + 1);
  case Fn::Erf: return erf(x);
  case Fn::Erfc: {
    const Term tail = tailOfErf(x);
    return select(x < 0, 2 - tail, tail);
  }
  case Fn::Gelu: return x * 0.5 * (x * (-1 / std::numbers::sqrt2)).map(Fn::Erfc);
  case Fn::GeluTanh: return x * ((x * x * 0.044715 + 1) * x * (2 * std::sqrt(2 / pi))).map(Fn::Logistic);
  case Fn::HardSwish: return relu(x + 3, 6) * x * (1.0 / 6);
  case Fn::Elu: return select(x < 0, exp(x) - 1, x);
  case Fn::Prelu: return select(x < 0, x * y, x);
  case Fn::Tan: return x.map(Fn::Sin) / x.map(Fn::Cos);
  case Fn::Asin: return Term::map(Fn::Atan2, {x, sqrt((1 + x) * (1 - x))});
  case Fn::Acos: return Term::map(Fn::Atan2, {sqrt((1 + x) * (1 - x)), x});
  case Fn::Atan: return Term::map(Fn::Atan2, {x, 1});
  case Fn::Sinh: return x.map(Fn::Tanh) * x.map(Fn::Cosh);
  case Fn::Cosh: return exp(x - ln2) + exp(-ln2 - x);
  case Fn::Asinh: return asinh(x);
  case Fn::Acosh: return log(x + sqrt(x - 1) * sqrt(x + 1));
  case Fn::Atanh: return log1p(x * 2 / (1 - x)) * 0.5;
  case Fn::Cbrt: return withSignOf(x, Term::map(Fn::Pow, {abs(x), 1.0 / 3}));
  case Fn::Lgamma: return select(equal(abs(x), HUGE_VAL), HUGE_VAL, lgamma(x));
  case Fn::Digamma: return digamma(x);
  case Fn::Pow: return power(x, y);
  // Adding a whole half would round the float just below one half up.
  case Fn::RoundAway: return withSignOf(x, (abs(x) + double{std::nextafter(0.5F, 0.0F)}).map(Fn::Floor));
  case Fn::RoundToInt: return x.map(Fn::RoundEven).cast(DType::I32);
  case Fn::Rem: return remainder(x, y);
  case Fn::Sign: return select(x < 0, -1, select(x > 0, 1, x));
  default: return std::nullopt;
  }
}

/// a + b - (a ^ b) is twice a & b. Halving the operands first keeps the top bit.
Term bitwiseAnd(const Term& a, const Term& b) {
  const Term halfA = Term::map(Fn::ShiftRight, {a, 1}), halfB = Term::map(Fn::ShiftRight, {b, 1});
  return halfA + halfB - Term::map(Fn::Xor, {halfA, halfB}) + (a - halfA * 2) * (b - halfB * 2);
}

Term powerOfTwo(import::Builder& builder, const Term& count) {
  const int64_t bits = 8 * sizeOf(count.type());
  const Shape powers =
      llvm::map_to_vector<6>(llvm::seq(bits), [](int64_t n) { return static_cast<int64_t>(uint64_t{1} << n); });
  const Value table = builder.constant(Tensor::ofIntegers(count.type(), bits, powers));
  return {builder, import::gather(builder, table, clamp(count, 0, bits - 1).cast(DType::I32))};
}

/// With the dividend's sign. Magnitudes would not do, since the least integer has none.
Term signedRemainder(const Term& x, const Term& y) {
  // The kernel would trap on the least integer over -1.
  const Term modulus = Term::map(Fn::FloorMod, {x, select(equal(y, -1), 1, y)});
  return select((!equal(modulus, 0)) & Term::map(Fn::NotEqual, {x < 0, y < 0}), modulus - y, modulus);
}

/// The quotient of int64, which no builtin has. Less its remainder, x is a multiple of y. Each round estimates what is
/// left of the quotient in f32, which gains 22 bits, and products that wrap still leave the right rest.
Term wideQuotient(const Term& x, const Term& y, bool floors) {
  constexpr double kLargestEstimate = 0x1p63 - 0x1p39;
  const Term left = signedRemainder(x, y), multiple = x - left, divisor = y.cast(DType::F32);
  const auto estimate = [&](const Term& rest) { return (rest.cast(DType::F32) / divisor).map(Fn::RoundEven); };
  const Term first = estimate(multiple);
  Term quotient = select(first > kLargestEstimate, kLargestEstimate, first).cast(DType::I64);
  for (int round = 1; round < 3; ++round) quotient = quotient + estimate(multiple - quotient * y).cast(DType::I64);
  return floors ? quotient - ((!equal(left, 0)) & Term::map(Fn::NotEqual, {left < 0, y < 0})).cast(DType::I64)
                : quotient;
}

/// The two halves of each int64, along a new last axis.
Term halvesOf(import::Builder& builder, const Term& x) {
  return {builder, builder.bitcast(x, builder.type(DType::I32))};
}

/// Those that have a builtin for every signed type but int64.
std::optional<Term> wideFormula(import::Builder& builder, Fn fn, const Term& x, const Term& y) {
  switch (fn) {
  case Fn::Div:
  case Fn::FloorDiv: return wideQuotient(x, y, fn == Fn::FloorDiv);
  case Fn::ShiftRight: {
    const Term quotient = wideQuotient(x, powerOfTwo(builder, minimum(y, 62)), /*floors=*/true);
    return select(y > 62, -(x < 0).cast(DType::I64), quotient);
  }
  case Fn::Xor:
    return Term(builder, builder.bitcast(Term::map(Fn::Xor, {halvesOf(builder, x), halvesOf(builder, y)}),
                                         builder.type(DType::I64)));
  case Fn::And:
    return Term(builder, builder.bitcast(halvesOf(builder, x) & halvesOf(builder, y), builder.type(DType::I64)));
  default: return std::nullopt;
  }
}

std::optional<Term> integerFormula(import::Builder& builder, Fn fn, const Term& x, const Term& y) {
  const bool hasSign = isSigned(x.type());
  switch (fn) {
  case Fn::Not: return (hasSign ? int64_t{-1} : maximumOf(x.type())) - x;
  case Fn::And: return bitwiseAnd(x, y);
  case Fn::Or: return (x & y) + Term::map(Fn::Xor, {x, y});
  case Fn::ShiftLeft: return x * powerOfTwo(builder, y);
  case Fn::Rem: return hasSign ? signedRemainder(x, y) : Term::map(Fn::FloorMod, {x, y});
  case Fn::Abs: return hasSign ? maximum(x, -x) : x;
  case Fn::Sign: return clamp(x, hasSign ? -1 : 0, 1);
  case Fn::Square: return x * x;
  case Fn::SquaredDifference: return (x - y).map(Fn::Square);
  default: return std::nullopt;
  }
}

} // namespace

Value formulaFor(import::Builder& builder, hub::MapOp op) {
  const Term x(builder, op.getInputs().front()), y(builder, op.getInputs().back());
  std::optional<Term> result;
  if (x.type() == DType::Bool && op.getFn() == Fn::Xor) result = Term::map(Fn::NotEqual, {x, y});
  if (op.getFn() == Fn::Angle) result = Term::map(Fn::Atan2, {x.map(Fn::Imag), x.map(Fn::Real)});
  if (isFloat(x.type())) result = realFormula(op.getFn(), x, y);
  if (x.type() == DType::I64) result = wideFormula(builder, op.getFn(), x, y);
  if (isInteger(x.type()) && !result) result = integerFormula(builder, op.getFn(), x, y);
  return result ? Value(*result) : Value();
}

} // namespace tensmith::exporter::lite
