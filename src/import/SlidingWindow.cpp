#include "import/SlidingWindow.h"

#include "import/Einsum.h"
#include "import/Expression.h"
#include "import/Layout.h"

namespace tensmith::import {

using hub::Reduce;
using mlir::Value;

SlidingWindow::SlidingWindow(Builder& builder, llvm::ArrayRef<Size> image, ShapeRef kernel,
                             const hub::WindowOptions& options)
    : builder_(builder) {
  if (!isStatic(kernel)) unsupported("the size of its window is not fixed");
  const llvm::ArrayRef<Size> sizes = image.drop_front().drop_back();
  const Shape known = llvm::map_to_vector<6>(sizes, std::mem_fn(&Size::number));
  for (auto [size, axis] : llvm::zip(sizes, hub::resolveWindow(known, kernel, options))) {
    Size before = axis.before;
    Size output = axis.output;
    if (!size.known() && options.padding == hub::Padding::Same) {
      output = (size + (axis.stride - 1)) / axis.stride;
      before = larger((output - 1) * axis.stride + axis.span() - size, 0) / 2;
    } else if (!size.known()) {
      output = larger(size + (axis.before + axis.after + axis.stride - axis.span()), 0) / axis.stride;
    }
    axes_.push_back({size, before, output, axis.kernel, axis.stride, axis.dilation});
  }
}

Value SlidingWindow::patches(Value image, Value outside) const {
  const int64_t count = std::ssize(axes_);
  if (outside) {
    Sizes amounts(2, 0);
    for (const Axis& axis : axes_)
      amounts.append(
          {axis.before, larger((axis.output - 1) * axis.stride + axis.span() - axis.before - axis.input, 0)});
    amounts.append(2, 0);
    image = padBy(builder_, image, amounts, outside);
  }
  // Each spatial axis becomes two: [N, (positions, taps)..., C].
  for (auto [index, axis] : llvm::enumerate(axes_)) {
    Expression sources = positionsAlong(builder_, axis.output, 0, 2) * axis.stride +
                         positionsAlong(builder_, axis.kernel, 1, 2) * axis.dilation;
    if (!outside) sources = clamp(sources - axis.before, 0, axis.input - 1);
    image = gather(builder_, image, sources, 2 * static_cast<int64_t>(index) + 1);
  }
  Shape order{0};
  for (const int64_t first : {1, 2})
    for (int64_t axis = 0; axis < count; ++axis) order.push_back(2 * axis + first);
  order.push_back(2 * count + 1);
  const Value moved = permute(builder_, image, order);
  const Sizes sizes = dimensionsOf(builder_, moved);
  Sizes shape(llvm::ArrayRef(sizes).take_front(count + 1));
  shape.append({product(llvm::ArrayRef(sizes).slice(count + 1, count)), sizes.back()});
  return reshapeTo(builder_, moved, shape);
}

Value SlidingWindow::spread(Value values) const {
  const int64_t rank = hub::rankOf(values);
  for (auto [index, axis] : llvm::enumerate(axes_)) {
    const int64_t at = static_cast<int64_t>(index) + 1;
    Sizes shape = dimensionsOf(builder_, values);
    if (shape[at].known() && axis.output.known() && shape[at].number() != axis.output.number())
      fail("its gradient has {} positions along a spatial axis with {} windows", shape[at].number(),
           axis.output.number());
    shape[at] = shape[at] * axis.stride;
    Sizes gaps(2 * rank + 2, 0);
    gaps[2 * at + 3] = axis.stride - 1;
    values = reshapeTo(builder_, padBy(builder_, insertAxes(builder_, values, at + 1), gaps), shape);
    Sizes amounts(2 * rank, 0);
    amounts[2 * at] = axis.span() - 1;
    amounts[2 * at + 1] = larger(axis.before + axis.input - shape[at], 0);
    values = sliceAlong(builder_, padBy(builder_, values, amounts), at, axis.before,
                        axis.before + axis.input + (axis.span() - 1));
  }
  return values;
}

Value convInputGradient(Builder& builder, Value gradient, Value filter, llvm::ArrayRef<Size> image,
                        const hub::WindowOptions& options, int64_t groups) {
  const int64_t axes = std::ssize(image) - 2;
  // From [O, kernel..., C / groups] to [C, kernel..., O / groups].
  Sizes shape = dimensionsOf(builder, filter);
  shape.front() = shape.front() / groups;
  Sizes grouped{groups};
  grouped.append(shape);
  Shape order = llvm::to_vector<6>(llvm::seq(axes + 3));
  std::swap(order[1], order.back());
  std::swap(shape.front(), shape.back());
  shape.front() = shape.front() * groups;
  const Value turned = reshapeTo(builder, permute(builder, reshapeTo(builder, filter, grouped), order), shape);
  if (groups == 1)
    return builder.make<hub::ConvTransposeOp>(hub::elementTypeOf(gradient), gradient, turned,
                                              toVector(builder, image.slice(1, axes)), Value(), options.strides,
                                              options.dilations, options.padding, options.pads);
  const Value spread = SlidingWindow(builder, image, hub::spatial(hub::shapeOf(filter)), options).spread(gradient);
  return builder.conv(spread, reverse(builder, turned, llvm::to_vector(llvm::seq<int64_t>(1, axes + 1))), {},
                      {.dilations = options.dilations}, groups);
}

Value convFilterGradient(Builder& builder, Value gradient, Value image, ShapeRef kernel,
                         const hub::WindowOptions& options, int64_t groups) {
  const Sizes sizes = dimensionsOf(builder, image);
  const Value patches = SlidingWindow(builder, sizes, kernel, options).patches(image, builder.scalarLike(image, 0));
  const Size windows = product(llvm::ArrayRef(dimensionsOf(builder, patches)).drop_back(2));
  const Size inputs = sizes.back() / groups;
  const Size outputs = dimensionsOf(builder, gradient).back();
  const Value read = reshapeTo(builder, patches, {windows, elementCount(kernel), groups, inputs});
  const Value written = reshapeTo(builder, gradient, {windows, groups, outputs / groups});
  Sizes shape{outputs};
  shape.append(kernel.begin(), kernel.end());
  shape.push_back(inputs);
  return reshapeTo(builder, einsum(builder, "wtgc,wgo->gotc", {read, written}), shape);
}

Value sumPoolGradient(Builder& builder, Reduce kind, Value gradient, Sizes image, ShapeRef kernel,
                      const hub::WindowOptions& options) {
  image.front() = image.back() = 1;
  if (kind == Reduce::Mean) {
    const Value ones = broadcastTo(builder, builder.scalarLike(gradient, 1), image);
    gradient = builder.map(hub::Fn::Div, {gradient, builder.pool(Reduce::Sum, ones, kernel, options)});
  }
  return builder.pool(Reduce::Sum, SlidingWindow(builder, image, kernel, options).spread(gradient), kernel,
                      {.dilations = options.dilations});
}

Value maxPoolGradient(Builder& builder, Value gradient, Value image, ShapeRef kernel,
                      const hub::WindowOptions& options) {
  const Sizes shape = dimensionsOf(builder, image);
  return addAt(builder, shape, atMaxima(builder, image, placesIn(builder, shape), kernel, options), gradient);
}

Value atBestTap(Builder& builder, Value scores, Value from) {
  const int64_t taps = hub::rankOf(scores) - 2;
  const Value best = builder.make<hub::ArgReduceOp>(builder.type(DType::I32), scores, Reduce::Max, taps);
  return gather(builder, transposeMatrices(builder, from), best, taps + 1, taps + 1);
}

Value atMaxima(Builder& builder, Value image, Value from, ShapeRef kernel, const hub::WindowOptions& options) {
  const SlidingWindow window(builder, dimensionsOf(builder, image), kernel, options);
  const bool dilated = llvm::any_of(options.dilations, [](int64_t dilation) { return dilation > 1; });
  const Value scores = window.patches(image, dilated ? builder.scalarLike(image, -HUGE_VAL) : Value());
  return atBestTap(builder, scores, window.patches(from, {}));
}

Value placesIn(Builder& builder, llvm::ArrayRef<Size> shape) {
  return reshapeTo(builder, iota(builder, product(shape), DType::I64), shape);
}

Value addAt(Builder& builder, llvm::ArrayRef<Size> shape, Value places, Value values) {
  const Value zeros = broadcastTo(builder, builder.scalarLike(values, 0), product(shape));
  const Value positions = insertAxes(builder, places, hub::rankOf(places));
  return reshapeTo(builder, scatter(builder, zeros, positions, values, Reduce::Sum), shape);
}

} // namespace tensmith::import
