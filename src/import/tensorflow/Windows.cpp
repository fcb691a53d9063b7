#include "import/tensorflow/Windows.h"

#include "import/Layers.h"
#include "import/Layout.h"

namespace tensmith::import::flow {

using mlir::Value;

Value Images::input(size_t index) const {
  const Value image = node_.inputOfRank(index, axes_ + 2);
  return channelsFirst_ ? channelsLast(node_, image) : image;
}

Value Images::restore(Value image) const { return channelsFirst_ ? channelsFirst(node_, image) : image; }

Shape Images::spatialEntries(Shape list, llvm::StringRef role) const {
  if (list.empty()) return Shape(axes_, 1);
  list = reordered(std::move(list), role);
  if (list.front() != 1 || list.back() != 1)
    fail("its {} must be 1 for the batch and the channels, but are {} and {}", role, list.front(), list.back());
  return Shape(hub::spatial(list));
}

hub::WindowOptions Images::window(const Shape& strides, const Shape& dilations) const {
  const llvm::StringRef padding = node_.textOption("padding");
  if (!llvm::is_contained({"SAME", "VALID", "EXPLICIT"}, padding))
    fail("its padding must be SAME, VALID or EXPLICIT, but is '{}'", padding);
  hub::WindowOptions options{spatialEntries(strides, "strides"), spatialEntries(dilations, "dilations"),
                             padding == "SAME" ? hub::Padding::Same : hub::Padding::Explicit};
  if (padding != "EXPLICIT") return options;
  const Shape pairs = node_.listOption("explicit_paddings");
  if (std::ssize(pairs) != 2 * axes_ + 4)
    fail("its explicit padding must have {} entries, but has {}", 2 * axes_ + 4, pairs.size());
  options.pads = Shape(ShapeRef(pairs).slice(channelsFirst_ ? 4 : 2, 2 * axes_));
  if (llvm::count(pairs, 0) != llvm::count(options.pads, 0) + 4) fail("it cannot pad the batch or the channels");
  return options;
}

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

} // namespace tensmith::import::flow
