// Ops on the qint types. Such a tensor is plain integers, and two more tensors give the real numbers for which the
// least and the greatest integer stand. Each formula rounds where TensorFlow's kernel does.
#include "import/Layers.h"
#include "import/Layout.h"
#include "import/tensorflow/Table.h"
#include "import/tensorflow/Windows.h"

#include <cfloat>

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

double leastOf(DType type) { return static_cast<double>(minimumOf(type)); }
double mostOf(DType type) {
  if (!isInteger(type)) fail("a quantised tensor must hold integers, not {}", nameOf(type));
  return static_cast<double>(maximumOf(type));
}
double stepsOf(DType type) { return mostOf(type) - leastOf(type); }

Expression rounded(const Expression& x) { return x.map(Fn::RoundAway); }
Expression wide(const Expression& x) { return x.cast(DType::F64); }

/// A range of reals over the integers of `type`, shifted so that zero is one of them.
struct Range {
  Expression low, high;
  DType type;

  Expression width() const { return high - low; }
  Expression step() const { return (wide(width()) / stepsOf(type)).cast(DType::F32); }
  Expression scale() const { return select(equal(width(), 0), 0, stepsOf(type) / wide(width())); }

  /// The integer that stands for a real number, even if the type lacks it.
  Expression levelOf(const Expression::Operand& real) const {
    return (rounded(scale() * real) - rounded(scale() * wide(low)) + leastOf(type)).cast(DType::I32);
  }

  Expression quantize(const Expression& reals) const {
    const Expression factor = scale().cast(DType::F32);
    return (rounded(reals * factor) - (rounded(low * factor) - leastOf(type))).cast(type);
  }

  Expression dequantize(const Expression& integers) const {
    const Expression start = select(equal(width(), 0), low, rounded(low / step()) * step());
    return start - step() * leastOf(type) + integers.cast(DType::F32) * step();
  }
};

/// The range of input `tensor`, from inputs `first` and `first` + 1.
Range rangeOf(Node& node, size_t tensor, size_t first) {
  return {{node, node.scalarInput(first)}, {node, node.scalarInput(first + 1)}, hub::dtypeOf(node.input(tensor))};
}

void setWithRange(Node& node, Value integers, const Range& range) {
  node.setRounded({integers, range.low, range.high});
}

//===--- To and from floats ---===//

/// Inputs 1 and 2 are scalars, or vectors along the axis that the option names.
Expression alongOwnAxis(Node& node, Value bound, llvm::StringRef option) {
  const int64_t axis = node.intOption(option);
  return {node, axis == -1 ? node.reshape(bound, {}) : alongAxis(node, bound, axis, hub::rankOf(node.input()))};
}

/// MIN_COMBINED moves signed integers down by half of their range.
double middleOf(DType type) { return isSigned(type) ? (stepsOf(type) + 1) / 2 : 0; }

llvm::StringRef modeOf(Node& node) {
  const llvm::StringRef mode = node.textOption("mode");
  if (!llvm::is_contained({"MIN_COMBINED", "MIN_FIRST", "SCALED"}, mode)) fail("there is no mode '{}'", mode);
  return mode;
}

/// The range first grows to hold zero, and to a least width.
void importQuantize(Node& node) {
  const DType type = node.resultType();
  const Expression x = node.operand();
  const Expression givenLow = alongOwnAxis(node, node.input(1), "axis");
  const Expression givenHigh = alongOwnAxis(node, node.input(2), "axis");
  const Expression least =
      maximum(maximum(givenLow.map(Fn::Abs), givenHigh.map(Fn::Abs)), 1) * node.floatOption("ensure_minimum_range");
  Range range{minimum(givenLow, 0), maximum(maximum(givenHigh, minimum(givenLow, 0) + least), 0), type};
  const auto integers = [&] {
    if (modeOf(node) == "MIN_FIRST") return range.quantize(x);
    if (modeOf(node) == "MIN_COMBINED") {
      const Expression above = (clamp(x, range.low, range.high) - range.low) * range.scale().cast(DType::F32);
      return isSigned(type) ? rounded(above - middleOf(type)) : above + 0.5;
    }
    const double first = leastOf(type) + (node.boolOption("narrow_range") ? 1 : 0);
    const Expression scale = minimum(select(range.low * first > 0, first / range.low, FLT_MAX),
                                     select(range.high > 0, mostOf(type) / range.high, FLT_MAX));
    range = {first / scale, mostOf(type) / scale, type};
    return (clamp(x, range.low, range.high) * scale)
        .map(node.textOption("round_mode") == "HALF_TO_EVEN" ? Fn::RoundEven : Fn::RoundAway);
  }();
  const Sizes shape = node.intOption("axis") == -1 ? Sizes() : dimensionsOf(node, node.input(1));
  node.setRounded({integers, reshapeTo(node, range.low, shape), reshapeTo(node, range.high, shape)});
}

