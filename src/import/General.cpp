#include "import/General.h"

#include "dialects/hub/Types.h"
#include "import/Layout.h"
#include "support/Error.h"

namespace tensmith::import {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

/// Each tap of a window along an axis becomes an op.
constexpr int64_t kMaxTaps = 4096;

void checkList(ShapeRef values, int64_t rank, int64_t least, llvm::StringRef role) {
  if (std::ssize(values) != rank) fail("{} must have {} entries, but has {}", role, rank, values.size());
  for (const int64_t value : values)
    if (value < least || value > INT32_MAX) fail("{} must be from {} to {}, but is {}", role, least, INT32_MAX, value);
}

/// The axes below `rank` that `axes` leaves out. Throws unless those are distinct and below it.
Shape otherAxes(ShapeRef axes, int64_t rank) {
  Shape others =
      llvm::filter_to_vector<6>(llvm::seq(rank), [&](int64_t axis) { return !llvm::is_contained(axes, axis); });
  if (std::ssize(others) + std::ssize(axes) != rank)
    fail("the axes [{}] must be distinct axes of a tensor of rank {}", llvm::iterator_range(axes), rank);
  return others;
}

Shape joined(std::initializer_list<ShapeRef> parts) {
  Shape all;
  for (const ShapeRef part : parts) llvm::append_range(all, part);
  return all;
}

Shape pick(ShapeRef from, ShapeRef positions) {
  return llvm::map_to_vector<6>(positions, [&](int64_t position) { return from[position]; });
}

/// Windows in the form of gather_nd and scatter_nd: the operand's axes are reordered so that those along which a window
/// moves, or does not cover the operand, come first, and there is a row of coordinates for each position along them.
class Windows {
public:
  Windows(hub::Builder& builder, Value operand, Value starts, const WindowIndexing& indexing, ShapeRef window)
      : builder_(builder), indexing_(indexing), order_(indexing.startAxes) {
    const ShapeRef shape = hub::shapeOf(operand);
    checkList(window, std::ssize(shape), 0, "the size of a window");
    for (auto [axis, size, whole] : llvm::enumerate(window, shape))
      if (size > whole) fail("a window of size {} does not fit axis {} of size {}", size, axis, whole);
    for (const int64_t axis : otherAxes(indexing.startAxes, std::ssize(shape)))
      if (window[axis] != shape[axis] || order_.empty()) order_.push_back(axis);
    addressed_ = std::ssize(order_);
    order_.append(otherAxes(order_, std::ssize(shape)));
    operand_ = permute(builder, operand, order_);
    window_ = pick(window, order_);

    const int64_t entryAxis = indexing.entryAxis;
    if (entryAxis < 0 || entryAxis > hub::rankOf(starts))
      fail("there is no axis {} in positions of rank {}", entryAxis, hub::rankOf(starts));
    if (entryAxis == hub::rankOf(starts)) starts = insertAxes(builder, starts, entryAxis);
    if (hub::shapeOf(starts)[entryAxis] != std::ssize(indexing.startAxes))
      fail("a position has {} entries for {} axes", hub::shapeOf(starts)[entryAxis], indexing.startAxes.size());
    starts = builder.cast(moveAxis(builder, starts, entryAxis, hub::rankOf(starts) - 1), DType::I64);
    batch_ = Shape(hub::shapeOf(starts).drop_back());
    Sizes amounts(2 * hub::rankOf(starts), 0);
    amounts.back() = addressed_ - std::ssize(indexing.startAxes);
    starts_ = padBy(builder, starts, amounts);
  }

  Value operand() const { return operand_; }
  Value restoreOrder(Value operand) const { return permute(builder_, operand, inverseOf(order_)); }
  ShapeRef addressedSizes() const { return hub::shapeOf(operand_).take_front(addressed_); }

  void clampStarts() {
    Shape last(addressedSizes());
    for (auto [position, size] : llvm::zip(last, window_)) position -= size;
    starts_ = builder_.map(Fn::Clamp, {starts_, builder_.integer(0, DType::I64), builder_.indices(last)});
  }

  /// [batch..., addressed window axes..., coordinate].
  Value coordinates() const {
    const ShapeRef sizes = ShapeRef(window_).take_front(addressed_);
    const Shape strides = denseStrides(sizes);
    const Tensor offsets(DType::I64, joined({sizes, addressed_}));
    for (auto [index, offset] : llvm::enumerate(offsets.values<int64_t>())) {
      const int64_t axis = static_cast<int64_t>(index) % addressed_;
      offset = static_cast<int64_t>(index) / addressed_ / strides[axis] % sizes[axis];
    }
    const Value starts = insertAxes(builder_, starts_, std::ssize(batch_), addressed_);
    return builder_.map(Fn::Add, {starts, builder_.constant(offsets)});
  }

