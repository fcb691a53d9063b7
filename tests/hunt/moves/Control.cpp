// Loops, branches, state, and the loops and ops that are recurrent layers.
#include "dialects/hub/Activations.h"
#include "dialects/hub/RecurrentOps.h"
#include "dialects/hub/Signature.h"
#include "hunt/Graph.h"

namespace tensmith::hunt {
namespace {

using hub::elementTypeOf;

constexpr int kMostDepth = 2;

/// One of the values so far, with the type of `like`.
Value another(Graph& graph, Value like) {
  return graph.fitted(graph.converted(graph.any(), elementTypeOf(like)), sizesOf(like));
}

Values several(Graph& graph) {
  Values chosen{graph.any()};
  while (chosen.size() < 3 && graph.chance(0.5))
    chosen.push_back(graph.chance(0.5) ? another(graph, chosen[0]) : graph.any());
  return chosen;
}

/// Runs `turn` on the counter and the carried values, while the counter is below `trips`.
Values countedLoop(Graph& graph, Value trips, Values initial,
                   llvm::function_ref<Values(Value, mlir::ValueRange)> turn) {
  if (graph.depth == kMostDepth) fail("too deep");
  initial.push_back(graph.integer(0));
  const auto types = llvm::to_vector(mlir::ValueRange(initial).getTypes());
  auto loop = hub::WhileOp::create(graph.ir, graph.location, types, initial);
  graph.fill(loop.getCondition(), types,
             [&](mlir::ValueRange carried) { return Values{graph.map(Fn::Less, {carried.back(), trips})}; });
  graph.fill(loop.getBody(), types, [&](mlir::ValueRange carried) {
    Values next = turn(carried.back(), carried.drop_back());
    next.push_back(graph.term(carried.back()) + 1);
    return next;
  });
  return Values(loop.getResults().drop_back());
}

/// Carried values may swap, stay, or become views of each other.
Values loop(Graph& graph) {
  const Value trips = graph.positions({}, 3, I32);
  return countedLoop(graph, trips, several(graph), [&](Value counter, mlir::ValueRange carried) {
    if (graph.chance(0.3)) graph.offer(counter);
    for (const Value value : carried) graph.offer(value);
    graph.grow(graph.below(4));
    return llvm::map_to_vector(carried, [&](Value value) { return graph.chance(0.1) ? value : another(graph, value); });
  });
}

Values branch(Graph& graph) {
  if (graph.depth == kMostDepth) fail("too deep");
  const Values like = several(graph);
  const Value condition = graph.shaped(graph.type(Bool), Shape(graph.below(2), 1));
  auto op = hub::IfOp::create(graph.ir, graph.location, mlir::ValueRange(like).getTypes(), condition);
  for (mlir::Region& region : op->getRegions())
    graph.fill(region, {}, [&](mlir::ValueRange) {
      graph.grow(graph.below(3));
      return llvm::map_to_vector(like, [&](Value value) { return another(graph, value); });
    });
  return Values(op.getResults());
}

//===--- State ---===//

/// One of the module's variables, or a new one with a first value.
hub::VariableOp variable(Graph& graph) {
  auto module = graph.ir.getInsertionBlock()->getParentOp()->getParentOfType<mlir::ModuleOp>();
  const auto declared = llvm::to_vector(module.getOps<hub::VariableOp>());
  if (!declared.empty() && graph.chance(0.5)) return graph.among(declared);
  const Value like = graph.any();
  const mlir::OpBuilder::InsertionGuard guard(graph.ir);
  graph.ir.setInsertionPointToStart(module.getBody());
  auto made = hub::VariableOp::create(graph.ir, graph.location, format("v{}", declared.size()), like.getType());
  if (declared.empty()) {
    auto initializer =
        mlir::func::FuncOp::create(graph.ir, graph.location, "initialize", graph.ir.getFunctionType({}, {}));
    initializer.setPrivate();
    graph.ir.setInsertionPointToStart(initializer.addEntryBlock());
    mlir::func::ReturnOp::create(graph.ir, graph.location);
    module->setAttr(hub::kInitializerAttribute, mlir::FlatSymbolRefAttr::get(initializer));
  }
  graph.ir.setInsertionPointToStart(&module.lookupSymbol<mlir::func::FuncOp>("initialize").front());
  hub::AssignOp::create(graph.ir, graph.location,
                        graph.constant(graph.data(hub::dtypeOf(like), sizesOf(like)), elementTypeOf(like)),
                        made.getSymName());
  return made;
}

/// What was read is often still in use when the variable is assigned.
Values state(Graph& graph) {
  hub::VariableOp chosen = variable(graph);
  const Value before =
      graph.offer(hub::ReadOp::create(graph.ir, graph.location, chosen.getType(), chosen.getSymName()));
  if (graph.chance(0.15)) return {};
  if (graph.chance(0.7) && graph.values.size() < 16) graph.grow(graph.between(1, 2));
  const Value after = another(graph, before);
  hub::AssignOp::create(graph.ir, graph.location, after, chosen.getSymName());
  return {graph.chance(0.5) ? before : after};
}

//===--- Recurrent layers ---===//

/// The sizes and operands that the forms of a layer have in common.
struct Recurrence {
  explicit Recurrence(Graph& graph)
      : graph(graph), steps(graph.between(1, 4)), units(graph.oneOf({1, 2, 3, 8, 9})), features(graph.between(1, 5)),
        timeMajor(graph.chance(0.5)), gates(graph.oneOf({1, 3, 4})), activation(graph.oneOf({"tanh", "tanh", "relu"})),
        sequence(graph.shaped(graph.type(F32), timeMajor ? Shape{steps, graph.theme.batch, features}
                                                         : Shape{graph.theme.batch, steps, features})) {}

