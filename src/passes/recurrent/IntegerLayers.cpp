// TFLite's integer LSTM and SVDF, step for step as its reference kernels compute them. A rounding error would feed back
// through the state, so fast rounding does not apply. Products of scales are taken in f32 wherever TFLite does so.
#include "dialects/hub/Types.h"
#include "passes/quantization/Site.h"
#include "passes/recurrent/Gates.h"
#include "passes/recurrent/Layers.h"
#include "support/Error.h"

#include <mlir/Dialect/Quant/IR/QuantTypes.h>

#include <cmath>
#include <map>
#include <mutex>

namespace tensmith::passes {
namespace {

using mlir::Value;
using mlir::ValueRange;

/// The sum of a gate is a Q3 when it reaches its activation.
constexpr int kGateBits = 3;
constexpr float kGateScale = 0x1p-12F;

void checkStorage(ValueRange values, DType wanted, llvm::StringRef role) {
  for (const Value value : values)
    if (value && hub::dtypeOf(value) != wanted)
      fail("{} of the integer form must hold {}, not {}", role, nameOf(wanted), nameOf(hub::dtypeOf(value)));
}

Affine affineOf(Value value, DType storage, llvm::StringRef role) {
  checkStorage(value, storage, role);
  return passes::affineOf(value);
}

Term wide(const Term& x) { return x.to(DType::I32); }

/// The i32 sums of a product whose weights are symmetric.
Term product(const Term& input, int64_t zeroPoint, const Term& weights, Value bias = {}) {
  hub::Builder& builder = input.builder();
  const Value offsets = bias ? Term(builder, bias).value() : Value();
  return {builder, builder.dense(input.value(), weights.value(), offsets, builder.type(DType::I32), zeroPoint)};
}

/// A rescale whose shift rounds ties upward, as in the matrix library that TFLite's basic LSTM kernel always calls.
Term rescaleUpward(const Term& x, const Multiplier& multiplier) {
  const Term right = max(-multiplier.shift, 0);
  return (highMul(x << max(multiplier.shift, 0), multiplier.mantissa) + ((1 << right) >> 1)) >> right;
}

using Squash = Term (*)(const Term&, int);

/// logistic or tanh of an i16, by a table that all layers share.
Term squash(Squash function, const Term& x, int integerBits) {
  static std::mutex mutex;
  static std::map<std::pair<Squash, int>, Tensor> tables;
  const std::scoped_lock lock(mutex);
  Tensor& table = tables[{function, integerBits}];
  if (!table) table = function(Term(x.builder(), allValuesOf(DType::I16)), integerBits).constant();
  return lookup(x, table);
}

/// Holds x within a clip that is given in real units. Less than one step is no clip.
Term clip(const Term& x, const llvm::APFloat& bound, float scale) {
  const float steps = std::min(bound.convertToFloat() / scale, static_cast<float>(x.range().high));
  return steps >= 1 ? clamp(x, -static_cast<int64_t>(steps), static_cast<int64_t>(steps)) : x;
}

class Lstm : LstmLayout {
public:
  Lstm(hub::Builder& builder, hub::LstmOp op)
      : LstmLayout(op), builder_(builder), op_(op), normalizes_(!op.getNormWeights().empty()),
        input_(affineOf(op.getInput(), DType::I8, "the input")),
        state_(affineOf(op.getState(), DType::I8, "the state")),
        output_(affineOf(op.getSequence(), DType::I8, "the output")), hidden_(intermediate(4)),
        cellScale_(affineOf(op.getCell(), DType::I16, "the cell").scale) {
    if (op.getAuxInput() || op.getBiases().empty() || op.getGateActivation() != "sigmoid" ||
        hub::rankOf(op.getRecurrentWeights().front()) != 2)
      fail("the integer form needs biases, sigmoid gates, full recurrent weights and a single input");
    checkStorage(op.getBiases(), DType::I32, "the biases");
    checkStorage(op.getProjectionBias(), DType::I32, "the projection bias");
    cellBits_ = 15 + exponentOf(cellScale_).value_or(0);
    if (cellBits_ < 0 || cellBits_ > 6)
      fail("the scale of the cell must be a power of 2 from 2^-15 to 2^-9, not {:e}", cellScale_);
  }

  Values expand() {
    const Value bias = normalizes_ ? Value() : joinStored(builder_, op_.getBiases());
    const Term sums = product(term(op_.getInput()), input_.zeroPoint, joined(op_.getInputWeights()), bias);
    const Value inputs = saturate(rescale(sums, toGates(op_.getInputWeights(), input_)), DType::I16).value();
    const Term recurrent = joined(op_.getRecurrentWeights());
    const Multiplier multiplier = toGates(op_.getRecurrentWeights(), state_);
    const Values states{term(op_.getState()).value(), term(op_.getCell()).value()};
    return scan(builder_, inputs, states, scanOptionsOf(op_), [&](Value input, ValueRange now) {
      const Term recalled = rescale(product(term(now[0]), state_.zeroPoint, recurrent), multiplier);
      return step(saturate(recalled + wide(term(input)), DType::I16).value(), term(now[1]));
    });
  }

private:
  Term term(Value value) const { return {builder_, value}; }
  Term joined(ValueRange gates) const { return term(joinStored(builder_, gates)); }

