// Recurrent layers over floats. Sums are taken in TFLite's order: the bias, the inputs, the state, the peephole.
#include "dialects/hub/Activations.h"
#include "dialects/hub/Types.h"
#include "passes/recurrent/Gates.h"
#include "passes/recurrent/Layers.h"

namespace tensmith::passes {
namespace {

using hub::Fn;
using mlir::Value;
using mlir::ValueRange;

/// Arithmetic in the float type of one layer.
class Arithmetic {
public:
  Arithmetic(hub::Builder& builder, Value input, bool asymmetric)
      : builder_(builder), type_(hub::dtypeOf(input)), asymmetric_(asymmetric) {}

  Value add(Value a, Value b) const { return b ? builder_.map(Fn::Add, {a, b}) : a; }
  Value mul(Value a, Value b) const { return builder_.map(Fn::Mul, {a, b}); }
  Value oneMinus(Value value) const { return builder_.map(Fn::Sub, {builder_.real(1, type_), value}); }

  Value product(Value input, Value weights, Value bias = {}) const {
    return builder_.make<hub::DenseOp>(builder_.type(type_), input, weights, bias, /*input_zero_point=*/0,
                                       asymmetric_ && hub::isQuantized(weights));
  }

  /// Weights that are used element by element, which the dynamic-range form only stores as integers.
  Value real(Value weights) const {
    if (!weights || !hub::isQuantized(weights)) return weights;
    return builder_.map(Fn::Dequantize, joinGates(builder_, weights), builder_.type(type_));
  }

  Value clip(Value value, const llvm::APFloat& bound) const {
    const double limit = bound.convertToFloat();
    return limit > 0 ? builder_.map(Fn::Clamp, {value, builder_.real(-limit, type_), builder_.real(limit, type_)})
                     : value;
  }

  /// Gives each row a mean of 0 and a variance of 1.
  Value normalize(Value rows) const {
    const auto mean = [&](Value terms) { return builder_.reduce(hub::Reduce::Mean, terms, 1, /*keepDims=*/true); };
    const Value centred = builder_.map(Fn::Sub, {rows, mean(rows)});
    const Value variance = mean(builder_.map(Fn::Square, centred));
    return mul(centred, builder_.map(Fn::Rsqrt, add(variance, builder_.real(1e-8, type_))));
  }

  /// What the inputs add to all gates in all steps.
  template <class Op>
  Value inputSums(Op op, ValueRange biases) const {
    const Value sums = product(op.getInput(), joinGates(builder_, op.getInputWeights()), joinGates(builder_, biases));
    if constexpr (requires { op.getAuxInput(); })
      if (op.getAuxInput()) return add(sums, product(op.getAuxInput(), joinGates(builder_, op.getAuxWeights())));
    return sums;
  }

private:
  hub::Builder& builder_;
  DType type_;
  bool asymmetric_;
};

class Lstm : Arithmetic, LstmLayout {
public:
  Lstm(hub::Builder& builder, hub::LstmOp op)
      : Arithmetic(builder, op.getInput(), op.getAsymmetric()), LstmLayout(op), builder_(builder), op_(op),
        projection_(op.getProjection() ? joinGates(builder, op.getProjection()) : Value()) {
    for (Value& peephole : peepholes) peephole = real(peephole);
    if (hub::rankOf(op.getRecurrentWeights().front()) == 2)
      recurrent_ = joinGates(builder, op.getRecurrentWeights());
    else
      for (const Value diagonal : op.getRecurrentWeights()) diagonals_.push_back(real(diagonal));
  }

  Values expand() {
    const Value inputs = inputSums(op_, op_.getNormWeights().empty() ? op_.getBiases() : ValueRange());
    return scan(builder_, inputs, {op_.getState(), op_.getCell()}, scanOptionsOf(op_),
                [&](Value input, ValueRange states) { return step(input, states[0], states[1]); });
  }

private:
  Values step(Value input, Value state, Value cell) {
    const Value sums = recurrent_ ? add(input, product(state, recurrent_)) : input;
    const auto gate = [&](int64_t index, Value seenCell) {
      Value sum = gateOf(builder_, sums, index, units);
      if (!recurrent_) sum = add(sum, mul(state, diagonals_[index]));
      if (peepholes[index]) sum = add(sum, mul(seenCell, peepholes[index]));
      if (!op_.getNormWeights().empty())
        sum = add(mul(normalize(sum), op_.getNormWeights()[index]),
                  op_.getBiases().empty() ? Value() : op_.getBiases()[index]);
      return hub::activate(builder_, index == candidate ? op_.getActivation() : op_.getGateActivation(), sum);
    };
    const Value f = gate(forget, cell);
    const Value i = coupled ? oneMinus(f) : gate(0, cell);
    const Value kept = mul(f, cell);
    const Value nextCell = clip(add(kept, mul(i, gate(candidate, cell))), op_.getCellClip());
    const Value o = gate(output, nextCell);
    const Value hidden = mul(o, hub::activate(builder_, op_.getActivation(), nextCell));
    if (!projection_) return {hidden, nextCell};
    return {clip(product(hidden, projection_, op_.getProjectionBias()), op_.getProjectionClip()), nextCell};
  }

