// Cutting tensors: NumPy's indexing, blocks, parts and reversal.
#include "import/Layout.h"

namespace tensmith::import {

using hub::Fn;
using mlir::Value;

Value dynamicSlice(hub::Builder& builder, Value input, llvm::ArrayRef<Size> start, llvm::ArrayRef<Size> size) {
  const Value first = toVector(builder, start);
  return builder.make<hub::DynamicSliceOp>(hub::elementTypeOf(input), input, first, toVector(builder, size));
}

Size fromStart(hub::Builder& builder, const Size& position, const Size& size) {
  if (position.known()) return position.number() < 0 ? position + size : position;
  const Value given = position.vector(builder);
  const Value negative = builder.map(Fn::Less, {given, builder.integer(0, DType::I64)});
  return {builder, builder.map(Fn::Select, {negative, (position + size).vector(builder), given})};
}

namespace {

/// NumPy's indexing, with an entry for each axis of the input.
class StridedSlice {
public:
  StridedSlice(hub::Builder& builder, Value input)
      : builder_(builder), input_(input), shape_(dimensionsOf(builder, input)) {}

  void keepAxes(int64_t count) {
    for (int64_t i = 0; i < count; ++i) takeRange(0, kPastEnd, 1);
  }

  void takeRange(const Size& begin, const Size& end, int64_t stride) {
    nextAxis(begin, end, stride);
    resultAxes_.push_back(std::ssize(begin_) - 1);
  }

  void takeOne(const Size& position) {
    nextAxis(0, kPastEnd, 1);
    const size_t axis = begin_.size() - 1;
    const Size first = fromStart(builder_, position, shape_[axis]);
    if (!first.known() || !shape_[axis].known()) return picks_.push_back({axis, first});
    if (first.number() < 0 || first.number() >= shape_[axis].number())
      fail("the position {} is outside axis {} of size {}", position.number(), axis, shape_[axis].number());
    begin_.back() = first;
    end_.back() = first + 1;
  }

  void addAxis() { resultAxes_.push_back(kNewAxis); }

  Value build() {
    keepAxes(std::ssize(shape_) - std::ssize(begin_));
    Value result = input_;
    if (!picks_.empty()) {
      Sizes start(shape_.size(), 0);
      Sizes size = shape_;
      for (const auto& [axis, position] : picks_) {
        start[axis] = position;
        size[axis] = 1;
      }
      result = dynamicSlice(builder_, result, start, size);
    }
    result = sliceBetween(builder_, result, begin_, end_, strides_);
    if (llvm::equal(resultAxes_, llvm::seq(std::ssize(shape_)))) return result;
    const Sizes sliced = dimensionsOf(builder_, result);
    return reshapeTo(builder_, result, llvm::map_to_vector(resultAxes_, [&](int64_t axis) {
                       return axis == kNewAxis ? Size(1) : sliced[axis];
                     }));
  }

private:
  static constexpr int64_t kNewAxis = -1;

  void nextAxis(const Size& begin, const Size& end, int64_t stride) {
    if (begin_.size() == shape_.size()) fail("it indexes more axes than the {} of its input", shape_.size());
    begin_.push_back(begin);
    end_.push_back(end);
    strides_.push_back(stride);
  }

  hub::Builder& builder_;
  Value input_;
  Sizes shape_, begin_, end_;
  Shape strides_, resultAxes_;
  /// Single positions that are known only at run time. Taking them apart keeps the result's shape static.
  llvm::SmallVector<std::pair<size_t, Size>> picks_;
};

} // namespace

Value stridedSlice(hub::Builder& builder, Value input, const SliceIndex& index) {
  const auto& [begin, end, strides] = std::tie(index.begin, index.end, index.strides);
  if (begin.size() != strides.size() || end.size() != strides.size())
    fail("it has {} begins, {} ends and {} strides", begin.size(), end.size(), strides.size());
  const auto has = [](int64_t mask, size_t entry) { return ((mask >> entry) & 1) != 0; };
  int64_t skipped = hub::rankOf(input);
  for (size_t i = 0; i < strides.size(); ++i) skipped -= has(index.ellipsisMask | index.newAxisMask, i) ? 0 : 1;
  StridedSlice slice(builder, input);
  for (auto [i, stride] : llvm::enumerate(strides)) {
    const Size first = has(index.beginMask, i) ? Size(stride > 0 ? 0 : -1) : begin[i];
    if (has(index.ellipsisMask, i))
      slice.keepAxes(std::exchange(skipped, 0));
    else if (has(index.newAxisMask, i))
      slice.addAxis();
    else if (has(index.shrinkMask, i))
      slice.takeOne(first);
    else if (has(index.endMask, i))
      slice.takeRange(first, stride > 0 ? kPastEnd : kBeforeStart, stride);
    else
      slice.takeRange(first, index.endIsOffset ? first + end[i] : end[i], stride);
  }
  return slice.build();
}

Values split(hub::Builder& builder, Value input, int64_t axis, llvm::ArrayRef<Size> sizes) {
  Values parts;
  Size begin = 0;
  for (const Size& size : sizes) {
    if (size.known() && size.number() < 0) fail("a part cannot have the size {}", size.number());
    const Size end = begin + size;
    parts.push_back(sliceAlong(builder, input, axis, begin, end));
    begin = end;
  }
  const int64_t whole = hub::shapeOf(input)[axis];
  if (begin.known() && whole != kFree && begin.number() != whole)
    fail("its {} parts cover {} of the {} positions of axis {}", sizes.size(), begin.number(), whole, axis);
  return parts;
}

Value reverse(hub::Builder& builder, Value input, ShapeRef axes) {
  const int64_t rank = hub::rankOf(input);
  Sizes begin(rank, 0);
  Sizes end(rank, kPastEnd);
  Shape strides(rank, 1);
  for (const int64_t given : axes) {
    const int64_t axis = normalizeAxis(given, rank);
    begin[axis] = strides[axis] = -1;
    end[axis] = kBeforeStart;
  }
  return sliceBetween(builder, input, begin, end, strides);
}

} // namespace tensmith::import
