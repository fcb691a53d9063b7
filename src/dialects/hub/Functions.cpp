#include "dialects/hub/Functions.h"

#include <algorithm>
#include <array>

namespace tensmith::hub {
namespace {

constexpr unsigned kReals = kIntegers | kFloats;
constexpr unsigned kNumbers = kReals | kComplex;
constexpr unsigned kInexact = kFloats | kComplex;
constexpr unsigned kBits = kBools | kIntegers;
constexpr unsigned kAny = kBools | kNumbers | kStrings;
using enum ResultRule;

constexpr auto kFunctions = std::to_array<FunctionInfo>({
    // Float to integer truncates and saturates, and NaN gives 0. Integer to integer wraps. To bool is x != 0.
    {Fn::Cast, 1, kBools | kNumbers, Stated},
    {Fn::Quantize, 1, kFloats, Stated},   // from a float, or from another quantised type
    {Fn::Dequantize, 1, kFloats, Stated}, // from a quantised type to f32
    {Fn::RoundToInt, 1, kFloats, Stated}, // f32 to the nearest i32, ties to even; x must be in i32's range
    {Fn::Abs, 1, kReals, FirstOperand},
    {Fn::Neg, 1, kNumbers, FirstOperand},
    {Fn::Sign, 1, kNumbers, FirstOperand}, // x / |x|; zeros and NaN stay
    {Fn::Square, 1, kNumbers, FirstOperand},
    {Fn::Sqrt, 1, kInexact, FirstOperand},
    {Fn::Rsqrt, 1, kInexact, FirstOperand}, // 1 / sqrt(x)
    {Fn::Exp, 1, kInexact, FirstOperand},
    {Fn::Expm1, 1, kInexact, FirstOperand},
    {Fn::Log, 1, kInexact, FirstOperand},
    {Fn::Log1p, 1, kInexact, FirstOperand},
    {Fn::Sin, 1, kInexact, FirstOperand},
    {Fn::Cos, 1, kInexact, FirstOperand},
    {Fn::Tanh, 1, kInexact, FirstOperand},
    {Fn::Logistic, 1, kInexact, FirstOperand}, // 1 / (1 + exp(-x))
    {Fn::Erf, 1, kFloats, FirstOperand},
    {Fn::Floor, 1, kFloats, FirstOperand},
    {Fn::Ceil, 1, kFloats, FirstOperand},
    {Fn::RoundEven, 1, kFloats, FirstOperand}, // ties to even
    {Fn::RoundAway, 1, kFloats, FirstOperand}, // ties away from zero
    {Fn::Elu, 1, kFloats, FirstOperand},       // x < 0 ? expm1(x) : x
    {Fn::Gelu, 1, kFloats, FirstOperand},      // x / 2 * erfc(-x / sqrt 2)
    {Fn::GeluTanh, 1, kFloats, FirstOperand},  // x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3)))
    {Fn::HardSwish, 1, kFloats, FirstOperand}, // x * clamp(x + 3, 0, 6) / 6
    {Fn::Not, 1, kBits, FirstOperand},
    {Fn::LeadingZeros, 1, kIntegers, FirstOperand}, // the type's width for 0
    {Fn::Real, 1, kComplex, RealPart},
    {Fn::Imag, 1, kComplex, RealPart},
    {Fn::Magnitude, 1, kComplex, RealPart},
    {Fn::Conj, 1, kComplex, FirstOperand},
    {Fn::Angle, 1, kComplex, RealPart},
    {Fn::Tan, 1, kInexact, FirstOperand},
    {Fn::Asin, 1, kInexact, FirstOperand},
    {Fn::Acos, 1, kInexact, FirstOperand},
    {Fn::Atan, 1, kInexact, FirstOperand},
    {Fn::Sinh, 1, kInexact, FirstOperand},
    {Fn::Cosh, 1, kInexact, FirstOperand},
    {Fn::Asinh, 1, kInexact, FirstOperand},
    {Fn::Acosh, 1, kInexact, FirstOperand},
    {Fn::Atanh, 1, kInexact, FirstOperand},
    {Fn::Cbrt, 1, kInexact, FirstOperand},
    {Fn::Softplus, 1, kFloats, FirstOperand}, // log(1 + exp(x))
    {Fn::Erfc, 1, kFloats, FirstOperand},
    {Fn::ErfInv, 1, kFloats, FirstOperand},
    {Fn::Ndtri, 1, kFloats, FirstOperand},  // the quantile of the standard normal distribution
    {Fn::Lgamma, 1, kFloats, FirstOperand}, // log |gamma(x)|
    {Fn::Digamma, 1, kFloats, FirstOperand},
    {Fn::BesselI0e, 1, kFloats, FirstOperand}, // exp(-|x|) I0(x)
    {Fn::BesselI1e, 1, kFloats, FirstOperand}, // exp(-|x|) I1(x)
    {Fn::PopulationCount, 1, kIntegers, FirstOperand},
    {Fn::Add, 2, kNumbers, FirstOperand},
    {Fn::Sub, 2, kNumbers, FirstOperand},
    {Fn::Mul, 2, kNumbers, FirstOperand},
    // An integer divisor of zero is an error in all four; the minimum over -1 wraps.
    {Fn::Div, 2, kNumbers, FirstOperand},    // integers truncate
    {Fn::Rem, 2, kReals, FirstOperand},      // has the dividend's sign
    {Fn::FloorDiv, 2, kReals, FirstOperand}, // floor(x / y)
    {Fn::FloorMod, 2, kReals, FirstOperand}, // has the divisor's sign
    {Fn::Pow, 2, kNumbers, FirstOperand},    // a negative integer exponent is an error
    {Fn::Atan2, 2, kInexact, FirstOperand},
    {Fn::Maximum, 2, kReals, FirstOperand}, // NaN if either is
    {Fn::Minimum, 2, kReals, FirstOperand},
    {Fn::SquaredDifference, 2, kReals, FirstOperand},
    {Fn::Prelu, 2, kFloats, FirstOperand}, // x < 0 ? x * slope : x; a quantised x with a float slope is a leaky ReLU
    {Fn::And, 2, kBits, FirstOperand},
    {Fn::Or, 2, kBits, FirstOperand},
    {Fn::Xor, 2, kBits, FirstOperand},
    {Fn::ShiftLeft, 2, kIntegers, FirstOperand},  // the count is clamped to [0, width - 1]
    {Fn::ShiftRight, 2, kIntegers, FirstOperand}, // likewise; arithmetic for signed types
    // The two halves of a fixed-point rescale, for i16 and i32 of width w.
    {Fn::DoublingHighMul, 2, kIntegers, FirstOperand},    // (x * y + 2^(w-2)) >> (w - 1), saturated
    {Fn::RoundingShiftRight, 2, kIntegers, FirstOperand}, // x / 2^y with ties away from zero; 0 <= y < w
    {Fn::MakeComplex, 2, kFloats, Complex},               // (real, imaginary)
    {Fn::NextAfter, 2, kFloats, FirstOperand},
    {Fn::Igamma, 2, kFloats, FirstOperand},    // (a, x): the regularised lower incomplete gamma function
    {Fn::Igammac, 2, kFloats, FirstOperand},   // 1 - Igamma
    {Fn::Zeta, 2, kFloats, FirstOperand},      // (s, q): Hurwitz's
    {Fn::Polygamma, 2, kFloats, FirstOperand}, // (n, x)
    {Fn::Equal, 2, kAny, Bool},
    {Fn::NotEqual, 2, kAny, Bool},
    {Fn::Less, 2, kReals, Bool},
    {Fn::LessEqual, 2, kReals, Bool},
    {Fn::Greater, 2, kReals, Bool},
    {Fn::GreaterEqual, 2, kReals, Bool},
    {Fn::Select, 3, kAny, LastOperand}, // the first operand is the bool condition
    // (x, low, high): x < low ? low : x > high ? high : x, so NaN stays. A quantised x has f32 bounds, which may be
    // infinite. Every ReLU and fused activation of that kind is a Clamp.
    {Fn::Clamp, 3, kReals, FirstOperand},
    {Fn::Betainc, 3, kFloats, FirstOperand}, // (a, b, x): the regularised incomplete beta function
});

static_assert(kFunctions.size() == getMaxEnumValForFn() + 1 &&
              std::ranges::is_sorted(kFunctions, {}, &FunctionInfo::fn));

} // namespace

const FunctionInfo& infoOf(Fn fn) { return kFunctions[static_cast<size_t>(fn)]; }

} // namespace tensmith::hub
