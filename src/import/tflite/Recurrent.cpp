// TFLite's recurrent ops. Their state is in variable tensors, which they update in place.
#include "dialects/hub/RecurrentOps.h"
#include "import/Sizes.h"
#include "import/tflite/Table.h"

#include <llvm/ADT/StringSwitch.h>

namespace tensmith::import::lite {
namespace {

using mlir::Value;

llvm::StringRef activationOf(Node& node) {
  const llvm::StringRef function = node.textOption("fused_activation_function");
  const auto name = llvm::StringSwitch<llvm::StringRef>(function)
                        .Case("NONE", "linear")
                        .Case("TANH", "tanh")
                        .Case("RELU", "relu")
                        .Case("RELU6", "relu6")
                        .Case("RELU_N1_TO_1", "relu_n1_to_1")
                        .Default("");
  if (name.empty()) unsupported("its activation is {}", function);
  return name;
}

bool isAsymmetric(Node& node) { return node.boolOption("asymmetric_quantize_inputs", false); }

/// `count` inputs from `first` on, one for each gate; or none, if they are all absent.
Values gateInputs(Node& node, size_t first, size_t count) {
  const auto indices = llvm::seq(first, first + count);
  if (llvm::none_of(indices, [&](size_t index) { return node.optionalInput(index); })) return {};
  return llvm::map_to_vector(indices, [&](size_t index) { return node.input(index); });
}

/// A state as [batch, width]. TFLite asks only that it has that many elements.
Value stateInput(Node& node, size_t index, const Size& batch) {
  const Value state = node.input(index);
  return hub::rankOf(state) == 2 ? state : reshapeTo(node, state, {batch, -1});
}

/// One direction of a layer: its sequences, and the positions of its inputs.
struct Direction {
  Value input;
  size_t weights, state;
  bool timeMajor = true, reverse = false;
  Value auxInput;
  Values auxWeights;

