// Functions of single elements, with broadcasting.
#include "export/tflite/Axes.h"
#include "passes/graph/Matching.h"
#include "support/Elements.h"

namespace tensmith::exporter::lite {
namespace {

using passes::uniformValue;

struct Kernel {
  Fn fn;
  llvm::StringLiteral name;
  Types types;
  /// The highest rank at which it broadcasts.
  int64_t rank = 4;
};

constexpr Types kQ8s = kQ8 | kQU8;
constexpr Types kBits = kI8 | kU8 | kI16 | kI32 | bitOf(DType::U16) | bitOf(DType::U32);
constexpr Types kComplex = bitOf(DType::C64) | bitOf(DType::C128);

constexpr Kernel kKernels[] = {
    {Fn::Abs, "ABS", kF32 | kI32 | kQ8 | kQ16},
    {Fn::Add, "ADD", kNumbers | kQuantized, 5},
    {Fn::And, "LOGICAL_AND", kBool},
    {Fn::Atan2, "ATAN2", kF32, 0},
    {Fn::Ceil, "CEIL", kF32},
    {Fn::Cos, "COS", kF32},
    {Fn::Div, "DIV", kF32 | kI32 | kQU8, 5},
    {Fn::Elu, "ELU", kF32 | kQ8},
    {Fn::Equal, "EQUAL", kNumbers | kBool | kString | kQ8s},
    {Fn::Exp, "EXP", kF32 | kQ8 | kQ16},
    {Fn::Floor, "FLOOR", kF32},
    {Fn::FloorDiv, "FLOOR_DIV", kF32 | kI32},
    {Fn::FloorMod, "FLOOR_MOD", kNumbers},
    {Fn::Gelu, "GELU", kF32 | kQ8s},
    {Fn::GeluTanh, "GELU", kF32 | kQ8s},
    {Fn::Greater, "GREATER", kNumbers | kQ8s},
    {Fn::GreaterEqual, "GREATER_EQUAL", kNumbers | kQ8s},
    {Fn::HardSwish, "HARD_SWISH", kF32 | kQ8s},
    {Fn::Imag, "IMAG", kComplex},
    {Fn::Less, "LESS", kNumbers | kQ8s},
    {Fn::LessEqual, "LESS_EQUAL", kNumbers | kQ8s},
    {Fn::Log, "LOG", kF32 | kQ8 | kQ16},
    {Fn::Logistic, "LOGISTIC", kF32 | kQuantized},
    {Fn::Magnitude, "COMPLEX_ABS", kComplex},
    {Fn::Maximum, "MAXIMUM", kMovable, 5},
    {Fn::Minimum, "MINIMUM", kMovable, 5},
    {Fn::Mul, "MUL", kNumbers | kQuantized | bitOf(DType::C64), 5},
    {Fn::Neg, "NEG", kNumbers},
    {Fn::Not, "LOGICAL_NOT", kBool},
    {Fn::NotEqual, "NOT_EQUAL", kNumbers | kBool | kString | kQ8s},
    {Fn::Or, "LOGICAL_OR", kBool},
    {Fn::Pow, "POW", kF32 | kI32},
    {Fn::Prelu, "PRELU", kF32 | kQ8s},
    {Fn::Real, "REAL", kComplex},
    {Fn::RoundEven, "ROUND", kF32},
    {Fn::Rsqrt, "RSQRT", kF32 | kQ8 | kQ16},
    {Fn::Select, "SELECT_V2", kMovable | kBool},
    {Fn::ShiftRight, "RIGHT_SHIFT", kBits},
    {Fn::Sign, "SIGN", kF32 | kI32},
    {Fn::Sin, "SIN", kF32},
    {Fn::Sqrt, "SQRT", kF32},
    {Fn::Square, "SQUARE", kF32},
    {Fn::SquaredDifference, "SQUARED_DIFFERENCE", kF32 | kI32 | kQ8},
    {Fn::Sub, "SUB", kNumbers | kQuantized, 5},
    {Fn::Tanh, "TANH", kF32 | kQuantized},
    {Fn::Xor, "BITWISE_XOR", kBits},
};

/// The functions that only TensorFlow's kernels have, by their names there.
constexpr std::pair<Fn, llvm::StringLiteral> kTensorFlowOnly[] = {
    {Fn::BesselI0e, "BesselI0e"},
    {Fn::BesselI1e, "BesselI1e"},
    {Fn::Betainc, "Betainc"},
    {Fn::Conj, "Conj"},
    {Fn::ErfInv, "Erfinv"},
    {Fn::Igamma, "Igamma"},
    {Fn::Igammac, "Igammac"},
    {Fn::MakeComplex, "Complex"},
    {Fn::Ndtri, "Ndtri"},
    {Fn::NextAfter, "NextAfter"},
    {Fn::Polygamma, "Polygamma"},
    {Fn::Zeta, "Zeta"},
    {Fn::PopulationCount, "PopulationCount"},
};

//===--- Broadcasting ---===//

bool broadcasts(hub::MapOp op) {
  return op.getNumOperands() > 1 && !llvm::all_of(op.getInputs(), [&](Value input) {
           return hub::hasStaticShape(input) && hub::shapeOf(input) == hub::shapeOf(op.getOperand(0));
         });
}

/// The dimensions of each operand at the rank of the result, and then those of the result.
std::vector<Sizes> alignedDimensions(Lowering& lowering, hub::MapOp op) {
  std::vector<Sizes> all;
  Sizes whole(hub::rankOf(op), 1);
  for (const Value input : op.getInputs()) {
    Sizes& sizes = all.emplace_back(import::dimensionsOf(lowering, input));
    sizes.insert(sizes.begin(), whole.size() - sizes.size(), 1);
    for (auto [result, size, known] : llvm::zip(whole, sizes, hub::shapeOf(op))) {
      if (known != kFree || result.number() == 1)
        result = known != kFree ? Size(known) : size;
      else if (!size.known())
        result = larger(result, size);
    }
  }
  all.push_back(whole);
  return all;
}

/// Neighbouring axes along which the same operands repeat become one. If too many are left, all operands are
/// broadcast in full.
Value atLowerRank(Lowering& lowering, hub::MapOp op, const Kernel& kernel, int64_t limit) {
  std::vector<Sizes> dimensions = alignedDimensions(lowering, op);
  const Sizes whole = dimensions.back();
  dimensions.pop_back();
  // Of two free sizes either may turn out to be 1.
  const auto isSettled = [&](int64_t axis) {
    const auto count = [&](auto test) {
      return llvm::count_if(dimensions, [&](const Sizes& of) { return test(of[axis]); });
    };
    return count([](const Size& size) { return !size.known(); }) == 0 ||
           count([](const Size& size) { return size.number() != 1; }) == 1;
  };
  const Runs runs(std::ssize(whole), [&](int64_t axis) {
    return isSettled(axis) && isSettled(axis - 1) && llvm::all_of(dimensions, [&](const Sizes& of) {
             return (of[axis].number() == 1) == (of[axis - 1].number() == 1);
           });
  });
  Values inputs(op.getInputs());
  if (runs.count() <= limit) {
    for (auto [input, sizes] : llvm::zip(inputs, dimensions)) input = runs.merge(lowering, input, sizes);
    return runs.split(lowering, passes::withOperands(lowering, op, inputs), whole);
  }
  for (Value& input : inputs) input = import::broadcastTo(lowering, input, whole);
  return lowering.builtin(kernel.name, inputs, op.getType());
}

//===--- Functions with several builtins ---===//

Value lowerCast(Lowering& lowering, hub::MapOp op) {
  const Value input = op.getOperand(0);
  const DType from = hub::dtypeOf(input), to = hub::dtypeOf(op.getResult());
  if (input.getType() == op.getType()) return input;
  if (from == DType::F16 && to == DType::F32 && hub::isConstant(input))
    return lowering.builtin("DEQUANTIZE", input, op.getType());
  if (from == DType::I64 && to == DType::I32 && input.getDefiningOp() != nullptr && hub::knownEntries(input))
    if (const Value narrow = lowering.narrowed(input);
        !passes::mapOf(narrow, Fn::Cast) || narrow.getDefiningOp()->getOperand(0) != input)
      return narrow;
  for (const DType type : {from, to})
    if (type == DType::U64 || type == DType::C128) unsupported("CAST has no {}", nameOf(type));
  if ((isHalf(from) || isHalf(to)) && from != DType::F32 && to != DType::F32)
    return lowering.cast(lowering.cast(input, DType::F32), to);
  return lowering.builtin("CAST", input, op.getType());
}

Value lowerQuantize(Lowering& lowering, hub::MapOp op) {
  const Value input = op.getOperand(0);
  if (input.getType() == op.getType()) return input;
  const bool hasKernel = !holds(input, kQ16) || !holds(op, kQU8);
  if (hasKernel && (!holds(input, kQ8s) || !holds(op, kQ16) || lowering.runtime.isMicro()))
    return lowering.builtin("QUANTIZE", input, op.getType());
  return lowering.builtin("QUANTIZE", lowering.map(Fn::Dequantize, input, lowering.type(DType::F32)), op.getType());
}

/// A bound as the stored integer of a quantised type.
Value quantizedBound(Lowering& lowering, double bound, mlir::quant::UniformQuantizedType type) {
  const DType stored = hub::dtypeOf(type);
  const double level =
      std::clamp<double>(std::round(bound / type.getScale()) + static_cast<double>(type.getZeroPoint()),
                         minimumOf(stored), maximumOf(stored));
  return lowering.constant(Tensor::ofIntegers(stored, {}, static_cast<int64_t>(level)), type);
}

Value lowerClamp(Lowering& lowering, hub::MapOp op) {
  Value result = op.getOperand(0);
  const std::optional<double> low = uniformValue(op.getOperand(1)), high = uniformValue(op.getOperand(2));
  const bool isUniform = low && high && hub::shapeOf(result) == hub::shapeOf(op);
  if (isUniform && holds(result, kF32 | kQuantized))
    for (const auto& [name, least, most] :
         {std::tuple("RELU", 0.0, HUGE_VAL), {"RELU6", 0, 6}, {"RELU_N1_TO_1", -1, 1}, {"RELU_0_TO_1", 0, 1}})
      if (low == least && high == most && lowering.runtime.has(name) && (most > 1 || !holds(result, kQ16)))
        return lowering.builtin(name, result, op.getType());
  const auto quantized = mlir::dyn_cast<mlir::quant::UniformQuantizedType>(hub::elementTypeOf(op));
  if (quantized && !isUniform) return lowering.inOtherType(op, result, kF32).front();
  if (quantized) result = lowering.map(Fn::Quantize, result, quantized);
  const DType type = hub::dtypeOf(op.getOperand(1));
  const auto limit = [&](Fn fn, Value bound, std::optional<double> value, double idle) {
    if (isUniform && value == idle) return;
    result = lowering.map(fn, {result, quantized ? quantizedBound(lowering, *value, quantized) : bound});
  };
  limit(Fn::Maximum, op.getOperand(1), low, isFloat(type) ? -HUGE_VAL : static_cast<double>(minimumOf(type)));
  limit(Fn::Minimum, op.getOperand(2), high, isFloat(type) ? HUGE_VAL : static_cast<double>(maximumOf(type)));
  return result;
}

Value withKernel(Lowering& lowering, hub::MapOp op, const Kernel& kernel) {
  const int64_t limit = lowering.runtime.isLatest() ? kernel.rank : std::min<int64_t>(kernel.rank, 4);
  if (broadcasts(op) && hub::hasRank(op) && hub::rankOf(op) > limit) return atLowerRank(lowering, op, kernel, limit);
  const Fn fn = op.getFn();
  if ((fn == Fn::Maximum || fn == Fn::Minimum) && holds(op, kF32))
    lowering.warn("MAXIMUM and MINIMUM may drop a NaN that TensorFlow keeps");
  std::vector<Option> options;
  if (fn == Fn::GeluTanh) options.push_back({"approximate", true});
  if ((fn == Fn::Add || fn == Fn::Sub) && holds(op, kQ16)) options.push_back({"pot_scale_int16", false});
  return lowering.builtin(kernel.name, Values(op.getInputs()), op.getType(), options);
}

Value lowerMap(Lowering& lowering, hub::MapOp op) {
  const Fn fn = op.getFn();
  if (fn == Fn::Cast) return lowerCast(lowering, op);
  if (fn == Fn::Quantize) return lowerQuantize(lowering, op);
  if (fn == Fn::Dequantize && sizeOf(hub::dtypeOf(op.getOperand(0))) > 2)
    unsupported("DEQUANTIZE has no {}", nameOf(hub::dtypeOf(op.getOperand(0))));
  if (fn == Fn::Dequantize) return lowering.builtin("DEQUANTIZE", op.getOperand(0), op.getType());
  if (fn == Fn::Clamp) return lowerClamp(lowering, op);
  // Only the sign of a zero could differ.
  if (fn == Fn::Add && !hub::isQuantized(op) && op.getOperand(0).getType() == op.getType() &&
      uniformValue(op.getOperand(1)) == 0)
    return op.getOperand(0);
  const Value subject = op.getOperand(fn == Fn::Select ? 1 : 0);
  if (fn == Fn::Prelu && holds(subject, kF32 | kQuantized) && hub::shapeOf(subject) == hub::shapeOf(op))
    if (const std::optional<double> slope = uniformValue(op.getOperand(1)))
      return lowering.builtin("LEAKY_RELU", subject, op.getType(), {{"alpha", static_cast<float>(*slope)}});

  const Kernel* kernel = std::ranges::find(kKernels, fn, &Kernel::fn);
  const bool exists = kernel != std::end(kKernels) && lowering.runtime.has(kernel->name);
  // PRELU does not broadcast its input.
  const bool fits = fn != Fn::Prelu || hub::shapeOf(subject) == hub::shapeOf(op);
  if (exists && fits && holds(subject, kernel->types)) return withKernel(lowering, op, *kernel);
  if (const auto* named = std::ranges::find(kTensorFlowOnly, fn, [](const auto& row) { return row.first; });
      named != std::end(kTensorFlowOnly))
    return lowering.foreign(named->second, {}, op, "no builtin does that").front();
  if (hub::isQuantized(subject) || (isFloat(hub::dtypeOf(subject)) && !holds(subject, kF32)))
    return lowering.inOtherType(op, subject, kF32).front();
  if ((fn == Fn::Div || fn == Fn::FloorDiv) && holds(op, kI64) && followsFromShapes(op))
    return lowering.cast(lowering.narrowed(op), DType::I64);
  if (const Value formula = formulaFor(lowering, op)) return formula;
  if (isComplex(hub::dtypeOf(subject)))
    return lowering
        .foreign(fn == Fn::Logistic ? "Sigmoid" : hub::stringifyFn(fn), {}, op, "the builtins have no complex numbers")
        .front();
  if (kernel == std::end(kKernels)) unsupported("no builtin computes {}", hub::stringifyFn(fn));
  if (!holds(subject, kernel->types)) return lowering.inOtherType(op, subject, kernel->types).front();
  return withKernel(lowering, op, *kernel);
}

Value lowerLookup(Lowering& lowering, hub::LookupOp op) {
  const Value stored = lowering.cast(lowering.stored(op.getInput()), DType::I32);
  const Value lowest = lowering.integer(minimumOf(hub::dtypeOf(op.getInput())));
  return import::gather(lowering, op.getTable(), lowering.map(Fn::Sub, {stored, lowest}));
}

} // namespace

std::vector<Rule> elementwiseRules() { return {rule<lowerMap>(), rule<lowerLookup>()}; }

} // namespace tensmith::exporter::lite
