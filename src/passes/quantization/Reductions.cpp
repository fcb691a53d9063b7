// Quantised ops that combine many elements: pools, reductions, softmax and normalisation.
#include "passes/quantization/Site.h"
#include "support/Error.h"

#include <cmath>

namespace tensmith::passes {
namespace {

using hub::Reduce;

//===--- Average pooling ---===//

/// How many input elements each window holds, in a shape that broadcasts against the result.
Term windowCounts(Site& site, hub::PoolOp op) {
  const mlir::Value input = op.getInput();
  if (!isStatic(hub::spatial(hub::shapeOf(input)))) {
    const Term ones = (site.stored(input) & 0) + 1;
    return site.stored(
        site.pool(Reduce::Sum, ones.value(), op.getWindow(), windowOptionsOf(op), site.type(DType::I32)));
  }
  const hub::Window window = hub::windowOf(op);
  Term counts(site, Tensor::of<int32_t>({}, 1));
  for (const auto [position, axis] : llvm::enumerate(window)) {
    llvm::SmallVector<int64_t> along;
    for (const int64_t output : llvm::seq(axis.output)) {
      const int64_t first = output * axis.stride - axis.before;
      const auto tapsBefore = [&](int64_t end) {
        return std::min(divideUp(std::max<int64_t>(end - first, 0), axis.dilation), axis.kernel);
      };
      along.push_back(tapsBefore(axis.input) - tapsBefore(0));
    }
    Shape shape(window.size() - position + 1, 1);
    shape[0] = axis.output;
    if (!along.empty())
      counts =
          counts * (llvm::all_equal(along) ? Term(along[0]) : Term(site, Tensor::ofIntegers(DType::I32, shape, along)));
  }
  return counts;
}

/// sums / counts with ties away from zero, where no term of a sum passes `largest`.
Term roundedQuotient(const Term& sums, const Term& counts, int64_t largest) {
  // A multiplier just above 2^31 / n decides ties, and is too near to change anything else while 2 n^2 largest < 2^31.
  const int64_t most = counts.range().high;
  if (counts.constant() && most * most < (int64_t{1} << 30) / largest)
    return highMul(sums, saturate((int64_t{1} << 31) / counts.to(DType::I64) + 1, DType::I32));
  return select(sums > 0, sums + (counts >> 1), sums - (counts >> 1)) / counts;
}

//===--- Reductions ---===//

Term sumOrMean(Site& site, hub::ReduceOp op) {
  const Affine from = affineOf(op.getInput());
  const Term count = site.count(op.getInput(), op.getAxes());
  const Term stored = reduce(Reduce::Sum, site.stored(op.getInput()).to(DType::I32), op.getAxes(), op.getKeepDims());
  const Term sums = stored - (count * from.zeroPoint).to(DType::I32);
  const Multiplier ratio = site.multiplier(double{from.scale} / site.result().scale);
  if (op.getKind() == Reduce::Sum) return site.narrow(site.scaled(sums, ratio));
  // The count's power of two goes to the shift, and the rest divides the mantissa.
  const Term divisor = max(count, 1);
  const Term bits = min(min(63 - leadingZeros(divisor), 32).to(DType::I32), ratio.shift + 31);
  const Term mantissa = (ratio.mantissa.to(DType::I64) << bits.to(DType::I64)) / divisor;
  return site.narrow(site.scaled(sums, {mantissa.to(DType::I32), ratio.shift - bits}));
}

/// Folds `step` over the rows of a matrix in order, starting from the first.
Term foldRows(Site& site, const Term& rows, int64_t count, llvm::function_ref<Term(const Term&, const Term&)> step) {
  const auto row = [&](mlir::Value index) {
    return site.make<hub::GatherOp>(site.type(rows.type()), rows.value(), index, 0);
  };
  const llvm::SmallVector<mlir::Value, 2> initial{site.integer(1), row(site.integer(0))};
  const mlir::TypeRange types = mlir::ValueRange(initial).getTypes();
  auto loop = hub::WhileOp::create(site.ir, site.location, types, initial);
  const mlir::OpBuilder::InsertionGuard guard(site.ir);
  const auto enter = [&](mlir::Region& region) {
    return site.ir.createBlock(&region, {}, types, {site.location, site.location})->getArguments();
  };
  const Term position = site.stored(enter(loop.getCondition())[0]);
  hub::YieldOp::create(site.ir, site.location, (position < count).value());
  const auto carried = enter(loop.getBody());
  const Term next = step(site.stored(carried[1]), site.stored(row(carried[0])));
  hub::YieldOp::create(site.ir, site.location, mlir::ValueRange{(site.stored(carried[0]) + 1).value(), next.value()});
  return site.stored(loop.getResult(1));
}

/// TFLite rescales after every factor, by an equal share of the whole ratio, so the order matters.
Lowered product(Site& site, hub::ReduceOp op) {
  const mlir::Value input = op.getInput();
  if (!hub::hasStaticShape(input) || elementCount(hub::shapeOf(input)) == 0) return std::nullopt;
  const int64_t results = elementCount(hub::shapeOf(op));
  const int64_t count = elementCount(hub::shapeOf(input)) / results;
  Shape order(op.getAxes());
  for (const int64_t axis : llvm::seq(hub::rankOf(input)))
    if (!llvm::is_contained(op.getAxes(), axis)) order.push_back(axis);
  const Term rows = reshape(site.stored(site.transpose(site.centered(input).value(), order)), {count, results});
  const Multiplier share = site.multiplier(affineOf(input).scale / std::pow(double{site.result().scale}, 1.0 / count));
  const Term total = foldRows(site, rows, count, [&](const Term& x, const Term& y) {
    return rescaleWide(x.to(DType::I64) * y.to(DType::I64), share);
  });
  return reshape(site.narrow(rescaleWide(total, share)), hub::shapeOf(op));
}

//===--- Softmax ---===//

/// The exponentials of an 8-bit softmax. Each element's distance below its row's largest is its `gap`.
struct Exponentials {
  static constexpr int kInputBits = 5;
  static constexpr int kSumBits = 12;

