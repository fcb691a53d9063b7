// Series, continued fractions and Newton's method, each run until it no longer changes. Sums that cancel are long
// doubles.
#include "reference/Special.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace tensmith::reference {
namespace {

using Wide = long double;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr Wide kNegligible = 1e-19L;
/// The incomplete functions need steps in proportion to the root of their parameters; this serves up to 1e9.
constexpr int kMaxSteps = 1 << 19;
/// The Bernoulli numbers B(2), B(4), ...
constexpr std::array kBernoulli = {1.0L / 6,  -1.0L / 30,     1.0L / 42, -1.0L / 30,
                                   5.0L / 66, -691.0L / 2730, 7.0L / 6,  -3617.0L / 510};
/// From here on, series in those numbers have converged.
constexpr double kAsymptotic = 16;

bool isWhole(double x) { return x == std::floor(x); }
bool isEven(double x) { return isWhole(x / 2); }

/// Newton's method, which doubles the digits in each step. `step` gives f / f'.
template <class Step>
double solve(Wide x, Step step) {
  for (int count = 0; count < 20; ++count) {
    const Wide change = step(x);
    x -= change;
    if (std::abs(change) <= 1e-12 * std::abs(x)) break;
  }
  return static_cast<double>(x);
}

Wide slopeOfErf(Wide x) { return 2 * std::numbers::inv_sqrtpi_v<Wide> * std::exp(-x * x); }

/// For q up to a half. The logarithm of erfc is concave and below -x^2, so the steps approach the root from above.
double inverseErfc(double q) {
  if (q <= 0) return q == 0 ? HUGE_VAL : kNan;
  return solve(std::sqrt(-std::log(q)), [=](Wide x) {
    const Wide tail = std::erfc(x);
    return std::log(q / tail) * tail / slopeOfErf(x);
  });
}

/// first + a(1) / (b(1) + a(2) / (b(2) + ...)), by Lentz's method. `term` gives the pair (a, b).
template <class Term>
Wide continuedFraction(Wide first, Term term) {
  const auto nonzero = [](Wide x) { return x == 0 ? 1e-300L : x; };
  Wide value = nonzero(first);
  Wide numerators = value;
  Wide denominators = 0;
  for (int n = 1; n < kMaxSteps; ++n) {
    const auto [a, b] = term(static_cast<Wide>(n));
    numerators = nonzero(b + a / numerators);
    denominators = 1 / nonzero(b + a * denominators);
    value *= numerators * denominators;
    if (!(std::abs(numerators * denominators - 1) > 10 * kNegligible)) break;
  }
  return value;
}

/// The one of the two incomplete gamma functions that `upper` asks for. Each method gives the smaller one directly.
double incompleteGamma(Wide a, Wide x, bool upper) {
  if (!(a > 0 && x >= 0) || (std::isinf(a) && std::isinf(x))) return kNan;
  if (x == 0 || std::isinf(a) || std::isinf(x)) return upper == std::isinf(x) ? 0 : 1;
  const Wide weight = std::exp(a * std::log(x) - x - std::lgamma(a));
  if (x > a + 1) {
    const Wide tail =
        weight / continuedFraction(x - a + 1, [=](Wide n) { return std::pair(n * (a - n), x - a + 2 * n + 1); });
    return static_cast<double>(upper ? tail : 1 - tail);
  }
  Wide sum = 0;
  Wide term = 1 / a;
  for (int n = 1; n < kMaxSteps && term > sum * kNegligible; ++n) {
    sum += term;
    term *= x / (a + n);
  }
  return static_cast<double>(upper ? 1 - weight * sum : weight * sum);
}

/// For a positive q: the first terms one by one, and the rest by Euler and Maclaurin's formula.
Wide positiveZeta(Wide s, Wide q) {
  Wide sum = 0;
  Wide term = std::pow(q, -s);
  while (q < 2 * s + kAsymptotic) {
    if (!(term * (1 + q / (s - 1)) > sum * kNegligible)) return sum;
    sum += term;
    term = std::pow(++q, -s);
  }
  sum += std::pow(q, 1 - s) / (s - 1) + term / 2;
  term *= s / (2 * q);
  for (Wide order = 2; const Wide bernoulli : kBernoulli) {
    sum += bernoulli * term;
    term *= (s + order - 1) * (s + order) / (q * q * (order + 1) * (order + 2));
    order += 2;
  }
  return sum;
}

Wide wideZeta(double s, double q) {
  if (!(s > 1) || std::isnan(q)) return s == 1 ? HUGE_VAL : kNan;
  if (q > 0) return positiveZeta(s, q);
  if (isWhole(q) || !isWhole(s)) return isWhole(q) && isEven(s) ? HUGE_VAL : kNan;
  // The terms with negative bases are the difference of two such sums.
  const Wide fraction = Wide{q} - std::floor(q);
  return positiveZeta(s, fraction) +
         (isEven(s) ? 1 : -1) * (positiveZeta(s, 1 - fraction) - positiveZeta(s, 1 - Wide{q}));
}

} // namespace

