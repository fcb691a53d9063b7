// Recurrent layers. One without a mask, whose activations the hub can name, is one hub op; any other is a loop.
#include "dialects/hub/RecurrentOps.h"
#include "dialects/hub/Scan.h"
#include "import/Layers.h"
#include "import/keras/Formulas.h"
#include "import/keras/Importer.h"
#include "import/keras/Table.h"

namespace tensmith::import::layers {
namespace {

using hub::Fn;
using mlir::Value;
using mlir::ValueRange;

/// How a cell runs over a sequence.
struct Course {
  /// [batch, time]; null if all steps count. A hidden step keeps the states.
  Value mask;
  bool reverse;
  /// Whether a hidden step gives zeros, and not the output before it.
  bool zeroHidden;
};

struct Run {
  /// Each output is at the position of its input, whichever way the steps go.
  Value sequence;
  Value last;
  Values states;
};

/// The weights and the step of a SimpleRNN, a GRU, an LSTM or a ConvLSTM.
class Cell {
public:
  /// `node` is that of the layer or of its cell.
  Cell(Node node, Value sequence) : node_(std::move(node)), sequence_(sequence) {
    const keras::Layer& layer = node_.layer();
    const llvm::StringRef kind = layer.kind;
    const llvm::StringRef prefix = kind.ends_with("Cell") ? "" : "cell/";
    if (!layer.weights.contains((prefix + "recurrent_kernel").str())) unsupported("its {} is custom", kind);
    gates_ = kind.contains("LSTM") ? 4 : (kind.starts_with("GRU") ? 3 : 1);
    spatialRank_ = layer.spatialRank();
    units_ = node_.intOption(spatialRank_ > 0 ? "filters" : "units");
    if (units_ < 1) fail("it must have units, but has {}", units_);
    if (hub::rankOf(sequence) != spatialRank_ + 3)
      fail("its input must have {} axes, but has the shape {}", spatialRank_ + 3, toString(hub::shapeOf(sequence)));
    readWeights(prefix);
    if (spatialRank_ > 0) convolveInputs();
    stateShape_.push_back(units_);
  }

  size_t stateCount() const { return gates_ == 4 ? 2 : 1; }
  /// Without the batch.
  ShapeRef stateShape() const { return stateShape_; }

  Run run(ValueRange states, const Course& course) {
    const llvm::StringRef activation = hubName("activation", "tanh");
    const llvm::StringRef gate = hubName("recurrent_activation", "sigmoid");
    if (course.mask || spatialRank_ > 0 || activation.empty() || gate.empty()) return loop(states, course);
    const mlir::Type element = hub::elementTypeOf(sequence_);
    const auto whole = [&]<class Op>(std::type_identity<Op>, const auto&... own) -> Run {
      const llvm::SmallVector<mlir::Type> elements(1 + stateCount(), element);
      const Values kernels = byGate(kernel_);
      const Values recurrent = byGate(recurrentKernel_);
      Op op = node_.makeAll<Op>(elements, sequence_, states[0], kernels, recurrent, byGate(bias_), activation,
                                /*time_major=*/false, course.reverse, /*asymmetric=*/false, own...);
      return {op.getSequence(), op.getLastState(), Values(op.getResults().drop_front())};
    };
    const Value none;
    if (gates_ == 1) return whole(std::type_identity<hub::RnnOp>(), none, ValueRange());
    if (gates_ == 3) return whole(std::type_identity<hub::GruOp>(), byGate(recurrentBias_), gate, resetsAfter());
    const llvm::APFloat noClip(0.0F);
    return whole(std::type_identity<hub::LstmOp>(), none, ValueRange(), states[1], ValueRange(), ValueRange(), none,
                 none, gate, noClip, noClip, mlir::ArrayAttr());
  }

private:
  bool resetsAfter() const { return gates_ == 3 && node_.option("reset_after").flag(); }

  void readWeights(llvm::StringRef prefix) {
    const int64_t width = gates_ * units_;
    Shape shape(spatialRank_ + 1, kFree);
    shape.push_back(width);
    kernel_ = node_.weight(prefix + "kernel", shape);
    shape[spatialRank_] = units_;
    recurrentKernel_ = node_.weight(prefix + "recurrent_kernel", shape);
    bias_ = node_.weight(prefix + "bias", resetsAfter() ? Shape{2, width} : Shape{width});
    if (!bias_ || !resetsAfter()) return;
    recurrentBias_ = node_.reshape(node_.sliceAxis(bias_, 0, 1, 2), width);
    bias_ = node_.reshape(node_.sliceAxis(bias_, 0, 0, 1), width);
  }

