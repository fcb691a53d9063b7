// The ops of single elements that operators and keras.ops leave in a Functional model, and TensorFlow's in Keras 2.
#include "import/keras/Formulas.h"
#include "import/keras/Table.h"

#include <cfloat>
#include <numbers>

namespace tensmith::import::layers {
namespace {

using hub::Fn;
using mlir::Value;

/// NumPy's, except that an integer never widens a float.
DType commonType(DType a, DType b) {
  if (a == b || b == DType::Bool) return a;
  if (a == DType::Bool) return b;
  if (!isInteger(a) || !isInteger(b) || isSigned(a) == isSigned(b)) return std::max(a, b);
  const int64_t size = std::max(sizeOf(std::min(a, b)), 2 * sizeOf(std::max(a, b)));
  return size == 2 ? DType::I16 : (size == 4 ? DType::I32 : DType::I64);
}

/// The least type of the family that a literal belongs to.
DType familyOf(const Object& literal) {
  DType type = DType::Bool;
  for (const Object* leaf : (literal.isDictionary() ? literal["config"]["value"] : literal).leaves()) {
    if (leaf->kind() == Object::Kind::Real) return DType::F32;
    if (leaf->kind() == Object::Kind::Integer) type = DType::I32;
  }
  return type;
}

Values operandPair(Node& node, bool floats = false) {
  const Object& second = node.argument(1, {"x2", "y", "other", "x"});
  // Keras 2 loses that of `x == y`.
  if (second.isNone()) unsupported("the file does not have its second operand");
  return promoted(node, {&node.argument(0, {"x1", "x"}), &second}, floats);
}

template <Fn Function>
void unary(Node& node) {
  node.setResult(node.map(Function, node.input()));
}

template <Fn Function>
void real(Node& node) {
  node.setResult(node.map(Function, node.floatInput()));
}

template <Fn Function>
void binary(Node& node) {
  node.setResult(node.map(Function, operandPair(node)));
}

template <Fn Function>
void realBinary(Node& node) {
  node.setResult(node.map(Function, operandPair(node, true)));
}

template <Fn Function>
void logical(Node& node) {
  Values operands = Function == Fn::Not ? Values{node.input()} : operandPair(node);
  for (Value& operand : operands) operand = node.cast(operand, DType::Bool);
  node.setResult(node.map(Function, operands));
}

template <int Base>
void importLogarithm(Node& node) {
  node.setResult(node.apply(Fn::Div, node.map(Fn::Log, node.floatInput()), std::log(Base)));
}

void importExp2(Node& node) {
  node.setResult(node.map(Fn::Exp, node.apply(Fn::Mul, node.floatInput(), std::numbers::ln2)));
}

void importReciprocal(Node& node) {
  const Value input = node.floatInput();
  node.setResult(node.map(Fn::Div, {node.scalarLike(input, 1), input}));
}

void importRound(Node& node) {
  const Value input = node.input();
  const double scale = std::pow(10, node.floatOption("decimals", 0));
  if (!isFloat(hub::dtypeOf(input)) && scale >= 1) return node.setResult(input);
  if (scale == 1) return node.setResult(node.map(Fn::RoundEven, input));
  const Value rounded = node.map(Fn::RoundEven, node.apply(Fn::Mul, node.asFloat(input), scale));
  node.setResult(node.cast(node.apply(Fn::Div, rounded, scale), hub::dtypeOf(input)));
}

void importTruncate(Node& node) {
  const Value input = node.input();
  if (!isFloat(hub::dtypeOf(input))) return node.setResult(input);
  node.setResult(node.times(node.map(Fn::Floor, node.map(Fn::Abs, input)), node.map(Fn::Sign, input)));
}

void importIsNan(Node& node) { node.setResult(node.map(Fn::NotEqual, {node.input(), node.input()})); }

template <Fn Comparison>
void importAgainstInfinity(Node& node) {
  node.setResult(node.apply(Comparison, node.map(Fn::Abs, node.floatInput()), HUGE_VAL));
}

void importNanToNum(Node& node) {
  const Value input = node.input();
  if (!isFloat(hub::dtypeOf(input))) return node.setResult(input);
  const double most = hub::dtypeOf(input) == DType::F64 ? DBL_MAX : FLT_MAX;
  Value result = node.where(node.map(Fn::Equal, {input, input}), input, node.floatOption("nan", 0));
  result = node.where(node.apply(Fn::NotEqual, input, HUGE_VAL), result, node.floatOption("posinf", most));
  node.setResult(node.where(node.apply(Fn::NotEqual, input, -HUGE_VAL), result, node.floatOption("neginf", -most)));
}

void importDivideNoNan(Node& node) {
  const Values pair = operandPair(node, true);
  node.setResult(node.where(node.apply(Fn::NotEqual, pair[1], 0), node.map(Fn::Div, pair), 0));
}

void importLogAddExp(Node& node) {
  const Values pair = operandPair(node, true);
  const Value gap = node.map(Fn::Neg, node.map(Fn::Abs, node.map(Fn::Sub, pair)));
  node.setResult(node.plus(node.map(Fn::Maximum, pair), node.map(Fn::Log1p, node.map(Fn::Exp, gap))));
}

void importClip(Node& node) {
  const Object& low = node.argument(1, {"x_min", "clip_value_min"});
  const Object& high = node.argument(2, {"x_max", "clip_value_max"});
  if (!low.isNone() && !high.isNone())
    return node.setResult(node.map(Fn::Clamp, promoted(node, {&node.argument(0, {"x"}), &low, &high})));
  const Values pair = promoted(node, {&node.argument(0, {"x"}), low.isNone() ? &high : &low});
  node.setResult(node.map(low.isNone() ? Fn::Minimum : Fn::Maximum, pair));
}

void importWhere(Node& node) {
  const Object& chosen = node.argument(1, {"x1", "x"});
  if (chosen.isNone()) unsupported("it lists the positions of its condition");
  const Values pair = promoted(node, {&chosen, &node.argument(2, {"x2", "y"})});
  const Value condition = node.cast(node.tensorOf(node.argument(0, {"condition"})), DType::Bool);
  node.setResult(node.map(Fn::Select, {condition, pair[0], pair[1]}));
}

void importAddN(Node& node) {
  const Values terms = promoted(node, node.argument(0).leaves());
  Value total;
  for (const Value term : terms) total = node.plus(term, total);
  node.setResult(total);
}

void importCast(Node& node) {
  const Object& first = node.argument(0, {"x"});
  Flow flow = first.isSymbol() ? node.flowOf(first) : Flow{node.tensorOf(first)};
  if (const Object& name = node.callOption("dtype"); !name.isNone()) {
    const DType type = dtypeNamed(name.text());
    flow.half = isHalf(type) ? std::optional(type) : std::nullopt;
    flow.value = node.cast(node.cast(flow.value, type), isHalf(type) ? DType::F32 : type);
  }
  node.results = {{flow.value, {}, flow.half}};
}

constexpr LayerRow kRows[] = {
    {"ops.Abs ops.Absolute ops.Fabs tf.math.abs", unary<Fn::Abs>},
    {"ops.Add tf.__operators__.add tf.math.add", binary<Fn::Add>},
    {"ops.Arccos tf.math.acos", real<Fn::Acos>},
    {"ops.Arccosh tf.math.acosh", real<Fn::Acosh>},
    {"ops.Arcsin tf.math.asin", real<Fn::Asin>},
    {"ops.Arcsinh tf.math.asinh", real<Fn::Asinh>},
    {"ops.Arctan tf.math.atan", real<Fn::Atan>},
    {"ops.Arctan2 tf.math.atan2", realBinary<Fn::Atan2>},
    {"ops.Arctanh tf.math.atanh", real<Fn::Atanh>},
    {"ops.Array ops.Cast ops.ConvertToTensor tf.cast tf.convert_to_tensor", importCast, Masks::Own, true},
    {"ops.BitwiseAnd tf.bitwise.bitwise_and", binary<Fn::And>},
    {"ops.BitwiseInvert ops.BitwiseNot", unary<Fn::Not>},
    {"ops.BitwiseLeftShift ops.LeftShift", binary<Fn::ShiftLeft>},
    {"ops.BitwiseOr tf.bitwise.bitwise_or", binary<Fn::Or>},
    {"ops.BitwiseRightShift ops.RightShift", binary<Fn::ShiftRight>},
    {"ops.BitwiseXor tf.bitwise.bitwise_xor", binary<Fn::Xor>},
    {"ops.Ceil tf.math.ceil", real<Fn::Ceil>},
    {"ops.Clip tf.clip_by_value", importClip},
    {"ops.Cos tf.math.cos", real<Fn::Cos>},
    {"ops.Cosh tf.math.cosh", real<Fn::Cosh>},
    {"ops.Divide ops.TrueDivide tf.math.divide tf.math.truediv tf.realdiv", realBinary<Fn::Div>},
    {"ops.DivideNoNan tf.math.divide_no_nan", importDivideNoNan},
    {"ops.Equal tf.__operators__.eq tf.math.equal", binary<Fn::Equal>},
    {"ops.Erf tf.math.erf", real<Fn::Erf>},
    {"ops.Erfc tf.math.erfc", real<Fn::Erfc>},
    {"ops.Exp tf.math.exp", real<Fn::Exp>},
    {"ops.Exp2", importExp2},
    {"ops.Expm1 tf.math.expm1", real<Fn::Expm1>},
    {"ops.Floor tf.math.floor", real<Fn::Floor>},
    {"ops.FloorDivide tf.compat.v1.floor_div tf.math.floordiv", binary<Fn::FloorDiv>},
    {"ops.Fmod", binary<Fn::Rem>},
    {"ops.Greater tf.math.greater", binary<Fn::Greater>},
    {"ops.GreaterEqual tf.math.greater_equal", binary<Fn::GreaterEqual>},
    {"ops.Isfinite tf.math.is_finite", importAgainstInfinity<Fn::Less>},
    {"ops.Isinf tf.math.is_inf", importAgainstInfinity<Fn::Equal>},
    {"ops.Isnan tf.math.is_nan", importIsNan},
    {"ops.Less tf.math.less", binary<Fn::Less>},
    {"ops.LessEqual tf.math.less_equal", binary<Fn::LessEqual>},
    {"ops.Log tf.math.log", real<Fn::Log>},
    {"ops.Log10", importLogarithm<10>},
    {"ops.Log1p tf.math.log1p", real<Fn::Log1p>},
    {"ops.Log2", importLogarithm<2>},
    {"ops.Logaddexp", importLogAddExp},
    {"ops.LogicalAnd tf.math.logical_and", logical<Fn::And>},
    {"ops.LogicalNot tf.math.logical_not", logical<Fn::Not>},
    {"ops.LogicalOr tf.math.logical_or", logical<Fn::Or>},
    {"ops.LogicalXor tf.math.logical_xor", logical<Fn::Xor>},
    {"ops.Maximum tf.math.maximum", binary<Fn::Maximum>},
    {"ops.Minimum tf.math.minimum", binary<Fn::Minimum>},
    {"ops.Mod tf.math.floormod", binary<Fn::FloorMod>},
    {"ops.Multiply tf.math.multiply", binary<Fn::Mul>},
    {"ops.NanToNum", importNanToNum},
    {"ops.Negative tf.math.negative", unary<Fn::Neg>},
    {"ops.NotEqual tf.__operators__.ne tf.math.not_equal", binary<Fn::NotEqual>},
    {"ops.Power tf.math.pow", binary<Fn::Pow>},
    {"ops.Reciprocal tf.math.reciprocal", importReciprocal},
    {"ops.Round tf.math.round", importRound},
    {"ops.Rsqrt tf.math.rsqrt", real<Fn::Rsqrt>},
    {"ops.Sign tf.math.sign", unary<Fn::Sign>},
    {"ops.Sin tf.math.sin", real<Fn::Sin>},
    {"ops.Sinh tf.math.sinh", real<Fn::Sinh>},
    {"ops.Sqrt tf.math.sqrt", real<Fn::Sqrt>},
    {"ops.Square tf.math.square", unary<Fn::Square>},
    {"ops.Subtract tf.math.subtract", binary<Fn::Sub>},
    {"ops.Tan tf.math.tan", real<Fn::Tan>},
    {"ops.Trunc", importTruncate},
    {"ops.Where tf.where", importWhere},
    {"tf.math.add_n", importAddN},
    {"tf.math.squared_difference", binary<Fn::SquaredDifference>},
};

} // namespace

Values promoted(Node& node, llvm::ArrayRef<const Object*> arguments, bool floats) {
  if (arguments.empty()) fail("it has no input");
  Values values(arguments.size());
  DType type = DType::Bool;
  for (auto [value, argument] : llvm::zip(values, arguments)) {
    if (llvm::none_of(argument->leaves(), std::mem_fn(&Object::isSymbol))) continue;
    value = node.tensorOf(*argument);
    type = commonType(type, hub::dtypeOf(value));
  }
  for (auto [value, argument] : llvm::zip(values, arguments))
    if (!value && (type == DType::Bool || (isInteger(type) && isFloat(familyOf(*argument)))))
      type = familyOf(*argument);
  if (floats && type < DType::F16) type = DType::F32;
  for (auto [value, argument] : llvm::zip(values, arguments))
    value = value ? node.cast(value, type) : node.tensorOf(*argument, type);
  return values;
}

Family elementwiseOps() { return kRows; }

} // namespace tensmith::import::layers