  /// From [batch..., window...] to the source op's layout, and back.
  Value toSourceLayout(Value windows) const {
    const auto [shape, places] = uncollapsed();
    return permute(builder_, builder_.reshape(windows, shape), inverseOf(places));
  }

  Value fromSourceLayout(Value updates) const {
    const auto [shape, places] = uncollapsed();
    if (hub::shapeOf(updates) != ShapeRef(pick(shape, inverseOf(places))))
      fail("the updates must have the shape {}, but have {}", toString(pick(shape, inverseOf(places))),
           toString(hub::shapeOf(updates)));
    return builder_.reshape(permute(builder_, updates, places), joined({batch_, window_}));
  }

private:
  /// The sizes of [batch..., window...] without the collapsed axes, and the place of each in the source op's layout.
  std::pair<Shape, Shape> uncollapsed() const {
    const Shape kept = otherAxes(indexing_.collapsedAxes, std::ssize(order_));
    if (kept.size() != indexing_.windowAxes.size())
      fail("a window keeps {} axes, but {} are listed", kept.size(), indexing_.windowAxes.size());
    Shape shape = batch_;
    Shape places = otherAxes(indexing_.windowAxes, std::ssize(batch_) + std::ssize(kept));
    for (auto [axis, size] : llvm::zip(order_, window_)) {
      if (!llvm::is_contained(kept, axis)) continue;
      shape.push_back(size);
      places.push_back(indexing_.windowAxes[llvm::find(kept, axis) - kept.begin()]);
    }
    return {shape, places};
  }

  hub::Builder& builder_;
  const WindowIndexing& indexing_;
  Shape order_, window_, batch_;
  int64_t addressed_;
  Value operand_, starts_;
};

} // namespace

Value padGeneral(hub::Builder& builder, Value input, Value value, ShapeRef low, ShapeRef high, ShapeRef interior) {
  const int64_t rank = hub::rankOf(input);
  checkList(low, rank, INT32_MIN, "the low padding");
  checkList(high, rank, INT32_MIN, "the high padding");
  checkList(interior, rank, 0, "the interior padding");
  Sizes amounts;
  Sizes begin;
  Sizes end;
  for (int64_t axis = 0; axis < rank; ++axis) {
    Shape shape(hub::shapeOf(input));
    int64_t after = high[axis];
    if (interior[axis] > 0 && shape[axis] > 1) {
      // Every element gets a gap after it, and the last gap counts towards the high padding.
      Shape gaps(2 * rank + 2, 0);
      gaps[2 * axis + 3] = interior[axis];
      const Value spread = builder.pad(insertAxes(builder, input, axis + 1), gaps, value);
      shape[axis] *= interior[axis] + 1;
      input = builder.reshape(spread, shape);
      after -= interior[axis];
    }
    const int64_t size = low[axis] + shape[axis] + after;
    if (size < 0) fail("the padding leaves axis {} with the size {}", axis, size);
    amounts.append({std::max<int64_t>(low[axis], 0), std::max<int64_t>(after, 0)});
    begin.emplace_back(std::max<int64_t>(-low[axis], 0));
    end.push_back(begin.back() + size);
  }
  return sliceBetween(builder, padBy(builder, input, amounts, value), begin, end);
}

Value combine(hub::Builder& builder, Reduce kind, Value a, Value b) {
  if (hub::dtypeOf(a) == DType::Bool)
    return builder.map(kind == Reduce::Sum || kind == Reduce::Max ? Fn::Or : Fn::And, {a, b});
  switch (kind) {
  case Reduce::Max: return builder.map(Fn::Maximum, {a, b});
  case Reduce::Min: return builder.map(Fn::Minimum, {a, b});
  case Reduce::Product: return builder.map(Fn::Mul, {a, b});
  default: return builder.map(Fn::Add, {a, b});
  }
}

