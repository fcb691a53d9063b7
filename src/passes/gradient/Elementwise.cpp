// The derivatives of elementwise functions. At a kink or a tie, each takes the side that TensorFlow takes.
#include "import/Gradients.h"
#include "import/Layers.h"
#include "passes/gradient/Sweep.h"

#include <numbers>

namespace tensmith::passes::gradient {
namespace {

using enum hub::Fn;
using mlir::Value;
using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

/// z = f(x, y, w), and the adjoint g of z. A function of fewer operands repeats its last.
struct Point {
  Expression x, y, w, z, g;
};

using P = const Point&;
/// g times the derivative by one operand.
using Partial = Expression (*)(P);

Expression passed(P p) { return p.g; }
Expression unknown(P) { noGradient("by that operand"); }

Expression throughGelu(P p) {
  const Expression share = (p.x * (-sqrt2 / 2)).map(Erfc) * 0.5;
  return p.g * (share + p.x * (p.x * p.x * -0.5).map(Exp) * (inv_sqrtpi / sqrt2));
}

Expression throughGeluTanh(P p) {
  constexpr double kSlope = sqrt2 * inv_sqrtpi;
  constexpr double kCubic = 0.044715;
  const Expression square = p.x * p.x;
  const Expression t = (p.x * (square * kCubic + 1) * kSlope).map(Tanh);
  return p.g * (t + 1 + p.x * (1 - t * t) * (square * (3 * kCubic) + 1) * kSlope) * 0.5;
}

/// The density of the gamma distribution of shape x, at y.
Expression gammaDensity(P p) { return ((p.x - 1) * p.y.map(Log) - p.y - p.x.map(Lgamma)).map(Exp); }

Expression throughBetainc(P p) {
  const Expression logBeta = p.x.map(Lgamma) + p.y.map(Lgamma) - (p.x + p.y).map(Lgamma);
  const auto term = [](const Expression& power, const Expression& logarithm) {
    return select(equal(power, 0), 0, power * logarithm);
  };
  return p.g * (term(p.x - 1, p.w.map(Log)) + term(p.y - 1, (-p.w).map(Log1p)) - logBeta).map(Exp);
}

struct Function {
  hub::Fn fn;
  /// Null where the derivative is zero.
  std::array<Partial, 3> by;
};

constexpr Function kFunctions[] = {
    {Cast, {[](P p) { return p.g.cast(p.x.type()); }}},
    {Abs, {[](P p) { return p.g * p.x.map(Sign); }}},
    {Neg, {[](P p) { return -p.g; }}},
    {Sign},
    {Floor},
    {Ceil},
    {RoundEven},
    {RoundAway},
    {FloorDiv},
    {Square, {[](P p) { return p.g * (p.x * 2); }}},
    {Sqrt, {[](P p) { return p.g * 0.5 / p.z; }}},
    {Rsqrt, {[](P p) { return p.g * -0.5 * (p.z * p.z * p.z); }}},
    {Cbrt, {[](P p) { return p.g / (p.z * p.z * 3); }}},
    {Exp, {[](P p) { return p.g * p.z; }}},
    {Expm1, {[](P p) { return p.g * p.x.map(Exp); }}},
    {Log, {[](P p) { return p.g / p.x; }}},
    {Log1p, {[](P p) { return p.g / (p.x + 1); }}},
    {Sin, {[](P p) { return p.g * p.x.map(Cos); }}},
    {Cos, {[](P p) { return -p.g * p.x.map(Sin); }}},
    {Tan, {[](P p) { return p.g * (p.z * p.z + 1); }}},
    {Asin, {[](P p) { return p.g * (1 - p.x * p.x).map(Rsqrt); }}},
    {Acos, {[](P p) { return -p.g * (1 - p.x * p.x).map(Rsqrt); }}},
    {Atan, {[](P p) { return p.g / (p.x * p.x + 1); }}},
    {Sinh, {[](P p) { return p.g * p.x.map(Cosh); }}},
    {Cosh, {[](P p) { return p.g * p.x.map(Sinh); }}},
    {Tanh, {[](P p) { return p.g * (1 - p.z * p.z); }}},
    {Asinh, {[](P p) { return p.g / p.z.map(Cosh); }}},
    {Acosh, {[](P p) { return p.g / p.z.map(Sinh); }}},
    {Atanh, {[](P p) { return p.g / (1 - p.x * p.x); }}},
    {Logistic, {[](P p) { return p.g * p.z * (1 - p.z); }}},
    {Softplus, {[](P p) { return p.g * p.x.map(Logistic); }}},
    {Elu, {[](P p) { return select(p.x < 0, p.g * (p.z + 1), p.g); }}},
    {Gelu, {throughGelu}},
    {GeluTanh, {throughGeluTanh}},
    {HardSwish, {[](P p) { return select(p.x <= -3, 0, select(p.x >= 3, p.g, p.g * (p.x / 3 + 0.5))); }}},
    {Erf, {[](P p) { return p.g * (-p.x * p.x).map(Exp) * (2 * inv_sqrtpi); }}},
    {Erfc, {[](P p) { return p.g * (-p.x * p.x).map(Exp) * (-2 * inv_sqrtpi); }}},
    {ErfInv, {[](P p) { return p.g * (p.z * p.z).map(Exp) * (0.5 / inv_sqrtpi); }}},
    {Ndtri, {[](P p) { return p.g * (p.z * p.z * 0.5).map(Exp) * (sqrt2 / inv_sqrtpi); }}},
    {Lgamma, {[](P p) { return p.g * p.x.map(Digamma); }}},
    {Digamma, {[](P p) { return p.g * Expression::map(Polygamma, {1, p.x}); }}},
    {BesselI0e, {[](P p) { return p.g * (p.x.map(BesselI1e) - p.x.map(Sign) * p.z); }}},
    {BesselI1e,
     {[](P p) { return p.g * select(equal(p.x, 0), 0.5, p.x.map(BesselI0e) - p.z * (p.x.map(Sign) + 1 / p.x)); }}},
    {Add, {passed, passed}},
    {Sub, {passed, [](P p) { return -p.g; }}},
    {Mul, {[](P p) { return p.g * p.y; }, [](P p) { return p.g * p.x; }}},
    {Div, {[](P p) { return p.g / p.y; }, [](P p) { return -p.g * (p.z / p.y); }}},
    {Rem, {passed, [](P p) { return -p.g * ((p.x - p.z) / p.y).map(RoundEven); }}},
    {FloorMod, {passed, [](P p) { return -p.g * Expression::map(FloorDiv, {p.x, p.y}); }}},
    {Pow,
     {[](P p) { return p.g * p.y * Expression::map(Pow, {p.x, p.y - 1}); },
      [](P p) { return p.g * p.z * select(p.x > 0, p.x.map(Log), 0); }}},
    {Atan2,
     {[](P p) { return p.g * p.y / (p.x * p.x + p.y * p.y); },
      [](P p) { return -p.g * p.x / (p.x * p.x + p.y * p.y); }}},
    {Maximum, {[](P p) { return select(p.x >= p.y, p.g, 0); }, [](P p) { return select(p.x >= p.y, 0, p.g); }}},
    {Minimum, {[](P p) { return select(p.x <= p.y, p.g, 0); }, [](P p) { return select(p.x <= p.y, 0, p.g); }}},
    {SquaredDifference, {[](P p) { return p.g * (p.x - p.y) * 2; }, [](P p) { return p.g * (p.y - p.x) * 2; }}},
    {Prelu, {[](P p) { return select(p.x > 0, p.g, p.g * p.y); }, [](P p) { return select(p.x < 0, p.g * p.x, 0); }}},
    {NextAfter, {passed}},
    {Igamma, {unknown, [](P p) { return p.g * gammaDensity(p); }}},
    {Igammac, {unknown, [](P p) { return -p.g * gammaDensity(p); }}},
    {Zeta, {unknown, [](P p) { return -p.g * p.x * Expression::map(Zeta, {p.x + 1, p.y}); }}},
    {Polygamma, {unknown, [](P p) { return p.g * Expression::map(Polygamma, {p.x + 1, p.y}); }}},
    {Select, {nullptr, [](P p) { return select(p.x, p.g, 0); }, [](P p) { return select(p.x, 0, p.g); }}},
    {Clamp,
     {[](P p) { return select((p.x > p.y) & (p.x < p.w), p.g, 0); }, [](P p) { return select(p.x <= p.y, p.g, 0); },
      [](P p) { return select((p.x > p.y) & (p.x >= p.w), p.g, 0); }}},
    {Betainc, {unknown, unknown, throughBetainc}},
};

void throughMap(hub::MapOp op, Sweep& sweep) {
  const Function* row = std::ranges::find(kFunctions, op.getFn(), &Function::fn);
  if (row == std::end(kFunctions)) noGradient();
  const mlir::ValueRange inputs = op.getInputs();
  const auto operand = [&](size_t index) { return sweep.primal(inputs[std::min(index, inputs.size() - 1)]); };
  const Point point{operand(0), operand(1), operand(2), sweep.primal(op), sweep[op]};
  for (const auto [input, partial] : llvm::zip(inputs, row->by))
    if (partial != nullptr) sweep.add(input, [&] { return unbroadcast(sweep, partial(point), input, inputs); });
}

/// Rounding is taken for the identity, so only the clamp counts.
Value throughFakeQuant(hub::CompositeOp op, Sweep& sweep) {
  const mlir::DictionaryAttr options = op.getOptions();
  const auto bound = [&](llvm::StringRef name) {
    if (const auto one = options.getAs<mlir::FloatAttr>(name)) return sweep.real(one.getValueAsDouble());
    const auto each = options.getAs<mlir::DenseF32ArrayAttr>(name);
    if (!each) fail("it needs a number for the option '{}'", name);
    return sweep.constant(Tensor::of<float>(each.size(), each.asArrayRef()));
  };
  const auto bits = options.getAs<mlir::IntegerAttr>("num_bits");
  const auto narrow = options.getAs<mlir::BoolAttr>("narrow_range");
  const Value low = bound("min");
  const import::NudgedRange range =
      import::nudge(sweep, low, bound("max"), {bits ? bits.getInt() : 8, narrow && narrow.getValue()});
  const Expression x = sweep.primal(op.getOperand(0));
  return select((x >= sweep.primal(range.low)) & (x <= sweep.primal(range.high)), sweep[op.getResult(0)], 0);
}

/// Any other composite that varies has been replaced by its decomposition.
void throughComposite(hub::CompositeOp op, Sweep& sweep) {
  sweep.add(op.getOperand(0), [&]() -> Value {
    return op.getSourceOp() == import::kWatch ? sweep[op.getResult(0)] : throughFakeQuant(op, sweep);
  });
}

} // namespace

bool hasOwnRule(hub::CompositeOp op) {
  return op.getNumOperands() == 1 && op.getNumResults() == 1 &&
         (op.getSourceOp() == import::kWatch || op.getSourceOp() == "FAKE_QUANT");
}

bool stopsGradient(mlir::Operation* op) {
  auto composite = mlir::dyn_cast<hub::CompositeOp>(op);
  return composite && composite.getSourceOp() == import::kStopGradient;
}

std::vector<Rule> elementwiseRules() { return {rule<throughMap>(), rule<throughComposite>()}; }

} // namespace tensmith::passes::gradient
