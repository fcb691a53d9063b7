// Functions of single elements, with broadcasting.
#include "import/Common.h"
#include "import/Layers.h"
#include "import/tflite/Table.h"

namespace tensmith::import::lite {
namespace {

using hub::Fn;
using mlir::Value;

/// TFLite computes with 32-bit integers as they are, even where a tensor of them has a scale.
bool ignoresScale(mlir::Type element) { return sizeOf(hub::dtypeOf(element)) >= 4; }

Value arithmeticOf(Node& node, Fn fn, Values operands) {
  const auto plain = [&](Value value) { return ignoresScale(value.getType()) || !hub::isQuantized(value); };
  if (llvm::none_of(operands, plain)) return node.map(fn, operands, node.element());
  for (Value& operand : operands) operand = node.stored(operand);
  return node.map(fn, operands);
}

template <Fn Function>
void arithmetic(Node& node) {
  node.setResult(arithmeticOf(node, Function, node.inputs()));
}

template <Fn Function>
void activated(Node& node) {
  node.setResult(node.activate(arithmeticOf(node, Function, node.inputs())));
}

/// With `pot_scale_int16`, scales that are powers of two round in another way, so the op keeps its name.
template <Fn Function>
void importSum(Node& node) {
  const bool shifts =
      hub::isQuantized(node.input()) && hub::dtypeOf(node.input()) == DType::I16 && node.boolOption("pot_scale_int16");
  const auto sum = [&](mlir::ValueRange terms) { return Values{arithmeticOf(node, Function, terms)}; };
  node.setResult(node.activate((shifts ? node.composite(node.inputs(), sum) : sum(node.inputs()))[0]));
}

/// A function that TFLite applies to the stored integers of quantised tensors.
template <Fn Function>
void raw(Node& node) {
  node.setResult(
      node.map(Function, llvm::map_to_vector(node.inputs(), [&](Value input) { return node.stored(input); })));
}

template <int Low, int High>
void importRelu(Node& node) {
  node.setResult(
      node.clamp(node.input(), Low, High == std::numeric_limits<int>::max() ? HUGE_VAL : High, node.element()));
}

void importLeakyRelu(Node& node) {
  const DType type = isFloat(hub::dtypeOf(node.input())) ? hub::dtypeOf(node.input()) : DType::F32;
  node.setResult(node.map(Fn::Prelu, {node.input(), node.real(node.floatOption("alpha"), type)}, node.element()));
}

void importGelu(Node& node) {
  node.setResult(arithmeticOf(node, node.boolOption("approximate") ? Fn::GeluTanh : Fn::Gelu, node.inputs()));
}

void importAddN(Node& node) {
  const auto sum = [&](mlir::ValueRange terms) {
    Value total = terms.front();
    for (const Value term : terms.drop_front()) total = arithmeticOf(node, Fn::Add, {total, term});
    return total;
  };
  node.setResult(hub::isQuantized(node.input()) && !ignoresScale(node.element()) ? node.realComposite(sum)
                                                                                 : sum(node.inputs()));
}

void importCast(Node& node) { node.setResult(node.cast(node.stored(node.input()), hub::dtypeOf(node.element()))); }
void importBitcast(Node& node) { node.setResult(node.bitcast(node.input(), node.element())); }

void importQuantize(Node& node) {
  if (!mlir::isa<mlir::quant::QuantizedType>(node.element())) fail("its output has no scale");
  if (!hub::isQuantized(node.input()) && hub::dtypeOf(node.input()) != DType::F32)
    fail("its input must hold float32 or have a scale, but holds plain {}", nameOf(hub::dtypeOf(node.input())));
  node.setResult(node.map(Fn::Quantize, node.input(), node.element()));
}

void importDequantize(Node& node) {
  const Value input = node.input();
  if (!hub::isQuantized(input) && !isFloat(hub::dtypeOf(input)))
    fail("its {} input has no scale", nameOf(hub::dtypeOf(input)));
  node.setResult(hub::isQuantized(input) ? node.map(Fn::Dequantize, input, node.type(DType::F32))
                                         : node.cast(input, DType::F32));
}

void importFakeQuant(Node& node) {
  const Levels levels(node.intOption("num_bits"), node.boolOption("narrow_range"));
  const auto low = static_cast<float>(node.floatOption("min"));
  const auto high = static_cast<float>(node.floatOption("max"));
  node.setResult(node.realComposite(
      [&](mlir::ValueRange inputs) { return fakeQuantize(node, inputs[0], nudge(node, low, high, levels)); }));
}

constexpr OpRow kRows[] = {
    {"ABS", arithmetic<Fn::Abs>},
    {"ADD", importSum<Fn::Add>},
    {"ADD_N", importAddN},
    {"ATAN2", arithmetic<Fn::Atan2>},
    {"BITCAST", importBitcast},
    {"BITWISE_XOR", raw<Fn::Xor>},
    {"CAST", importCast},
    {"CEIL", arithmetic<Fn::Ceil>},
    {"COMPLEX_ABS", arithmetic<Fn::Magnitude>},
    {"COS", arithmetic<Fn::Cos>},
    {"DEQUANTIZE", importDequantize},
    {"DIV", activated<Fn::Div>},
    {"ELU", arithmetic<Fn::Elu>},
    {"EQUAL", arithmetic<Fn::Equal>},
    {"EXP", arithmetic<Fn::Exp>},
    {"FAKE_QUANT", importFakeQuant},
    {"FLOOR", arithmetic<Fn::Floor>},
    {"FLOOR_DIV", raw<Fn::FloorDiv>},
    {"FLOOR_MOD", raw<Fn::FloorMod>},
    {"GELU", importGelu},
    {"GREATER", arithmetic<Fn::Greater>},
    {"GREATER_EQUAL", arithmetic<Fn::GreaterEqual>},
    {"HARD_SWISH", arithmetic<Fn::HardSwish>},
    {"IMAG", arithmetic<Fn::Imag>},
    {"LEAKY_RELU", importLeakyRelu},
    {"LESS", arithmetic<Fn::Less>},
    {"LESS_EQUAL", arithmetic<Fn::LessEqual>},
    {"LOG", arithmetic<Fn::Log>},
    {"LOGICAL_AND", raw<Fn::And>},
    {"LOGICAL_NOT", raw<Fn::Not>},
    {"LOGICAL_OR", raw<Fn::Or>},
    {"LOGISTIC", arithmetic<Fn::Logistic>},
    {"MAXIMUM", raw<Fn::Maximum>},
    {"MINIMUM", raw<Fn::Minimum>},
    {"MUL", activated<Fn::Mul>},
    {"NEG", raw<Fn::Neg>},
    {"NOT_EQUAL", arithmetic<Fn::NotEqual>},
    {"POW", arithmetic<Fn::Pow>},
    {"PRELU", arithmetic<Fn::Prelu>},
    {"QUANTIZE", importQuantize},
    {"REAL", arithmetic<Fn::Real>},
    {"RELU", importRelu<0, std::numeric_limits<int>::max()>},
    {"RELU6", importRelu<0, 6>},
    {"RELU_0_TO_1", importRelu<0, 1>},
    {"RELU_N1_TO_1", importRelu<-1, 1>},
    {"RIGHT_SHIFT", raw<Fn::ShiftRight>},
    {"ROUND", arithmetic<Fn::RoundEven>},
    {"RSQRT", arithmetic<Fn::Rsqrt>},
    {"SELECT", importSelect},
    {"SELECT_V2", raw<Fn::Select>},
    {"SIGN", arithmetic<Fn::Sign>},
    {"SIN", arithmetic<Fn::Sin>},
    {"SQRT", arithmetic<Fn::Sqrt>},
    {"SQUARE", arithmetic<Fn::Square>},
    {"SQUARED_DIFFERENCE", arithmetic<Fn::SquaredDifference>},
    {"SUB", importSum<Fn::Sub>},
    {"TANH", arithmetic<Fn::Tanh>},
};

} // namespace

Family elementwiseOps() { return kRows; }

} // namespace tensmith::import::lite
