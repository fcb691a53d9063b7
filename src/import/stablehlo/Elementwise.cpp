// The elementwise ops. Where StableHLO leaves a result open, as for a division by zero, it is XLA's.
#include "dialects/hub/Constants.h"
#include "import/Layout.h"
#include "import/stablehlo/Table.h"

#include <llvm/ADT/StringSwitch.h>
#include <mlir/IR/TypeUtilities.h>

namespace tensmith::import::xla {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;
using mlir::ValueRange;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// StableHLO spells out every broadcast, and the hub needs none: `Function` sees the operands as they were before.
template <Value (*Function)(Node&, ValueRange)>
Values each(Node& node) {
  Values inputs = node.inputs();
  const Values wide = llvm::filter_to_vector(inputs, [](Value input) { return hub::rankOf(input) > 0; });
  // CHLO's ops and TFLite's may broadcast by themselves.
  if (node.source()->getName().getStringRef().contains("broadcast") ||
      mlir::failed(mlir::verifyCompatibleShapes(ValueRange(wide).getTypes())))
    return {Function(node, inputs)};
  const auto isBroadcast = [](Value input) { return withoutBroadcast(input) != input; };
  llvm::transform(inputs, inputs.begin(), withoutBroadcast);
  const Value result = Function(node, inputs);
  if (wide.empty() || !llvm::all_of(wide, isBroadcast)) return {result};
  const Value shape = wide[0].getDefiningOp<hub::BroadcastOp>().getShape();
  return {node.make<hub::BroadcastOp>(hub::elementTypeOf(result), result, shape)};
}

template <Value (*Function)(Node&, ValueRange)>
constexpr OpRow row(llvm::StringLiteral name) {
  return {name, each<Function>, Kind::Elementwise};
}

template <Fn Function>
Value plain(Node& node, ValueRange inputs) {
  return node.map(Function, inputs);
}

template <Fn Function>
constexpr OpRow row(llvm::StringLiteral name) {
  return row<plain<Function>>(name);
}

Value with(Builder& builder, Fn fn, Value value, double number) {
  return builder.map(fn, {value, builder.scalarLike(value, number)});
}

Value select(Builder& builder, Value condition, Value yes, Value no) {
  return builder.map(Fn::Select, {condition, yes, no});
}

/// Whether the value is known, and all its elements lie between the bounds.
bool isKnownWithin(Value value, double low, double high) {
  const Tensor known = evaluateKnown(value);
  return known && llvm::all_of(llvm::seq(known.count()), [&](int64_t index) {
           return known.realAt(index) >= low && known.realAt(index) <= high;
         });
}

DType integersOfWidth(int64_t bytes, bool hasSign) {
  return static_cast<DType>(static_cast<int>(hasSign ? DType::I8 : DType::U8) + llvm::Log2_64(bytes));
}

//===--- Order ---===//

/// Complex numbers are ordered by their real parts, and then by the imaginary ones.
Value ordered(Node& node, Fn fn, Value x, Value y) {
  const DType type = hub::dtypeOf(x);
  if (fn == Fn::Equal || fn == Fn::NotEqual || (type != DType::Bool && !isComplex(type))) return node.map(fn, {x, y});
  if (type == DType::Bool) return node.map(fn, {node.cast(x, DType::U8), node.cast(y, DType::U8)});
  const Values reals{node.map(Fn::Real, x), node.map(Fn::Real, y)};
  return select(node, node.map(Fn::Equal, reals), node.map(fn, {node.map(Fn::Imag, x), node.map(Fn::Imag, y)}),
                node.map(fn, reals));
}

Value compare(Node& node, ValueRange inputs) {
  const Fn fn = llvm::StringSwitch<Fn>(node.textOption("comparison_direction"))
                    .Case("EQ", Fn::Equal)
                    .Case("NE", Fn::NotEqual)
                    .Case("GE", Fn::GreaterEqual)
                    .Case("GT", Fn::Greater)
                    .Case("LE", Fn::LessEqual)
                    .Default(Fn::Less);
  if (node.textOption("compare_type").contains("TOTAL") && isFloat(hub::dtypeOf(inputs[0])))
    return node.map(fn, {totalOrderOf(node, inputs[0]), totalOrderOf(node, inputs[1])});
  return ordered(node, fn, inputs[0], inputs[1]);
}

template <Reduce Kind>
Value combination(Node& node, ValueRange inputs) {
  const Value x = inputs[0];
  const Value y = inputs[1];
  if (Kind != Reduce::Max && Kind != Reduce::Min) return combine(node, Kind, x, y);
  if (isComplex(hub::dtypeOf(x)))
    return select(node, ordered(node, Kind == Reduce::Max ? Fn::GreaterEqual : Fn::LessEqual, x, y), x, y);
  if (x.getType() != y.getType() && hub::dtypeOf(x) == hub::dtypeOf(y)) {
    if (hub::rankOf(x) == 0 && isIdentity(Kind, x)) return y;
    if (hub::rankOf(y) == 0 && isIdentity(Kind, y)) return x;
  }
  return combine(node, Kind, x, y);
}

Value clamp(Node& node, ValueRange inputs) {
  const DType type = hub::dtypeOf(inputs[1]);
  const Tensor low = evaluateKnown(inputs[0]);
  if (low.count() == 1 && (isFloat(type) || isInteger(type)) && isKnownWithin(inputs[2], low.realAt(0), kInfinity))
    return node.map(Fn::Clamp, {inputs[1], inputs[0], inputs[2]});
  return combination<Reduce::Min>(node,
                                  Values{combination<Reduce::Max>(node, Values{inputs[1], inputs[0]}), inputs[2]});
}

//===--- Arithmetic ---===//

Value absolute(Node& node, ValueRange inputs) {
  return node.map(isComplex(hub::dtypeOf(inputs[0])) ? Fn::Magnitude : Fn::Abs, inputs);
}

Value sign(Node& node, ValueRange inputs) {
  const Value x = inputs[0];
  if (!isComplex(hub::dtypeOf(x))) return node.map(Fn::Sign, x);
  const Value length = node.map(Fn::Magnitude, x);
  const auto part = [&](Fn fn) { return node.map(Fn::Div, {node.map(fn, x), length}); };
  return select(node, with(node, Fn::Equal, length, 0), x, node.map(Fn::MakeComplex, {part(Fn::Real), part(Fn::Imag)}));
}

/// An integer over zero is -1, and leaves itself.
template <Fn Function>
Value division(Node& node, ValueRange inputs) {
  const Value y = inputs[1];
  if (!isInteger(hub::dtypeOf(y)) || isKnownWithin(y, 1, kInfinity)) return node.map(Function, inputs);
  const Value isZero = with(node, Fn::Equal, y, 0);
  const Value safe = node.map(Function, {inputs[0], select(node, isZero, node.scalarLike(y, 1), y)});
  return select(node, isZero, Function == Fn::Rem ? inputs[0] : node.map(Fn::Not, node.scalarLike(y, 0)), safe);
}

/// A negative power of an integer is 0, unless the integer is 1 or -1.
Value power(Node& node, ValueRange inputs) {
  const Value x = inputs[0];
  const Value y = inputs[1];
  if (!isSigned(hub::dtypeOf(y)) || isKnownWithin(y, 0, kInfinity)) return node.map(Fn::Pow, inputs);
  const Value isNegative = with(node, Fn::Less, y, 0);
  const Value result = node.map(Fn::Pow, {x, select(node, isNegative, with(node, Fn::And, y, 1), y)});
  const Value vanishes = node.map(Fn::And, {isNegative, with(node, Fn::NotEqual, node.map(Fn::Abs, x), 1)});
  return select(node, vanishes, node.scalarLike(x, 0), result);
}

Value logistic(Node& node, ValueRange inputs) {
  const Value x = inputs[0];
  if (!isComplex(hub::dtypeOf(x))) return node.map(Fn::Logistic, x);
  return node.map(Fn::Div, {node.scalarLike(x, 1), with(node, Fn::Add, node.map(Fn::Exp, node.map(Fn::Neg, x)), 1)});
}

/// The complex functions of a real number.
template <Fn Function>
Value ofComplex(Node& node, ValueRange inputs) {
  if (isComplex(hub::dtypeOf(inputs[0]))) return node.map(Function, inputs);
  return Function == Fn::Imag ? broadcastLike(node, node.scalarLike(inputs[0], 0), inputs[0]) : inputs[0];
}

Value isFinite(Node& node, ValueRange inputs) { return with(node, Fn::Less, node.map(Fn::Abs, inputs), kInfinity); }

template <int Sign>
Value isInfinite(Node& node, ValueRange inputs) {
  return with(node, Fn::Equal, Sign == 0 ? node.map(Fn::Abs, inputs) : inputs[0], Sign < 0 ? -kInfinity : kInfinity);
}

//===--- Bits ---===//

/// The count is unsigned, and one past the width shifts every bit out.
template <Fn Function, bool IsArithmetic>
Value shift(Node& node, ValueRange inputs) {
  const DType type = hub::dtypeOf(inputs[0]);
  if (!isInteger(type)) fail("its inputs must hold integers, but hold {}", nameOf(type));
  const DType work = Function == Fn::ShiftLeft ? type : integersOfWidth(sizeOf(type), IsArithmetic);
  const auto last = static_cast<double>(8 * sizeOf(type) - 1);
  const Value x = node.cast(inputs[0], work);
  const Value count = node.cast(inputs[1], work);
  Value result = node.map(Function, {x, count});
  if (!isKnownWithin(count, 0, last)) {
    const Value fits = with(node, Fn::LessEqual, node.cast(count, integersOfWidth(sizeOf(type), false)), last);
    result = select(node, fits, result, IsArithmetic ? with(node, Function, x, last) : node.scalarLike(x, 0));
  }
  return node.cast(result, type);
}

Value convert(Node& node, ValueRange inputs) {
  const bool dropsImaginary = isComplex(hub::dtypeOf(inputs[0])) && !isComplex(node.resultType());
  return node.cast(dropsImaginary ? node.map(Fn::Real, inputs) : inputs[0], node.resultType());
}

Value same(Node&, ValueRange inputs) { return inputs[0]; }

/// Rounds to fewer bits of mantissa, ties to even. What is past the narrower exponent overflows, or vanishes.
Value reducePrecision(Node& node, ValueRange inputs) {
  const Value x = inputs[0];
  auto floats = mlir::dyn_cast<mlir::FloatType>(hub::elementTypeOf(x));
  const int64_t exponentBits = node.intOption("exponent_bits");
  const int64_t mantissaBits = node.intOption("mantissa_bits");
  if (!floats || exponentBits < 1 || mantissaBits < 0)
    fail("it cannot round {} to e{}m{}", hub::elementTypeOf(x), exponentBits, mantissaBits);
  const DType words = integersOfWidth(floats.getWidth() / 8, true);
  const auto apply = [&](Fn fn, Value value, int64_t number) {
    return node.map(fn, {value, node.integer(number, words)});
  };
  const int64_t ownMantissa = floats.getFPMantissaWidth() - 1;
  Value result = x;
  if (const int64_t dropped = ownMantissa - mantissaBits; dropped > 0) {
    const Value bits = node.bitcast(x, node.type(words));
    const Value isOdd = apply(Fn::And, apply(Fn::ShiftRight, bits, dropped), 1);
    const Value raised = node.map(Fn::Add, {bits, apply(Fn::Add, isOdd, (int64_t{1} << (dropped - 1)) - 1)});
    result = node.bitcast(apply(Fn::And, raised, -(int64_t{1} << dropped)), floats);
  }
  if (exponentBits < floats.getWidth() - 1 - ownMantissa) {
    const int bias = (1 << (exponentBits - 1)) - 1;
    const Value size = node.map(Fn::Abs, result);
    result = select(node, with(node, Fn::Less, size, std::ldexp(1, 1 - bias)), with(node, Fn::Mul, result, 0), result);
    result = select(node, with(node, Fn::GreaterEqual, size, std::ldexp(1, bias + 1)),
                    with(node, Fn::Mul, result, kInfinity), result);
  }
  return result == x ? x : select(node, node.map(Fn::Equal, {x, x}), result, x);
}

Values bitcast(Node& node) { return {node.bitcast(node.input(), node.type(node.resultType()))}; }

Values constantLike(Node& node) {
  const mlir::Attribute value = node.option("value");
  if (!mlir::isa<mlir::FloatAttr, mlir::IntegerAttr>(value)) unsupported("its value is not a real number");
  const auto type = mlir::RankedTensorType::get({}, mlir::cast<mlir::TypedAttr>(value).getType());
  return {broadcastLike(node, node.constant(hub::toTensor(mlir::DenseElementsAttr::get(type, value))), node.input())};
}

Values map(Node& node, Regions regions) { return regions[0](node, node.inputs()); }

constexpr OpRow kRows[] = {
    row<absolute>("abs"),
    row<combination<Reduce::Sum>>("add"),
    row<Fn::And>("and"),
    row<Fn::Atan2>("atan2"),
    {"bitcast_convert", bitcast, Kind::Layout},
    row<Fn::Cbrt>("cbrt"),
    row<Fn::Ceil>("ceil"),
    row<clamp>("clamp"),
    row<compare>("compare"),
    row<Fn::MakeComplex>("complex"),
    row<convert>("convert"),
    row<same>("copy"),
    row<Fn::Cos>("cosine"),
    row<Fn::LeadingZeros>("count_leading_zeros"),
    row<division<Fn::Div>>("divide"),
    row<Fn::Erf>("erf"),
    row<Fn::Exp>("exponential"),
    row<Fn::Expm1>("exponential_minus_one"),
    row<Fn::Floor>("floor"),
    row<ofComplex<Fn::Imag>>("imag"),
    row<isFinite>("is_finite"),
    row<Fn::Log>("log"),
    row<Fn::Log1p>("log_plus_one"),
    row<logistic>("logistic"),
    {"map", map},
    row<combination<Reduce::Max>>("maximum"),
    row<combination<Reduce::Min>>("minimum"),
    row<combination<Reduce::Product>>("multiply"),
    row<Fn::Neg>("negate"),
    row<Fn::Not>("not"),
    row<Fn::Or>("or"),
    row<Fn::PopulationCount>("popcnt"),
    row<power>("power"),
    row<ofComplex<Fn::Real>>("real"),
    row<reducePrecision>("reduce_precision"),
    row<division<Fn::Rem>>("remainder"),
    row<Fn::RoundAway>("round_nearest_afz"),
    row<Fn::RoundEven>("round_nearest_even"),
    row<Fn::Rsqrt>("rsqrt"),
    row<Fn::Select>("select"),
    row<shift<Fn::ShiftLeft, false>>("shift_left"),
    row<shift<Fn::ShiftRight, true>>("shift_right_arithmetic"),
    row<shift<Fn::ShiftRight, false>>("shift_right_logical"),
    row<sign>("sign"),
    row<Fn::Sin>("sine"),
    row<Fn::Sqrt>("sqrt"),
    row<Fn::Sub>("subtract"),
    row<Fn::Tan>("tan"),
    row<Fn::Tanh>("tanh"),
    row<same>("uniform_dequantize"),
    row<same>("uniform_quantize"),
    row<Fn::Xor>("xor"),

    row<Fn::Acos>("chlo.acos"),
    row<Fn::Acosh>("chlo.acosh"),
    row<Fn::Asin>("chlo.asin"),
    row<Fn::Asinh>("chlo.asinh"),
    row<Fn::Atan>("chlo.atan"),
    row<Fn::Atanh>("chlo.atanh"),
    row<Fn::BesselI1e>("chlo.bessel_i1e"),
    row<ofComplex<Fn::Conj>>("chlo.conj"),
    {"chlo.constant_like", constantLike, Kind::Elementwise},
    row<Fn::Cosh>("chlo.cosh"),
    row<Fn::Digamma>("chlo.digamma"),
    row<Fn::Erf>("chlo.erf"),
    row<Fn::ErfInv>("chlo.erf_inv"),
    row<Fn::Erfc>("chlo.erfc"),
    row<isInfinite<0>>("chlo.is_inf"),
    row<isInfinite<-1>>("chlo.is_neg_inf"),
    row<isInfinite<1>>("chlo.is_pos_inf"),
    row<Fn::Lgamma>("chlo.lgamma"),
    row<Fn::NextAfter>("chlo.next_after"),
    row<Fn::Polygamma>("chlo.polygamma"),
    row<Fn::Sinh>("chlo.sinh"),
    row<Fn::Square>("chlo.square"),
    row<Fn::Tan>("chlo.tan"),
    row<Fn::Zeta>("chlo.zeta"),
};

} // namespace