void importDequantize(Node& node) {
  const DType type = hub::dtypeOf(node.input());
  const Range range{alongOwnAxis(node, node.input(1), "axis"), alongOwnAxis(node, node.input(2), "axis"), type};
  const Expression x = node.operand().cast(DType::F32);
  if (modeOf(node) == "MIN_FIRST") return node.setRounded(range.dequantize(x));
  if (modeOf(node) == "MIN_COMBINED") return node.setRounded((x + middleOf(type)) * range.step() + range.low);
  const Expression step = range.high / mostOf(type);
  node.setRounded(x * (isSigned(type)
                           ? maximum(step, range.low / (leastOf(type) + (node.boolOption("narrow_range") ? 1 : 0)))
                           : step));
}

Expression uniformInput(Node& node, size_t index) {
  return alongOwnAxis(node, node.input(index), "quantization_axis").cast(DType::F32);
}

void importUniformQuantize(Node& node) {
  const Expression levels = (node.operand() * (1 / uniformInput(node, 1)) + 0.5).map(Fn::Floor) + uniformInput(node, 2);
  node.setRounded(clamp(levels, node.intOption("quantization_min_val"), node.intOption("quantization_max_val")));
}

void importUniformDequantize(Node& node) {
  node.setRounded((node.operand().cast(DType::F32) - uniformInput(node, 2)) * uniformInput(node, 1));
}

//===--- Between ranges ---===//

/// From 32 bits to 8, in fixed point with 16 bits of fraction.
void requantize(Node& node, const Range& to) {
  const Range from = rangeOf(node, 0, 1);
  if (from.type != DType::I32 || to.type != DType::U8)
    unsupported("it goes from {} to {}", nameOf(from.type), nameOf(to.type));
  constexpr double kOne = 1 << 16;
  const auto fixed = [&](const Expression& real) { return (wide(real) * to.scale() * kOne).cast(DType::I64); };
  const Expression scaled =
      Expression::map(Fn::ShiftRight, {node.operand().cast(DType::I64) * fixed(from.width()), 32});
  const Expression shifted = scaled + (fixed((from.low + from.high) / 2) - fixed(to.low) + kOne / 2);
  setWithRange(node, clamp(Expression::map(Fn::ShiftRight, {shifted, 16}), 0, UINT8_MAX), to);
}

/// The range that the elements of input 0 use, from zero at the latest.
Range usedRange(Node& node, DType type) {
  const Range range = rangeOf(node, 0, 1);
  const auto extreme = [&](Reduce kind) {
    const Expression level = wide(node.operand().reduce(kind, llvm::to_vector(llvm::seq(hub::rankOf(node.input())))));
    const Expression step = wide(range.width()) / stepsOf(range.type);
    const Expression start = wide(rounded(range.low / range.step()) * range.step());
    return select(equal(step, 0), range.low, (start + (level - leastOf(range.type)) * step).cast(DType::F32));
  };
  return {minimum(extreme(Reduce::Min), 0), extreme(Reduce::Max), type};
}

void importRequantize(Node& node) {
  Range wanted = rangeOf(node, 0, 3);
  wanted.type = node.resultType();
  requantize(node, wanted);
}

void importShrinkRange(Node& node) { requantize(node, usedRange(node, node.resultType())); }

void importRequantizationRange(Node& node) {
  const Range used = usedRange(node, DType::U8);
  node.setResults({used.low, used.high});
}

/// All parts move to the range that covers their own.
void importConcat(Node& node) {
  const size_t count = (node.inputCount() - 1) / 3;
  const auto bounds = [&](size_t first, Reduce kind) {
    const auto each =
        llvm::map_to_vector(llvm::seq(first, first + count), [&](size_t index) { return node.scalarInput(index); });
    return Expression(node, stack(node, each, 0)).reduce(kind, 0);
  };
  Range whole{minimum(bounds(count + 1, Reduce::Min), 0), bounds(2 * count + 1, Reduce::Max), node.resultType()};
  if (isSigned(whole.type)) {
    whole.high = maximum(whole.high.map(Fn::Abs), -whole.low);
    whole.low = -whole.high;
  }
  Values parts;
  for (size_t index = 1; index <= count; ++index) {
    const Range own{{node, node.scalarInput(index + count)}, {node, node.scalarInput(index + 2 * count)}, whole.type};
    const Expression part = node.operand(index);
    parts.push_back(
        select(equal(own.low, whole.low) & equal(own.high, whole.high), part, whole.quantize(own.dequantize(part))));
  }
  setWithRange(node, node.concat(parts, node.axisInput(0, hub::rankOf(parts.front()))), whole);
}

