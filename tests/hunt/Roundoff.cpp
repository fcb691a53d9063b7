#include "hunt/Roundoff.h"

#include "dialects/hub/Nodes.h"
#include "dialects/hub/SearchOps.h"
#include "passes/Rewrite.h"
#include "reference/Evaluator.h"
#include "support/Elements.h"

#include <cfloat>

namespace tensmith::hunt {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Operation;
using enum hub::Fn;
using Reals = std::vector<double>;

/// The bound of an element that may come out as anything, since a partial result overflows.
constexpr double kAnything = INFINITY;

/// Of the type in which an op computes, which for the 16-bit floats is f32.
struct Precision {
  explicit Precision(DType type)
      : ulp(type == DType::F64 ? DBL_EPSILON : FLT_EPSILON), least(type == DType::F64 ? DBL_MIN : FLT_MIN),
        most(type == DType::F64 ? DBL_MAX : FLT_MAX) {}

  double ulp, least, most;
};

/// The relative distance between neighbours in a 16-bit float.
double stepOf(DType type) { return type == DType::F16 ? 0x1p-10 : 0x1p-7; }

Reals realsOf(const Tensor& tensor) {
  const Tensor wide = reference::convert(tensor, DType::F64);
  return llvm::ArrayRef<double>(wide.values<double>()).vec();
}

template <class Function>
Tensor mapped(const Tensor& tensor, Function function) {
  Reals values = realsOf(tensor);
  for (double& value : values) value = function(value);
  return Tensor::ofReals(tensor.type(), tensor.shape(), values);
}

double finiteMagnitude(double x) { return std::isfinite(x) ? std::abs(x) : 0; }

double largestOf(const Reals& values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, finiteMagnitude(value));
  return largest;
}

bool isFinite(const Tensor& tensor) {
  return llvm::all_of(realsOf(tensor), [](double x) { return std::isfinite(x); });
}

bool hasDenormals(const Tensor& tensor) {
  const double least = Precision(tensor.type()).least;
  return isFloat(tensor.type()) &&
         llvm::any_of(realsOf(tensor), [&](double x) { return x != 0 && std::abs(x) < least; });
}

/// The op, on its float operands after `function`.
template <class Function>
Reals evaluateOn(Operation* op, Tensors operands, Function function) {
  for (Tensor& operand : operands)
    if (isFloat(operand.type())) operand = mapped(operand, function);
  return realsOf(reference::evaluate(op, operands).front());
}

std::optional<Reduce> foldOf(Operation* op) {
  return llvm::TypeSwitch<Operation*, std::optional<Reduce>>(op)
      .Case<hub::ReduceOp, hub::CumulateOp, hub::PoolOp, hub::ArgReduceOp>([](auto typed) { return typed.getKind(); })
      .Case([](hub::ScatterNdOp scatter) { return scatter.getCombine(); })
      .Case<hub::ConvOp, hub::ConvTransposeOp, hub::DenseOp, hub::MatmulOp>([](auto) { return Reduce::Sum; })
      .Default(std::nullopt);
}

bool isMap(Operation* op, std::initializer_list<Fn> functions) {
  auto map = mlir::dyn_cast<hub::MapOp>(op);
  return map && llvm::is_contained(functions, map.getFn());
}

bool orders(Operation* op) {
  return isMap(op, {Maximum, Minimum, Clamp}) || foldOf(op) == Reduce::Max || foldOf(op) == Reduce::Min ||
         mlir::isa<hub::TopKOp, hub::SortOp>(op);
}

/// IEEE says what these give, to the last bit.
bool isPlainArithmetic(Operation* op) {
  return isMap(op, {Add, Sub, Mul, Div, Square, SquaredDifference, Sqrt, Prelu, FloorDiv});
}

/// Whether no two implementations need agree on the last bits.
bool isApproximate(Operation* op) {
  if (orders(op) || isPlainArithmetic(op)) return false;
  if (auto resize = mlir::dyn_cast<hub::ResizeOp>(op)) return resize.getSampling() == hub::Sampling::Bilinear;
  if (!mlir::isa<hub::MapOp>(op)) return foldOf(op) || mlir::isa<hub::SoftmaxOp, hub::RfftOp>(op);
  return !isMap(op, {Cast, Abs, Neg, Sign, Floor, Ceil, RoundEven, RoundAway, Rem, FloorMod, Select, Real, Imag, Conj,
                     MakeComplex});
}

