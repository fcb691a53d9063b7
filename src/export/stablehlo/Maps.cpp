// Writes hub.map: as the op of that meaning on operands of one shape, or as a formula of other functions.
#include "export/stablehlo/Writer.h"

namespace tensmith::exporter::xla {
namespace {

using hub::Fn;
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
  if (const Value formula = expandFunction(map, writer.hub)) {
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