Family elementwiseOps() { return kRows; }

Value totalOrderOf(Builder& builder, Value floats) {
  const DType words = integersOfWidth(sizeOf(hub::dtypeOf(floats)), true);
  const Value bits = builder.bitcast(floats, builder.type(words));
  const Value mirrored = builder.map(Fn::Xor, {bits, builder.integer(maximumOf(words), words)});
  return select(builder, with(builder, Fn::Less, bits, 0), mirrored, bits);
}

bool isIdentity(Reduce kind, Value value) {
  const DType type = hub::dtypeOf(value);
  if (isComplex(type)) return false;
  const double lowest = isFloat(type) ? -kInfinity : static_cast<double>(minimumOf(type));
  const double highest = isFloat(type) ? kInfinity : static_cast<double>(maximumOf(type));
  if (kind == Reduce::Sum || kind == Reduce::Product)
    return isKnownWithin(value, kind == Reduce::Sum ? 0 : 1, kind == Reduce::Sum ? 0 : 1);
  if (!isInteger(type) || sizeOf(type) < 8)
    return isKnownWithin(value, kind == Reduce::Max ? lowest : highest, kind == Reduce::Max ? lowest : highest);
  // A double does not tell the ends of these from their neighbours.
  const Tensor known = evaluateKnown(value);
  const int64_t end = kind == Reduce::Max ? minimumOf(type) : type == DType::U64 ? -1 : maximumOf(type);
  return known && llvm::count(known.toIntegers(), end) == known.count();
}

} // namespace tensmith::import::xla
