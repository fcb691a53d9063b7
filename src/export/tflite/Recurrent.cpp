// Recurrent layers and random numbers: the builtins that have state of their own.
//
// A recurrent builtin goes on from where its last run stopped, in variable tensors. A layer that should start afresh
// therefore follows an op that writes its first state to those tensors in every run.
#include "passes/recurrent/Recurrent.h"
#include "dialects/hub/RecurrentOps.h"
#include "dialects/hub/SearchOps.h"
#include "dialects/hub/Signature.h"
#include "dialects/tfl/Dialect.h"
#include "export/tflite/Steps.h"
#include "passes/Core.h"
#include "passes/graph/Matching.h"

#include <llvm/ADT/StringSwitch.h>

namespace tensmith::exporter::lite {
namespace {

using mlir::Operation;

/// On a layer whose state lasts between runs, and starts as zeros.
constexpr llvm::StringLiteral kLastingAttribute = "tfl.lasting";

/// On each op with state. It is in the names of its variable tensors too, so that equal ones are not merged.
constexpr llvm::StringLiteral kNumberAttribute = "tfl.number";

llvm::StringRef activationName(llvm::StringRef activation) {
  return llvm::StringSwitch<llvm::StringRef>(activation)
      .Case("linear", "NONE")
      .Case("tanh", "TANH")
      .Case("relu", "RELU")
      .Case("relu6", "RELU6")
      .Case("relu_n1_to_1", "RELU_N1_TO_1")
      .Default("");
}

//===--- State ---===//

/// The reads and assignments of each variable.
class Accesses {
public:
  explicit Accesses(mlir::ModuleOp module) {
    const auto initializer = module->getAttrOfType<mlir::FlatSymbolRefAttr>(hub::kInitializerAttribute);
    module.walk([&](hub::ReadOp read) { ++variables_[read.getVariable()].uses; });
    module.walk([&](hub::AssignOp assign) {
      Variable& variable = variables_[assign.getVariable()];
      if (initializer && assign->getParentOfType<mlir::func::FuncOp>().getName() == initializer.getValue())
        variable.initial = assign;
      else
        ++variable.uses;
    });
  }

  /// The assignment that stores `next`, if its variable starts as zeros and does nothing but bring that back as
  /// `state`.
  hub::AssignOp loopOf(Value state, Value next) const {
    auto read = state.getDefiningOp<hub::ReadOp>();
    if (!read || !read->hasOneUse() || read->getBlock() != next.getParentBlock()) return {};
    auto [uses, initial] = variables_.lookup(read.getVariable());
    const Tensor first = initial ? hub::constantOf(initial.getValue()) : Tensor();
    if (uses != 2 || !first ||
        llvm::any_of(llvm::seq(first.count()), [&](int64_t i) { return first.realAt(i) != passes::storedZero(state); }))
      return {};
    for (Operation* user : next.getUsers())
      if (auto assign = mlir::dyn_cast<hub::AssignOp>(user);
          assign && assign.getVariable() == read.getVariable() && assign->getBlock() == read->getBlock())
        return assign;
    return {};
  }

  /// Removes the variable of such an assignment.
  void remove(hub::AssignOp assign, Value state) const {
    hub::AssignOp initial = variables_.lookup(assign.getVariable()).initial;
    state.replaceAllUsesWith(
        hub::Builder(state.getDefiningOp()).constant(hub::constantOf(initial.getValue()), hub::elementTypeOf(state)));
    initial.erase();
    assign.erase();
  }

private:
  struct Variable {
    int uses = 0;
    hub::AssignOp initial;
  };

