// Ops that cut blocks out of a tensor, or write one into it.
#include "import/Sizes.h"
#include "import/tflite/Table.h"

namespace tensmith::import::lite {
namespace {

using hub::Fn;
using mlir::Value;

Value dynamicSlice(Node& node, Value input, llvm::ArrayRef<Size> start, llvm::ArrayRef<Size> size) {
  const Value first = toVector(node, start);
  return node.make<hub::DynamicSliceOp>(hub::elementTypeOf(input), input, first, toVector(node, size));
}

void importSlice(Node& node) {
  const Sizes start = entriesOf(node, node.integerInput(1));
  const Sizes size = entriesOf(node, node.integerInput(2));
  // Its shape rule checks the bounds, even where a plain slice replaces it.
  const Value block = dynamicSlice(node, node.input(), start, size);
  if (!hub::hasStaticShape(node.input()) || !hub::hasStaticShape(block) ||
      !llvm::all_of(start, std::mem_fn(&Size::known)))
    return node.setResult(block);
  Sizes end;
  for (auto [first, count] : llvm::zip(start, hub::shapeOf(block))) end.push_back(first + count);
  block.getDefiningOp()->erase();
  node.setResult(sliceBetween(node, node.input(), start, end));
}

/// A position that may count from the end of an axis, as one that does not.
Size fromStart(Node& node, const Size& position, const Size& size) {
  if (position.known()) return position.number() < 0 ? position + size : position;
  const Value given = position.vector(node);
  const Value negative = node.map(Fn::Less, {given, node.integer(0, DType::I64)});
  return {node, node.map(Fn::Select, {negative, (position + size).vector(node), given})};
}

/// NumPy's indexing, with an entry for each axis of the input.
class StridedSlice {
public:
  explicit StridedSlice(Node& node) : node_(node), shape_(dimensionsOf(node, node.input())) {}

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
    const Size first = fromStart(node_, position, shape_[axis]);
    if (!first.known() || !shape_[axis].known()) return picks_.push_back({axis, first});
    if (first.number() < 0 || first.number() >= shape_[axis].number())
      fail("the position {} is outside axis {} of size {}", position.number(), axis, shape_[axis].number());
    begin_.back() = first;
    end_.back() = first + 1;
  }

  void addAxis() { resultAxes_.push_back(kNewAxis); }

