// Finds recurrent layers in counted loops. Each gate is read as a sum of products and biases, so it does not matter in
// which order a body adds them, or whether it multiplies gate by gate or splits one product.
#include "dialects/hub/Activations.h"
#include "dialects/hub/Constants.h"
#include "dialects/hub/RecurrentOps.h"
#include "dialects/hub/Types.h"
#include "passes/Rewrite.h"
#include "passes/recurrent/Gates.h"
#include "passes/recurrent/Loops.h"
#include "passes/recurrent/Recurrent.h"

#include <array>

namespace tensmith::passes {
namespace {

using hub::Fn;
using mlir::Value;

/// The rows of weights or of a bias, from `first` on, that belong to a gate.
struct Rows {
  Value tensor;
  int64_t first;
};

struct Product {
  hub::DenseOp dense;
  int64_t first;

  Value input() const { return hub::DenseOp(dense).getInput(); }
  Rows weights() const { return {hub::DenseOp(dense).getWeights(), first}; }
};

/// The terms of a [batch, units] sum.
struct Sum {
  /// With one step of a sequence, and with anything else.
  llvm::SmallVector<Product, 1> ofInput, ofState;
  llvm::SmallVector<Rows> biases;
  Values others;
};

struct Gate {
  Product ofInput, ofState;
  llvm::SmallVector<Rows> biases, recurrentBiases;
};

enum class Kind : uint8_t { Rnn, Gru, Lstm };

struct Layer {
  Kind kind;
  /// In the order of the op.
  llvm::SmallVector<Gate> gates;
  llvm::StringRef activation, gateActivation;
  /// The carried values: the state, and an LSTM's cell.
  llvm::SmallVector<unsigned> carried;
  bool resetAfter = false;
};

/// The operands of a commutative function, in both orders; none if `value` is something else.
llvm::SmallVector<std::pair<Value, Value>, 2> either(Fn fn, Value value) {
  auto map = value.getDefiningOp<hub::MapOp>();
  if (!map || map.getFn() != fn) return {};
  return {{map.getInputs()[0], map.getInputs()[1]}, {map.getInputs()[1], map.getInputs()[0]}};
}

/// x, if `value` is x * factor.
Value cofactor(Value value, Value factor) {
  for (const auto& [a, b] : either(Fn::Mul, value))
    if (b == factor) return a;
  return {};
}

/// x, if `value` is x - subtrahend.
Value minuend(Value value, Value subtrahend) {
  const auto orders = either(Fn::Sub, value);
  return !orders.empty() && orders[0].second == subtrahend ? orders[0].first : Value();
}

bool isOne(Value value) {
  const Tensor tensor = hub::constantOf(value);
  return tensor && tensor.count() == 1 && tensor.realAt(0) == 1;
}

/// The z and n of z * h + (1 - z) * n, or of n + z * (h - n).
std::optional<std::pair<Value, Value>> blendOf(Value value, Value h) {
  for (const auto& [first, second] : either(Fn::Add, value)) {
    const Value z = cofactor(first, h);
    for (const auto& [a, b] : either(Fn::Mul, second)) {
      if (z && isOne(minuend(a, z))) return std::pair(z, b);
      if (minuend(b, first) == h) return std::pair(a, first);
    }
  }
  return std::nullopt;
}

/// Reads the body of a loop as a layer whose state is one of the carried values.
class Matcher {
public:
  Matcher(const CountedLoop& loop, unsigned state)
      : loop_(loop), index_(state), state_(loop.body().getArgument(state)), next_(loop.next(state)) {}

  std::optional<Layer> match() const {
    if (!isMatrix(state_) || next_.getType() != state_.getType()) return std::nullopt;
    if (std::optional<Layer> layer = lstm()) return layer;
    if (std::optional<Layer> layer = gru()) return layer;
    const llvm::StringRef activation = hub::activationOf(next_).name;
    if (const std::optional<Gate> only = gate(next_, activation))
      return Layer{Kind::Rnn, {*only}, activation, "", {index_}};
    return std::nullopt;
  }

private:
  /// No gate has nearly this many ops in its sum.
  static constexpr int kMaxOps = 32;

  static bool isMatrix(Value value) {
    return hub::hasRank(value) && hub::rankOf(value) == 2 && hub::shapeOf(value).back() != kFree &&
           isFloat(hub::dtypeOf(value));
  }

