// Finds the hub's whole ops in the primitives that StableHLO, and some graphs, spell them with. Dimensions may be free.
#include "dialects/hub/Constants.h"
#include "passes/graph/Graph.h"
#include "passes/graph/Matching.h"
#include "passes/recurrent/Loops.h"

namespace tensmith::passes {
namespace {

using hub::Builder;
using hub::Fn;
using hub::MapOp;
using hub::Reduce;
using mlir::Value;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Null unless `value` is the result of this function.
Value operandOf(Value value, Fn fn, unsigned index = 0) {
  MapOp map = value ? mapOf(value, fn) : MapOp();
  return map ? map.getOperand(index) : Value();
}

/// The other operand of a function of two, if one is a single number that does not widen the result.
std::pair<Value, double> splitNumber(MapOp op) {
  for (const unsigned side : {1, 0})
    if (const std::optional<double> number = uniformValue(op.getOperand(side));
        number && op.getOperand(1 - side).getType() == op.getType())
      return {op.getOperand(1 - side), *number};
  return {};
}

//===--- Reductions ---===//

/// A reshape that gives a reduction its axes back.
Value keepingAxes(hub::ReshapeOp op, Builder& builder) {
  auto reduce = op.getInput().getDefiningOp<hub::ReduceOp>();
  if (!reduce || !reduce->hasOneUse() || !hub::hasRank(reduce.getInput()) || !hub::hasRank(op)) return {};
  Shape shape(hub::shapeOf(reduce.getInput()));
  for (const int64_t axis : reduce.getAxes()) shape[axis] = 1;
  if (hub::shapeOf(op) != ShapeRef(shape) || llvm::count(shape, kFree) > 1) return {};
  return builder.reduce(reduce.getKind(), reduce.getInput(), reduce.getAxes(), true, hub::elementTypeOf(op));
}

/// What is reduced along one axis, which is kept; null if `value` is anything else.
Value reducedAlong(Value value, Reduce kind, int64_t& axis) {
  auto reduce = value ? value.getDefiningOp<hub::ReduceOp>() : hub::ReduceOp();
  if (!reduce || reduce.getKind() != kind || !reduce.getKeepDims() || reduce.getAxes().size() != 1) return {};
  axis = reduce.getAxes()[0];
  return reduce.getInput();
}

/// e / sum(e) or s - log(sum(e)), where e = exp(s) and s = x - max(x), along the last axis.
Value asSoftmax(MapOp op, Builder& builder) {
  const bool logarithm = op.getFn() == Fn::Sub;
  int64_t summed = -1;
  int64_t searched = -1;
  const Value powers =
      reducedAlong(logarithm ? operandOf(op.getOperand(1), Fn::Log) : op.getOperand(1), Reduce::Sum, summed);
  const Value shifted = operandOf(powers, Fn::Exp);
  const Value x = operandOf(shifted, Fn::Sub);
  if (!x || op.getOperand(0) != (logarithm ? shifted : powers) || !hub::hasRank(x) ||
      reducedAlong(operandOf(shifted, Fn::Sub, 1), Reduce::Max, searched) != x || summed != searched ||
      summed != hub::rankOf(x) - 1)
    return {};
  return builder.make<hub::SoftmaxOp>(hub::elementTypeOf(x), x, llvm::APFloat(1.0F), logarithm);
}

/// Whether `counts` holds, for each position of the pool's result, how many of its taps lie inside the image.
bool countsTaps(const Tensor& counts, hub::PoolOp pool) {
  const ShapeRef result = hub::shapeOf(pool);
  if (!counts || counts.rank() > std::ssize(result) || !isStatic(hub::spatial(result))) return false;
  Shape shape(result.size() - counts.rank(), 1);
  llvm::append_range(shape, counts.shape());
  const Shape strides = denseStrides(shape);
  const hub::Window window = hub::windowOf(pool);
  for (auto [axis, size] : llvm::zip(window, hub::spatial(shape))) {
    const bool isEven = axis.before == 0 && (axis.output - 1) * axis.stride + axis.kernel <= axis.input;
    if (axis.dilation != 1 || (size == 1 && axis.output != 1 && !isEven)) return false;
  }
  return llvm::all_of(llvm::seq(counts.count()), [&](int64_t index) {
    int64_t taps = 1;
    for (auto [axis, size, stride] : llvm::zip(window, hub::spatial(shape), hub::spatial(strides))) {
      const int64_t first = index / stride % size * axis.stride - axis.before;
      taps *= std::min(first + axis.kernel, axis.input) - std::max<int64_t>(first, 0);
    }
    return counts.realAt(index) == static_cast<double>(taps);
  });
}

/// A sum over the number of its terms.
Value asMean(MapOp op, Builder& builder) {
  const Value sum = op.getOperand(0);
  if (!sum.hasOneUse() || sum.getType() != op.getType() || !hub::hasRank(sum)) return {};
  if (auto pool = sum.getDefiningOp<hub::PoolOp>();
      pool && pool.getKind() == Reduce::Sum && countsTaps(hub::constantOf(op.getOperand(1)), pool))
    return builder.pool(Reduce::Mean, pool.getInput(), pool.getWindow(), hub::windowOptionsOf(pool));
  auto reduce = sum.getDefiningOp<hub::ReduceOp>();
  if (!reduce || reduce.getKind() != Reduce::Sum || !hub::hasRank(reduce.getInput())) return {};
  const auto sizes =
      llvm::map_to_vector(reduce.getAxes(), [&](int64_t axis) { return hub::shapeOf(reduce.getInput())[axis]; });
  if (!isStatic(sizes) || uniformValue(op.getOperand(1)) != static_cast<double>(elementCount(sizes))) return {};
  return builder.reduce(Reduce::Mean, reduce.getInput(), reduce.getAxes(), reduce.getKeepDims());
}

//===--- Elements ---===//

/// 1 / (1 + exp(-x)).
Value asLogistic(MapOp op, Builder& builder) {
  MapOp sum = mapOf(op.getOperand(1), Fn::Add);
  if (!sum || uniformValue(op.getOperand(0)) != 1 || sum.getType() != op.getType()) return {};
  const auto [power, one] = splitNumber(sum);
  const Value x = operandOf(operandOf(power, Fn::Exp), Fn::Neg);
  return x && one == 1 ? builder.map(Fn::Logistic, x) : Value();
}

/// A maximum or a minimum with a number, which joins a clamp before it.
Value asClamp(MapOp op, Builder& builder) {
  auto [x, bound] = splitNumber(op);
  if (!x || !std::isfinite(bound)) return {};
  std::pair<double, double> bounds{-kInfinity, kInfinity};
  if (MapOp inner = mapOf(x, Fn::Clamp); inner && inner->hasOneUse() && inner.getOperand(0).getType() == x.getType()) {
    const std::optional<double> low = uniformValue(inner.getOperand(1));
    const std::optional<double> high = uniformValue(inner.getOperand(2));
    if (low && high && *low <= bound && bound <= *high) {
      bounds = {*low, *high};
      x = inner.getOperand(0);
    }
  }
  (op.getFn() == Fn::Maximum ? bounds.first : bounds.second) = bound;
  const DType type = hub::dtypeOf(x);
  return builder.map(Fn::Clamp, {x, builder.real(bounds.first, type), builder.real(bounds.second, type)});
}

Value asSquare(MapOp op, Builder& builder) {
  if (op.getOperand(0) != op.getInputs().back()) return {};
  MapOp difference = mapOf(op.getOperand(0), Fn::Sub);
  if (difference && llvm::all_of(difference->getUsers(), [&](mlir::Operation* user) { return user == op; }))
    return builder.map(Fn::SquaredDifference, difference.getInputs());
  return op.getFn() == Fn::Mul ? builder.map(Fn::Square, op.getOperand(0)) : Value();
}

Value raise(MapOp op, Builder& builder) {
  if (hub::hasQuantizedTypes(op) || !isFloat(hub::dtypeOf(op.getResult()))) return {};
  switch (op.getFn()) {
  case Fn::Div:
    for (const auto rewrite : {asSoftmax, asMean, asLogistic})
      if (const Value whole = rewrite(op, builder)) return whole;
    return {};
  case Fn::Sub: return asSoftmax(op, builder);
  case Fn::Maximum:
  case Fn::Minimum: return asClamp(op, builder);
  case Fn::Mul:
  case Fn::Square: return asSquare(op, builder);
  default: return {};
  }
}

//===--- Counters ---===//

/// The least and the largest value of a scalar that is a constant, or that follows the loop's counter.
std::optional<std::pair<int64_t, int64_t>> rangeIn(const CountedLoop& loop, Value value) {
  const llvm::SmallVector<Position> positions = positionsIn(value);
  if (positions.size() != 1) return std::nullopt;
  if (!positions[0].base) return std::pair(positions[0].offset, positions[0].offset);
  const std::optional<int64_t> first = loop.firstOf(positions[0]);
  return first ? std::optional(std::pair(*first, *first + loop.trips() - 1)) : std::nullopt;
}

/// An index is clamped, or wrapped if it is negative. A counter that needs neither is then seen to read a sequence.
Value withoutGuard(const CountedLoop& loop, MapOp op) {
  const auto isAtMost = [&](Value a, Value b) {
    const auto left = rangeIn(loop, a);
    const auto right = rangeIn(loop, b);
    return left && right && left->second <= right->first;
  };
  Value plain;
  if (op.getFn() == Fn::Clamp && isAtMost(op.getOperand(1), op.getOperand(0)) &&
      isAtMost(op.getOperand(0), op.getOperand(2)))
    plain = op.getOperand(0);
  if (MapOp test = mapOf(op.getOperand(0), Fn::Less);
      test && op.getFn() == Fn::Select && isAtMost(test.getOperand(1), test.getOperand(0)))
    plain = op.getOperand(2);
  return plain && plain.getType() == op.getType() ? plain : Value();
}

} // namespace

void raisePrimitives(mlir::ModuleOp module, const Options&) {
  rewriteEach<mlir::Operation*>(module, [](mlir::Operation* op, Builder& builder) -> Value {
    if (auto reshape = mlir::dyn_cast<hub::ReshapeOp>(op)) return keepingAxes(reshape, builder);
    return mlir::isa<MapOp>(op) ? raise(mlir::cast<MapOp>(op), builder) : Value();
  });
  for (const CountedLoop& loop : countedLoops(module))
    for (MapOp op : loop.body().getOps<MapOp>())
      if (const Value plain = withoutGuard(loop, op)) op.getResult().replaceAllUsesWith(plain);
}

} // namespace tensmith::passes