  Value state() const { return graph.shaped(graph.type(F32), {graph.theme.batch, units}); }
  Values weights(int64_t count, ShapeRef shape) const {
    Values each(count);
    for (Value& one : each) one = graph.weights(F32, shape, 0.5);
    return each;
  }

  Graph& graph;
  int64_t steps, units, features;
  bool timeMajor;
  /// Those of a simple RNN, a GRU or an LSTM.
  int64_t gates;
  llvm::StringRef activation;
  Value sequence;
};

Values recurrentOp(Graph& graph) {
  const Recurrence layer(graph);
  const Type real = graph.type(F32);
  const int64_t gates = layer.gates == 4 && graph.chance(0.2) ? 3 : layer.gates;
  const Values w = layer.weights(gates, {layer.units, layer.features}),
               r = layer.weights(gates, {layer.units, layer.units});
  const Values b = layer.weights(graph.chance(0.8) ? gates : 0, layer.units), none;
  const bool reverse = graph.chance(0.3);
  mlir::Operation* op = nullptr;
  if (layer.gates == 1)
    op = graph.makeAll<hub::RnnOp>({real, real}, layer.sequence, layer.state(), w, r, b, layer.activation,
                                   layer.timeMajor, reverse, false, Value(), none);
  else if (layer.gates == 3)
    op = graph.makeAll<hub::GruOp>({real, real}, layer.sequence, layer.state(), w, r, b, layer.activation,
                                   layer.timeMajor, reverse, false, layer.weights(graph.oneOf({0, 3}), layer.units),
                                   "sigmoid", graph.chance(0.5));
  else
    op = graph.makeAll<hub::LstmOp>(
        {real, real, real}, layer.sequence, layer.state(), w, r, b, layer.activation, layer.timeMajor, reverse, false,
        Value(), none, layer.state(), layer.weights(graph.chance(0.3) ? gates - 1 : 0, layer.units), none, Value(),
        Value(), "sigmoid", llvm::APFloat(graph.oneOf({0.0F, 0.0F, 0.75F})), llvm::APFloat(0.0F), nullptr);
  if (graph.chance(0.5)) return {graph.among(op->getResults()), op->getResult(0)};
  const int64_t step = graph.oneOf<int64_t>({0, layer.steps - 1, layer.steps - 1});
  return {graph.sliceAxis(op->getResult(0), layer.timeMajor ? 0 : 1, step, step + 1)};
}

/// The next state and cell.
std::pair<Value, Value> cell(const Recurrence& layer, Value x, const Term& h, const Term& c) {
  Graph& graph = layer.graph;
  const int64_t rows = layer.gates * layer.units;
  const auto product = [&](Value input) {
    const int64_t depth = hub::shapeOf(input).back();
    if (graph.chance(0.5)) return graph.term(graph.matmul(input, graph.weights(F32, {depth, rows}, 0.5)));
    return graph.term(graph.dense(input, graph.weights(F32, {rows, depth}, 0.5), graph.weights(F32, rows)));
  };
  const auto part = [&](Value sums, int64_t gate) {
    return graph.term(graph.sliceAxis(sums, 1, gate * layer.units, (gate + 1) * layer.units));
  };
  const auto activate = [&](Value sums) { return graph.term(hub::activate(graph, layer.activation, sums)); };
  const Term fed = product(x), recalled = product(h);
  if (layer.gates == 3) {
    const Term z = (part(fed, 0) + part(recalled, 0)).map(Fn::Logistic),
               r = (part(fed, 1) + part(recalled, 1)).map(Fn::Logistic);
    const Term n = activate(part(fed, 2) + r * part(recalled, 2));
    return {graph.chance(0.5) ? z * h + (graph.oneOf({1, 1, 1, 2}) - z) * n : n + z * (h - n), c};
  }
  const Term sums = graph.chance(0.5) ? fed + recalled : fed + recalled + graph.term(graph.weights(F32, rows));
  if (layer.gates == 1) return {activate(sums), c};
  const Shape order = graph.shuffled(Shape{0, 1, 2, 3});
  const auto gate = [&](int index) { return part(sums, order[index]).map(Fn::Logistic); };
  const Term next = gate(1) * c + gate(0) * activate(part(sums, order[2]));
  return {gate(3) * activate(graph.chance(0.9) ? next : c), next};
}

/// The list with `item` at `index`, written in place or as TensorFlow's converter spells it.
Value withItem(Graph& graph, Value list, Value item, Value index) {
  const Type element = elementTypeOf(list);
  const auto vector = [&](Value first, int32_t rest) {
    return graph.concat({graph.reshape(first, 1), graph.constant(Tensor::of<int32_t>(2, {rest, rest}))}, 0);
  };
  item = graph.reshape(item, {1, kFree, hub::shapeOf(item).back()});
  if (graph.chance(0.6)) return graph.make<hub::UpdateSliceOp>(element, list, item, vector(index, 0));
  Value joined = graph.concat(
      {graph.make<hub::DynamicSliceOp>(element, list, vector(graph.integer(0), 0), vector(index, -1)), item,
       graph.make<hub::DynamicSliceOp>(element, list, vector(graph.term(index) + 1, 0), vector(graph.integer(-1), -1))},
      0);
  joined.setType(list.getType());
  return joined;
}

/// A layer as a loop over a list, which may skip a step or read them out of order.
Values recurrentLoop(Graph& graph) {
  const Recurrence layer(graph);
  const int64_t trips = graph.chance(0.8) ? layer.steps : graph.between(0, layer.steps);
  const Value list = graph.shaped(graph.type(F32), {layer.steps, graph.theme.batch, layer.units});
  const Values results = countedLoop(
      graph, graph.integer(trips), {layer.state(), layer.state(), list}, [&](Value counter, mlir::ValueRange carried) {
        const Term t = graph.term(counter);
        const Value step =
            graph.chance(0.7)
                ? t
                : graph.oneOf({layer.steps - 1 - t, t + (layer.steps - trips), clamp(t, 0, graph.between(0, 3))});
        const Value x = graph.make<hub::GatherOp>(graph.type(F32), layer.sequence, step, layer.timeMajor ? 0 : 1);
        const auto [h, c] = cell(layer, x, graph.term(carried[0]), graph.term(carried[1]));
        return Values{h, c, withItem(graph, carried[2], graph.chance(0.9) ? h : carried[0], counter)};
      });
  if (graph.chance(0.3)) return {graph.sliceAxis(results[2], 0, layer.steps - 1, layer.steps)};
  return {graph.among(results), results[graph.oneOf({0, 2})]};
}

} // namespace

std::vector<Move> controlMoves() { return {move<loop>(4), move<branch>(3), move<state>(4)}; }
std::vector<Move> recurrentMoves() { return {move<recurrentOp>(4), move<recurrentLoop>(6)}; }

} // namespace tensmith::hunt
