// The special functions that libm lacks. Outside its domain and at its poles, each gives what TensorFlow does.
#pragma once

#include <complex>

namespace tensmith::reference {

double softplus(double x);
double inverseErf(double y);
/// The quantile of the standard normal distribution.
double normalQuantile(double p);
/// exp(-|x|) times the modified Bessel function of the first kind, of order 0 or 1.
double scaledBessel(int order, double x);

double digamma(double x);
double polygamma(double n, double x);
/// Hurwitz's function: the sum of (q + k)^-s over k >= 0.
double zeta(double s, double q);
/// The regularised incomplete gamma functions, whose sum is 1, and the beta function.
double lowerGamma(double a, double x);
double upperGamma(double a, double x);
double incompleteBeta(double a, double b, double x);

/// These keep their relative accuracy near zero.
std::complex<double> complexExpm1(std::complex<double> z);
std::complex<double> complexLog1p(std::complex<double> z);
std::complex<double> complexPower(std::complex<double> base, std::complex<double> exponent);

} // namespace tensmith::reference