  Exponentials(Site& site, hub::SoftmaxOp op) : axis(hub::rankOf(op.getInput()) - 1) {
    const double real = double{op.getBeta().convertToFloat()} * affineOf(op.getInput()).scale;
    toInput = site.multiplier(std::min(std::ldexp(real, 31 - kInputBits), double{INT32_MAX}));
    const int shift = static_cast<int>(toInput.shift.range().high);
    reach = static_cast<int64_t>(std::min(std::ldexp((1 << kInputBits) - 1, 31 - kInputBits - shift), 255.0));
    const Term x = site.stored(op.getInput());
    gaps = (reduce(Reduce::Max, x, axis) - x).to(DType::U8);
    values = tabulate(gaps, [&](const Term& gap) {
      return select(gap > reach, 0, expOfNegative(exponent(gap.to(DType::I32)), kInputBits));
    });
    // A row of 4096 or more can pass the range of the sum.
    const int64_t depth = hub::shapeOf(op.getInput()).back();
    const DType type = depth != kFree && depth < (1 << kSumBits) ? DType::I32 : DType::I64;
    const Term shares = ((values >> (kSumBits - 1)) + 1) >> 1;
    sums = min(reduce(Reduce::Sum, shares.to(type), axis), INT32_MAX).to(DType::I32);
  }

  /// beta * (x - largest), as a Q5.
  Term exponent(const Term& gap) const { return rescale(-gap, toInput); }