  /// Empty unless a recurrent op of the hub can name the activation.
  llvm::StringRef hubName(const char* option, llvm::StringRef fallback) const {
    const Object& given = node_.layer().config[option];
    const llvm::StringRef name = given.isDictionary() ? "" : given.textOr(fallback);
    return llvm::is_contained({"linear", "tanh", "sigmoid", "relu", "relu6"}, name) ? name : "";
  }

  /// The columns of `count` gates.
  Value columns(Value joined, int64_t first, int64_t count = 1) {
    return joined ? node_.sliceAxis(joined, hub::rankOf(joined) - 1, first * units_, (first + count) * units_) : joined;
  }

  /// As the hub's ops take weights and biases.
  Values byGate(Value joined) {
    Values parts;
    for (int64_t gate = 0; joined && gate < gates_; ++gate) {
      const Value part = columns(joined, gate);
      parts.push_back(hub::rankOf(part) == 2 ? node_.transpose(part, {1, 0}) : part);
    }
    return parts;
  }

  void convolveInputs() {
    const hub::WindowOptions window = convolutionWindow(node_, hub::shapeOf(kernel_).drop_back(2));
    const Value sums = node_.conv(foldTime(node_, sequence_), toFilter(node_, kernel_), bias_, window);
    stateShape_ = Shape(hub::spatial(hub::shapeOf(sums)));
    if (!isStatic(stateShape_)) unsupported("the size of its frames is free");
    inputSums_ = unfoldTime(node_, sums, sequence_);
  }

  /// What the state adds to `count` gates.
  Value recall(Value state, int64_t first, int64_t count) {
    if (spatialRank_ > 0)
      return node_.conv(state, toFilter(node_, recurrentKernel_), {}, {.padding = hub::Padding::Same});
    return node_.affine(state, columns(recurrentKernel_, first, count), columns(recurrentBias_, first, count));
  }

  Value squash(Value sums) { return activate(node_, sums, "activation", "tanh"); }
  Value gate(Value sums) { return activate(node_, sums, "recurrent_activation", "sigmoid"); }

  Values gruStep(Value input, Value state) {
    const Value recalled = recall(state, 0, resetsAfter() ? 3 : 2);
    const Value update = gate(node_.plus(columns(input, 0), columns(recalled, 0)));
    const Value reset = gate(node_.plus(columns(input, 1), columns(recalled, 1)));
    const Value memory =
        resetsAfter() ? node_.times(reset, columns(recalled, 2)) : recall(node_.times(reset, state), 2, 1);
    const Value candidate = squash(node_.plus(columns(input, 2), memory));
    const Value kept = node_.times(update, state);
    return {node_.plus(kept, node_.times(node_.map(Fn::Sub, {node_.scalarLike(update, 1), update}), candidate))};
  }

  /// From what the input adds to the gates, and the states, to the next states.
  Values step(Value input, ValueRange states) {
    if (gates_ == 3) return gruStep(input, states[0]);
    const Value sums = node_.plus(input, recall(states[0], 0, gates_));
    if (gates_ == 1) return {squash(sums)};
    const Value kept = node_.times(gate(columns(sums, 1)), states[1]);
    const Value opened = gate(columns(sums, 0));
    const Value cell = node_.plus(kept, node_.times(opened, squash(columns(sums, 2))));
    const Value shown = gate(columns(sums, 3));
    return {node_.times(shown, squash(cell)), cell};
  }

  /// `value` with its axes from `first` on replaced by `tail`.
  Value withTail(Value value, size_t first, ShapeRef tail) {
    Sizes shape = dimensionsOf(node_, value);
    shape.truncate(first);
    llvm::append_range(shape, tail);
    return reshapeTo(node_, value, shape);
  }

