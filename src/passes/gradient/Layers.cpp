// The gradients of contractions, windows and reductions.
#include "import/Einsum.h"
#include "import/Layout.h"
#include "import/SlidingWindow.h"
#include "passes/gradient/Sweep.h"

namespace tensmith::passes::gradient {
namespace {

using namespace import;
using hub::Fn;
using hub::Reduce;
using mlir::Value;

//===--- Contractions ---===//

void addToBias(Value bias, Value result, Sweep& sweep) {
  sweep.add(bias,
            [&] { return sweep[result].reduce(Reduce::Sum, llvm::to_vector(llvm::seq(hub::rankOf(result) - 1))); });
}

/// All axes but the last as one.
Value asRows(Sweep& sweep, Value tensor) {
  const Sizes shape = dimensionsOf(sweep, tensor);
  return reshapeTo(sweep, tensor, {product(llvm::ArrayRef(shape).drop_back()), shape.back()});
}

void throughDense(hub::DenseOp op, Sweep& sweep) {
  sweep.add(op.getInput(), [&] { return sweep.dense(sweep[op], transposeMatrices(sweep, op.getWeights()), {}); });
  sweep.add(op.getWeights(), [&] {
    return sweep.matmul(transposeMatrices(sweep, asRows(sweep, sweep[op])), asRows(sweep, op.getInput()));
  });
  addToBias(op.getBias(), op, sweep);
}

void throughMatmul(hub::MatmulOp op, Sweep& sweep) {
  const Value lhs = op.getLhs();
  const Value rhs = op.getRhs();
  sweep.add(lhs,
            [&] { return unbroadcast(sweep, sweep.matmul(sweep[op], transposeMatrices(sweep, rhs)), lhs, rhs, 2); });
  sweep.add(rhs, [&] {
    // One product over all rows is the sum over the batch too.
    if (hub::rankOf(rhs) == 2)
      return sweep.matmul(transposeMatrices(sweep, asRows(sweep, lhs)), asRows(sweep, sweep[op]));
    return unbroadcast(sweep, sweep.matmul(transposeMatrices(sweep, lhs), sweep[op]), rhs, lhs, 2);
  });
}

void throughConv(hub::ConvOp op, Sweep& sweep) {
  const hub::WindowOptions window = hub::windowOptionsOf(op);
  sweep.add(op.getInput(), [&] {
    return convInputGradient(sweep, sweep[op], op.getFilter(), dimensionsOf(sweep, op.getInput()), window,
                             op.getGroups());
  });
  sweep.add(op.getFilter(), [&] {
    return convFilterGradient(sweep, sweep[op], op.getInput(), hub::spatial(hub::shapeOf(op.getFilter())), window,
                              op.getGroups());
  });
  addToBias(op.getBias(), op, sweep);
}

/// It is itself the gradient of a convolution, whose filter has its first and last axes swapped.
void throughConvTranspose(hub::ConvTransposeOp op, Sweep& sweep) {
  const hub::WindowOptions window = hub::windowOptionsOf(op);
  Shape swapped = llvm::to_vector<6>(llvm::seq(hub::rankOf(op.getFilter())));
  std::swap(swapped.front(), swapped.back());
  sweep.add(op.getInput(), [&] { return sweep.conv(sweep[op], sweep.transpose(op.getFilter(), swapped), {}, window); });
  sweep.add(op.getFilter(), [&] {
    const ShapeRef kernel = hub::spatial(hub::shapeOf(op.getFilter()));
    return sweep.transpose(convFilterGradient(sweep, op.getInput(), sweep[op], kernel, window, 1), swapped);
  });
  addToBias(op.getBias(), op, sweep);
}

//===--- Windows ---===//

void throughPool(hub::PoolOp op, Sweep& sweep) {
  const hub::WindowOptions window = hub::windowOptionsOf(op);
  sweep.add(op.getInput(), [&] {
    if (op.getKind() == Reduce::Max) return maxPoolGradient(sweep, sweep[op], op.getInput(), op.getWindow(), window);
    return sumPoolGradient(sweep, op.getKind(), sweep[op], dimensionsOf(sweep, op.getInput()), op.getWindow(), window);
  });
}

/// Resizing is linear along each axis, so resizing the identity gives the matrix that it multiplies by.
void throughResize(hub::ResizeOp op, Sweep& sweep) {
  const Sizes from = dimensionsOf(sweep, op.getInput());
  const Sizes to = dimensionsOf(sweep, op);
  const auto matrix = [&](int axis) {
    const Value identity = sweep.cast(diagonalMask(sweep, from[axis], from[axis]), hub::dtypeOf(op.getResult()));
    const Value resized = sweep.make<hub::ResizeOp>(
        hub::elementTypeOf(op), reshapeTo(sweep, identity, {1, from[axis], 1, from[axis]}),
        toVector(sweep, {to[axis], 1}), op.getSampling(), op.getAlignCorners(), op.getHalfPixelCenters());
    return reshapeTo(sweep, resized, {to[axis], from[axis]});
  };
  sweep.add(op.getInput(), [&] {
    const Value rows = einsum(sweep, "yh,nyxc->nhxc", {matrix(1), sweep[op]});
    return einsum(sweep, "xw,nhxc->nhwc", {matrix(2), rows});
  });
}

//===--- Reductions ---===//

/// The product of the other elements, without dividing by a zero.
Expression productOfOthers(const Expression& x, ShapeRef axes) {
  const Expression isZero = equal(x, 0);
  const Expression safe = select(isZero, 1, x);
  const Expression zeros = isZero.cast(DType::I32);
  return select(zeros.reduce(Reduce::Sum, axes, true) > zeros, 0, safe.reduce(Reduce::Product, axes, true) / safe);
}

void throughReduce(hub::ReduceOp op, Sweep& sweep) {
  const Expression x = sweep.primal(op.getInput());
  Sizes kept = dimensionsOf(sweep, x);
  Size count = 1;
  for (const int64_t axis : op.getAxes()) count = count * std::exchange(kept[axis], 1);
  const Expression g = sweep.primal(reshapeTo(sweep, sweep[op], kept));
  sweep.add(x, [&]() -> Value {
    if (op.getKind() == Reduce::Sum) return broadcastLike(sweep, g, x);
    if (op.getKind() == Reduce::Mean) return broadcastLike(sweep, g / count, x);
    if (op.getKind() == Reduce::Product) return g * productOfOthers(x, op.getAxes());
    // Equal extremes share it.
    const Expression chosen = equal(x, sweep.primal(reshapeTo(sweep, op, kept))).cast(x.type());
    return chosen / chosen.reduce(Reduce::Sum, op.getAxes(), true) * g;
  });
}

void throughCumulate(hub::CumulateOp op, Sweep& sweep) {
  const auto cumulate = [&](Reduce kind, Value terms, bool exclusive, bool reverse) {
    return sweep.primal(
        sweep.make<hub::CumulateOp>(hub::elementTypeOf(terms), terms, kind, op.getAxis(), exclusive, reverse));
  };
  const auto sumBack = [&](Value terms) { return cumulate(Reduce::Sum, terms, op.getExclusive(), !op.getReverse()); };
  const Expression x = sweep.primal(op.getInput());
  sweep.add(x, [&]() -> Value {
    if (op.getKind() == Reduce::Sum) return sumBack(sweep[op]);
    // The first zero takes the products that have 1 in its place, and later elements take nothing.
    const Expression isZero = equal(x, 0);
    const Expression isFirst = isZero & equal(cumulate(Reduce::Sum, isZero.cast(DType::I32), true, op.getReverse()), 0);
    const Expression without = cumulate(Reduce::Product, select(isFirst, 1, x), op.getExclusive(), op.getReverse());
    return select(isFirst, sumBack(sweep[op] * without), sumBack(sweep[op] * sweep.primal(op)) / select(isZero, 1, x));
  });
}

void throughSoftmax(hub::SoftmaxOp op, Sweep& sweep) {
  const Expression g = sweep[op];
  const Expression y = sweep.primal(op);
  const auto sum = [&](const Expression& terms) { return terms.reduce(Reduce::Sum, hub::rankOf(op) - 1, true); };
  sweep.add(op.getInput(), [&] {
    const Expression byLogits = op.getLogarithm() ? g - sum(g) * y.map(Fn::Exp) : (g - sum(g * y)) * y;
    const double beta = op.getBeta().convertToFloat();
    return beta == 1 ? byLogits : byLogits * beta;
  });
}

} // namespace

std::vector<Rule> layerRules() {
  return {rule<throughDense>(),         rule<throughMatmul>(),   rule<throughConv>(),
          rule<throughConvTranspose>(), rule<throughPool>(),     rule<throughResize>(),
          rule<throughReduce>(),        rule<throughCumulate>(), rule<throughSoftmax>()};
}

} // namespace tensmith::passes::gradient