  llvm::StringMap<Variable> variables_;
};

/// Each state that a layer takes, with the result that is its next value. The first can be read from the output too.
llvm::SmallVector<std::pair<Value, Value>, 2> statesOf(Operation* op) {
  if (auto lstm = mlir::dyn_cast<hub::LstmOp>(op))
    return {{lstm.getState(), lstm.getLastState()}, {lstm.getCell(), lstm.getLastCell()}};
  return {{op->getOperand(1), op->getResult(1)}};
}

bool hasBuiltin(const Lowering& lowering, Operation* op) {
  const auto fits = [&](auto layer, llvm::StringRef name, Types types) {
    return lowering.runtime.has(name) && holds(layer.getInput(), types) &&
           !activationName(layer.getActivation()).empty();
  };
  if (auto lstm = mlir::dyn_cast<hub::LstmOp>(op)) {
    const bool isPlain = lstm.getInputWeights().size() == 4 && lstm.getPeepholes().empty() &&
                         lstm.getNormWeights().empty() && !lstm.getProjection() && lstm.getActivation() == "tanh";
    return fits(lstm, "UNIDIRECTIONAL_SEQUENCE_LSTM", kF32 | kQ8) && lstm.getGateActivation() == "sigmoid" &&
           !lstm.getAuxInput() && (isPlain || !lowering.runtime.isMicro());
  }
  if (auto rnn = mlir::dyn_cast<hub::RnnOp>(op))
    return fits(rnn, "UNIDIRECTIONAL_SEQUENCE_RNN", kF32) && !rnn.getAuxInput();
  auto svdf = mlir::dyn_cast<hub::SvdfOp>(op);
  return svdf && fits(svdf, "SVDF", kF32 | kQ8);
}

/// Returns whether a builtin can take the layer's place. Variable tensors cannot be resized, and only the builtin may
/// read them.
bool fitBuiltin(const Lowering& lowering, const Accesses& accesses, Operation* op) {
  const auto states = statesOf(op);
  if (!hasBuiltin(lowering, op) || !llvm::all_of(llvm::make_first_range(states), hub::hasStaticShape)) return false;
  const auto assigns =
      llvm::map_to_vector(states, [&](const auto& pair) { return accesses.loopOf(pair.first, pair.second); });
  const bool lasts = !llvm::is_contained(assigns, hub::AssignOp());
  const Value hidden = mlir::isa<hub::RnnOp>(op) ? Value() : states.back().second;
  if (hidden && !(lasts ? hidden.hasOneUse() : hidden.use_empty())) return false;
  if (!lasts) return lowering.runtime.has("BROADCAST_TO");
  for (auto [assign, pair] : llvm::zip(assigns, states)) accesses.remove(assign, pair.first);
  op->setAttr(kLastingAttribute, mlir::UnitAttr::get(op->getContext()));
  return true;
}

Value variableTensor(Lowering& lowering, Operation* layer, Value first, llvm::StringRef role) {
  Value tensor;
  if (layer->hasAttr(kLastingAttribute)) {
    tensor = tfl::VariableOp::create(lowering.ir, lowering.location, first.getType());
  } else {
    auto broadcast = first.getDefiningOp<hub::BroadcastOp>();
    Value source = broadcast ? broadcast.getInput() : first;
    if (const std::optional<double> uniform = passes::uniformValue(first))
      source = lowering.scalarLike(first, *uniform);
    tensor = lowering.builtin("BROADCAST_TO", {source, lowering.words(hub::shapeOf(first))}, first.getType());
  }
  tfl::setFact(tensor, "is_variable", lowering.ir.getUnitAttr());
  const int64_t number = layer->getAttrOfType<mlir::IntegerAttr>(kNumberAttribute).getInt();
  tfl::setFact(tensor, "name", lowering.ir.getStringAttr(format("{}_{}", role, number)));
  return tensor;
}

//===--- Layers ---===//

/// Runs `layer(input, type, timeMajor)` in the direction and the layout that need the fewest ops around it. Returns the
/// sequence and its last step.
template <class Op>
Values overSequence(Lowering& lowering, Op op, llvm::function_ref<Value(Value, mlir::Type, bool)> layer) {
  Value input = op.getInput();
  const ShapeRef shape = hub::shapeOf(input);
  bool swaps = false;
  if (auto transpose = input.getDefiningOp<hub::TransposeOp>()) {
    swaps = transpose.getPermutation() == ShapeRef{1, 0, 2};
  } else if (auto reshape = input.getDefiningOp<hub::ReshapeOp>(); reshape && hub::hasStaticShape(reshape.getInput())) {
    swaps =
        (shape[0] == 1 || shape[1] == 1) && hub::shapeOf(reshape.getInput()) == ShapeRef{shape[1], shape[0], shape[2]};
  }
  Shape result(hub::shapeOf(op.getSequence()));
  if (swaps) {
    input = input.getDefiningOp()->getOperand(0);
    std::swap(result[0], result[1]);
  }
  const bool timeMajor = op.getTimeMajor() != swaps;
  const int64_t time = timeMajor ? 0 : 1;
  if (op.getReverse()) input = import::reverse(lowering, input, time);
  Value sequence = layer(input, op.getSequence().getType().clone(result), timeMajor);
  const Value last = import::removeAxes(lowering, lowering.sliceAxis(sequence, time, -1, import::kPastEnd), time);
  if (op.getReverse()) sequence = import::reverse(lowering, sequence, time);
  if (swaps)
    sequence = isStatic(result) && (result[0] == 1 || result[1] == 1)
                   ? lowering.reshape(sequence, hub::shapeOf(op.getSequence()))
                   : lowering.transpose(sequence, {1, 0, 2});
  return {sequence, lowering.bitcast(last, hub::elementTypeOf(op.getLastState()))};
}

Values biasesOrZeros(Lowering& lowering, mlir::ValueRange biases, mlir::ValueRange weights, Value input) {
  if (!biases.empty()) return biases;
  const Tensor zeros(hub::isQuantized(input) ? DType::I32 : DType::F32, hub::shapeOf(weights.front()).front());
  return Values(weights.size(), lowering.constant(zeros));
}

Values lowerLstm(Lowering& lowering, hub::LstmOp op) {
  Values results = overSequence(lowering, op, [&](Value input, mlir::Type type, bool timeMajor) {
    Values operands{input};
    // Without an input gate, the first of each group is absent.
    const auto add = [&](mlir::ValueRange group, size_t count) {
      operands.append(count - group.size(), Value());
      llvm::append_range(operands, group);
    };
    add(op.getInputWeights(), 4);
    add(op.getRecurrentWeights(), 4);
    add(op.getPeepholes(), 3);
    add(biasesOrZeros(lowering, op.getBiases(), op.getInputWeights(), input), 4);
    operands.append({op.getProjection(), op.getProjectionBias(), variableTensor(lowering, op, op.getState(), "state"),
                     variableTensor(lowering, op, op.getCell(), "cell")});
    add(op.getNormWeights(), 4);
    const Value sequence =
        lowering.builtin("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, type,
                         {{"fused_activation_function", activationName(op.getActivation())},
                          {"cell_clip", op.getCellClip().convertToFloat()},
                          {"proj_clip", op.getProjectionClip().convertToFloat()},
                          {"time_major", timeMajor},
                          {"asymmetric_quantize_inputs", op.getAsymmetric()},
                          {"diagonal_recurrent_tensors", hub::rankOf(op.getRecurrentWeights().front()) == 1}});
    if (const mlir::ArrayAttr types = op.getIntermediatesAttr()) {
      const auto described =
          llvm::map_to_vector(types.getAsValueRange<mlir::TypeAttr>(), [&](mlir::Type element) -> mlir::Attribute {
            return lowering.ir.getDictionaryAttr(
                {{"type", mlir::TypeAttr::get(mlir::RankedTensorType::get(0, element))}});
          });
      sequence.getDefiningOp()->setAttr(tfl::kIntermediatesAttribute, lowering.ir.getArrayAttr(described));
    }
    return sequence;
  });
  // Nothing reads the last cell.
  results.push_back(op.getCell());
  return results;
}

Values lowerRnn(Lowering& lowering, hub::RnnOp op) {
  return overSequence(lowering, op, [&](Value input, mlir::Type type, bool timeMajor) {
    const Value bias = biasesOrZeros(lowering, op.getBiases(), op.getInputWeights(), input).front();
    return lowering.builtin("UNIDIRECTIONAL_SEQUENCE_RNN",
                            {input, op.getInputWeights().front(), op.getRecurrentWeights().front(), bias,
                             variableTensor(lowering, op, op.getState(), "state")},
                            type,
                            {{"fused_activation_function", activationName(op.getActivation())},
                             {"time_major", timeMajor},
                             {"asymmetric_quantize_inputs", op.getAsymmetric()}});
  });
}

Values lowerSvdf(Lowering& lowering, hub::SvdfOp op) {
  const Value state = variableTensor(lowering, op, op.getState(), "state");
  return {lowering.builtin("SVDF", {op.getInput(), op.getFeatureWeights(), op.getTimeWeights(), op.getBias(), state},
                           op.getOutput().getType(),
                           {{"rank", op.getRank()},
                            {"fused_activation_function", activationName(op.getActivation())},
                            {"asymmetric_quantize_inputs", op.getAsymmetric()}}),
          op.getState()};
}

//===--- Random numbers ---===//

/// Removes the variables that tell a random op where in its stream it is.
void dropPosition(mlir::ModuleOp module, Operation* op) {
  llvm::SetVector<Operation*> sources;
  llvm::StringSet<> variables;
  if (Operation* first = op->getOperand(0).getDefiningOp()) sources.insert(first);
  for (size_t i = 0; i < sources.size(); ++i) {
    if (auto read = mlir::dyn_cast<hub::ReadOp>(sources[i])) variables.insert(read.getVariable());
    if (!mlir::isa<hub::MapOp>(sources[i])) continue;
    for (const Value operand : sources[i]->getOperands())
      if (operand.getDefiningOp() != nullptr) sources.insert(operand.getDefiningOp());
  }
  if (variables.empty()) return;
  for (hub::AssignOp assign : passes::opsIn<hub::AssignOp>(module))
    if (variables.contains(assign.getVariable())) assign.erase();
  op->setOperand(0, hub::Builder(op).integer(0, DType::I64));
  op->setAttr(kLastingAttribute, mlir::UnitAttr::get(op->getContext()));
}

template <class Op>
Values draw(Lowering& lowering, Op op, llvm::StringRef name, llvm::ArrayRef<Value> operands) {
  if (!op->hasAttr(kLastingAttribute)) unsupported("its builtin cannot be told where in its stream to draw");
  return {lowering.builtin(name, operands, op.getSamples().getType(),
                           {{"seed", op.getSeeds()[0]}, {"seed2", op.getSeeds()[1]}}),
          op.getPosition()};
}

Values lowerRandom(Lowering& lowering, hub::RandomOp op) {
  return draw(lowering, op, op.getNormal() ? "RANDOM_STANDARD_NORMAL" : "RANDOM_UNIFORM",
              lowering.narrowed(op.getShape()));
}

Values lowerMultinomial(Lowering& lowering, hub::MultinomialOp op) {
  return draw(lowering, op, "MULTINOMIAL", {op.getLogits(), lowering.reshape(lowering.narrowed(op.getCount()), {})});
}

} // namespace

void settleState(Lowering& lowering, mlir::ModuleOp module) {
  const Accesses accesses(module);
  std::vector<Operation*> stateful;
  module.walk([&](Operation* op) {
    if (mlir::isa<hub::RandomOp, hub::MultinomialOp>(op) || passes::isRecurrent(op)) stateful.push_back(op);
  });
  for (auto [number, op] : llvm::enumerate(stateful)) {
    if (passes::isRecurrent(op)) {
      if (!fitBuiltin(lowering, accesses, op)) {
        passes::lowerRecurrentLayer(op);
        continue;
      }
    } else {
      dropPosition(module, op);
    }
    op->setAttr(kNumberAttribute, lowering.ir.getI64IntegerAttr(static_cast<int64_t>(number)));
  }
  passes::removeDeadCode(module);
}

std::vector<Rule> recurrentRules() {
  return {rule<lowerLstm>(), rule<lowerRnn>(), rule<lowerSvdf>(), rule<lowerRandom>(), rule<lowerMultinomial>()};
}

} // namespace tensmith::exporter::lite