  Size batch(Node& node) const { return dimensionsOf(node, input)[timeMajor ? 1 : 0]; }
};

using ImportDirection = Value (*)(Node&, const Direction&);

Value importRnn(Node& node, const Direction& at) {
  const Value state = stateInput(node, at.state, at.batch(node));
  auto op = node.makeAll<hub::RnnOp>({hub::elementTypeOf(state), hub::elementTypeOf(state)}, at.input, state,
                                     node.input(at.weights), node.input(at.weights + 1), node.input(at.weights + 2),
                                     activationOf(node), at.timeMajor, at.reverse, isAsymmetric(node), at.auxInput,
                                     at.auxWeights);
  node.assignInput(at.state, op.getLastState());
  return op.getSequence();
}

/// The types that the integer form needs of its intermediate tensors; null for the other forms.
mlir::ArrayAttr integerIntermediates(Node& node, Value input) {
  if (!hub::isQuantized(input)) return {};
  const llvm::SmallVector<mlir::Type> types = node.intermediates();
  if (hub::dtypeOf(input) != DType::I8) unsupported("its input is {}", nameOf(hub::dtypeOf(input)));
  if (types.size() == 12) unsupported("its gates have 8 bits");
  if (types.size() != 5) fail("an integer LSTM has 5 intermediate tensors, not {}", types.size());
  return node.ir.getTypeArrayAttr(types);
}

llvm::APFloat clipOption(Node& node, llvm::StringRef name) {
  const auto clip = static_cast<float>(node.floatOption(name, 0));
  if (!(clip >= 0)) fail("{} must not be negative, but is {}", name, clip);
  return llvm::APFloat(clip);
}

// From `weights` on: 4 input weights, 4 recurrent ones, 3 peepholes, 4 biases, the projection and its bias. The first
// of each group belongs to the input gate, and is absent if that is coupled to the forget gate.
Value importLstm(Node& node, const Direction& at) {
  const size_t coupled = node.optionalInput(at.weights) ? 0 : 1;
  const auto group = [&](size_t first, size_t count) { return gateInputs(node, first + coupled, count - coupled); };
  const Value state = stateInput(node, at.state, at.batch(node));
  const Value cell = stateInput(node, at.state + 1, at.batch(node));
  const Value projection = node.optionalInput(at.weights + 15);
  const Values normWeights = node.inputCount() == 24 ? group(20, 4) : Values();
  auto op = node.makeAll<hub::LstmOp>(
      {node.element(), hub::elementTypeOf(state), hub::elementTypeOf(cell)}, at.input, state, group(at.weights, 4),
      group(at.weights + 4, 4), group(at.weights + 11, 4), activationOf(node), at.timeMajor, at.reverse,
      isAsymmetric(node), at.auxInput, at.auxWeights, cell, group(at.weights + 8, 3), normWeights, projection,
      projection ? node.optionalInput(at.weights + 16) : Value(), "sigmoid", clipOption(node, "cell_clip"),
      clipOption(node, "proj_clip"), integerIntermediates(node, at.input));
  node.assignInput(at.state, op.getLastState());
  node.assignInput(at.state + 1, op.getLastCell());
  return op.getSequence();
}

template <ImportDirection Import, size_t State>
void importStep(Node& node) {
  const Value sequence = Import(node, {insertAxes(node, node.inputOfRank(0, 2), 0), 1, State});
  node.setResult(removeAxes(node, sequence, 0));
}

template <ImportDirection Import, size_t State>
void importSequence(Node& node) {
  node.setResult(Import(node, {node.inputOfRank(0, 3), 1, State, node.boolOption("time_major")}));
}

/// The auxiliary input is followed by each direction's weights for it. Without any, it is the backward input.
void importBothWays(Node& node, ImportDirection import, Direction forward, Direction backward, size_t aux,
                    size_t gates) {
  forward.input = backward.input = node.inputOfRank(0, 3);
  forward.timeMajor = backward.timeMajor = node.boolOption("time_major");
  backward.reverse = true;
  const auto auxWeights = [&](const Direction& at, size_t first) {
    const size_t coupled = node.optionalInput(at.weights) ? 0 : 1;
    return gateInputs(node, first + coupled, gates - coupled);
  };
  forward.auxWeights = auxWeights(forward, aux + 1);
  backward.auxWeights = auxWeights(backward, aux + 1 + gates);
  if (!forward.auxWeights.empty())
    forward.auxInput = backward.auxInput = node.inputOfRank(aux, 3);
  else if (node.optionalInput(aux))
    backward.input = node.inputOfRank(aux, 3);
  const bool merged = node.boolOption("merge_outputs");
  const Values outputs{import(node, forward), import(node, backward)};
  node.setResults(merged ? Values{node.concat(outputs, 2)} : outputs);
}

void importBidirectionalRnn(Node& node) {
  importBothWays(node, importRnn, {.weights = 1, .state = 4}, {.weights = 5, .state = 8}, 9, 1);
}

void importBidirectionalLstm(Node& node) {
  importBothWays(node, importLstm, {.weights = 1, .state = 35}, {.weights = 18, .state = 37}, 39, 4);
}

/// The inputs are the input, the state, the weights, the bias and the cell. Their leading axes are all batch.
void importBasicLstm(Node& node) {
  if (node.resultCount() != 4) fail("the basic kernel has 4 results, not {}", node.resultCount());
  const auto matrix = [&](size_t index) {
    const Sizes shape = dimensionsOf(node, node.input(index));
    if (shape.empty()) fail("input {} must not be a scalar", index);
    return reshapeTo(node, node.input(index), {product(llvm::ArrayRef(shape).drop_back()), shape.back()});
  };
  const Value state = matrix(1), cell = matrix(4);
  auto op = node.makeAll<hub::LstmCellOp>(
      {hub::elementTypeOf(state), hub::elementTypeOf(cell), node.element(2), node.element(3)}, matrix(0), state,
      node.input(2), node.input(3), cell);
  Sizes shape = dimensionsOf(node, node.input(0));
  const Values results = llvm::map_to_vector(op.getResults(), [&](Value result) {
    shape.back() = dimensionsOf(node, result).back();
    return reshapeTo(node, result, shape);
  });
  node.assignInput(1, results[0]);
  node.assignInput(4, results[1]);
  node.setResults(results);
}

void importLstmStep(Node& node) {
  if (node.textOption("kernel_type") == "BASIC")
    importBasicLstm(node);
  else
    importStep<importLstm, 18>(node);
}

void importSvdf(Node& node) {
  const Value input = node.inputOfRank(0, 2);
  const Value state = stateInput(node, 4, dimensionsOf(node, input)[0]);
  auto op =
      node.makeAll<hub::SvdfOp>({node.element(), hub::elementTypeOf(state)}, input, state, node.input(1), node.input(2),
                                node.optionalInput(3), node.intOption("rank"), activationOf(node), isAsymmetric(node));
  node.assignInput(4, op.getNextState());
  node.setResult(op.getOutput());
}

constexpr OpRow kRows[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", importBidirectionalLstm},
    {"BIDIRECTIONAL_SEQUENCE_RNN", importBidirectionalRnn},
    {"LSTM", importLstmStep},
    {"RNN", importStep<importRnn, 4>},
    {"SVDF", importSvdf},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", importSequence<importLstm, 18>},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", importSequence<importRnn, 4>},
};

} // namespace

Family recurrentOps() { return kRows; }

} // namespace tensmith::import::lite