//===--- Layers ---===//

/// The two inputs without their zero points, and the range of their products.
struct Factors {
  explicit Factors(Node& node)
      : lhs(centred(node, 0)), rhs(centred(node, 1)), step(rangeOf(node, 0, 2).step() * rangeOf(node, 1, 4).step()) {}

  static Expression centred(Node& node, size_t index) {
    return node.operand(index).cast(DType::I32) - rangeOf(node, index, 2 * index + 2).levelOf(0);
  }
  Range range() const { return {step * leastOf(DType::I32), step * mostOf(DType::I32), DType::I32}; }

  Expression lhs, rhs, step;
};

void importConv(Node& node) {
  node.inputOfRank(1, 4);
  const Factors factors(node);
  setWithRange(node, node.conv(factors.lhs, moveAxis(node, factors.rhs, 3, 0), {}, Images(node, 2).window()),
               factors.range());
}

void importMatMul(Node& node) {
  const Factors factors(node);
  const Value lhs = node.boolOption("transpose_a") ? transposeMatrices(node, factors.lhs) : factors.lhs;
  const Value rhs = node.boolOption("transpose_b") ? transposeMatrices(node, factors.rhs) : factors.rhs;
  setWithRange(node, node.matmul(lhs, rhs), factors.range());
}

void importMul(Node& node) {
  const Factors factors(node);
  setWithRange(node, factors.lhs * factors.rhs, factors.range());
}

/// The result's range is symmetric, and wider than those of the terms by `Headroom` bits. With `WholeSteps`, a step of
/// a term is a whole number of the result's.
template <int Headroom, bool WholeSteps>
void importAdd(Node& node) {
  const Range lhs = rangeOf(node, 0, 2);
  const Range rhs = rangeOf(node, 1, 4);
  const Expression reach = maximum(maximum(lhs.high, -lhs.low), maximum(rhs.high, -rhs.low)) * (1 << Headroom);
  const Range sum{-reach, reach, node.resultType()};
  const auto term = [&](const Range& range, const Expression& integers) {
    if (!WholeSteps) return sum.quantize(range.dequantize(integers));
    const auto level = [&](int integer) { return sum.levelOf(wide(range.dequantize({node, node.integer(integer)}))); };
    return level(0) + integers.cast(DType::I32) * (level(1) - level(0));
  };
  setWithRange(node, term(lhs, node.operand(0)) + term(rhs, node.operand(1)), sum);
}

template <bool UpToSix>
void importRelu(Node& node) {
  const Range range = rangeOf(node, 0, 1);
  const auto level = [&](double real) {
    return clamp(range.levelOf(real), leastOf(range.type), mostOf(range.type)).cast(range.type);
  };
  const Expression positive = maximum(node.operand(), level(0));
  setWithRange(node, UpToSix ? minimum(positive, level(6)) : positive, range);
}

/// A mean is rounded down.
template <Reduce Kind>
void importPool(Node& node) {
  const Images images(node, 2);
  const auto pool = [&](Value image) {
    return Expression(
        node, node.pool(Kind, image, images.spatialEntries(node.listOption("ksize"), "window sizes"), images.window()));
  };
  const Value image = node.cast(images.input(), Kind == Reduce::Max ? node.resultType() : DType::I32);
  const Expression pooled = pool(image);
  setWithRange(node, Kind == Reduce::Max ? pooled : pooled / pool(broadcastLike(node, node.integer(1), image)),
               rangeOf(node, 0, 1));
}

void importReshape(Node& node) {
  setWithRange(node, node.make<hub::ReshapeOp>(node.element(), node.input(), node.sizeInput(1)), rangeOf(node, 0, 2));
}

constexpr OpRow kRows[] = {
    {"Dequantize", importDequantize},
    {"QuantizeDownAndShrinkRange", importShrinkRange},
    {"QuantizeV2", importQuantize},
    {"QuantizedAdd", importAdd<14, true>},
    {"QuantizedAvgPool", importPool<Reduce::Sum>},
    {"QuantizedBiasAdd", importAdd<17, false>},
    {"QuantizedConcat", importConcat},
    {"QuantizedConv2D", importConv},
    {"QuantizedMatMul", importMatMul},
    {"QuantizedMaxPool", importPool<Reduce::Max>},
    {"QuantizedMul", importMul},
    {"QuantizedRelu", importRelu<false>},
    {"QuantizedRelu6", importRelu<true>},
    {"QuantizedReshape", importReshape},
    {"RequantizationRange", importRequantizationRange},
    {"Requantize", importRequantize},
    {"UniformDequantize", importUniformDequantize},
    {"UniformQuantize", importUniformQuantize},
};

} // namespace

Family quantizedOps() { return kRows; }

} // namespace tensmith::import::flow
