// Functions of single elements, with broadcasting.
#include "import/Common.h"
#include "import/tensorflow/Table.h"
#include "support/Elements.h"

#include <mlir/Dialect/Traits.h>

namespace tensmith::import::flow {
namespace {

using hub::Fn;

template <Fn Function>
void elementwise(Node& node) {
  node.setResult(node.map(Function, node.inputs()));
}

/// A function that leaves some types as they are: the rounding of integers, or the conjugate of a real number.
template <Fn Function, bool (*Applies)(DType)>
void only(Node& node) {
  node.setResult(Applies(hub::dtypeOf(node.input())) ? node.map(Function, node.input()) : node.input());
}

void importReciprocal(Node& node) { node.setResult(1 / Expression(node, node.input())); }

template <Fn Scaled>
void importBessel(Node& node) {
  const Expression x = node.operand();
  // The exponential alone overflows before the product does.
  const Expression root = (x.map(Fn::Abs) * 0.5).map(Fn::Exp);
  node.setRounded(x.map(Scaled) * root * root);
}

Expression magnitudeOf(Node& node) { return Expression(node, node.input()).map(Fn::Abs); }

/// The kernel rounds the quotient of 16-bit floats before it floors it.
void importFloorDiv(Node& node) {
  if (!isHalf(hub::dtypeOf(node.input()))) return elementwise<Fn::FloorDiv>(node);
  node.setResult(node.map(Fn::Floor, node.map(Fn::Div, node.inputs())));
}

void importIsNan(Node& node) { node.setResult(node.map(Fn::NotEqual, {node.input(), node.input()})); }
void importIsInf(Node& node) { node.setResult(equal(magnitudeOf(node), HUGE_VAL)); }
void importIsFinite(Node& node) { node.setResult(magnitudeOf(node) < HUGE_VAL); }

/// The bits of the fraction.
int64_t precisionOf(DType type) {
  return type == DType::F64 ? 52 : type == DType::F32 ? 23 : type == DType::F16 ? 10 : 7;
}

/// With `Truncate`, the bits that a narrower float lacks are dropped instead of rounded.
void importCast(Node& node) {
  Expression x(node, node.input());
  const DType from = x.type();
  const DType to = node.resultType();
  if (node.boolOption("Truncate") && isFloat(from) && isFloat(to) && sizeOf(to) < sizeOf(from)) {
    const Expression bits(node, node.bitcast(x, node.type(from == DType::F64 ? DType::I64 : DType::I32)));
    const int64_t mask = -(int64_t{1} << (precisionOf(from) - precisionOf(to)));
    x = select(equal(x, x), Expression(node, node.bitcast(bits & mask, node.type(from))), x);
  }
  node.setResult(x.cast(to));
}

void importBitcast(Node& node) { node.setResult(node.bitcast(node.input(), node.element())); }

void importTruncateDiv(Node& node) {
  const Expression quotient(node, node.map(Fn::Div, node.inputs()));
  node.setResult(isFloat(quotient.type()) ? select(quotient < 0, quotient.map(Fn::Ceil), quotient.map(Fn::Floor))
                                          : quotient);
}

void importSquaredDifference(Node& node) {
  if (!isComplex(hub::dtypeOf(node.input()))) return elementwise<Fn::SquaredDifference>(node);
  const Expression difference = node.operand(0) - node.operand(1);
  node.setResult(difference.conjugate() * difference);
}

/// Zero where input `Decisive` is, even if the other is infinite or NaN.
template <Fn Function, size_t Decisive>
void importUnlessZero(Node& node) {
  node.setResult(
      select(equal(Expression(node, node.input(Decisive)), 0), 0, Expression(node, node.map(Function, node.inputs()))));
}

template <Fn Logarithm>
void importWeightedLogarithm(Node& node) {
  const Expression x = node.operand(0);
  node.setRounded(select(equal(x, 0), 0, x * node.operand(1).map(Logarithm)));
}

/// Shapes that do not broadcast may count as different, which gives a scalar.
template <Fn Function>
void importEquality(Node& node) {
  Shape common;
  if (node.boolOption("incompatible_shape_error") || !hub::hasRank(node.input(0)) || !hub::hasRank(node.input(1)) ||
      mlir::OpTrait::util::getBroadcastedShape(hub::shapeOf(node.input(0)), hub::shapeOf(node.input(1)), common))
    return elementwise<Function>(node);
  node.setResult(node.integer(Function == Fn::NotEqual ? 1 : 0, DType::Bool));
}

void importApproximateEqual(Node& node) {
  const Expression gap = node.operand(0) - node.operand(1);
  node.setResult(gap.map(isComplex(gap.type()) ? Fn::Magnitude : Fn::Abs) <= node.floatOption("tolerance"));
}

void importClipByValue(Node& node) {
  const Expression x(node, node.input(0));
  node.setResult(maximum(minimum(x, Expression(node, node.input(2))), Expression(node, node.input(1))));
}

void importAddN(Node& node) {
  Expression total = node.operand();
  for (size_t index = 1; index < node.inputCount(); ++index) total = total + node.operand(index);
  node.setRounded(total);
}

void importCross(Node& node) {
  const int64_t axis = normalizeAxis(-1, hub::rankOf(node.input()));
  const auto rotated = [&](size_t index, int64_t by) {
    const Values parts = split(node, node.operand(index), axis, {by, 3 - by});
    return Expression(node, node.concat({parts[1], parts[0]}, axis));
  };
  node.setRounded(rotated(0, 1) * rotated(1, 2) - rotated(0, 2) * rotated(1, 1));
}

/// The last element is exactly `stop`.
void importLinSpace(Node& node) {
  const Expression start = node.operand(0);
  const Expression stop = node.operand(1);
  const Size count = entriesOf(node, node.scalarInput(2))[0];
  if (count.known() && count.number() < 1) fail("it needs at least one element, but has {}", count.number());
  const Size steps = larger(count - 1, 1);
  const Expression positions = positionsAlong(node, count);
  node.setRounded(select(equal(positions, steps), stop, start + (stop - start) / steps * positions.cast(start.type())));
}

void importAdd(Node& node) {
  if (node.resultType() == DType::String) return findRow("StringJoin")->import(node);
  elementwise<Fn::Add>(node);
}

constexpr OpRow kRows[] = {
    {"Abs", elementwise<Fn::Abs>},
    {"AccumulateNV2", importAddN},
    {"Acos", elementwise<Fn::Acos>},
    {"Acosh", elementwise<Fn::Acosh>},
    {"Add", importAdd},
    {"AddN", importAddN},
    {"AddV2", importAdd},
    {"Angle", elementwise<Fn::Angle>},
    {"ApproximateEqual", importApproximateEqual},
    {"Asin", elementwise<Fn::Asin>},
    {"Asinh", elementwise<Fn::Asinh>},
    {"Atan", elementwise<Fn::Atan>},
    {"Atan2", elementwise<Fn::Atan2>},
    {"Atanh", elementwise<Fn::Atanh>},
    {"BesselI0", importBessel<Fn::BesselI0e>},
    {"BesselI0e", elementwise<Fn::BesselI0e>},
    {"BesselI1", importBessel<Fn::BesselI1e>},
    {"BesselI1e", elementwise<Fn::BesselI1e>},
    {"Betainc", elementwise<Fn::Betainc>},
    {"Bitcast", importBitcast},
    {"BitwiseAnd", elementwise<Fn::And>},
    {"BitwiseOr", elementwise<Fn::Or>},
    {"BitwiseXor", elementwise<Fn::Xor>},
    {"Bucketize", importBucketize},
    {"Cast", importCast},
    {"Ceil", elementwise<Fn::Ceil>},
    {"ClipByValue", importClipByValue},
    {"Complex", elementwise<Fn::MakeComplex>},
    {"ComplexAbs", elementwise<Fn::Magnitude>},
    {"Conj", only<Fn::Conj, isComplex>},
    {"Cos", elementwise<Fn::Cos>},
    {"Cosh", elementwise<Fn::Cosh>},
    {"Cross", importCross},
    {"Digamma", elementwise<Fn::Digamma>},
    {"Div", elementwise<Fn::Div>},
    {"DivNoNan", importUnlessZero<Fn::Div, 1>},
    {"Equal", importEquality<Fn::Equal>},
    {"Erf", elementwise<Fn::Erf>},
    {"Erfc", elementwise<Fn::Erfc>},
    {"Erfinv", elementwise<Fn::ErfInv>},
    {"Exp", elementwise<Fn::Exp>},
    {"Expm1", elementwise<Fn::Expm1>},
    {"Floor", elementwise<Fn::Floor>},
    {"FloorDiv", importFloorDiv},
    {"FloorMod", elementwise<Fn::FloorMod>},
    {"Greater", elementwise<Fn::Greater>},
    {"GreaterEqual", elementwise<Fn::GreaterEqual>},
    {"Igamma", elementwise<Fn::Igamma>},
    {"Igammac", elementwise<Fn::Igammac>},
    {"Imag", elementwise<Fn::Imag>},
    {"Inv", importReciprocal},
    {"Invert", elementwise<Fn::Not>},
    {"IsFinite", importIsFinite},
    {"IsInf", importIsInf},
    {"IsNan", importIsNan},
    {"LeftShift", elementwise<Fn::ShiftLeft>},
    {"Less", elementwise<Fn::Less>},
    {"LessEqual", elementwise<Fn::LessEqual>},
    {"Lgamma", elementwise<Fn::Lgamma>},
    {"LinSpace", importLinSpace},
    {"Log", elementwise<Fn::Log>},
    {"Log1p", elementwise<Fn::Log1p>},
    {"LogicalAnd", elementwise<Fn::And>},
    {"LogicalNot", elementwise<Fn::Not>},
    {"LogicalOr", elementwise<Fn::Or>},
    {"Maximum", elementwise<Fn::Maximum>},
    {"Minimum", elementwise<Fn::Minimum>},
    {"Mod", elementwise<Fn::Rem>},
    {"Mul", elementwise<Fn::Mul>},
    {"MulNoNan", importUnlessZero<Fn::Mul, 1>},
    {"Ndtri", elementwise<Fn::Ndtri>},
    {"Neg", elementwise<Fn::Neg>},
    {"NextAfter", elementwise<Fn::NextAfter>},
    {"NotEqual", importEquality<Fn::NotEqual>},
    {"Polygamma", elementwise<Fn::Polygamma>},
    {"PopulationCount", +[](Node& node) { node.setRounded(node.operand().map(Fn::PopulationCount)); }},
    {"Pow", elementwise<Fn::Pow>},
    {"Range", importRange},
    {"Real", elementwise<Fn::Real>},
    {"RealDiv", elementwise<Fn::Div>},
    {"Reciprocal", importReciprocal},
    {"RightShift", elementwise<Fn::ShiftRight>},
    {"Rint", elementwise<Fn::RoundEven>},
    {"Round", only<Fn::RoundEven, isFloat>},
    {"Rsqrt", elementwise<Fn::Rsqrt>},
    {"Select", importSelect},
    {"SelectV2", elementwise<Fn::Select>},
    {"Sigmoid", elementwise<Fn::Logistic>},
    {"Sign", elementwise<Fn::Sign>},
    {"Sin", elementwise<Fn::Sin>},
    {"Sinh", elementwise<Fn::Sinh>},
    {"Sqrt", elementwise<Fn::Sqrt>},
    {"Square", elementwise<Fn::Square>},
    {"SquaredDifference", importSquaredDifference},
    {"Sub", elementwise<Fn::Sub>},
    {"Tan", elementwise<Fn::Tan>},
    {"Tanh", elementwise<Fn::Tanh>},
    {"TruncateDiv", importTruncateDiv},
    {"TruncateMod", elementwise<Fn::Rem>},
    {"Xdivy", importUnlessZero<Fn::Div, 0>},
    {"Xlog1py", importWeightedLogarithm<Fn::Log1p>},
    {"Xlogy", importWeightedLogarithm<Fn::Log>},
    {"Zeta", elementwise<Fn::Zeta>},
};

} // namespace

Family mathOps() { return kRows; }

} // namespace tensmith::import::flow