  /// The loop carries matrices. A mask rides as one more column of the sequence, and the output as one more state.
  Run loop(ValueRange initial, const Course& course) {
    const int64_t width = elementCount(stateShape_);
    Shape sumShape = stateShape_;
    sumShape.back() *= gates_;
    Value sums = withTail(inputSums_ ? inputSums_ : node_.affine(sequence_, kernel_, bias_), 2, width * gates_);
    Values carried = llvm::map_to_vector(initial, [&](Value state) { return withTail(state, 1, width); });
    if (course.mask) {
      sums = node_.concat({sums, node_.cast(withTail(course.mask, 2, 1), hub::dtypeOf(sums))}, 2);
      carried.insert(carried.begin(), broadcastLike(node_, node_.scalarLike(sums, 0), carried[0]));
    }
    const auto turn = [&](Value row, ValueRange now) {
      const ValueRange states = now.take_back(stateCount());
      const Value input = withTail(sliceAlong(node_, row, 1, 0, width * gates_), 1, sumShape);
      Values next =
          step(input, llvm::map_to_vector(states, [&](Value state) { return withTail(state, 1, stateShape_); }));
      for (Value& state : next) state = withTail(state, 1, width);
      if (!course.mask) return next;
      const Value counts = node_.apply(Fn::NotEqual, sliceAlong(node_, row, 1, width * gates_, kPastEnd), 0);
      next.insert(next.begin(), Value(next.front()));
      for (auto [position, state, before] : llvm::enumerate(next, now))
        state = position == 0 && course.zeroHidden ? node_.where(counts, state, 0)
                                                   : node_.map(Fn::Select, {counts, state, before});
      return next;
    };
    Values results = hub::scan(node_, sums, carried, {.reverse = course.reverse, .collects = true}, turn);
    for (auto [position, result] : llvm::enumerate(results))
      result = withTail(result, position == 0 ? 2 : 1, stateShape_);
    return {results[0], results[1], Values(ValueRange(results).take_back(stateCount()))};
  }

  Node node_;
  Value sequence_;
  int64_t gates_, spatialRank_, units_;
  Shape stateShape_;
  /// The gates lie side by side along the last axis.
  Value kernel_, recurrentKernel_, bias_, recurrentBias_;
  /// Null unless the cell convolves.
  Value inputSums_;
};

/// One direction of a recurrent layer, whose tensors are batch-major and channels-last.
class Direction {
public:
  /// `initial` holds a tensor for each state of each cell, or nothing.
  Direction(Node node, ValueRange initial) : node_(std::move(node)), initial_(initial) {}

  /// A stack of cells is a stack of layers, since no cell reads one above it.
  Run run(Value sequence, const Course& course) {
    const keras::Layer& layer = node_.layer();
    std::vector<const keras::Layer*> cells{layer.kind == "RNN" && !layer.custom ? layer.layers[0].get() : &layer};
    if (const keras::Layer* stack = cells[0]; stack->kind == "StackedRNNCells" && !stack->layers.empty()) {
      if (stack->config["reverse_state_order"].flag()) unsupported("its states are in reverse order");
      cells.clear();
      for (const keras::LayerRef& cell : stack->layers) cells.push_back(cell.get());
    }
    Run whole{sequence};
    for (const keras::Layer* description : cells) {
      Cell cell(node_.inside(*description), whole.sequence);
      Values states;
      while (states.size() < cell.stateCount())
        states.push_back(startOf(whole.states.size() + states.size(), sequence, cell.stateShape()));
      const Run part = cell.run(states, course);
      whole.sequence = part.sequence;
      whole.last = part.last;
      whole.states.append(part.states);
    }
    if (initial_.size() > whole.states.size())
      fail("it has {} states, but is given {}", whole.states.size(), initial_.size());
    if (isStateful())
      for (auto [index, state] : llvm::enumerate(whole.states)) node_.importer().assignState(node_, index, state);
    return whole;
  }

private:
  bool isStateful() const { return node_.option("stateful").flag(); }

  Value startOf(size_t index, Value sequence, ShapeRef tail) {
    if (!initial_.empty() && index >= initial_.size()) fail("it is given only {} of its states", initial_.size());
    Sizes sizes{dimensionsOf(node_, sequence).front()};
    llvm::append_range(sizes, tail);
    const Shape shape = llvm::map_to_vector<6>(sizes, std::mem_fn(&Size::number));
    if (!initial_.empty() && (hub::rankOf(initial_[index]) < 1 || hub::shapeOf(initial_[index]).drop_front() != tail))
      fail("its state {} must have the shape {}, but has {}", index, toString(shape),
           toString(hub::shapeOf(initial_[index])));
    if (!isStateful())
      return initial_.empty() ? broadcastTo(node_, node_.scalarLike(sequence, 0), sizes) : initial_[index];
    if (!isStatic(shape)) unsupported("it is stateful, but its batch is free");
    const Value kept = node_.importer().readState(node_, index, shape);
    if (initial_.empty()) return kept;
    // Keras 2 takes the given states only until it has some of its own.
    if (node_.isKeras2()) unsupported("it is stateful, and is also given a state");
    return initial_[index];
  }

