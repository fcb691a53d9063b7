// Ops that combine, order or search the elements along axes.
#include "dialects/hub/SearchOps.h"
#include "hunt/Graph.h"

namespace tensmith::hunt {
namespace {

using enum Reduce;
using hub::elementTypeOf;
using hub::rankOf;

constexpr unsigned kReals = hub::kIntegers | hub::kFloats;

Type positionType(Graph& graph) { return graph.type(graph.oneOf({I32, I64})); }

/// Its result often meets its input again, as in a normalisation.
Value reduce(Graph& graph) {
  const Reduce kind = graph.oneOf({Sum, Sum, Mean, Max, Max, Min, Product});
  const Value x = graph.operand(kind == Max || kind == Min ? kReals | hub::kBools : kReals);
  const auto axes = llvm::filter_to_vector(llvm::seq(rankOf(x)), [&](int64_t) { return graph.chance(0.5); });
  const bool keepsDims = graph.chance(0.5);
  const Value result = graph.reduce(kind, x, axes, keepsDims);
  return keepsDims && hub::dtypeOf(x) != Bool && graph.chance(0.4) ? graph.map(Fn::Sub, {x, result}) : result;
}

Value argReduce(Graph& graph) {
  const Value x = graph.ofRank(1);
  return graph.make<hub::ArgReduceOp>(positionType(graph), x, graph.oneOf({Max, Min}), graph.below(rankOf(x)));
}

Value cumulate(Graph& graph) {
  const Value x = graph.operand(kReals, 1);
  return graph.make<hub::CumulateOp>(elementTypeOf(x), x, graph.oneOf({Sum, Sum, Product}), graph.below(rankOf(x)),
                                     graph.chance(0.4), graph.chance(0.4));
}

Value softmax(Graph& graph) {
  const Value x = graph.operand(hub::kFloats, 1);
  return graph.make<hub::SoftmaxOp>(elementTypeOf(x), x, llvm::APFloat(graph.oneOf({1.0F, 1.0F, 0.5F, 3.0F})),
                                    graph.chance(0.3));
}

Values rank(Graph& graph) {
  const Value x = graph.operand(kReals, 1);
  if (graph.chance(0.3)) return {graph.make<hub::SortOp>(graph.type(I32), graph.reshape(x, countOf(x)))};
  const int64_t length = hub::shapeOf(x).back();
  const Value k = graph.integer(graph.between(std::min<int64_t>(length, 1), length));
  return Values(graph.makeAll<hub::TopKOp>({elementTypeOf(x), graph.type(I32)}, x, k).getResults());
}

Value find(Graph& graph) {
  const Value queries = graph.converted(graph.any(), graph.type(I64));
  return graph.make<hub::FindOp>(graph.type(I32), graph.indices({-2, 0, 1, graph.between(2, 9)}), queries);
}

Value transform(Graph& graph) {
  const Value x = graph.converted(graph.ofRank(2, 3), graph.type(F32));
  const Value lengths = graph.indices({graph.oneOf({1, 1, 2, 4}), graph.oneOf({2, 4, 8, 16})});
  return graph.map(graph.oneOf({Fn::Real, Fn::Imag}), graph.make<hub::RfftOp>(graph.type(C64), x, lengths));
}

/// The rows that pass a test, or the distinct values, and more work on however many there are.
Value filter(Graph& graph) {
  const Value x = graph.converted(graph.ofRank(2, 2), graph.type(graph.oneOf({F32, I32})));
  Value kept;
  if (graph.chance(0.3)) {
    kept = graph.makeAll<hub::UniqueOp>({elementTypeOf(x), graph.type(I32)}, graph.reshape(x, countOf(x))).getValues();
  } else {
    const Value passing = graph.make<hub::WhereOp>(graph.type(I64), graph.shaped(graph.type(Bool), hub::shapeOf(x)[0]));
    kept = graph.make<hub::GatherNdOp>(elementTypeOf(x), x, passing);
    if (graph.chance(0.6))
      kept = graph.dense(kept, graph.weights(hub::dtypeOf(x), {graph.anySize(), hub::shapeOf(x)[1]}), {});
  }
  kept = graph.term(kept) + 1;
  if (graph.depth == 0 && graph.chance(0.5)) graph.ragged.push_back(kept);
  return graph.reduce(Sum, kept, 0, false);
}

} // namespace

std::vector<Move> reductionMoves() {
  return {move<reduce>(8), move<argReduce>(2), move<cumulate>(2),  move<softmax>(2),
          move<rank>(2),   move<find>(1),      move<transform>(1), move<filter>(1)};
}

} // namespace tensmith::hunt