double softplus(double x) { return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x))); }

double inverseErf(double y) {
  if (y == 0) return y;
  if (std::abs(y) > 0.5) return std::copysign(inverseErfc(1 - std::abs(y)), y);
  return solve(y, [=](Wide x) { return (std::erf(x) - y) / slopeOfErf(x); });
}

double normalQuantile(double p) {
  const double root = p < 0.25 ? -inverseErfc(2 * p) : inverseErf(2 * p - 1);
  return root * std::numbers::sqrt2;
}

double scaledBessel(int order, double x) {
  // The least term of the asymptotic series is about exp(-2 x).
  constexpr double kLarge = 24;
  const Wide size = std::abs(x);
  const bool small = size < kLarge;
  Wide sum = 0;
  Wide term =
      small ? std::exp(-size) * (order == 0 ? 1 : size / 2) : 1 / std::sqrt(2 * std::numbers::pi_v<Wide> * size);
  for (int k = 1; std::abs(term) > sum * kNegligible; ++k) {
    sum += term;
    term *= small ? size * size / (4 * k * (k + order)) : ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size);
  }
  return std::isnan(x) ? x : std::copysign(static_cast<double>(sum), order == 0 ? 1 : x);
}

double digamma(double x) {
  if (x <= 0 && isWhole(x)) return kNan;
  constexpr Wide kPi = std::numbers::pi_v<Wide>;
  Wide sum = x < 0 ? -kPi / std::tan(kPi * (x - std::round(x))) : 0;
  Wide z = x < 0 ? 1 - Wide{x} : x;
  while (z < kAsymptotic) sum -= 1 / z++;
  sum += std::log(z) - 1 / (2 * z);
  Wide power = 1;
  for (int order = 2; const Wide bernoulli : kBernoulli) {
    power *= z * z;
    sum -= bernoulli / (order * power);
    order += 2;
  }
  return static_cast<double>(sum);
}

double polygamma(double n, double x) {
  if (n < 0 || !isWhole(n)) return kNan;
  if (n == 0) return digamma(x);
  return static_cast<double>((isEven(n) ? -1 : 1) * std::tgamma(Wide{n} + 1) * wideZeta(n + 1, x));
}

double zeta(double s, double q) { return static_cast<double>(wideZeta(s, q)); }
double lowerGamma(double a, double x) { return x == 0 ? 0 : incompleteGamma(a, x, false); }
double upperGamma(double a, double x) { return incompleteGamma(a, x, true); }

double incompleteBeta(double a, double b, double x) {
  if (!(a > 0 && b > 0 && x >= 0 && x <= 1)) return kNan;
  if (x == 0 || x == 1) return x;
  // The fraction converges quickly below the mean; above it, the function is mirrored.
  const bool mirrored = x > (a + 1) / (a + b + 2);
  const Wide p = mirrored ? b : a;
  const Wide q = mirrored ? a : b;
  const Wide y = mirrored ? 1 - Wide{x} : x;
  const Wide weight =
      std::exp(std::lgamma(p + q) - std::lgamma(p) - std::lgamma(q) + a * std::log(Wide{x}) + b * std::log1p(-Wide{x}));
  const Wide part = weight / p / continuedFraction(1, [=](Wide n) {
                      const Wide m = std::floor(n / 2);
                      const Wide factor = n == 2 * m ? m * (q - m) : -(p + m) * (p + q + m);
                      return std::pair(factor * y / ((p + n - 1) * (p + n)), Wide{1});
                    });
  return static_cast<double>(mirrored ? 1 - part : part);
}

std::complex<double> complexExpm1(std::complex<double> z) {
  if (!(std::abs(z.real()) < 1)) return std::exp(z) - 1.0;
  const double half = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half * half, std::exp(z.real()) * std::sin(z.imag())};
}

std::complex<double> complexLog1p(std::complex<double> z) {
  if (!(std::abs(z) < 0.5)) return std::log(z + 1.0);
  return {std::log1p(z.real() * (2 + z.real()) + z.imag() * z.imag()) / 2, std::arg(z + 1.0)};
}

std::complex<double> complexPower(std::complex<double> base, std::complex<double> exponent) {
  if (exponent == 0.0 || base == 1.0) return 1;
  return base == 0.0 && exponent.real() > 0 ? 0 : std::exp(exponent * std::log(base));
}

} // namespace tensmith::reference