Value reduceWindows(hub::Builder& builder, Reduce kind, Value input, ShapeRef window, ShapeRef strides,
                    ShapeRef dilations) {
  checkList(window, hub::rankOf(input), 1, "the size of a window");
  checkList(strides, hub::rankOf(input), 1, "the stride");
  checkList(dilations, hub::rankOf(input), 1, "the dilation");
  // Windows are boxes, so they can be reduced one axis at a time.
  for (int64_t axis = 0; axis < std::ssize(window); ++axis) {
    if (window[axis] > kMaxTaps) fail("a window of {} is past the limit of {}", window[axis], kMaxTaps);
    if (window[axis] == 1 && strides[axis] == 1) continue;
    const int64_t room = std::max<int64_t>(hub::shapeOf(input)[axis] - (window[axis] - 1) * dilations[axis], 0);
    Value total;
    for (int64_t tap = 0; tap < window[axis]; ++tap) {
      const int64_t first = tap * dilations[axis];
      const Value part = builder.sliceAxis(input, axis, first, first + room, strides[axis]);
      total = total ? combine(builder, kind, total, part) : part;
    }
    input = total;
  }
  return input;
}

Value broadcastInDim(hub::Builder& builder, Value input, ShapeRef axes, ShapeRef shape) {
  checkList(axes, hub::rankOf(input), 0, "the list of axes");
  const Shape places = joined({axes, otherAxes(axes, std::ssize(shape))});
  const Value widened = insertAxes(builder, input, std::ssize(axes), std::ssize(shape) - std::ssize(axes));
  return builder.broadcast(permute(builder, widened, inverseOf(places)), shape);
}

Value dotGeneral(hub::Builder& builder, const DotOperand& lhs, const DotOperand& rhs) {
  Shape result;
  const auto matrices = [&](const DotOperand& operand, bool contractsRows) {
    const ShapeRef shape = hub::shapeOf(operand.value);
    const Shape free = otherAxes(joined({operand.batchAxes, operand.contractedAxes}), std::ssize(shape));
    const ShapeRef rows = contractsRows ? operand.contractedAxes : free;
    const ShapeRef columns = contractsRows ? free : operand.contractedAxes;
    const Shape batch = pick(shape, operand.batchAxes);
    result.append(joined({contractsRows ? ShapeRef() : batch, pick(shape, free)}));
    return builder.reshape(permute(builder, operand.value, joined({operand.batchAxes, rows, columns})),
                           joined({batch, elementCount(pick(shape, rows)), elementCount(pick(shape, columns))}));
  };
  const Value left = matrices(lhs, false);
  const Value right = matrices(rhs, true);
  return builder.reshape(builder.matmul(left, right), result);
}

Value gatherGeneral(hub::Builder& builder, Value operand, Value starts, const WindowIndexing& indexing,
                    ShapeRef window) {
  Windows windows(builder, operand, starts, indexing, window);
  windows.clampStarts();
  return windows.toSourceLayout(
      builder.make<hub::GatherNdOp>(hub::elementTypeOf(operand), windows.operand(), windows.coordinates()));
}

Value scatterGeneral(hub::Builder& builder, Value operand, Value starts, Value updates, const WindowIndexing& indexing,
                     std::optional<Reduce> kind) {
  if (hub::rankOf(operand) == 0) fail("the operand must have an axis, but is a scalar");
  if (elementCount(hub::shapeOf(operand)) == 0) return operand;
  otherAxes(indexing.windowAxes, hub::rankOf(updates));
  Shape window(hub::rankOf(operand), 1);
  for (auto [axis, source] : llvm::zip(otherAxes(indexing.collapsedAxes, hub::rankOf(operand)), indexing.windowAxes))
    window[axis] = hub::shapeOf(updates)[source];
  const Windows windows(builder, operand, starts, indexing, window);

  // What falls outside goes to one more row, which is then dropped.
  const ShapeRef sizes = windows.addressedSizes();
  const Value wanted = windows.coordinates();
  const Value inside = builder.map(Fn::And, {builder.map(Fn::GreaterEqual, {wanted, builder.integer(0, DType::I64)}),
                                             builder.map(Fn::Less, {wanted, builder.indices(sizes)})});
  Shape spare(sizes.size(), 0);
  spare[0] = sizes[0];
  const Value coordinates = builder.map(
      Fn::Select, {builder.reduce(Reduce::Min, inside, hub::rankOf(inside) - 1, true), wanted, builder.indices(spare)});
  Shape amounts(2 * window.size(), 0);
  amounts[1] = 1;
  const Value written = builder.make<hub::ScatterNdOp>(
      hub::elementTypeOf(operand), builder.pad(windows.operand(), amounts), coordinates,
      windows.fromSourceLayout(updates), kind ? hub::ReduceAttr::get(builder.ir.getContext(), *kind) : nullptr);
  return windows.restoreOrder(builder.sliceAxis(written, 0, 0, sizes[0]));
}

} // namespace tensmith::import