  int64_t axis;
  Multiplier toInput{0, 0};
  /// The widest gap whose exponent is in range; the others count as zero.
  int64_t reach;
  /// The exponentials are Q0, and their sums Q12.
  Term gaps = 0, values = 0, sums = 0;
};

/// The result spans [0, 1) with its whole type.
Term softmax8(Site& site, hub::SoftmaxOp op) {
  const Exponentials exps(site, op);
  const DType type = site.result().type;
  const Multiplier inverse = reciprocal(exps.sums, Exponentials::kSumBits);
  // A row too flat for any shift has only zeros.
  const Term shift = 31 - 8 * sizeOf(type) - inverse.shift;
  const Term share = highMul(exps.values, select(shift > 31, 0, inverse.mantissa));
  const Term steps = ((share >> (shift - 1)) + 1) >> 1;
  return min(steps + minimumOf(type), maximumOf(type)).to(type);
}

/// The result is a Q4 of eight bits, with zero at the top of its type.
Term logSoftmax8(Site& site, hub::SoftmaxOp op) {
  const Exponentials exps(site, op);
  const DType type = site.result().type;
  const Term total = logarithm(exps.sums, Exponentials::kSumBits, Exponentials::kInputBits);
  // From this gap on, the difference would leave the range of a Q5.
  const auto mantissa = static_cast<double>(std::max<int64_t>(exps.toInput.mantissa.range().high, 1));
  const double toGap = std::ldexp(1 / mantissa, 31 - static_cast<int>(exps.toInput.shift.range().high));
  const Term limit = min(-rescale(total + INT32_MIN, site.multiplier(toGap)), exps.reach + 1);
  const Term gaps = exps.gaps.to(DType::I32);
  const Term steps = roundingShift(exps.exponent(gaps) - total, 31 - Exponentials::kInputBits - 4);
  return saturate(select(gaps < limit, steps + maximumOf(type), minimumOf(type)), type);
}

/// Exponents from -10 to 0, and then the mantissa of their sum, each span a table of int16.
Term softmax16(Site& site, hub::SoftmaxOp op) {
  const auto table = [](double (*function)(double), double width, int64_t zeroPoint) {
    const double step = width / 65535;
    return interpolatedTable<double>(function, step * (INT16_MIN - zeroPoint), step * (INT16_MAX - zeroPoint), 2);
  };
  const int64_t axis = hub::rankOf(op.getInput()) - 1;
  const Term x = site.stored(op.getInput());
  const Term gaps = x.to(DType::I32) - reduce(Reduce::Max, x, axis).to(DType::I32);
  const float scale = affineOf(op.getInput()).scale * op.getBeta().convertToFloat();
  const Term exponents = saturate(rescale(gaps, site.multiplier(scale / (10.0 / 65535))) + INT16_MAX, DType::I16);
  const Term exps = lookup(exponents, table([](double e) { return std::exp(e); }, 10, INT16_MAX)).to(DType::I32);
  const Term sums = reduce(Reduce::Sum, exps, axis);
  const Term zeros = leadingZeros(sums);
  const Term fraction = saturate(((((sums << (zeros - 1)) >> 13) + 1) >> 1) - 3 * 32768, DType::I16);
  const Term inverse = lookup(fraction, table([](double f) { return 1 / (1 + f); }, 1, INT16_MIN)).to(DType::I32);
  return clamp((exps * inverse + (1 << (30 - zeros))) >> (31 - zeros), 0, INT16_MAX).to(DType::I16);
}

} // namespace

Lowered lowerPool(Site& site, hub::PoolOp op) {
  if (!isActivation(op.getInput()) || !isActivation(op) || op.getKind() == Reduce::Sum) return std::nullopt;
  // TFLite pools the stored integers, whatever scale the result states.
  const Term x = site.stored(op.getInput());
  const bool averages = op.getKind() == Reduce::Mean;
  const Term pooled = site.stored(site.pool(averages ? Reduce::Sum : Reduce::Max, x.value(), op.getWindow(),
                                            windowOptionsOf(op), site.type(averages ? DType::I32 : x.type())));
  const Range range = Range::of(x.type());
  const Term result = averages ? roundedQuotient(pooled, max(windowCounts(site, op), 1), range.magnitude()) : pooled;
  return clamp(result.within(range), site.bounds().low, site.bounds().high).to(x.type());
}

Lowered lowerReduce(Site& site, hub::ReduceOp op) {
  if (!isActivation(op.getInput()) || !isActivation(op)) return std::nullopt;
  switch (op.getKind()) {
  case Reduce::Sum:
  case Reduce::Mean: return sumOrMean(site, op);
  case Reduce::Product: return product(site, op);
  default:
    if (!affineOf(op.getInput()).sameAs(site.result())) return std::nullopt;
    return reduce(op.getKind(), site.stored(op.getInput()), op.getAxes(), op.getKeepDims());
  }
}

Lowered lowerSoftmax(Site& site, hub::SoftmaxOp op) {
  if (!isActivation(op.getInput()) || !isActivation(op) || !(op.getBeta().convertToFloat() > 0)) return std::nullopt;
  const bool wideResult = site.result().type == DType::I16;
  if (hub::dtypeOf(op.getInput()) == DType::I16)
    return wideResult && !op.getLogarithm() ? Lowered(softmax16(site, op)) : std::nullopt;
  if (!op.getLogarithm()) return softmax8(site, op);
  return wideResult ? std::nullopt : Lowered(logSoftmax8(site, op));
}

Lowered lowerL2Normalization(Site& site, hub::CompositeOp op) {
  const mlir::Value input = op.getOperand(0);
  const DType type = site.result().type;
  if (sizeOf(hub::dtypeOf(input)) > 1 || sizeOf(type) > 1 || hub::rankOf(input) == 0) return std::nullopt;
  const Term x = site.centered(input);
  const Multiplier inverse = inverseSqrt(reduce(Reduce::Sum, x * x, hub::rankOf(input) - 1));
  // The result is a Q0 around the middle of its type. TFLite's two kernels place the factor of 128 differently.
  if (type == DType::U8) return saturate(rescale(x << 7, inverse) + 128, type);
  return saturate(rescale(x, {inverse.mantissa, inverse.shift + 7}), type);
}

} // namespace tensmith::passes
