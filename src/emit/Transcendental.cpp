#include "emit/Transcendental.h"

#include "emit/Arithmetic.h"

#include <numbers>

namespace tensmith::emit {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Highest power first.
/// exp(r) = p(r), whose last coefficient is fixed at 1, and expm1(r) = r + r^2 p(r), for |r| <= ln 2 / 2.
constexpr std::array kExp = {0.00829032063, 0.0418979414, 0.166676357, 0.499991506, 0.999999702, 1.0};
constexpr std::array kExpm1 = {0.00138825271, 0.00836651586, 0.0416672006, 0.166665435, 0.49999997};
/// log(1 + m) = m + m^2 p(m), for 1 + m from sqrt(1/2) to sqrt(2).
constexpr std::array kLog1p = {0.0873488709, -0.143075958, 0.149179906, -0.165704995,
                               0.199620694,  -0.250017554, 0.333339512, -0.499999911};
/// The normal distribution's tail beyond a is exp(p(a)), up to kLastTail, where it is no longer a normal f32.
constexpr std::array kTail = {-1.42364669e-07, 3.24051462e-06, -7.00012333e-06, -0.000400281278, 0.00529691344,
                              -0.0366583355,   -0.31821382,    -0.797895014,    -0.693147004};
constexpr double kLastTail = 13.25;
/// erf(x) = -expm1(x p(x)), which stays accurate near zero, up to 4, where it rounds to 1.
constexpr std::array kErf = {9.25572112e-06, -0.000117636198, 0.000632817915, -0.00166699092, 0.000160357013,
                             0.0191530865,   -0.102777839,    -0.636619389,   -1.12837923};

/// Horner's rule in x^2, on pairs of terms. That halves the chain of dependent operations, whose length is what limits
/// these functions: the processor's scheduler holds only a few vectors' worth of them.
Value polynomial(const Value& x, llvm::ArrayRef<double> coefficients) {
  const Value square = multiply(x, x);
  Value sum = coefficients.size() % 2 == 1 ? x.code->real(x.type, coefficients.front()) : Value();
  for (size_t index = coefficients.size() % 2; index < coefficients.size(); index += 2) {
    const Value pair = multiplyAdd(x, coefficients[index], coefficients[index + 1]);
    sum = sum ? multiplyAdd(square, sum, pair) : pair;
  }
  return sum;
}

/// x = n ln 2 + rest.
struct Reduced {
  /// 2^(n + bias): zero at 2^-127, and infinite at 2^128.
  Value power;
  Value rest;

  explicit Reduced(const Value& x, int bias = 0) {
    Code& code = *x.code;
    // Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits along with the exponent's bias.
    const double shifter = 0x1.8p23 + 127 + bias;
    const Value shifted = multiplyAdd(x, std::numbers::log2e, shifter);
    const Value n = subtract(shifted, shifter);
    power = code.bitcast(shiftLeft(code.bitcast(shifted, DType::I32), 23), DType::F32);
    constexpr double kShortLn2 = 0x1.62ep-1;
    rest = code.target.fusedMultiplyAdd ? multiplyAdd(n, -std::numbers::ln2, x)
                                        : multiplyAdd(n, kShortLn2 - std::numbers::ln2, multiplyAdd(n, -kShortLn2, x));
  }

  Value expOfRest() const { return polynomial(rest, kExp); }
};

/// For x from -87 to 88.
Value boundedExpm1(const Value& x) {
  const Reduced reduced(x);
  const Value& rest = reduced.rest;
  const Value small = multiplyAdd(multiply(rest, rest), polynomial(rest, kExpm1), rest);
  return multiplyAdd(small, reduced.power, subtract(reduced.power, 1));
}

} // namespace

Value exp(const Value& x) {
  // The largest results need 2^128, so the power is halved, and the result doubled.
  const Reduced reduced(clamp(x, -87.6, 89), -1);
  const Value half = multiply(reduced.expOfRest(), reduced.power);
  return add(half, half);
}

Value expm1(const Value& x) { return select(less(80, x), exp(x), boundedExpm1(clamp(x, -20, 80))); }

Value log(const Value& x) {
  Code& code = *x.code;
  constexpr double kBitsOfRootHalf = 0x3f3504f3;
  const Value bits = code.bitcast(x, DType::I32);
  const Value exponent = shiftRight(subtract(bits, kBitsOfRootHalf), 23);
  const Value m = subtract(code.bitcast(subtract(bits, shiftLeft(exponent, 23)), DType::F32), 1);
  const Value fraction = multiplyAdd(multiply(m, m), polynomial(m, kLog1p), m);
  const Value ordinary = multiplyAdd(code.convert(exponent, DType::F32), std::numbers::ln2, fraction);
  const Value notPositive =
      select(equal(x, 0), code.real(DType::F32, -kInfinity), std::numeric_limits<double>::quiet_NaN());
  return select(less(0, x), select(less(x, kInfinity), ordinary, x), notPositive);
}

Value log1p(const Value& x) {
  // The quotient makes up for what the rounding of 1 + x loses.
  const Value sum = add(x, 1);
  const Value corrected = multiply(log(sum), quotient(x, subtract(sum, 1)));
  return select(bitOr(equal(sum, 1), equal(x, kInfinity)), x, corrected);
}

Value tanh(const Value& x) {
  const Value grown = boundedExpm1(clamp(add(x, x), -20, 20));
  return quotient(grown, add(grown, 2));
}

Value logistic(const Value& x) {
  const Reduced reduced(negative(clamp(x, -88.8, 88)));
  return quotient(1, multiplyAdd(reduced.expOfRest(), reduced.power, 1));
}

Value erf(const Value& x) {
  const Value size = atMost(magnitude(x), 4);
  const Value exponent = multiply(size, polynomial(size, kErf));
  return intrinsic("llvm.copysign", {boundedExpm1(exponent), x});
}

Value normalBelow(const Value& x) {
  const Reduced reduced(atLeast(polynomial(atMost(magnitude(x), kLastTail), kTail), -88));
  const Value tail = multiply(reduced.expOfRest(), reduced.power);
  return select(less(x, 0), tail, subtract(1, tail));
}

} // namespace tensmith::emit
