#include "export/Expansions.h"

#include "dialects/hub/Halves.h"
#include "dialects/hub/Routines.h"
#include "dialects/tf/OpTable.h"
#include "import/Layout.h"
#include "passes/graph/Matching.h"

#include <numbers>

namespace tensmith::exporter {
namespace {

using hub::Reduce;
using import::Expression;
using import::Size;
using import::Sizes;
using mlir::Value;
using enum hub::Fn;

/// Whether truncating division rounded up.
Expression roundedUp(Expression remainder, Expression divisor) {
  return !equal(remainder, 0) & !equal(remainder < 0, divisor < 0);
}

Expression clampFormula(Expression x, Expression low, Expression high) {
  const std::optional<double> least = passes::uniformValue(low);
  const std::optional<double> most = passes::uniformValue(high);
  if (!least || !most || !(*least <= *most)) return select(x < low, low, select(x > high, high, x));
  const Expression raised = std::isinf(*least) && *least < 0 ? x : maximum(x, low);
  return std::isinf(*most) && *most > 0 && Value(raised) != Value(x) ? raised : minimum(raised, high);
}

Expression highHalf(Expression x, Expression y) {
  const int64_t width = 8 * sizeOf(x.type());
  const Expression product = x.cast(DType::I64) * y.cast(DType::I64) + (int64_t{1} << (width - 2));
  return minimum(Expression::map(ShiftRight, {product, width - 1}), maximumOf(x.type())).cast(x.type());
}

/// Adds a half, or for a negative number just less than that, before it shifts.
Expression roundedShift(Expression x, Expression y) {
  const Expression wide = x.cast(DType::I64);
  const Expression count = y.cast(DType::I64);
  const Expression unit = Expression::map(ShiftLeft, {1, count});
  const Expression half = Expression::map(ShiftRight, {unit - (wide < 0).cast(DType::I64), 1});
  return Expression::map(ShiftRight, {wide + half, count}).cast(x.type());
}

} // namespace

Value expandFunction(hub::MapOp op, import::Builder& builder) {
  const Expression x(builder, op.getOperand(0));
  const Expression y(builder, op.getOperand(std::min(1U, op.getNumOperands() - 1)));
  switch (op.getFn()) {
  case Abs: return isUnsigned(x.type()) ? Value(x) : Value();
  case Sign: return isUnsigned(x.type()) ? Value(minimum(x, 1)) : Value();
  case RoundToInt: return x.map(RoundEven).cast(DType::I32);
  case Square: return x * x;
  case SquaredDifference: return (x - y).map(Square);
  case Elu: return select(x < 0, x.map(Expm1), x);
  case Gelu: return x * 0.5 * (x * (-1 / std::numbers::sqrt2)).map(Erfc);
  case GeluTanh: return x * 0.5 * (((x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi)).map(Tanh) + 1);
  case HardSwish: return x * clamp(x + 3, 0, 6) / 6;
  case Softplus: return maximum(x, 0) + (-x.map(Abs)).map(Exp).map(Log1p);
  case Ndtri: return (x * 2 - 1).map(ErfInv) * std::numbers::sqrt2;
  case Prelu: return select(x < 0, x * y, x);
  case Conj: return Expression::map(MakeComplex, {x.map(Real), -x.map(Imag)});
  case Angle: return Expression::map(Atan2, {x.map(Imag), x.map(Real)});
  case FloorDiv:
    if (isFloat(x.type())) return (x / y).map(Floor);
    return x / y - roundedUp(Expression::map(Rem, {x, y}), y).cast(x.type());
  case FloorMod: {
    const Expression remainder = Expression::map(Rem, {x, y});
    return select(roundedUp(remainder, y), remainder + y, remainder);
  }
  case DoublingHighMul: return highHalf(x, y);
  case RoundingShiftRight: return roundedShift(x, y);
  case Clamp: return clampFormula(x, y, {builder, op.getOperand(2)});
  default: return {};
  }
}

Value identityOf(import::Builder& builder, Reduce kind, DType type) {
  if (kind == Reduce::Sum || kind == Reduce::Product)
    return builder.scalarLike(builder.zero(builder.type(type)), kind == Reduce::Sum ? 0 : 1);
  if (isFloat(type)) return builder.real(kind == Reduce::Max ? -HUGE_VAL : HUGE_VAL, type);
  return builder.integer(kind == Reduce::Max ? minimumOf(type) : type == DType::U64 ? -1 : maximumOf(type), type);
}

Value mirroredPad(import::Builder& builder, Value input, ShapeRef amounts, hub::PadMode mode) {
  const int64_t skipped = mode == hub::PadMode::Reflect ? 1 : 0;
  for (int64_t axis = 0; axis < hub::rankOf(input); ++axis) {
    const auto mirror = [&](int64_t begin, int64_t end) {
      return import::reverse(builder, builder.sliceAxis(input, axis, begin, end == 0 ? import::kPastEnd : end), axis);
    };
    import::Values parts{input};
    if (const int64_t before = amounts[2 * axis]) parts.insert(parts.begin(), mirror(skipped, before + skipped));
    if (const int64_t after = amounts[2 * axis + 1]) parts.push_back(mirror(-after - skipped, -skipped));
    if (parts.size() > 1) input = builder.concat(parts, axis);
  }
  return input;
}

Value withWideSums(import::Builder& builder, mlir::Operation* op) {
  const bool accumulates =
      llvm::TypeSwitch<mlir::Operation*, bool>(op)
          .Case<hub::ReduceOp, hub::PoolOp>(
              [](auto fold) { return fold.getKind() != Reduce::Max && fold.getKind() != Reduce::Min; })
          .Case([](hub::ResizeOp resize) { return resize.getSampling() == hub::Sampling::Bilinear; })
          .Default(mlir::isa<hub::CumulateOp, hub::SoftmaxOp, hub::ScatterNdOp>(op));
  return accumulates ? hub::inFloat32(builder, op) : Value();
}

Sizes paddingOf(import::Builder& builder, const hub::Window& window, llvm::ArrayRef<Size> lengths) {
  Sizes pads;
  for (auto [axis, length] : llvm::zip(window, lengths)) {
    if (axis.kernel == kFree) fail("the size of the filter must be known");
    if (axis.before != kFree && axis.after != kFree) {
      pads.append({axis.before, axis.after});
      continue;
    }
    // Same padding makes room for a last window, which starts at the last multiple of the stride.
    Size total = axis.span() - 1;
    if (axis.stride > 1) {
      const Size last = (length - 1) / axis.stride * axis.stride;
      total = {builder, maximum(Expression(builder, (last + axis.span() - length).vector(builder)), 0)};
    }
    pads.append({total / 2, total - total / 2});
  }
  return pads;
}

Sizes spatialSizes(import::Builder& builder, Value image) {
  return Sizes(llvm::ArrayRef(dimensionsOf(builder, image)).drop_front().drop_back());
}

std::string transformName(hub::RoutineOp op) {
  const hub::RoutineOptions options(op.getOptions());
  const bool isComplex = op.getRoutine() == "Fourier";
  const int64_t axes = isComplex ? options.integer("rank") : hub::shapeOf(op.getOperand(1)).front();
  const bool inverts = isComplex ? options.flag("inverse") : op.getRoutine().starts_with("Inverse");
  return format("{}{}FFT{}", inverts ? "I" : "", isComplex ? "" : "R", axes == 1 ? "" : format("{}D", axes));
}

bool needsTensorFlow(hub::CompositeOp op) {
  return tf::signatureOf(op.getSourceOp()) != nullptr && !op.getDecomposition().getOps<hub::RoutineOp>().empty();
}

} // namespace tensmith::exporter