  Affine intermediate(size_t index) {
    const mlir::ArrayAttr types = op_.getIntermediatesAttr();
    if (!types || types.size() != 5) fail("the integer form needs the types of 5 intermediate tensors");
    const mlir::Type element = mlir::cast<mlir::TypeAttr>(types[index]).getValue();
    const auto type = mlir::dyn_cast<mlir::quant::UniformQuantizedType>(element);
    if (!type) fail("intermediate tensor {} must be quantised with one scale", index);
    return {.scale = static_cast<float>(type.getScale()), .zeroPoint = type.getZeroPoint()};
  }

  /// The scale of a gate's sum.
  float scaleOf(size_t gate) { return normalizes_ ? intermediate(gate + (coupled ? 1 : 0)).scale : kGateScale; }

  /// From the product of `weights` and a tensor of `source` to the sum of each gate.
  Multiplier toGates(ValueRange weights, Affine source) {
    std::vector<double> reals;
    for (const auto [gate, matrix] : llvm::enumerate(weights))
      reals.insert(reals.end(), units, affineOf(matrix, DType::I8, "the weights").scale * source.scale / scaleOf(gate));
    return multiplierOf(builder_, reals);
  }

  Values step(Value sums, const Term& cell) {
    const auto gate = [&](int64_t index, const Term& seenCell) {
      Term sum = term(gateOf(builder_, sums, index, units));
      if (peepholes[index]) sum = saturate(wide(sum) + peep(index, seenCell), DType::I16);
      if (normalizes_) sum = normalize(index, sum);
      return wide(squash(index == candidate ? tanh : logistic, sum, kGateBits));
    };
    // These two products wrap to 16 bits.
    const auto scaled = [](const Term& x, int shift) { return wide(roundingShift(x, shift).to(DType::I16)); };
    const Term f = gate(forget, cell);
    const Term i = coupled ? INT16_MAX - f : gate(0, cell);
    const Term kept = scaled(f * wide(cell), 15);
    const Term added = scaled(i * gate(candidate, cell), 15 + cellBits_);
    const Term nextCell = clip(saturate(kept + added, DType::I16), op_.getCellClip(), cellScale_);
    const Term o = gate(output, nextCell);
    const Term exposed = o * wide(squash(tanh, nextCell, cellBits_));
    const Term hidden = rescale(exposed, multiplierOf(builder_, static_cast<float>(0x1p-30 / hidden_.scale)));
    const Term state = op_.getProjection() ? project(hidden) : saturate(hidden + hidden_.zeroPoint, DType::I8);
    return {state.value(), nextCell.value()};
  }

  /// TFLite stores what it projects around the negated zero point.
  Term project(const Term& hidden) {
    const float scale = affineOf(op_.getProjection(), DType::I8, "the projection").scale;
    const Term sums = product(saturate(hidden - hidden_.zeroPoint, DType::I8), -hidden_.zeroPoint,
                              term(op_.getProjection()), op_.getProjectionBias());
    const Term state = rescale(sums, multiplierOf(builder_, scale * hidden_.scale / state_.scale)) + state_.zeroPoint;
    return clip(saturate(state, DType::I8), op_.getProjectionClip(), output_.scale);
  }

  Term peep(int64_t gate, const Term& cell) {
    const double scale = affineOf(peepholes[gate], DType::I16, "the peepholes").scale;
    const auto real = static_cast<float>(std::ldexp(scale, cellBits_ - 15) / scaleOf(gate));
    const Term weights = term(usedPeepholes(term(peepholes[gate]).value()));
    return rescale(wide(cell) * wide(weights), multiplierOf(builder_, real));
  }

  /// TFLite takes the rows of the cell to be as wide as the state, which after a projection they are not. It runs a
  /// batch-major layer row by row, and a time-major one on all rows at once.
  Value usedPeepholes(Value weights) {
    const ShapeRef state = hub::shapeOf(op_.getState());
    const int64_t rows = op_.getTimeMajor() ? state[0] : 1;
    const int64_t width = state[1];
    if (width >= units || rows == kFree) return weights;
    const Value used = builder_.broadcast(builder_.sliceAxis(weights, 0, 0, width), {rows, width});
    const Value flat = builder_.pad(builder_.reshape(used, rows * width), {0, rows * (units - width)});
    return builder_.reshape(flat, {rows, units});
  }