  Node node_;
  ValueRange initial_;
};

/// The arguments and results of a recurrent layer, between its layout and that of a Direction.
class Sequences {
public:
  /// `layer` has the options.
  Sequences(Node& node, Node layer) : node_(node), layer_(std::move(layer)) {
    const Flows inputs = node.inputs();
    if (!node.option("constants").isNone() || node.intOption("num_constants", 0) != 0) unsupported("it has constants");
    if (hub::rankOf(inputs[0].value) < 3)
      fail("its input must have 3 axes or more, but has the shape {}", toString(hub::shapeOf(inputs[0].value)));
    sequence = swapTime(moveChannels(node.asFloat(inputs[0].value), 2, true));
    mask = node.maskAt(2);
    if (flag("return_sequences") && !node.since(kSequencesDropMasks)) outputMask_ = mask ? mask : inputs[0].mask;
    if (mask && hub::rankOf(mask) < 2) fail("its mask has the shape {}", toString(hub::shapeOf(mask)));
    if (mask) mask = swapTime(mask);
    for (const Flow& state : llvm::drop_begin(inputs)) initial.push_back(state.value);
    if (const Object& states = node.argument(1, {"initial_state"}); !states.isNone() && initial.empty())
      for (const Object* state : states.leaves()) initial.push_back(node.tensorOf(*state));
    for (Value& state : initial) state = moveChannels(node.asFloat(state), 1, true);
  }

  bool flag(const char* name) const { return layer_.option(name).flag(); }

  /// Keras leaves the outputs of a layer that goes backwards in the order of its steps.
  Value outputOf(const Run& run) {
    if (!flag("return_sequences")) return moveChannels(run.last, 1, false);
    return moveChannels(swapTime(flag("go_backwards") ? reverse(node_, run.sequence, 1) : run.sequence), 2, false);
  }

  void finish(ValueRange outputs, ValueRange states) {
    for (const Value output : outputs) node_.results.push_back({output, outputMask_});
    if (flag("return_state"))
      for (const Value state : states) node_.results.push_back({moveChannels(state, 1, false)});
  }

  Value sequence, mask;
  Values initial;

private:
  Value swapTime(Value value) const { return flag("time_major") ? moveAxis(node_, value, 0, 1) : value; }

  Value moveChannels(Value value, int64_t first, bool toLast) const {
    const int64_t last = hub::rankOf(value) - 1;
    if (!layer_.isChannelsFirst() || last < first) return value;
    return toLast ? moveAxis(node_, value, first, last) : moveAxis(node_, value, last, first);
  }

  Node& node_;
  Node layer_;
  Value outputMask_;
};

void importRecurrent(Node& node) {
  Sequences data(node, node);
  const Course course{data.mask, data.flag("go_backwards"), data.flag("zero_output_for_mask")};
  const Run run = Direction(node, data.initial).run(data.sequence, course);
  data.finish(data.outputOf(run), run.states);
}

void importBidirectional(Node& node) {
  const Node first = node.inside(*node.layer().layers[0]);
  Sequences data(node, first);
  const size_t half = data.initial.size() / 2;
  Course course{data.mask, data.flag("go_backwards"), data.flag("return_sequences")};
  Run forward = Direction(first, ValueRange(data.initial).take_front(half)).run(data.sequence, course);
  course.reverse = !course.reverse;
  const Run backward =
      Direction(node.inside(*node.layer().layers[1], "backward"), ValueRange(data.initial).drop_front(half))
          .run(data.sequence, course);
  Values outputs{data.outputOf(forward), data.outputOf(backward)};
  const llvm::StringRef mode = node.option("merge_mode").textOr("");
  if (mode == "concat")
    outputs = {node.concat(outputs, hub::rankOf(outputs[0]) - 1)};
  else if (mode == "sum" || mode == "mul")
    outputs = {node.map(mode == "sum" ? Fn::Add : Fn::Mul, outputs)};
  else if (mode == "ave")
    outputs = {node.apply(Fn::Mul, node.map(Fn::Add, outputs), 0.5)};
  else if (!mode.empty())
    node.option("merge_mode").reject("'concat', 'sum', 'mul', 'ave' or null");
  forward.states.append(backward.states);
  data.finish(outputs, forward.states);
}

constexpr LayerRow kRows[] = {
    {"Bidirectional", importBidirectional},
    {"ConvLSTMND GRU LSTM RNN SimpleRNN", importRecurrent},
};

} // namespace

Family recurrentLayers() { return kRows; }

} // namespace tensmith::import::layers
