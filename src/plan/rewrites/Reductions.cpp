// Compound reductions, in terms of plain ones and maps.
#include "dialects/hub/Types.h"
#include "plan/rewrites/Rewrites.h"

namespace tensmith::plan {
namespace {

using namespace hub;

mlir::Value expand(Builder& builder, SoftmaxOp op) {
  mlir::Value x = op.getInput();
  const DType type = dtypeOf(x);
  const int64_t axis = rankOf(x) - 1;
  if (const double beta = op.getBeta().convertToFloat(); beta != 1)
    x = builder.map(Fn::Mul, {x, builder.real(beta, type)});
  const mlir::Value shifted = builder.map(Fn::Sub, {x, builder.reduce(Reduce::Max, x, axis, true)});
  const mlir::Value powers = builder.map(Fn::Exp, shifted);
  const mlir::Value sum = builder.reduce(Reduce::Sum, powers, axis, true);
  if (op.getLogarithm()) return builder.map(Fn::Sub, {shifted, builder.map(Fn::Log, sum)});
  return builder.map(Fn::Mul, {powers, builder.map(Fn::Div, {builder.real(1, type), sum})});
}

/// The least position that holds the best value.
mlir::Value expand(Builder& builder, ArgReduceOp op) {
  mlir::Value x = dtypeOf(op.getInput()) == DType::Bool ? builder.cast(op.getInput(), DType::U8) : op.getInput();
  const int64_t axis = op.getAxis();
  const int64_t length = shapeOf(x)[axis];
  const DType index = length <= maximumOf(DType::I32) ? DType::I32 : DType::I64;
  const Tensor iota = Tensor::ofIntegers(index, length, llvm::to_vector(llvm::seq(length)));
  const mlir::Value positions = constantAlong(builder, iota, axis, rankOf(x));
  if (sizeOf(dtypeOf(x)) <= 2 && length <= 1 << 15) {
    // A narrow value and its position fit one word, in which the value counts first.
    const Fn order = op.getKind() == Reduce::Max ? Fn::Sub : Fn::Add;
    const mlir::Value keys =
        builder.map(order, {builder.map(Fn::ShiftLeft, {builder.cast(x, index), builder.integer(15)}), positions});
    mlir::Value best = builder.reduce(op.getKind(), keys, axis, false);
    if (order == Fn::Sub) best = builder.map(Fn::Neg, best);
    return builder.cast(builder.map(Fn::And, {best, builder.integer((1 << 15) - 1)}), dtypeOf(op.getResult()));
  }
  if (const DType type = dtypeOf(x); isFloat(type)) {
    // Nothing is better than a NaN in the first place, and a NaN elsewhere is better than nothing.
    const double best = (op.getKind() == Reduce::Max ? 1 : -1) * std::numeric_limits<double>::infinity();
    std::vector<double> stand(length, -best);
    stand[0] = best;
    const mlir::Value standIns = constantAlong(builder, Tensor::ofReals(type, length, stand), axis, rankOf(x));
    x = builder.map(Fn::Select, {builder.map(Fn::Equal, {x, x}), x, standIns});
  }
  const mlir::Value wins = builder.map(Fn::Equal, {x, builder.reduce(op.getKind(), x, axis, true)});
  const mlir::Value candidates = builder.map(Fn::Select, {wins, positions, builder.integer(length, index)});
  return builder.cast(builder.reduce(Reduce::Min, candidates, axis, false), dtypeOf(op.getResult()));
}

mlir::Value reduceAs(Builder& builder, Reduce kind, mlir::Value input, ShapeRef axes, bool keepDims, DType type) {
  if (kind != Reduce::Mean) return builder.reduce(kind, builder.cast(input, type), axes, keepDims);
  int64_t count = 1;
  for (const int64_t axis : axes) count *= shapeOf(input)[axis];
  const DType wide = isFloat(type) ? type : type == DType::U64 ? type : DType::I64;
  const mlir::Value sum = builder.reduce(Reduce::Sum, builder.cast(input, wide), axes, keepDims);
  return builder.cast(builder.map(Fn::Div, {sum, builder.integer(count, wide)}), type);
}

mlir::Value expand(Builder& builder, ReduceOp op) {
  const DType type = dtypeOf(op.getResult());
  if (op.getKind() != Reduce::Mean) return {};
  return reduceAs(builder, op.getKind(), op.getInput(), op.getAxes(), op.getKeepDims(), type);
}

/// How many taps fall inside the image, at each output position.
Shape tapCounts(const WindowAxis& axis) {
  Shape counts;
  for (int64_t origin = -axis.before; std::ssize(counts) < axis.output; origin += axis.stride) {
    const int64_t first = divideUp(std::max<int64_t>(-origin, 0), axis.dilation);
    const int64_t last = std::min(axis.kernel, divideUp(std::max<int64_t>(axis.input - origin, 0), axis.dilation));
    counts.push_back(std::max<int64_t>(last - first, 0));
  }
  return counts;
}

mlir::Value expand(Builder& builder, PoolOp op) {
  const hub::Window window = windowOf(op);
  const DType type = dtypeOf(op.getResult());
  if (llvm::all_of(window, [](const WindowAxis& axis) { return tapCounts(axis) == Shape{axis.input}; })) {
    const Shape axes = llvm::to_vector(llvm::seq<int64_t>(1, std::ssize(window) + 1));
    return reduceAs(builder, op.getKind(), op.getInput(), axes, true, type);
  }
  if (op.getKind() != Reduce::Mean) return {};
  std::vector<double> shares{1};
  for (const WindowAxis& axis : window) {
    const Shape counts = tapCounts(axis);
    for (const double outer : std::exchange(shares, {}))
      for (const int64_t count : counts) shares.push_back(outer / static_cast<double>(count));
  }
  Shape shape(spatial(shapeOf(op.getResult())));
  shape.push_back(1);
  const mlir::Value sum = builder.pool(Reduce::Sum, op.getInput(), op.getWindow(), windowOptionsOf(op));
  return builder.map(Fn::Mul, {sum, builder.constant(Tensor::ofReals(type, shape, shares))});
}

} // namespace

mlir::Value expandReductions(Builder& builder, mlir::Operation* op, const Settings&) {
  return llvm::TypeSwitch<mlir::Operation*, mlir::Value>(op)
      .Case<SoftmaxOp, ArgReduceOp, ReduceOp, PoolOp>([&](auto typed) { return expand(builder, typed); })
      .Default(mlir::Value());
}

} // namespace tensmith::plan
