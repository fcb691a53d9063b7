// Writes hub.map: as the op of that meaning, in a type that has a kernel, or as a formula of other functions.
#include "export/tensorflow/Writer.h"
#include "passes/graph/Matching.h"
#include "support/Elements.h"

namespace tensmith::exporter::flow {
namespace {

using enum hub::Fn;

struct Row {
  Fn fn;
  llvm::StringLiteral name;
  /// The op for integers, if it is another.
  llvm::StringLiteral integerName = "";
  /// Whether the kernel takes numbers of fewer than 32 bits, and unsigned ones.
  bool takesAll = true;
};

constexpr Row wide(Fn fn, llvm::StringLiteral name, llvm::StringLiteral integerName = "") {
  return {fn, name, integerName, false};
}

/// The functions whose ops have other names than they have, or lack some types.
constexpr Row kRows[] = {
    {Add, "AddV2"},
    {And, "LogicalAnd", "BitwiseAnd"},
    wide(Atan2, "Atan2"),
    wide(BesselI0e, "BesselI0e"),
    wide(BesselI1e, "BesselI1e"),
    wide(Betainc, "Betainc"),
    {Div, "RealDiv", "TruncateDiv"},
    wide(ErfInv, "Erfinv"),
    wide(Igamma, "Igamma"),
    wide(Igammac, "Igammac"),
    {Logistic, "Sigmoid"},
    {Magnitude, "ComplexAbs"},
    {MakeComplex, "Complex"},
    wide(Ndtri, "Ndtri"),
    wide(Neg, "Neg"),
    {Not, "LogicalNot", "Invert"},
    {Or, "LogicalOr", "BitwiseOr"},
    wide(Polygamma, "Polygamma"),
    wide(Pow, "Pow"),
    wide(Rem, "TruncateMod"),
    {RoundEven, "Round"},
    {Select, "SelectV2"},
    {ShiftLeft, "LeftShift"},
    {ShiftRight, "RightShift"},
    wide(Sign, "Sign"),
    wide(SquaredDifference, "SquaredDifference"),
    {Xor, "NotEqual", "BitwiseXor"},
    wide(Zeta, "Zeta"),
};

/// The type in which a kernel that is not for all types computes.
DType widened(DType type) {
  if (type == DType::U32) return DType::I64;
  if (type == DType::Bool || sizeOf(type) >= 4) return type;
  return isFloat(type) ? DType::F32 : DType::I32;
}

Value leadingZeros(Writer& writer, Value input) {
  Expression smeared(writer, input);
  for (int count = 1; count < 8 * sizeOf(smeared.type()); count *= 2)
    smeared = smeared | Expression::map(ShiftRight, {smeared, count});
  return (!smeared).map(PopulationCount);
}

/// The number in the last operands of a function that leave its shape as it is.
std::optional<double> parameter(hub::MapOp op, unsigned index) {
  const Value operand = op.getOperand(index);
  const bool isScalar = hub::hasRank(operand) && hub::rankOf(operand) == 0;
  return isScalar || (hub::hasStaticShape(op) && op.getOperand(0).getType() == op.getType())
             ? passes::uniformValue(operand)
             : std::nullopt;
}

/// Null if the function is an op of its own.
Value expand(Writer& writer, hub::MapOp op) {
  const Expression x(writer, op.getOperand(0));
  switch (op.getFn()) {
  case Clamp:
    if (isFloat(x.type()) && parameter(op, 1) == 0 && (parameter(op, 2) == 6 || parameter(op, 2) == HUGE_VAL))
      return writer.op(parameter(op, 2) == 6 ? "Relu6" : "Relu", {x}, op.getType());
    return expandFunction(op, writer);
  case Prelu:
    if (const std::optional<double> slope = parameter(op, 1); slope && x.type() == DType::F32)
      return writer.op("LeakyRelu", {x}, op.getType(),
                       {{"alpha", writer.ir.getF32FloatAttr(static_cast<float>(*slope))}});
    return expandFunction(op, writer);
  case RoundAway: {
    const Expression even = x.map(RoundEven);
    return select(equal((x - even).map(Abs), 0.5), x + x.map(Sign) * 0.5, even);
  }
  case Cbrt: return x.map(Sign) * Expression::map(Pow, {x.map(Abs), 1.0 / 3});
  // The kernel would round the quotient to 16 bits first.
  case FloorDiv: return isHalf(x.type()) ? writer.inType(op, DType::F32) : Value();
  case LeadingZeros: return leadingZeros(writer, x);
  case Neg: return isUnsigned(x.type()) ? Value(0 - x) : Value();
  case Square: return isInteger(x.type()) ? Value(x * x) : Value();
  case Abs:
  case Sign:
  case RoundToInt:
  case Gelu:
  case GeluTanh:
  case HardSwish:
  case DoublingHighMul:
  case RoundingShiftRight: return expandFunction(op, writer);
  default: return {};
  }
}

} // namespace

Values writeMap(Writer& writer, Operation* op) {
  auto map = mlir::dyn_cast<hub::MapOp>(op);
  if (!map) return {};
  if (const Value formula = expand(writer, map)) {
    // A bound that changes nothing may still widen the result.
    const bool isNarrow = hub::hasStaticShape(map) && formula.getType() != map.getType();
    return {isNarrow ? writer.broadcast(formula, hub::shapeOf(map)) : formula};
  }
  const DType type = hub::dtypeOf(map.getOperand(0));
  const Values inputs(map.getInputs());
  const Row* row = std::ranges::find(kRows, map.getFn(), &Row::fn);
  if (row == std::end(kRows)) return writer.ops(stringifyFn(map.getFn()), inputs, map.getType());
  if (!row->takesAll && widened(type) != type) return {writer.inType(op, widened(type))};
  return writer.ops(isInteger(type) && !row->integerName.empty() ? row->integerName : row->name, inputs, map.getType());
}

} // namespace tensmith::exporter::flow