  /// The mean and the normalised values have 10 more bits than the sums.
  Term normalize(int64_t gate, const Term& sums) {
    const auto total = [&](const Term& x) {
      return term(builder_.reduce(hub::Reduce::Sum, x.to(DType::I64).value(), 1, /*keepDims=*/true));
    };
    const Value weights = op_.getNormWeights()[gate];
    const float scale = affineOf(weights, DType::I16, "the normalisation weights").scale;
    const Term x = wide(sums);
    const Term mean = (total(x) << 10) / units;
    const Term variance = wide((total(x * x) * ((1 << 20) / units) - mean * mean) >> 20);
    const auto guard = static_cast<int64_t>(std::clamp(10000 * scale, 1.0F, 0x1p30F));
    const Term normal = rescale((x << 10) - wide(mean), inverseSqrt(select(variance < 1, guard, variance)));
    const Term weighted = roundingShift(normal * wide(term(weights)) + term(op_.getBiases()[gate]), 10);
    return saturate(rescale(weighted, multiplierOf(builder_, scale / kGateScale)), DType::I16);
  }

  hub::Builder& builder_;
  hub::LstmOp op_;
  bool normalizes_;
  Affine input_, state_, output_, hidden_;
  float cellScale_;
  /// The integer bits of the cell.
  int cellBits_;
};

} // namespace

Values expandInteger(hub::Builder& builder, hub::LstmOp op) { return Lstm(builder, op).expand(); }

Values expandInteger(hub::Builder& builder, hub::LstmCellOp op) {
  constexpr int kCellBits = 4;
  constexpr int64_t kZeroPoint = 128;
  checkStorage({op.getInput(), op.getJoined()}, DType::U8, "the activations");
  checkStorage(op.getGates(), DType::I16, "the gates");
  if (const float scale = affineOf(op.getCell(), DType::I16, "the cell").scale; exponentOf(scale) != kCellBits - 15)
    fail("the scale of the cell must be 2^-11, not {:e}", scale);
  const int64_t weightsZeroPoint = affineOf(op.getWeights(), DType::U8, "the weights").zeroPoint;
  const Multiplier toGates = multiplierOf(builder, affineOf(op.getBias(), DType::I32, "the bias").scale / kGateScale);

  const Value joined = builder.concat({Term(builder, op.getInput()).value(), Term(builder, op.getState()).value()}, 1);
  const Term weights = Term(builder, op.getWeights()).folded().to(DType::I16) - weightsZeroPoint;
  const Value sums =
      saturate(rescaleUpward(product({builder, joined}, kZeroPoint, weights, op.getBias()), toGates), DType::I16)
          .value();
  const auto gate = [&](Squash function, int64_t index) {
    return squash(function, {builder, gateOf(builder, sums, index, hub::shapeOf(op.getCell()).back())}, kGateBits);
  };
  const Term i = gate(logistic, 0);
  const Term added = wide(roundingShift(highMul(i, gate(tanh, 1)), kCellBits));
  const Term cell = saturate(added + wide(highMul(gate(logistic, 2), {builder, op.getCell()})), DType::I16);
  const Term o = gate(logistic, 3);
  const Term state = highMul(o, squash(tanh, saturatingShift(cell, kCellBits - kGateBits), kGateBits));
  return {saturate(roundingShift(state, 8) + kZeroPoint, DType::U8).value(), cell.value(), joined, sums};
}

Values expandInteger(hub::Builder& builder, hub::SvdfOp op) {
  // TFLite Micro also has a form whose history is int8, with a zero point.
  const DType storage = hub::dtypeOf(op.getState()) == DType::I8 ? DType::I8 : DType::I16;
  const Affine input = affineOf(op.getInput(), DType::I8, "the input");
  const Affine state = affineOf(op.getState(), storage, "the state");
  const Affine output = affineOf(op.getOutput(), DType::I8, "the output");
  const float featureScale = affineOf(op.getFeatureWeights(), DType::I8, "the feature weights").scale;
  const float timeScale = affineOf(op.getTimeWeights(), storage, "the time weights").scale;
  checkStorage(op.getBias(), DType::I32, "the bias");

  const Term features = product({builder, op.getInput()}, input.zeroPoint, {builder, op.getFeatureWeights()});
  const Term latest =
      saturate(rescale(features, multiplierOf(builder, input.scale * featureScale / state.scale)), storage);
  const Value remembered = Term(builder, op.getState()).value();
  const Value history = advanceHistory(builder, op, remembered, (latest + state.zeroPoint).value());
  const Value centred = (wide({builder, history}) - state.zeroPoint).value();
  Term sums(builder, filterHistory(builder, op, centred, wide({builder, op.getTimeWeights()}).value()));
  if (op.getBias()) sums = sums + Term(builder, op.getBias());
  const Term result = rescale(sums, multiplierOf(builder, state.scale * timeScale / output.scale)) + output.zeroPoint;
  return {saturate(result, DType::I8).value(), builder.reshape(history, {kFree, hub::shapeOf(remembered).back()})};
}

} // namespace tensmith::passes