  std::optional<Layer> lstm() const {
    for (const auto& [output, squashed] : either(Fn::Mul, next_)) {
      const auto [activation, nextCell] = hub::activationOf(squashed);
      const llvm::StringRef gating = hub::activationOf(output).name;
      for (unsigned index = 0; index < loop_.body().getNumArguments(); ++index) {
        const Value cell = loop_.body().getArgument(index);
        if (loop_.next(index) != nextCell || cell.getType() != state_.getType()) continue;
        for (const auto& [kept, added] : either(Fn::Add, nextCell)) {
          for (const auto& [input, candidate] : either(Fn::Mul, added)) {
            const std::optional<Gate> i = gate(input, gating), f = gate(cofactor(kept, cell), gating),
                                      g = gate(candidate, activation), o = gate(output, gating);
            if (i && f && g && o) return Layer{Kind::Lstm, {*i, *f, *g, *o}, activation, gating, {index_, index}};
          }
        }
      }
    }
    return std::nullopt;
  }

  std::optional<Layer> gru() const {
    const auto blend = blendOf(next_, state_);
    if (!blend) return std::nullopt;
    const llvm::StringRef gating = hub::activationOf(blend->first).name;
    const auto [activation, candidate] = hub::activationOf(blend->second);
    const std::optional<Gate> z = gate(blend->first, gating);
    const std::optional<Sum> n = sumOf(candidate);
    if (!z || !n || n->ofInput.size() != 1 || n->ofState.size() + n->others.size() != 1) return std::nullopt;
    if (n->others.empty()) {
      const std::optional<Gate> r = gate(cofactor(n->ofState[0].input(), state_), gating);
      if (!r) return std::nullopt;
      return Layer{Kind::Gru, {*z, *r, {n->ofInput[0], n->ofState[0], n->biases}}, activation, gating, {index_}};
    }
    for (const auto& [reset, recalled] : either(Fn::Mul, n->others[0])) {
      const std::optional<Gate> r = gate(reset, gating);
      const std::optional<Sum> inner = sumOf(recalled);
      if (!r || !inner || !inner->ofInput.empty() || !recursOnly(*inner)) continue;
      const Gate last{n->ofInput[0], inner->ofState[0], n->biases, inner->biases};
      return Layer{Kind::Gru, {*z, *r, last}, activation, gating, {index_}, true};
    }
    return std::nullopt;
  }

  /// activation(W x + R h + biases)
  std::optional<Gate> gate(Value value, llvm::StringRef activation) const {
    if (!value || hub::activationOf(value).name != activation) return std::nullopt;
    const std::optional<Sum> sum = sumOf(hub::activationOf(value).input);
    if (!sum || sum->ofInput.size() != 1 || !recursOnly(*sum)) return std::nullopt;
    return Gate{sum->ofInput[0], sum->ofState[0], sum->biases};
  }

  bool recursOnly(const Sum& sum) const {
    return sum.others.empty() && sum.ofState.size() == 1 && sum.ofState[0].input() == state_;
  }

  std::optional<Sum> sumOf(Value value) const {
    Sum sum;
    int budget = kMaxOps;
    return value.getType() == state_.getType() && collect(value, 0, sum, budget) ? std::optional(sum) : std::nullopt;
  }

