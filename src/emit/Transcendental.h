// Vector code for the transcendental functions of f32. scripts/fit_polynomials.py makes the coefficients.
//
// Results are within a few units of the last place, except that the normal distribution behind erf and gelu is good to
// about 1e-5. Denormal results are zero. NaN and the infinities give what libm gives.
#pragma once

#include "emit/Code.h"

namespace tensmith::emit {

Value exp(const Value& x);
Value expm1(const Value& x);
Value log(const Value& x);
Value log1p(const Value& x);
Value tanh(const Value& x);
Value logistic(const Value& x);
Value erf(const Value& x);
/// The probability that a standard normal variable is below x.
Value normalBelow(const Value& x);

} // namespace tensmith::emit