/// The bounds on the error of the elements of one result.
class Bounds {
public:
  Bounds(Operation* op, Tensors operands, const Tensor& result, Arithmetic arithmetic)
      : op_(op), operands_(std::move(operands)), values_(realsOf(result)), precision_(result.type()),
        foreign_(arithmetic == Arithmetic::Foreign) {
    // The steps of a formula, and a product before its bias, are each rounded to 16 bits.
    if (foreign_ && isHalf(result.type()) && mlir::isa<hub::MapOp, hub::ConvOp, hub::ConvTransposeOp, hub::DenseOp>(op))
      precision_.ulp = stepOf(result.type()) / 8;
  }

  Reals find() const {
    if (auto map = mlir::dyn_cast<hub::MapOp>(op_)) return ofFunction(map.getFn());
    if (auto softmax = mlir::dyn_cast<hub::SoftmaxOp>(op_)) return ofSoftmax(softmax);
    if (mlir::isa<hub::ResizeOp, hub::RfftOp>(op_)) return ofBlend();
    return foldOf(op_) == Reduce::Product ? ofProduct() : ofSum();
  }

private:
  Reals relative(double ulps, double floor = 0) const {
    Reals bounds = values_;
    for (double& bound : bounds) bound = ulps * precision_.ulp * (finiteMagnitude(bound) + floor);
    return bounds;
  }

  /// At least as many as go into any one element.
  double terms() const {
    if (auto pool = mlir::dyn_cast<hub::PoolOp>(op_)) return static_cast<double>(elementCount(pool.getWindow()));
    if (auto total = mlir::dyn_cast<hub::CumulateOp>(op_))
      return static_cast<double>(operands_[0].shape()[total.getAxis()]);
    if (mlir::isa<hub::ConvOp, hub::ConvTransposeOp>(op_))
      return static_cast<double>(elementCount(operands_[1].shape().drop_front()));
    if (mlir::isa<hub::DenseOp, hub::MatmulOp>(op_)) return static_cast<double>(operands_[0].shape().back());
    if (mlir::isa<hub::ScatterNdOp>(op_)) return static_cast<double>(operands_[1].count());
    return static_cast<double>(operands_[0].count()) / static_cast<double>(values_.size());
  }

  /// docs/functions.md has the measured errors. The formulas of an export are good to about 1e-6 of 1.
  Reals ofFunction(Fn fn) const {
    if (fn == Add || fn == Sub) return ofOperandSum(2);
    if (fn == FloorDiv) return ofFlooredQuotient();
    // The logistic has denormal results where 1 / (1 + exp(-x)) has zero.
    if (fn == Div && hub::nodeKind(op_->getLoc()) == kSpelled) return relative(2, precision_.least / precision_.ulp);
    if (isPlainArithmetic(op_)) return relative(2);
    if (fn == Gelu || fn == GeluTanh || fn == HardSwish) {
      Reals bounds = realsOf(operands_[0]);
      for (double& bound : bounds) bound = 8 * precision_.ulp * finiteMagnitude(bound);
      return bounds;
    }
    // GELU is accurate relative to its input, also where it is spelled with this.
    if (fn == Erfc && hub::nodeKind(op_->getLoc()) == kSpelled) return relative(foreign_ ? 32 : 5, 1);
    return foreign_ ? relative(32, fn == Lgamma || fn == Digamma ? 4 : 0.25) : relative(5);
  }

  /// Another order of additions errs by a share of the terms, however small their sum.
  Reals ofOperandSum(double ulps) const {
    const Tensor second = isMap(op_, {Sub}) ? mapped(operands_[1], [](double y) { return -finiteMagnitude(y); })
                                            : mapped(operands_[1], finiteMagnitude);
    Reals bounds = realsOf(reference::evaluate(op_, {mapped(operands_[0], finiteMagnitude), second}).front());
    for (double& bound : bounds) bound *= ulps * precision_.ulp;
    return bounds;
  }

  /// A whole step, where the quotient is all but whole.
  Reals ofFlooredQuotient() const {
    Reals bounds = relative(2);
    for (const double side : {-2, 2}) {
      const Tensor moved = mapped(operands_[0], [&](double x) { return x * (1 + side * precision_.ulp); });
      const Reals others = realsOf(reference::evaluate(op_, {moved, operands_[1]}).front());
      for (auto [bound, value, other] : llvm::zip(bounds, values_, others)) bound += finiteMagnitude(other - value);
    }
    return bounds;
  }