  /// Adds to `sum` the columns of `value` from `first` on.
  bool collect(Value value, int64_t first, Sum& sum, int& budget) const {
    if (--budget < 0 || !hub::hasRank(value) || hub::rankOf(value) == 0) return false;
    const int64_t columns = hub::shapeOf(value).back();
    if (loop_.isInvariant(value)) {
      sum.biases.push_back({value, first});
      return hub::hasStaticShape(value) && elementCount(hub::shapeOf(value)) == columns && isFloat(hub::dtypeOf(value));
    }
    if (!isMatrix(value) || hub::shapeOf(value).front() != hub::shapeOf(state_).front()) return false;
    if (const auto orders = either(Fn::Add, value); !orders.empty()) {
      return llvm::all_of(std::array{orders[0].first, orders[0].second}, [&](Value term) {
        return collect(term, first, sum, budget) && hub::shapeOf(term).back() == columns;
      });
    }
    if (auto slice = value.getDefiningOp<hub::SliceOp>()) {
      const Tensor begin = hub::constantOf(slice.getBegin());
      if (!begin || !isMatrix(slice.getInput()) || slice.getStrides() != ShapeRef{1, 1}) return false;
      const Tensor end = hub::constantOf(slice.getEnd());
      const bool takesAllRows = begin.integerAt(0) == 0 && end && end.integerAt(0) >= INT32_MAX;
      if (!hub::hasStaticShape(value) && !takesAllRows) return false;
      const int64_t start = hub::resolveSlice(hub::shapeOf(slice.getInput())[1], begin.integerAt(1), 0, 1).start;
      return collect(slice.getInput(), first + start, sum, budget);
    }
    if (auto dense = value.getDefiningOp<hub::DenseOp>()) {
      if (!isMatrix(dense.getInput()) || !loop_.isInvariant(dense.getWeights())) return false;
      if (hub::isQuantized(dense.getWeights()) && sizeOf(hub::dtypeOf(dense.getWeights())) != 1) return false;
      (loop_.stepReadBy(dense.getInput()) ? sum.ofInput : sum.ofState).push_back({dense, first});
      return hub::hasStaticShape(dense.getWeights()) &&
             (!dense.getBias() || collect(dense.getBias(), first, sum, budget));
    }
    sum.others.push_back(value);
    return value.getType() == state_.getType();
  }

  const CountedLoop& loop_;
  unsigned index_;
  Value state_, next_;
};

/// Puts a layer's op in the place of its loop.
class Rewriter {
public:
  Rewriter(const CountedLoop& loop, const Layer& layer)
      : loop_(loop), layer_(layer), builder_(loop.op()), state_(loop.op()->getOperand(layer.carried[0])) {}

  bool rewrite() {
    if (!gatesAgree()) return false;
    // The ops that are made here stay dead if a result turns out to have no place among them.
    mlir::Operation* op = build();
    Values replacements;
    for (const mlir::OpResult result : loop_.op().getResults()) {
      replacements.push_back(result.use_empty() ? Value(result) : replacementOf(result.getResultNumber(), op));
      if (!replacements.back()) return false;
    }
    for (auto [result, replacement] : llvm::zip(loop_.op().getResults(), replacements))
      if (replacement != result) result.replaceAllUsesWith(replacement);
    loop_.op().erase();
    return true;
  }

private:
  /// Whether the gates read one [batch, features] step, and their weights are of one kind.
  bool gatesAgree() {
    const Gate& lead = layer_.gates.front();
    const auto alike = [&](Product a, Product b) {
      const bool hybrid = hub::isQuantized(a.dense.getWeights());
      if (hybrid && asymmetric_.value_or(a.dense.getAsymmetric()) != a.dense.getAsymmetric()) return false;
      if (hybrid) asymmetric_ = a.dense.getAsymmetric();
      return hub::dtypeOf(a.dense.getWeights()) == hub::dtypeOf(b.dense.getWeights());
    };
    for (const Gate& gate : layer_.gates)
      if (gate.ofInput.input() != lead.ofInput.input() || !alike(gate.ofInput, lead.ofInput) ||
          !alike(gate.ofState, lead.ofState))
        return false;
    const std::optional<StepRead> read = loop_.stepReadBy(lead.ofInput.input());
    if (!read) return false;
    read_ = *read;
    const ShapeRef sequence = hub::shapeOf(read_.sequence);
    return sequence.size() == 3 && read_.axis < 2 && sequence[1 - read_.axis] == hub::shapeOf(state_).front() &&
           sequence.back() == hub::shapeOf(lead.ofInput.input()).back() &&
           state_.getType() == loop_.next(layer_.carried[0]).getType();
  }

  int64_t units() const { return hub::shapeOf(state_).back(); }

  Values weights(Product Gate::* product) {
    return llvm::map_to_vector(layer_.gates, [&](const Gate& gate) {
      const Rows rows = (gate.*product).weights();
      return rowsOf(builder_, rows.tensor, rows.first, units());
    });
  }

  Values biases(llvm::SmallVector<Rows> Gate::* terms) {
    if (llvm::all_of(layer_.gates, [&](const Gate& gate) { return (gate.*terms).empty(); })) return {};
    return llvm::map_to_vector(layer_.gates, [&](const Gate& gate) {
      Value total = builder_.constant(Tensor(hub::dtypeOf(state_), units()));
      for (const Rows& term : gate.*terms)
        total =
            builder_.map(Fn::Add, {total, rowsOf(builder_, builder_.reshape(term.tensor, kFree), term.first, units())});
      return total;
    });
  }

