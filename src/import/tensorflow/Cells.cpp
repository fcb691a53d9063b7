// The fused recurrent cells of TensorFlow 1, which give every gate as a result. Their weights multiply the input and
// the state joined.
#include "import/General.h"
#include "import/Layout.h"
#include "import/tensorflow/Table.h"

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using mlir::Value;

/// The product of the two operands joined with `weights`, plus `bias`, cut into `count` gates.
llvm::SmallVector<Expression> gatesOf(Node& node, Value input, Value state, Value weights, Value bias, int64_t count) {
  const Value product = node.matmul(node.concat({input, state}, 1), weights);
  const Values gates = split(node, node.map(Fn::Add, {product, bias}), 1, Sizes(count, dimensionsOf(node, state)[1]));
  return llvm::map_to_vector(gates, [&](Value gate) { return Expression(node, gate); });
}

void importGruCell(Node& node) {
  const Value input = node.inputOfRank(0, 2);
  const Expression state(node, node.inputOfRank(1, 2));
  const auto gates = gatesOf(node, input, state, node.input(2), node.input(4), 2);
  const Expression reset = gates[0].map(Fn::Logistic);
  const Expression update = gates[1].map(Fn::Logistic);
  const Expression candidate = gatesOf(node, input, state * reset, node.input(3), node.input(5), 1)[0].map(Fn::Tanh);
  node.setResults({reset, update, candidate, update * (state - candidate) + candidate});
}

/// The results of an LSTM step, in TensorFlow's order.
enum Part : uint8_t { kInputGate, kCell, kForgetGate, kOutputGate, kCandidate, kActivatedCell, kState, kParts };

/// The op's last five inputs are the weights, the three peepholes and the bias.
Values lstmStep(Node& node, Value input, const Expression& cell, Value state) {
  const auto parameter = [&](size_t index) { return node.operand(node.inputCount() - 5 + index); };
  auto gates = gatesOf(node, input, state, parameter(0), parameter(4), 4);
  // The order is input, candidate, forget, output; the second version has the forget gate before the candidate.
  if (node.kind().ends_with("V2")) std::swap(gates[1], gates[2]);
  const auto gate = [&](const Expression& sum, const Expression& seen, size_t peephole) {
    return (node.boolOption("use_peephole") ? sum + seen * parameter(peephole) : sum).map(Fn::Logistic);
  };
  const Expression in = gate(gates[0], cell, 1);
  const Expression candidate = gates[1].map(Fn::Tanh);
  const Expression forget = gate(gates[2] + node.floatOption("forget_bias", 0), cell, 2);
  Expression next = in * candidate + forget * cell;
  if (const double limit = node.floatOption("cell_clip"); limit > 0) next = clamp(next, -limit, limit);
  const Expression out = gate(gates[3], next, 3);
  const Expression activated = next.map(Fn::Tanh);
  return {in, next, forget, out, candidate, activated, out * activated};
}

void importLstmCell(Node& node) {
  for (const size_t index : {0, 1, 2}) node.inputOfRank(index, 2);
  const Value input = node.operand(0);
  const Expression cell = node.operand(1);
  node.setRounded(lstmStep(node, input, cell, node.operand(2)));
}

/// Runs as many steps of [time, batch, features] as input 0 says. The results of later steps are zeros.
void importBlockLstm(Node& node) {
  Sizes shape = dimensionsOf(node, node.inputOfRank(3, 2));
  shape.insert(shape.begin(), dimensionsOf(node, node.inputOfRank(1, 3))[0]);
  const Value sequence = node.operand(1);
  // Each result so far, then the cell and the state.
  Values carried(kParts, broadcastTo(node, node.scalarLike(sequence, 0), shape));
  const llvm::ArrayRef<Size> item = llvm::ArrayRef(shape).drop_front();
  carried.append({reshapeTo(node, node.operand(2), item), node.operand(3)});
  carried = loopOver(node, entriesOf(node, node.scalarInput(0))[0], carried, [&](Value step, mlir::ValueRange now) {
    const Value start = toVector(node, {Size(node, node.reshape(step, 1)), 0, 0});
    const Values parts = lstmStep(node, gather(node, sequence, step), {node, now[kParts]}, now.back());
    Values next;
    for (auto [all, part] : llvm::zip(now, parts))
      next.push_back(node.make<hub::UpdateSliceOp>(hub::elementTypeOf(all), all, insertAxes(node, part, 0), start));
    next.append({parts[kCell], parts[kState]});
    return next;
  });
  node.setRounded(llvm::ArrayRef(carried).take_front(kParts));
}

constexpr OpRow kRows[] = {
    {"BlockLSTM", importBlockLstm},
    {"BlockLSTMV2", importBlockLstm},
    {"GRUBlockCell", importGruCell},
    {"LSTMBlockCell", importLstmCell},
};

} // namespace

Family cellOps() { return kRows; }

} // namespace tensmith::import::flow
