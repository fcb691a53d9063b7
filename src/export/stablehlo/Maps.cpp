// Writes hub.map: as the op of that meaning on operands of one shape, or as a formula of other functions.
#include "export/stablehlo/Writer.h"
#include "passes/graph/Matching.h"

#include <numbers>

namespace tensmith::exporter::xla {
namespace {

using hub::Fn;
using import::Expression;
using mlir::Value;
using enum hub::Fn;

constexpr std::pair<Fn, llvm::StringLiteral> kOps[] = {
    {Abs, "abs"},
    {Acos, "chlo.acos"},
    {Acosh, "chlo.acosh"},
    {Add, "add"},
    {And, "and"},
    {Asin, "chlo.asin"},
    {Asinh, "chlo.asinh"},
    {Atan, "chlo.atan"},
    {Atan2, "atan2"},
    {Atanh, "chlo.atanh"},
    {BesselI1e, "chlo.bessel_i1e"},
    {Cast, "convert"},
    {Cbrt, "cbrt"},
    {Ceil, "ceil"},
    {Cos, "cosine"},
    {Cosh, "chlo.cosh"},
    {Digamma, "chlo.digamma"},
    {Div, "divide"},
    {Erf, "chlo.erf"},
    {Erfc, "chlo.erfc"},
    {ErfInv, "chlo.erf_inv"},
    {Exp, "exponential"},
    {Expm1, "exponential_minus_one"},
    {Floor, "floor"},
    {Imag, "imag"},
    {LeadingZeros, "count_leading_zeros"},
    {Lgamma, "chlo.lgamma"},
    {Log, "log"},
    {Log1p, "log_plus_one"},
    {Logistic, "logistic"},
    {Magnitude, "abs"},
    {MakeComplex, "complex"},
    {Maximum, "maximum"},
    {Minimum, "minimum"},
    {Mul, "multiply"},
    {Neg, "negate"},
    {NextAfter, "chlo.next_after"},
    {Not, "not"},
    {Or, "or"},
    {Polygamma, "chlo.polygamma"},
    {PopulationCount, "popcnt"},
    {Pow, "power"},
    {Real, "real"},
    {Rem, "remainder"},
    {RoundAway, "round_nearest_afz"},
    {RoundEven, "round_nearest_even"},
    {Rsqrt, "rsqrt"},
    {Select, "select"},
    {ShiftLeft, "shift_left"},
    {ShiftRight, "shift_right_arithmetic"},
    {Sign, "sign"},
    {Sin, "sine"},
    {Sinh, "chlo.sinh"},
    {Sqrt, "sqrt"},
    {Sub, "subtract"},
    {Tan, "tan"},
    {Tanh, "tanh"},
    {Xor, "xor"},
    {Zeta, "chlo.zeta"},
};

constexpr std::pair<Fn, llvm::StringLiteral> kComparisons[] = {
    {Equal, "EQ"}, {NotEqual, "NE"}, {Less, "LT"}, {LessEqual, "LE"}, {Greater, "GT"}, {GreaterEqual, "GE"},
};

llvm::StringRef nameIn(llvm::ArrayRef<std::pair<Fn, llvm::StringLiteral>> table, Fn fn) {
  const auto* row = llvm::find_if(table, [&](const auto& pair) { return pair.first == fn; });
  return row == table.end() ? "" : llvm::StringRef(row->second);
}

/// Whether truncating division rounded up.
Expression roundedUp(Expression remainder, Expression divisor) {
  return !equal(remainder, 0) & !equal(remainder < 0, divisor < 0);
}

Expression clampFormula(Expression x, Expression low, Expression high) {
  const std::optional<double> least = passes::uniformValue(low);
  const std::optional<double> most = passes::uniformValue(high);
  if (!least || !most || !(*least <= *most)) return select(x < low, low, select(x > high, high, x));
  const Expression raised = std::isinf(*least) && *least < 0 ? x : maximum(x, low);
  return std::isinf(*most) && *most > 0 && Value(raised) != Value(x) ? raised : minimum(raised, high);
}

Expression highHalf(Expression x, Expression y) {
  const int64_t width = 8 * sizeOf(x.type());
  const Expression product = x.cast(DType::I64) * y.cast(DType::I64) + (int64_t{1} << (width - 2));
  return minimum(Expression::map(ShiftRight, {product, width - 1}), maximumOf(x.type())).cast(x.type());
}

/// Adds a half, or for a negative number just less than that, before it shifts.
Expression roundedShift(Expression x, Expression y) {
  const Expression wide = x.cast(DType::I64);
  const Expression count = y.cast(DType::I64);
  const Expression unit = Expression::map(ShiftLeft, {1, count});
  const Expression half = Expression::map(ShiftRight, {unit - (wide < 0).cast(DType::I64), 1});
  return Expression::map(ShiftRight, {wide + half, count}).cast(x.type());
}

/// Null if the function is an op of its own.
Value formulaOf(hub::MapOp op, import::Builder& builder) {
  const Expression x(builder, op.getOperand(0));
  const Expression y(builder, op.getOperand(std::min(1U, op.getNumOperands() - 1)));
  switch (op.getFn()) {
  case Abs: return isUnsigned(x.type()) ? Value(x) : Value();
  case Sign: return isUnsigned(x.type()) ? Value(minimum(x, 1)) : Value();
  case RoundToInt: return x.map(RoundEven).cast(DType::I32);
  case Square: return x * x;
  case SquaredDifference: return (x - y).map(Square);
  case Elu: return select(x < 0, x.map(Expm1), x);
  case Gelu: return x * 0.5 * (x * (-1 / std::numbers::sqrt2)).map(Erfc);
  case GeluTanh: return x * 0.5 * (((x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi)).map(Tanh) + 1);
  case HardSwish: return x * clamp(x + 3, 0, 6) / 6;
  case Softplus: return maximum(x, 0) + (-x.map(Abs)).map(Exp).map(Log1p);
  case Ndtri: return (x * 2 - 1).map(ErfInv) * std::numbers::sqrt2;
  case Prelu: return select(x < 0, x * y, x);
  case Conj: return Expression::map(MakeComplex, {x.map(Real), -x.map(Imag)});
  case Angle: return Expression::map(Atan2, {x.map(Imag), x.map(Real)});
  case FloorDiv:
    if (isFloat(x.type())) return (x / y).map(Floor);
    return x / y - roundedUp(Expression::map(Rem, {x, y}), y).cast(x.type());
  case FloorMod: {
    const Expression remainder = Expression::map(Rem, {x, y});
    return select(roundedUp(remainder, y), remainder + y, remainder);
  }
  case DoublingHighMul: return highHalf(x, y);
  case RoundingShiftRight: return roundedShift(x, y);
  case Clamp: return clampFormula(x, y, {builder, op.getOperand(2)});
  default: return {};
  }
}

/// Whether an operand has the result's shape, whatever the free dimensions turn out to be.
bool isWhole(Value operand, mlir::ValueRange all, ShapeRef result) {
  if (hub::shapeOf(operand) != result) return false;
  return llvm::all_of(all, [&](Value other) {
    return other == operand || llvm::none_of(llvm::zip(llvm::reverse(result), llvm::reverse(hub::shapeOf(other))),
                                             [](auto sizes) { return sizes == std::tuple(kFree, kFree); });
  });
}

/// The operands in the result's shape.
Values spread(Writer& writer, mlir::ValueRange inputs, ShapeRef result) {
  std::optional<Sizes> shape;
  return llvm::map_to_vector(inputs, [&](Value input) {
    if (isWhole(input, inputs, result)) return writer[input];
    if (!shape)
      shape =
          broadcastSizes(writer.hub, llvm::map_to_vector(inputs, [&](Value x) { return dimensionsOf(writer.hub, x); }));
    const int64_t rank = std::ssize(result);
    return writer.broadcast(writer[input], llvm::to_vector(llvm::seq(rank - hub::rankOf(input), rank)), *shape);
  });
}

} // namespace

Values writeMap(Writer& writer, mlir::Operation* op) {
  auto map = mlir::dyn_cast<hub::MapOp>(op);
  if (!map) return {};
  if (const Value formula = formulaOf(map, writer.hub)) {
    // A bound that changes nothing may still widen the result.
    const bool isNarrow = hub::hasStaticShape(map) && formula.getType() != map.getType();
    return {writer[isNarrow ? writer.hub.broadcast(formula, hub::shapeOf(map)) : formula]};
  }
  const Fn fn = map.getFn();
  const DType type = hub::dtypeOf(map.getOperand(0));
  Values inputs(map.getInputs());
  if (fn == ShiftLeft || fn == ShiftRight)
    inputs[1] = foldKnown(writer.hub, writer.hub.clamp(inputs[1], 0, static_cast<double>(8 * sizeOf(type) - 1)));
  inputs = spread(writer, inputs, hub::shapeOf(map));
  if (const llvm::StringRef direction = nameIn(kComparisons, fn); !direction.empty())
    return {writer.compare(direction, inputs[0], inputs[1])};
  const llvm::StringRef name = fn == ShiftRight && isUnsigned(type) ? "shift_right_logical" : nameIn(kOps, fn);
  if (name.empty()) fail("StableHLO has no op for the function {}", stringifyFn(fn));
  return {writer.make(name, inputs, map.getType())};
}

} // namespace tensmith::exporter::xla