  mlir::Operation* build() {
    Value input = builder_.sliceAxis(read_.sequence, read_.axis, read_.first, read_.first + loop_.trips());
    if (read_.axis == 1) input = builder_.transpose(input, {1, 0, 2});
    const Values w = weights(&Gate::ofInput), r = weights(&Gate::ofState), b = biases(&Gate::biases);
    const mlir::Type state = state_.getType();
    const mlir::Type sequence =
        mlir::RankedTensorType::get({loop_.trips(), hub::shapeOf(state_)[0], units()}, hub::elementTypeOf(state_));
    const bool asymmetric = asymmetric_.value_or(false);
    const mlir::ValueRange none;
    mlir::OpBuilder& ir = builder_.ir;
    if (layer_.kind == Kind::Rnn)
      return hub::RnnOp::create(ir, builder_.location, sequence, state, input, state_, w, r, b, layer_.activation,
                                /*time_major=*/true, /*reverse=*/false, asymmetric, Value(), none);
    if (layer_.kind == Kind::Gru)
      return hub::GruOp::create(ir, builder_.location, sequence, state, input, state_, w, r, b, layer_.activation,
                                /*time_major=*/true, /*reverse=*/false, asymmetric, biases(&Gate::recurrentBiases),
                                layer_.gateActivation, layer_.resetAfter);
    return hub::LstmOp::create(ir, builder_.location, sequence, state, state, input, state_, w, r, b, layer_.activation,
                               /*time_major=*/true, /*reverse=*/false, asymmetric, Value(), none,
                               loop_.op()->getOperand(layer_.carried[1]), none, none, Value(), Value(),
                               layer_.gateActivation, llvm::APFloat(0.0F), llvm::APFloat(0.0F), nullptr);
  }

  /// The last value of carried value `index`, from the results of `op`; null if they do not tell it.
  Value replacementOf(unsigned index, mlir::Operation* op) {
    const Value carried = loop_.body().getArgument(index);
    Value next = loop_.next(index);
    if (!isStaticButForBatch(next)) return {};
    const ShapeRef shape = hub::shapeOf(next);
    if (const std::optional<int64_t> first = loop_.firstOf({carried}))
      return builder_.constant(Tensor::ofIntegers(hub::dtypeOf(next), shape, *first + loop_.trips()));
    if (auto write = next.getDefiningOp<hub::UpdateSliceOp>()) {
      if (write.getUpdate().getType() != next.getType())
        return write.getInput() == carried && collectsStates(write, op) ? op->getResult(0) : Value();
      next = write.getUpdate();
    }
    for (const auto [position, state] : llvm::enumerate(layer_.carried))
      if (withoutReshapes(next) == loop_.next(state)) return builder_.reshape(op->getResult(1 + position), shape);
    return {};
  }

  /// Whether each turn writes the new state to the next row of a list, which they fill.
  bool collectsStates(hub::UpdateSliceOp write, mlir::Operation* op) const {
    const llvm::SmallVector<Position> start = positionsIn(write.getStart());
    const Value state = loop_.next(layer_.carried[0]);
    return write.getType() == op->getResult(0).getType() && withoutReshapes(write.getUpdate()) == state &&
           hub::hasRank(write.getUpdate()) && hub::shapeOf(write.getUpdate()).drop_front() == hub::shapeOf(state) &&
           !start.empty() && loop_.firstOf(start[0]) == 0;
  }

  const CountedLoop& loop_;
  const Layer& layer_;
  hub::Builder builder_;
  Value state_;
  StepRead read_{};
  std::optional<bool> asymmetric_;
};

} // namespace

void recognizeRecurrent(mlir::ModuleOp module, const Options& /*options*/) {
  for (const CountedLoop& loop : countedLoops(module)) {
    if (!mlir::isMemoryEffectFree(loop.op())) continue;
    for (unsigned state = 0; state < loop.body().getNumArguments(); ++state) {
      const std::optional<Layer> layer = Matcher(loop, state).match();
      if (layer && Rewriter(loop, *layer).rewrite()) break;
    }
  }
}

} // namespace tensmith::passes