  Value build() {
    keepAxes(std::ssize(shape_) - std::ssize(begin_));
    Value result = node_.input();
    if (!picks_.empty()) {
      Sizes start(shape_.size(), 0);
      Sizes size = shape_;
      for (const auto& [axis, position] : picks_) {
        start[axis] = position;
        size[axis] = 1;
      }
      result = dynamicSlice(node_, result, start, size);
    }
    result = sliceBetween(node_, result, begin_, end_, strides_);
    if (llvm::equal(resultAxes_, llvm::seq(std::ssize(shape_)))) return result;
    const Sizes sliced = dimensionsOf(node_, result);
    return reshapeTo(node_, result, llvm::map_to_vector(resultAxes_, [&](int64_t axis) {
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

  Node& node_;
  Sizes shape_, begin_, end_;
  Shape strides_, resultAxes_;
  /// Single positions that are known only at run time. Taking them apart keeps the result's shape static.
  llvm::SmallVector<std::pair<size_t, Size>> picks_;
};

void importStridedSlice(Node& node) {
  const Sizes begin = entriesOf(node, node.integerInput(1));
  const Sizes end = entriesOf(node, node.integerInput(2));
  const Shape strides = node.knownIntegers(3);
  if (begin.size() != strides.size() || end.size() != strides.size())
    fail("it has {} begins, {} ends and {} strides", begin.size(), end.size(), strides.size());
  const auto has = [&](llvm::StringRef mask, size_t index) { return ((node.intOption(mask) >> index) & 1) != 0; };
  int64_t skipped = hub::rankOf(node.input());
  for (size_t i = 0; i < strides.size(); ++i) skipped -= has("ellipsis_mask", i) || has("new_axis_mask", i) ? 0 : 1;
  StridedSlice slice(node);
  for (auto [i, stride] : llvm::enumerate(strides)) {
    const Size first = has("begin_mask", i) ? Size(stride > 0 ? 0 : -1) : begin[i];
    if (has("ellipsis_mask", i))
      slice.keepAxes(std::exchange(skipped, 0));
    else if (has("new_axis_mask", i))
      slice.addAxis();
    else if (has("shrink_axis_mask", i))
      slice.takeOne(first);
    else if (has("end_mask", i))
      slice.takeRange(first, stride > 0 ? kPastEnd : kBeforeStart, stride);
    else
      slice.takeRange(first, node.boolOption("offset") ? first + end[i] : end[i], stride);
  }
  node.setResult(slice.build());
}

Values split(Node& node, Value input, int64_t axis, llvm::ArrayRef<Size> sizes) {
  Values parts;
  Size begin = 0;
  for (const Size& size : sizes) {
    if (size.known() && size.number() < 0) fail("a part cannot have the size {}", size.number());
    const Size end = begin + size;
    parts.push_back(sliceAlong(node, input, axis, begin, end));
    begin = end;
  }
  const int64_t whole = hub::shapeOf(input)[axis];
  if (begin.known() && whole != kFree && begin.number() != whole)
    fail("its {} parts cover {} of the {} positions of axis {}", sizes.size(), begin.number(), whole, axis);
  return parts;
}

void importSplit(Node& node) {
  const Value input = node.input(1);
  const int64_t axis = normalizeAxis(node.knownInteger(0), hub::rankOf(input));
  const auto count = static_cast<int64_t>(node.resultCount());
  node.setResults(split(node, input, axis, Sizes(count, dimensionsOf(node, input)[axis] / count)));
}

void importSplitV(Node& node) {
  const int64_t axis = normalizeAxis(node.knownInteger(2), hub::rankOf(node.input()));
  const Tensor known = evaluateKnown(node.integerInput(1));
  Sizes sizes = known ? llvm::to_vector_of<Size, 6>(node.knownIntegers(1)) : entriesOf(node, node.integerInput(1));
  // A size of -1 takes what the others leave; the sum starts at 1 to cancel it.
  const Size rest = dimensionsOf(node, node.input())[axis] - std::accumulate(sizes.begin(), sizes.end(), Size(1));
  for (Size& size : sizes) {
    if (size.number() == -1)
      size = rest;
    else if (!size.known())
      size = fromStart(node, size, rest + 1);
  }
  node.setResults(split(node, node.input(), axis, sizes));
}

void importUnpack(Node& node) {
  const int64_t axis = normalizeAxis(node.intOption("axis"), hub::rankOf(node.input()));
  const Values parts = split(node, node.input(), axis, Sizes(node.resultCount(), 1));
  node.setResults(llvm::map_to_vector(parts, [&](Value part) { return removeAxes(node, part, axis); }));
}

void importReverse(Node& node) {
  const int64_t rank = hub::rankOf(node.input());
  Sizes begin(rank, 0);
  Sizes end(rank, kPastEnd);
  Shape strides(rank, 1);
  for (const int64_t given : node.knownIntegers(1)) {
    const int64_t axis = normalizeAxis(given, rank);
    begin[axis] = strides[axis] = -1;
    end[axis] = kBeforeStart;
  }
  node.setResult(sliceBetween(node, node.input(), begin, end, strides));
}

void importUpdateSlice(Node& node) {
  const mlir::Type element = hub::elementTypeOf(node.input());
  const Value update = node.retype(node.input(1), element, "the update");
  node.setResult(node.make<hub::UpdateSliceOp>(element, node.input(), update, node.sizeInput(2)));
}

constexpr OpRow kRows[] = {
    {"DYNAMIC_UPDATE_SLICE", importUpdateSlice},
    {"REVERSE_V2", importReverse},
    {"SLICE", importSlice},
    {"SPLIT", importSplit},
    {"SPLIT_V", importSplitV},
    {"STRIDED_SLICE", importStridedSlice},
    {"UNPACK", importUnpack},
};

} // namespace

Family slicingOps() { return kRows; }

} // namespace tensmith::import::lite
