// Convolutions, products, pools and resizes, among the ops that passes fold into them.
#include "hunt/Graph.h"
#include "passes/quantizer/Grid.h"

#include <mlir/Dialect/Quant/IR/QuantTypes.h>

namespace tensmith::hunt {
namespace {

using hub::dtypeOf;
using hub::elementTypeOf;
using hub::isQuantized;
using hub::rankOf;

int64_t anyChannels(Graph& graph) { return graph.theme.large ? graph.oneOf({8, 12, 16, 17, 24, 32}) : graph.anySize(); }

/// Floats, quantised values, or the narrow integers that lowering leaves.
Value asFactor(Graph& graph, Value x) {
  if (graph.theme.quantized && !isQuantized(x) && graph.chance(0.7))
    return graph.converted(x, graph.anyQuantized(graph.oneOf({I8, I8, U8, I16})));
  if (isQuantized(x) || isFloat(dtypeOf(x))) return x;
  return graph.converted(x, graph.type(isFloat(graph.theme.type) ? graph.theme.type : graph.oneOf({I8, U8, I16, I32})));
}

/// [N, spatial..., C], often behind a transpose from channels first, a scale or a pad.
Value image(Graph& graph, int64_t axes) {
  Value x = graph.any();
  if (rankOf(x) != axes + 2 || hub::shapeOf(x)[1] < 2 || graph.chance(0.1)) {
    Shape shape{graph.theme.batch};
    for (int64_t axis = 0; axis < axes; ++axis)
      shape.push_back(graph.theme.large && axes < 3 ? graph.between(9, 28) : graph.between(2, 7));
    shape.push_back(anyChannels(graph));
    x = graph.chance(0.6) && !isQuantized(x) ? graph.input(graph.data(dtypeOf(x), shape)) : graph.fitted(x, shape);
  }
  if (axes == 2 && graph.chance(0.1)) x = graph.transpose(x, {0, 2, 3, 1});
  x = asFactor(graph, x);
  if (isFloat(dtypeOf(x)) && graph.chance(0.15))
    x = graph.map(Fn::Mul, {x, graph.weights(dtypeOf(x), hub::shapeOf(x).back())});
  if (graph.chance(0.75)) return x;
  Shape amounts(2 * rankOf(x), 0);
  for (int64_t& amount : llvm::MutableArrayRef(amounts).slice(2, 2 * axes)) amount = graph.below(3);
  return graph.pad(x, amounts, graph.chance(0.2) ? graph.shaped(elementTypeOf(x), {}) : Value());
}

int64_t anyAxes(Graph& graph) { return graph.oneOf({2, 2, 2, 2, 2, 1, 3}); }

/// The sizes of a window, and how it moves.
std::pair<Shape, hub::WindowOptions> window(Graph& graph, int64_t axes) {
  const int64_t side = graph.oneOf({1, 3, 3, 0}), stride = graph.oneOf({1, 1, 1, 2, 0});
  const bool dilates = graph.chance(0.15), pads = graph.chance(0.4);
  Shape sizes;
  hub::WindowOptions options{.padding = !pads && graph.chance(0.6) ? hub::Padding::Same : hub::Padding::Explicit};
  for (int64_t axis = 0; axis < axes; ++axis) {
    sizes.push_back(side > 0 ? side : graph.between(1, 4));
    options.strides.push_back(stride > 0 ? stride : graph.between(1, 3));
    options.dilations.push_back(dilates ? graph.between(1, 2) : 1);
    for (int end = 0; end < 2; ++end) options.pads.push_back(pads ? graph.below(sizes.back()) : 0);
  }
  return {sizes, options};
}

/// The operands of a contraction besides its input, in one of the forms that the hub has.
struct Parameters {
  Value weights, bias;
  Type result;
  int64_t inputZeroPoint = 0;
};

Parameters quantizedParameters(Graph& graph, Value x, ShapeRef shape, double spread, bool perChannel) {
  std::vector<double> scales(perChannel && dtypeOf(x) != U8 && shape[0] > 1 ? shape[0] : 1);
  for (double& scale : scales) scale = static_cast<float>(spread * graph.uniform(0.5, 2) / 127);
  Parameters made{.result = isQuantized(x) ? graph.anyQuantized(dtypeOf(x)) : graph.type(F32)};
  if (dtypeOf(x) == U8) {
    const passes::Grid grid{static_cast<float>(scales[0]), graph.between(100, 150), U8};
    made.weights = graph.constant(graph.integers(U8, shape, 0, 255), grid.elementType(x.getContext()));
  } else {
    made.weights =
        graph.constant(graph.integers(I8, shape, -127, 127), passes::symmetricType(x.getContext(), I8, scales));
  }
  if (graph.chance(0.2)) return made;
  if (!isQuantized(x)) {
    made.bias = graph.weights(F32, shape[0]);
    return made;
  }
  for (double& scale : scales)
    scale = static_cast<float>(scale * mlir::cast<mlir::quant::UniformQuantizedType>(elementTypeOf(x)).getScale());
  const DType sums = dtypeOf(x) == I16 ? I64 : I32;
  made.bias =
      graph.constant(graph.integers(sums, shape[0], -3000, 3000), passes::symmetricType(x.getContext(), sums, scales));
  return made;
}

Parameters parameters(Graph& graph, Value x, ShapeRef shape, bool perChannel = true) {
  const DType type = dtypeOf(x);
  const double spread =
      std::exp2(-std::floor(std::log2(1 + static_cast<double>(elementCount(shape.drop_front()))) / 2) + 1);
  if (isQuantized(x) || (graph.theme.quantized && type == F32 && graph.chance(0.6)))
    return quantizedParameters(graph, x, shape, spread, perChannel && graph.chance(0.7));
  const DType factor = isFloat(type) ? type : graph.oneOf({I8, I8, type});
  const DType sums = isFloat(type) ? type : graph.chance(0.15) ? I64 : I32;
  Parameters made{graph.chance(0.12) ? graph.shaped(graph.type(factor), shape) : graph.weights(factor, shape, spread),
                  {},
                  graph.type(sums)};
  if (graph.chance(0.6))
    made.bias = graph.chance(0.12) ? graph.shaped(made.result, shape[0]) : graph.weights(sums, shape[0]);
  if (sizeOf(type) == 1 && graph.chance(0.5)) made.inputZeroPoint = graph.between(minimumOf(type), maximumOf(type));
  return made;
}

/// What follows a layer in a network: a batch norm, an activation, a residual sum, a crop, or channels first.
Value finish(Graph& graph, Value y) {
  if (graph.chance(0.1)) graph.offer(y);
  const DType type = dtypeOf(y);
  while (isFloat(type) && graph.chance(0.4)) {
    const Fn fn = graph.oneOf({Fn::Mul, Fn::Mul, Fn::Add, Fn::Add, Fn::Sub, Fn::Div});
    Value scale = graph.weights(type, hub::shapeOf(y).take_back(graph.oneOf({0, 1, 1, 1, 2})));
    if (fn == Fn::Div) scale = graph.term(scale) + 1.5;
    y = fn != Fn::Div && graph.chance(0.3) ? graph.map(fn, {scale, y}) : graph.map(fn, {y, scale});
  }
  if ((isFloat(type) || isQuantized(y)) && graph.chance(0.35)) {
    const DType bounds = isQuantized(y) ? F32 : type;
    y = graph.map(Fn::Clamp, {y, graph.real(0, bounds), graph.real(graph.oneOf<double>({6, INFINITY}), bounds)});
  }
  if (graph.chance(0.12)) y = graph.map(Fn::Add, {y, graph.shaped(elementTypeOf(y), sizesOf(y))});
  if (rankOf(y) > 2 && graph.chance(0.12))
    y = graph.sliceAxis(y, graph.below(3), graph.below(2), graph.between(2, 9), graph.between(1, 2));
  return rankOf(y) == 4 && graph.chance(0.1) ? graph.transpose(y, {0, 3, 1, 2}) : y;
}

Value convolutionOf(Graph& graph, Value x, Shape filter, const hub::WindowOptions& options) {
  const int64_t channels = hub::shapeOf(x).back();
  const int64_t groups = std::max<int64_t>(graph.oneOf<int64_t>({1, 1, 1, channels, channels % 2 == 0 ? 2 : 1}), 1);
  filter.insert(filter.begin(), groups == 1 ? anyChannels(graph) : groups * graph.oneOf({1, 1, 2, 3}));
  filter.push_back(channels / groups);
  if (countOf(x) * elementCount(filter) > 6'000'000 * channels) fail("too slow to interpret");
  const Parameters layer = parameters(graph, x, filter);
  const Value y = graph.conv(x, layer.weights, layer.bias, options, groups, layer.result, layer.inputZeroPoint);
  // TFLite has no option for this; it follows from the weights.
  const bool perChannel = mlir::isa<mlir::quant::UniformQuantizedPerAxisType>(elementTypeOf(layer.weights));
  y.getDefiningOp<hub::ConvOp>().setAsymmetric(!isQuantized(x) && isQuantized(layer.weights) &&
                                               (perChannel || groups > 1));
  return y;
}

Value convolve(Graph& graph) {
  const int64_t axes = anyAxes(graph);
  const auto [sizes, options] = window(graph, axes);
  return finish(graph, convolutionOf(graph, image(graph, axes), sizes, options));
}

/// A dilated convolution as TensorFlow spells it, between space-to-batch and batch-to-space.
Value convolveBlocks(Graph& graph) {
  const int64_t batch = graph.theme.batch, down = graph.between(1, 3), across = graph.between(2, 3);
  Value x = asFactor(graph, graph.fitted(graph.any(), {batch, down * graph.between(2, 4), across * graph.between(2, 4),
                                                       graph.anySize()}));
  const Shape whole = sizesOf(x);
  x = graph.reshape(x, {kFree, whole[1] / down, down, whole[2] / across, across, whole[3]});
  x = graph.reshape(graph.transpose(x, {2, 4, 0, 1, 3, 5}), {kFree, whole[1] / down, whole[2] / across, whole[3]});
  const auto [sizes, options] = window(graph, 2);
  x = convolutionOf(graph, x, sizes, options);
  if (graph.chance(0.4)) x = finish(graph, x);
  const Shape part = sizesOf(x);
  x = graph.transpose(graph.reshape(x, {down, across, kFree, part[1], part[2], part[3]}), {2, 3, 0, 4, 1, 5});
  return graph.reshape(x, {kFree, part[1] * down, part[2] * across, part[3]});
}

Value convolveTransposed(Graph& graph) {
  const int64_t axes = anyAxes(graph);
  const Value x = image(graph, axes);
  auto [filter, options] = window(graph, axes);
  Shape size;
  for (const auto [axis, length] : llvm::enumerate(hub::spatial(hub::shapeOf(x)))) {
    const int64_t stride = options.strides[axis], spare = graph.chance(0.6) ? 0 : graph.below(stride);
    const int64_t reach =
        (filter[axis] - 1) * options.dilations[axis] + 1 - options.pads[2 * axis] - options.pads[2 * axis + 1];
    size.push_back(options.padding == hub::Padding::Same ? length * stride - spare
                                                         : (length - 1) * stride + reach + spare);
  }
  filter.insert(filter.begin(), graph.anySize());
  filter.push_back(hub::shapeOf(x).back());
  if (countOf(x) * elementCount(filter) > 3'000'000 * filter.back()) fail("too slow to interpret");
  const Parameters layer = parameters(graph, x, filter);
  return finish(graph, graph.make<hub::ConvTransposeOp>(layer.result, x, layer.weights, graph.indices(size), layer.bias,
                                                        options.strides, options.dilations, options.padding,
                                                        options.pads, layer.inputZeroPoint));
}

Value dense(Graph& graph) {
  const Value x = asFactor(graph, graph.ofRank(1, 4));
  const Parameters layer = parameters(graph, x, {anyChannels(graph), hub::shapeOf(x).back()});
  const Value y = graph.dense(x, layer.weights, layer.bias, layer.result, layer.inputZeroPoint);
  y.getDefiningOp<hub::DenseOp>().setAsymmetric(!isQuantized(x) && isQuantized(layer.weights) && graph.chance(0.5));
  return finish(graph, y);
}

Value multiply(Graph& graph) {
  const Value x = asFactor(graph, graph.ofRank(2, 5));
  const ShapeRef batches = hub::shapeOf(x).drop_back(2);
  Shape shape(batches.take_back(graph.between(0, std::ssize(batches))));
  for (int64_t& size : shape) size = size == 1 ? graph.between(1, 3) : graph.chance(0.3) ? 1 : size;
  shape.append({hub::shapeOf(x).back(), graph.anySize()});
  if (!isQuantized(x))
    return finish(graph, graph.matmul(x, graph.shaped(elementTypeOf(x), shape),
                                      graph.type(isFloat(dtypeOf(x)) ? dtypeOf(x) : I32)));
  return finish(graph,
                graph.matmul(x, graph.shaped(graph.anyQuantized(dtypeOf(x)), shape), graph.anyQuantized(dtypeOf(x))));
}

Value pool(Graph& graph) {
  const int64_t axes = anyAxes(graph);
  const Value x = image(graph, axes);
  auto [sizes, options] = window(graph, axes);
  if (graph.chance(0.1))
    std::tie(sizes, options) = std::pair(Shape(hub::spatial(hub::shapeOf(x))), hub::WindowOptions());
  const bool isWhole = isInteger(dtypeOf(x)) && !isQuantized(x);
  const Reduce kind =
      graph.oneOf({Reduce::Max, isWhole ? Reduce::Sum : Reduce::Mean, isQuantized(x) ? Reduce::Max : Reduce::Sum});
  return finish(graph, graph.pool(kind, x, sizes, options,
                                  isWhole && kind == Reduce::Sum && graph.chance(0.7) ? graph.type(I32) : Type()));
}

Value resize(Graph& graph) {
  const Value x = image(graph, 2);
  const int64_t factor = graph.oneOf({2, 2, 0, 0, 3}), corners = graph.below(3);
  Shape size;
  for (const int64_t length : hub::spatial(hub::shapeOf(x)))
    size.push_back(factor > 0 ? factor * length : graph.between(1, 2 * length + 1));
  const bool blends = (sizeOf(dtypeOf(x)) < 4 || isFloat(dtypeOf(x))) && graph.chance(0.5);
  const Value y =
      graph.make<hub::ResizeOp>(elementTypeOf(x), x, graph.indices(size),
                                blends ? hub::Sampling::Bilinear : hub::Sampling::Nearest, corners == 1, corners == 2);
  return graph.chance(0.3) ? convolutionOf(graph, y, {1, 1}, {}) : y;
}

} // namespace

std::vector<Move> layerMoves() {
  return {move<convolve>(10), move<convolveBlocks>(1), move<convolveTransposed>(2), move<dense>(4), move<multiply>(3),
          move<pool>(4),      move<resize>(2)};
}

} // namespace tensmith::hunt
