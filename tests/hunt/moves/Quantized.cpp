// Chains of quantised ops, with the scales that TFLite's kernels ask for. Layers and layouts have their own moves.
#include "hunt/Graph.h"
#include "passes/quantizer/Grid.h"

namespace tensmith::hunt {
namespace {

using enum Fn;
using hub::dtypeOf;
using hub::elementTypeOf;

Type anyElement(Graph& graph) { return graph.anyQuantized(graph.oneOf({I8, I8, I8, U8, I16})); }

Value quantized(Graph& graph, int64_t leastRank = 0) {
  const Value x = graph.ofRank(leastRank);
  return hub::isQuantized(x) ? x : graph.converted(x, anyElement(graph));
}

/// The type whose levels span [0, 1), or [-1, 1) if it is `centred`. That of int16 always does the second.
Type unitElement(Value like, bool centred) {
  const DType type = dtypeOf(like);
  if (type == I16) return passes::Grid{0x1p-15, 0, type}.elementType(like.getContext());
  return passes::Grid{centred ? 0x1p-7F : 0x1p-8F, minimumOf(type) + (centred ? 128 : 0), type}.elementType(
      like.getContext());
}

Value requantize(Graph& graph) { return graph.converted(graph.any(), anyElement(graph)); }

/// Float ops between a dequantise and a quantise, which become one table.
Value inFloats(Graph& graph) {
  const Value x = quantized(graph);
  Term real = graph.term(graph.converted(x, graph.type(F32)));
  while (graph.chance(0.6))
    real =
        graph.chance(0.5) ? real.map(graph.oneOf({Tanh, Abs, Neg, Sin, Square})) : real * graph.uniform(-2, 2) + 0.25;
  return graph.chance(0.2) ? real : graph.converted(real, graph.chance(0.3) ? elementTypeOf(x) : anyElement(graph));
}

Value curve(Graph& graph) {
  const Value x = quantized(graph);
  const Fn fn = dtypeOf(x) == I8   ? graph.oneOf({Logistic, Logistic, Tanh, Abs, Exp, Elu, Gelu, HardSwish, Neg})
                : dtypeOf(x) == U8 ? graph.oneOf({Logistic, Tanh, Gelu, HardSwish})
                                   : graph.oneOf({Logistic, Tanh, Abs, Exp});
  const Value y =
      graph.map(fn, x, fn == Logistic || fn == Tanh ? unitElement(x, fn == Tanh) : graph.anyQuantized(dtypeOf(x)));
  return fn == Logistic && graph.chance(0.5) ? graph.map(Mul, {x, y}, graph.anyQuantized(dtypeOf(x))) : y;
}

Value activate(Graph& graph) {
  const Value x = quantized(graph);
  const Type element = graph.chance(0.6) ? elementTypeOf(x) : graph.anyQuantized(dtypeOf(x));
  if (graph.chance(0.25)) return graph.map(Prelu, {x, graph.real(graph.uniform(0.05, 0.9))}, element);
  const auto [low, high] = graph.oneOf<std::pair<double, double>>({{0, INFINITY}, {0, 6}, {-1, 1}, {-0.5, 2}});
  return graph.map(Clamp, {x, graph.real(low), graph.real(high)}, element);
}

Value combine(Graph& graph) {
  const Value x = quantized(graph);
  const Fn fn = dtypeOf(x) == I8 && graph.chance(0.3) ? graph.oneOf({SquaredDifference, Less, Equal})
                                                      : graph.oneOf({Add, Add, Add, Sub, Mul, Mul, Maximum, Minimum});
  if (fn == Maximum || fn == Minimum) return graph.map(fn, {x, graph.partner(x)});
  const Value y = graph.partner(x, graph.chance(0.3) ? elementTypeOf(x) : graph.anyQuantized(dtypeOf(x)));
  return graph.map(fn, {x, y}, fn == Less || fn == Equal ? Type() : graph.anyQuantized(dtypeOf(x)));
}

/// Only the kernel for uint8 rescales the parts.
Value join(Graph& graph) {
  const Value x = graph.converted(graph.ofRank(1), graph.anyQuantized(U8));
  return graph.concat({x, graph.shaped(graph.anyQuantized(U8), sizesOf(x))}, graph.below(hub::rankOf(x)),
                      graph.chance(0.5) ? Type() : graph.anyQuantized(U8));
}

Value reduce(Graph& graph) {
  const Value x = quantized(graph, 1);
  const Reduce kind = graph.oneOf({Reduce::Mean, Reduce::Mean, Reduce::Sum, Reduce::Max, Reduce::Min});
  const auto axes = llvm::filter_to_vector(llvm::seq(hub::rankOf(x)), [&](int64_t) { return graph.chance(0.5); });
  const bool rescales = (kind == Reduce::Mean || kind == Reduce::Sum) && graph.chance(0.7);
  return graph.reduce(kind, x, axes, graph.chance(0.5), rescales ? graph.anyQuantized(dtypeOf(x)) : Type());
}

Value softmax(Graph& graph) {
  const Value x = quantized(graph, 1);
  return graph.make<hub::SoftmaxOp>(unitElement(x, false), x, llvm::APFloat(graph.oneOf({1.0F, 0.5F})), false);
}

} // namespace

std::vector<Move> quantizedMoves() {
  return {move<requantize>(3), move<inFloats>(3), move<curve>(5),  move<activate>(4),
          move<combine>(10),   move<join>(1),     move<reduce>(3), move<softmax>(2)};
}

} // namespace tensmith::hunt