  hub::Builder& builder_;
  hub::LstmOp op_;
  Value projection_;
  /// Null if the recurrent weights are diagonal.
  Value recurrent_;
  Values diagonals_;
};

} // namespace

Values expandFloat(hub::Builder& builder, hub::RnnOp op) {
  const Arithmetic math(builder, op.getInput(), op.getAsymmetric());
  const Value recurrent = joinGates(builder, op.getRecurrentWeights());
  const auto step = [&](Value input, ValueRange states) -> Values {
    return {hub::activate(builder, op.getActivation(), math.add(input, math.product(states[0], recurrent)))};
  };
  return scan(builder, math.inputSums(op, op.getBiases()), op.getState(), scanOptionsOf(op), step);
}

Values expandFloat(hub::Builder& builder, hub::GruOp op) {
  const Arithmetic math(builder, op.getInput(), op.getAsymmetric());
  const int64_t units = hub::shapeOf(op.getState()).back();
  // The gates whose product is with the state as it is; the candidate may need it reset first.
  const size_t direct = op.getResetAfter() ? 3 : 2;
  const ValueRange weights = op.getRecurrentWeights();
  const ValueRange biases = op.getRecurrentBiases();
  const Value directWeights = joinGates(builder, weights.take_front(direct));
  const Value directBias = joinGates(builder, biases.take_front(direct));
  const Value resetWeights = joinGates(builder, weights.drop_front(direct));
  const Value resetBias = biases.empty() ? Value() : biases.back();

  const auto step = [&](Value input, ValueRange states) -> Values {
    const Value h = states[0];
    const Value recalled = math.product(h, directWeights, directBias);
    const auto part = [&](Value sums, int64_t index) { return gateOf(builder, sums, index, units); };
    const auto gate = [&](int64_t index) {
      const Value ofInput = part(input, index);
      return hub::activate(builder, op.getGateActivation(), math.add(ofInput, part(recalled, index)));
    };
    const Value z = gate(0);
    const Value r = gate(1);
    const Value reset =
        resetWeights ? math.product(math.mul(r, h), resetWeights, resetBias) : math.mul(r, part(recalled, 2));
    const Value n = hub::activate(builder, op.getActivation(), math.add(part(input, 2), reset));
    const Value kept = math.mul(z, h);
    return {math.add(kept, math.mul(math.oneMinus(z), n))};
  };
  return scan(builder, math.inputSums(op, op.getBiases()), op.getState(), scanOptionsOf(op), step);
}

Values expandFloat(hub::Builder& builder, hub::LstmOp op) { return Lstm(builder, op).expand(); }

Values expandFloat(hub::Builder& builder, hub::LstmCellOp op) {
  const Arithmetic math(builder, op.getInput(), /*asymmetric=*/false);
  const Value joined = builder.concat({op.getInput(), op.getState()}, 1);
  const Value sums = math.product(joined, op.getWeights(), op.getBias());
  const auto gate = [&](Fn activation, int64_t index) {
    return builder.map(activation, gateOf(builder, sums, index, hub::shapeOf(op.getCell()).back()));
  };
  const Value i = gate(Fn::Logistic, 0);
  const Value added = math.mul(i, gate(Fn::Tanh, 1));
  const Value cell = math.add(added, math.mul(gate(Fn::Logistic, 2), op.getCell()));
  const Value o = gate(Fn::Logistic, 3);
  return {math.mul(o, builder.map(Fn::Tanh, cell)), cell, joined, sums};
}

Values expandFloat(hub::Builder& builder, hub::SvdfOp op) {
  const Arithmetic math(builder, op.getInput(), op.getAsymmetric());
  const Value latest = math.product(op.getInput(), joinGates(builder, op.getFeatureWeights()));
  const Value history = advanceHistory(builder, op, op.getState(), latest);
  const Value sums = math.add(filterHistory(builder, op, history, math.real(op.getTimeWeights())), op.getBias());
  return {hub::activate(builder, op.getActivation(), sums),
          builder.reshape(history, {kFree, hub::shapeOf(op.getState()).back()})};
}

} // namespace tensmith::passes
