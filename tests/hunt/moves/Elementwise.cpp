// Functions of single elements, and the spellings of functions that the passes look for.
#include "dialects/hub/Nodes.h"
#include "hunt/Graph.h"

#include <numbers>

namespace tensmith::hunt {
namespace {

using enum Fn;
using hub::kFloats;
using hub::kIntegers;

constexpr unsigned kReals = kIntegers | kFloats;

/// Keeps a float where the function is finite, unless the theme wants NaN.
Term withinDomain(Graph& graph, Fn fn, const Term& x) {
  if (!isFloat(x.type()) || (graph.theme.wild && graph.chance(0.7))) return x;
  if (llvm::is_contained({Sqrt, Rsqrt, Log, Log1p, Pow, Lgamma, Digamma, Acosh}, fn))
    return x.map(Abs) + (fn == Acosh ? 1 : 0.25);
  if (llvm::is_contained({Asin, Acos, Atanh, ErfInv}, fn)) return clamp(x, -0.875, 0.875);
  return llvm::is_contained({Exp, Expm1, Sinh, Cosh}, fn) ? clamp(x, -8, 8) : x;
}

/// An operand, and a function among `choices` that takes its type.
std::pair<Fn, Term> drawFunction(Graph& graph, std::initializer_list<Fn> choices) {
  const Term x = graph.term(graph.operand(kReals | hub::kBools));
  const auto fitting =
      llvm::filter_to_vector(choices, [&](Fn fn) { return (hub::infoOf(fn).domain & domainOf(x.type())) != 0; });
  if (fitting.empty()) fail("no function takes that type");
  const Fn fn = graph.among(fitting);
  return {fn, withinDomain(graph, fn, x)};
}

Value commonUnary(Graph& graph) {
  const auto [fn, x] = drawFunction(
      graph, {Abs, Neg, Sign, Square, Sqrt, Rsqrt, Exp, Log, Tanh, Logistic, Floor, Ceil, RoundEven, RoundAway, Not});
  return x.map(fn);
}

Value rareUnary(Graph& graph) {
  const auto [fn, x] =
      drawFunction(graph, {Expm1, Log1p,    Sin,  Cos,    Erf,    Elu,     Gelu,      GeluTanh,     HardSwish,
                           Tan,   Asin,     Acos, Atan,   Sinh,   Cosh,    Asinh,     Acosh,        Atanh,
                           Cbrt,  Softplus, Erfc, ErfInv, Lgamma, Digamma, BesselI0e, LeadingZeros, PopulationCount});
  return x.map(fn);
}

Value commonBinary(Graph& graph) {
  const auto [fn, x] =
      drawFunction(graph, {Add, Add, Sub, Mul, Mul, Maximum, Minimum, SquaredDifference, And, Or, Xor});
  const Value y = graph.chance(0.05) ? x : graph.partner(x);
  return graph.chance(0.5) ? graph.map(fn, {x, y}) : graph.map(fn, {y, x});
}

Value rareBinary(Graph& graph) {
  const auto [fn, x] = drawFunction(graph, {Pow, Atan2, Prelu, ShiftLeft, ShiftRight});
  Term y = graph.term(graph.partner(x));
  if (isInteger(x.type()) && (fn == Pow || !graph.theme.wild)) y = clamp(y, 0, 7);
  return graph.map(fn, {x, y});
}

Value divide(Graph& graph) {
  const auto [fn, x] = drawFunction(graph, {Div, Div, Rem, FloorDiv, FloorMod});
  if (graph.chance(0.3)) return Term::map(fn, {x, graph.oneOf({1, 2, 3, 7, 16, isUnsigned(x.type()) ? 100 : -1})});
  const Term y = graph.term(graph.partner(x));
  return graph.map(fn, {x, isFloat(x.type()) && graph.theme.wild ? y : select(equal(y, 0), 3, y)});
}

Value compare(Graph& graph) {
  const auto [fn, x] = drawFunction(graph, {Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual});
  const Value test = graph.map(fn, {x, graph.partner(x)});
  return graph.chance(0.4) ? test : graph.map(Select, {test, x, graph.partner(test, hub::elementTypeOf(x))});
}

Value choose(Graph& graph) {
  const Value x = graph.any();
  return graph.map(Select, {graph.partner(x, graph.type(Bool)), x, graph.partner(x)});
}

Value limit(Graph& graph) {
  const Term x = graph.term(graph.operand(kReals));
  if (graph.chance(0.2)) {
    const Term low = graph.term(graph.partner(x));
    return clamp(x, low, maximum(low, graph.term(graph.partner(x))));
  }
  const int low = isUnsigned(x.type()) ? 1 : graph.oneOf({0, 0, -1}), high = graph.oneOf({1, 6});
  if (graph.chance(0.4)) return clamp(x, low, isFloat(x.type()) ? graph.oneOf<double>({1, 6, INFINITY}) : high);
  return graph.chance(0.5) ? minimum(maximum(x, low), high) : maximum(graph.oneOf({low, 2}), minimum(high, x));
}

Value convert(Graph& graph) {
  return graph.converted(graph.any(), graph.type(static_cast<DType>(graph.between(0, static_cast<int>(F64)))));
}

/// Arithmetic with a constant that may leave its operand as it is, or only nearly.
Value neutral(Graph& graph) {
  const auto [fn, x] = drawFunction(graph, {Add, Sub, Mul, Div, Pow, ShiftLeft, ShiftRight});
  const double number = fn == Pow ? graph.oneOf({1, 2, 3}) : fn == Div ? 1 : graph.oneOf({0.0, -0.0, 1.0});
  const Shape shape = graph.chance(0.6) ? Shape() : sizesOf(graph.partner(x));
  const Value y = graph.constant(Tensor::ofReals(x.type(), shape, std::vector<double>(elementCount(shape), number)));
  return fn == Div || fn == Pow || graph.chance(0.7) ? graph.map(fn, {x, y}) : graph.map(fn, {y, x});
}

Value lookUp(Graph& graph) {
  const Value x = graph.converted(graph.any(), graph.type(graph.oneOf({I8, U8})));
  const Value table = graph.weights(graph.anyType(kReals), 256);
  return graph.make<hub::LookupOp>(hub::elementTypeOf(table), x, table);
}

/// The fixed-point rescale, whose two halves the code generator joins.
Value rescale(Graph& graph) {
  const DType type = graph.oneOf({I32, I32, I16});
  const Value x = graph.converted(graph.any(), graph.type(type));
  const Shape shape(graph.chance(0.5) ? ShapeRef() : hub::shapeOf(x).take_back());
  const int64_t least = graph.chance(0.7) ? maximumOf(type) / 2 : minimumOf(type);
  const Value product = graph.map(DoublingHighMul, {x, graph.constant(graph.integers(type, shape, least, INT32_MAX))});
  const int64_t most = graph.chance(0.7) ? 4 : 8 * sizeOf(type) - 1;
  return graph.map(RoundingShiftRight, {product, graph.constant(graph.integers(type, shape, 0, most))});
}

/// Complex numbers are interpreted, so they cut the compiled code in two.
Value throughComplex(Graph& graph) {
  const Value x = graph.converted(graph.any(), graph.type(F32));
  const Value z = graph.map(MakeComplex, {x, graph.fitted(graph.converted(graph.any(), graph.type(F32)), sizesOf(x))});
  return graph.map(graph.oneOf({Real, Imag}), graph.chance(0.5) ? graph.map(Conj, z) : z);
}

/// A function that a pass recognises, or one that differs from it in a single number.
Value spell(Graph& graph) {
  const Term x = graph.term(graph.operand(kFloats, graph.below(2)));
  graph.location = hub::nodeLocation(graph.ir.getContext(), hub::nodeName(graph.location), kSpelled);
  const auto about = [&](double number) {
    return graph.chance(0.1) ? number * graph.oneOf({1.01, -1.0, 2.0}) : number;
  };
  const int64_t rank = hub::rankOf(x);
  const int64_t axis = rank == 0 || graph.chance(0.7) ? rank - 1 : graph.below(rank);
  switch (graph.below(rank == 0 ? 7 : 10)) {
  case 0: return x * about(0.5) * ((x * about(1 / std::numbers::sqrt2)).map(Erf) + about(1));
  case 1: return x * (x * about(-1 / std::numbers::sqrt2)).map(Erfc) / about(2);
  case 2: return about(0.5) * x * (1 + ((x + x * x * x * about(0.044715)) * about(0.7978845608)).map(Tanh));
  case 3: return x * clamp(x + about(3), 0, std::abs(about(6))) * about(1.0 / 6);
  case 4: return x * minimum(maximum(x / about(6) + about(0.5), 0), 1);
  case 5: return about(1) / (about(1) + (-x).map(Exp));
  case 6: {
    const Term difference = x - graph.term(graph.partner(x));
    return difference * difference;
  }
  case 7: return x.reduce(Reduce::Sum, axis, graph.chance(0.5)) / about(static_cast<double>(hub::shapeOf(x)[axis]));
  default: {
    const Term shifted = x - x.reduce(Reduce::Max, graph.chance(0.9) ? axis : 0, true);
    const Term powers = shifted.map(Exp), sum = powers.reduce(Reduce::Sum, axis, true);
    return graph.chance(0.5) ? powers / sum : shifted - sum.map(Log);
  }
  }
}

} // namespace

std::vector<Move> elementwiseMoves() {
  return {move<commonUnary>(3), move<rareUnary>(2), move<commonBinary>(6), move<rareBinary>(1),    move<divide>(2),
          move<compare>(2),     move<choose>(1),    move<limit>(2),        move<convert>(2),       move<neutral>(1),
          move<lookUp>(1),      move<rescale>(1),   move<spell>(2),        move<throughComplex>(1)};
}

} // namespace tensmith::hunt