  /// The errors of n additions add up to about sqrt(n) ulps of the sum of the magnitudes.
  Reals ofSum() const {
    Reals bounds = evaluateOn(op_, operands_, finiteMagnitude);
    // Winograd's algorithm mixes the pixels of a tile.
    auto conv = mlir::dyn_cast<hub::ConvOp>(op_);
    if (conv && conv.getGroups() == 1 && hub::spatial(operands_[1].shape()) == ShapeRef{3, 3} &&
        std::min(operands_[1].shape().front(), operands_[1].shape().back()) >= 4)
      llvm::fill(bounds, isFinite(operands_[0]) ? largestOf(bounds) : kAnything);
    // Compiled code pads with zeros, as TensorFlow does, and an infinite weight meets those too.
    if (mlir::isa<hub::ConvOp, hub::ConvTransposeOp>(op_) && !isFinite(operands_[1])) llvm::fill(bounds, kAnything);
    const double count = terms();
    for (double& bound : bounds)
      bound = bound * (count + 64) > precision_.most ? kAnything
              : bound == 0 ? 0
                           : (2 + std::sqrt(count)) * precision_.ulp * bound + count * precision_.least;
    return bounds;
  }

  Reals ofProduct() const {
    const Reals highest = evaluateOn(op_, operands_, [](double x) { return std::max(finiteMagnitude(x), 1.0); });
    const Reals lowest =
        evaluateOn(op_, operands_, [](double x) { return x == 0 || !(std::abs(x) < 1) ? 1 : std::abs(x); });
    Reals bounds = relative(2 + std::sqrt(terms()));
    for (auto [bound, value, high, low] : llvm::zip(bounds, values_, highest, lowest)) {
      if (low < precision_.least)
        bound = std::isfinite(value) ? bound + std::abs(value) + precision_.least * high : kAnything;
      if (high > precision_.most) bound = kAnything;
    }
    return bounds;
  }

  /// An error in an exponent is a relative one in its power.
  Reals ofSoftmax(hub::SoftmaxOp op) const {
    const Reals inputs = realsOf(operands_[0]);
    const int64_t length = operands_[0].shape().back();
    const double beta = op.getBeta().convertToFloat();
    Reals bounds = relative(1, op.getLogarithm() ? 1 : 0);
    for (int64_t row = 0; row < std::ssize(inputs); row += length) {
      const double greatest = *std::max_element(inputs.begin() + row, inputs.begin() + row + length);
      for (const int64_t at : llvm::seq(row, row + length))
        bounds[at] *=
            8 + std::sqrt(length) + (op.getLogarithm() ? 0 : 2 * beta * finiteMagnitude(greatest - inputs[at]));
    }
    // The compiled exp works on half its result, which is flushed if that is denormal.
    for (auto [bound, value] : llvm::zip(bounds, values_))
      if (!op.getLogarithm() && value < 2 * precision_.least) bound += value;
    return bounds;
  }

  /// Each element is a weighted sum of many, and a weight of zero may or may not meet an infinity.
  Reals ofBlend() const {
    const double reach =
        mlir::isa<hub::RfftOp>(op_) || foreign_ ? static_cast<double>(*llvm::max_element(operands_[0].shape())) : 1;
    return Reals(values_.size(),
                 isFinite(operands_[0]) ? 4 * reach * precision_.ulp * largestOf(realsOf(operands_[0])) : kAnything);
  }

  Operation* op_;
  Tensors operands_;
  Reals values_;
  Precision precision_;
  bool foreign_;
};

bool isOpenCase(Operation* op, llvm::ArrayRef<Tensor> operands, DType result) {
  if (mlir::isa<hub::ConvOp, hub::ConvTransposeOp>(op)) return !isFinite(operands[0]) || !isFinite(operands[1]);
  const bool casts = isMap(op, {Cast, RoundToInt}) && isInteger(result);
  const auto isOpen = [&](double x) {
    return std::isnan(x) ||
           (casts && (x < static_cast<double>(minimumOf(result)) || x >= static_cast<double>(maximumOf(result))));
  };
  return (casts || orders(op)) && llvm::any_of(operands, [&](const Tensor& operand) {
           return isFloat(operand.type()) && llvm::any_of(realsOf(operand), isOpen);
         });
}

bool overflows(Operation* op, llvm::ArrayRef<Tensor> operands, const Tensor& result) {
  if (isInteger(result.type()) && isMap(op, {Pow}))
    return std::pow(largestOf(realsOf(operands[0])), largestOf(realsOf(operands[1]))) >= 0x1p31;
  if (!isFloat(result.type()) || (!isApproximate(op) && !foldOf(op) && !mlir::isa<hub::MapOp>(op))) return false;
  return !isFinite(result) || (isFloat(operands[0].type()) && !isFinite(operands[0])) ||
         (isMap(op, {RoundAway}) && largestOf(realsOf(result)) >= 0x1p31);
}

} // namespace

void Roundoff::instrument(mlir::ModuleOp module) {
  // Passes reassociate only the arithmetic that follows an approximate op, or that spells out a function.
  llvm::DenseSet<mlir::Value> follows;
  for (Operation* op : passes::opsIn(module)) {
    if (op->getNumResults() == 0 || op->getNumRegions() > 0 || mlir::isa<hub::LabelOp>(op)) continue;
    const bool isFollower =
        llvm::any_of(op->getOperands(), [&](mlir::Value operand) { return follows.contains(operand); });
    const DType type = hub::dtypeOf(op->getResult(0));
    const bool isFree = isFollower || arithmetic_ == Arithmetic::Foreign || hub::nodeKind(op->getLoc()) == kSpelled;
    if ((isFloat(type) || isComplex(type)) && (isApproximate(op) || (isPlainArithmetic(op) && isFree)))
      inexact_.insert(op);
    if (inexact_.contains(op) || (isFollower && !isInteger(type))) follows.insert(op->getResult(0));
    // The interpreter tells of the results of ops, so a label shows it the operands.
    hub::Builder builder(op);
    for (mlir::OpOperand& use : op->getOpOperands())
      use.set(hub::LabelOp::create(builder.ir, op->getLoc(), use.get().getType(), use.get(), "operand"));
  }
}

reference::Hooks Roundoff::hooks() {
  return {.opDone = [this](Operation* op, llvm::ArrayRef<Tensor> results) {
    // The shape of a scalar does not count.
    for (const Tensor& result : results)
      met.emptyTensor = met.emptyTensor || (result.count() == 0 && (result.rank() > 1 || result.type() != DType::I64));
    if (mlir::isa<hub::LabelOp>(op))
      operands_[op->getResult(0)] = results[0];
    else if (!results.empty() && results[0].count() > 0)
      disturb(op, results[0]);
  }};
}

void Roundoff::disturb(Operation* op, const Tensor& whole) {
  Tensors operands;
  for (const mlir::Value operand : op->getOperands()) operands.push_back(operands_.lookup(operand));
  if (arithmetic_ == Arithmetic::Foreign) {
    met.openCase = met.openCase || isOpenCase(op, operands, whole.type());
    met.overflow = met.overflow || overflows(op, operands, whole);
    met.denormal = met.denormal || llvm::any_of(operands, hasDenormals);
    // Unsigned pixels are blended in floats, whose last bit can tip the rounding.
    if (isUnsigned(whole.type()) && isApproximate(op) && mlir::isa<hub::ResizeOp>(op)) {
      const Tensor tipped = mapped(
          whole, [&](double x) { return std::clamp<double>(x + dice_.oneOf({-1, 0, 1}), 0, maximumOf(whole.type())); });
      llvm::copy(tipped.bytes(), whole.data());
    }
  }
  const Tensor result = whole.type() == DType::C64 ? whole.reinterpreted(DType::F32, 2 * whole.count()) : whole;
  const bool isInexact = inexact_.contains(op),
             losesSign = isInexact || orders(op) || arithmetic_ == Arithmetic::Foreign;
  const bool computes = isInexact || orders(op) || mlir::isa<hub::MapOp>(op);
  const bool isShared = llvm::any_of(operands, [&](const Tensor& operand) { return operand.data() == result.data(); });
  if (!isFloat(result.type()) || !computes || isShared) return;

  Reals values = realsOf(result);
  const Reals bounds = isInexact ? Bounds(op, operands, result, arithmetic_).find() : Reals(values.size());
  const double least = Precision(result.type()).least;
  // An error in f32 can tip the rounding to 16 bits.
  const double step = isInexact && isHalf(result.type()) ? stepOf(result.type()) : 0;
  const double leastStep = isInexact && result.type() == DType::F16 ? 0x1p-24 : 0;
  // The errors of neighbours often lean the same way.
  const double lean = dice_.oneOf({0.0, 0.0, 0.5, -0.5});
  for (auto [value, bound] : llvm::zip(values, bounds)) {
    if (bound == kAnything)
      value = dice_.oneOf<double>({NAN, INFINITY, -INFINITY, 0, 1, -1, value});
    else if (std::isfinite(value) && (bound > 0 || (step > 0 && (value != 0 || isApproximate(op)))))
      value += std::clamp(dice_.uniform(-1, 1) + lean, -1.0, 1.0) * (bound + step * std::abs(value) + leastStep);
    // Compiled code flushes denormals, and the sign of a zero depends on the order of a sum or a maximum.
    if (std::abs(value) < least && dice_.chance(0.5))
      value = std::copysign(0.0, losesSign ? dice_.uniform(-1, 1) : value);
  }
  llvm::copy(Tensor::ofReals(result.type(), result.shape(), values).bytes(), result.data());
}

} // namespace tensmith::hunt
