// Ops that tell or change a shape, and those that rearrange, cut, join or repeat elements.
#include "import/Common.h"
#include "import/Layers.h"
#include "import/tensorflow/Table.h"
#include "import/tensorflow/Writes.h"

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using mlir::Value;

//===--- Shapes, and tensors made from them ---===//

Value shapeVector(Node& node, Value tensor, DType type) { return node.make<hub::ShapeOfOp>(node.type(type), tensor); }

void importShapeN(Node& node) {
  node.setResults(
      llvm::map_to_vector(node.inputs(), [&](Value input) { return shapeVector(node, input, node.resultType()); }));
}

void importSize(Node& node) {
  const Value shape = shapeVector(node, node.input(), node.resultType());
  node.setResult(foldKnown(node, node.reduce(hub::Reduce::Product, shape, 0, false)));
}

void importOnesLike(Node& node) { node.setResult(broadcastLike(node, node.scalarLike(node.input(), 1), node.input())); }

void importEmpty(Node& node) {
  node.setResult(node.make<hub::BroadcastOp>(node.element(), node.zero(node.element()), node.sizeInput(0)));
}

Value integers(Node& node, ShapeRef values, size_t result = 0) {
  return node.constant(Tensor::ofIntegers(node.resultType(result), std::ssize(values), values));
}

/// The axes over which the gradient of a broadcasting op is summed for each operand.
void importBroadcastGradientArgs(Node& node) {
  std::array shapes{node.knownIntegers(0), node.knownIntegers(1)};
  std::array<Shape, 2> axes;
  if (shapes[0] != shapes[1]) {
    const size_t rank = std::max(shapes[0].size(), shapes[1].size());
    for (Shape& shape : shapes) shape.insert(shape.begin(), rank - shape.size(), 1);
    for (auto [axis, a, b] : llvm::enumerate(shapes[0], shapes[1])) {
      if (a != b && a != 1 && b != 1) fail("the sizes {} and {} do not broadcast", a, b);
      if (a == 1) axes[0].push_back(static_cast<int64_t>(axis));
      if (b == 1) axes[1].push_back(static_cast<int64_t>(axis));
    }
  }
  node.setResults({integers(node, axes[0]), integers(node, axes[1])});
}

/// Where each part of a concatenation starts, from their shapes.
void importConcatOffset(Node& node) {
  Values offsets;
  Size start = 0;
  for (size_t index = 1; index < node.inputCount(); ++index) {
    const Sizes shape = entriesOf(node, node.integerInput(index));
    const int64_t axis = node.axisInput(0, std::ssize(shape));
    Sizes offset(shape.size(), 0);
    offset[axis] = std::exchange(start, start + shape[axis]);
    offsets.push_back(toVector(node, offset));
  }
  node.setRounded(offsets);
}

/// For each letter of the attribute `from`, its position in `to`.
Shape positionsIn(Node& node, llvm::StringRef from, llvm::StringRef to) {
  const llvm::StringRef letters = node.textOption(from);
  const llvm::StringRef others = node.textOption(to);
  if (letters.size() < 4 || !std::ranges::is_permutation(letters, others))
    fail("the layouts '{}' and '{}' must order the same 4 or 5 axes", letters, others);
  return llvm::map_to_vector<6>(letters, [&](char letter) { return static_cast<int64_t>(others.find(letter)); });
}

void importDataFormatDimMap(Node& node) {
  const Shape places = positionsIn(node, "src_format", "dst_format");
  node.setResult(
      gather(node, integers(node, places), Expression::map(Fn::FloorMod, {node.operand(), std::ssize(places)})));
}

void importDataFormatVecPermute(Node& node) {
  Shape sources = positionsIn(node, "dst_format", "src_format");
  if (hub::rankOf(node.input()) > 0 && hub::shapeOf(node.input())[0] + 2 == std::ssize(sources)) {
    // Only the spatial axes are given.
    const llvm::StringRef letters = node.textOption("src_format");
    llvm::erase_if(sources, [&](int64_t axis) { return letters[axis] == 'N' || letters[axis] == 'C'; });
    for (int64_t& axis : sources)
      axis -= std::ssize(
          llvm::filter_to_vector(letters.take_front(axis), [](char letter) { return letter == 'N' || letter == 'C'; }));
  }
  node.setResult(gather(node, node.input(), node.indices(sources)));
}

//===--- Rearranging ---===//

void importReshape(Node& node) {
  Value shape = node.sizeInput(1);
  // Old graphs give a single size as a scalar.
  if (hub::hasRank(shape) && hub::rankOf(shape) == 0) shape = foldKnown(node, node.reshape(shape, 1));
  node.setResult(node.make<hub::ReshapeOp>(hub::elementTypeOf(node.input()), node.input(), shape));
}

void importConjugateTranspose(Node& node) {
  importTranspose(node);
  node.setResult(Expression(node, node.results()[0]).conjugate());
}

template <Value (*Rearrange)(hub::Builder&, Value, int64_t)>
void importDepthBlocks(Node& node) {
  const bool first = node.hasChannelsFirst();
  const Value input = node.inputOfRank(0, 4);
  const Value result = Rearrange(node, first ? channelsLast(node, input) : input, node.intOption("block_size"));
  node.setResult(first ? channelsFirst(node, result) : result);
}

template <Value (*Rearrange)(hub::Builder&, Value, ShapeRef, llvm::ArrayRef<Size>)>
void importSquareBlocks(Node& node) {
  node.setResult(Rearrange(node, node.inputOfRank(0, 4), Shape(2, node.intOption("block_size")),
                           entriesOf(node, node.integerInput(1))));
}

/// The first version, which has a flag for each axis.
void importReverseByFlags(Node& node) {
  const std::vector<int64_t> flags = node.knownInput(1).toIntegers();
  const Value input = node.inputOfRank(0, std::ssize(flags));
  const Shape axes =
      llvm::filter_to_vector<6>(llvm::seq(std::ssize(flags)), [&](int64_t axis) { return flags[axis] != 0; });
  node.setResult(reverse(node, input, axes));
}

void importRoll(Node& node) {
  const Sizes shifts = entriesOf(node, node.integerInput(1));
  const Shape axes = node.knownIntegers(2);
  if (shifts.size() != axes.size()) fail("it has {} shifts for {} axes", shifts.size(), axes.size());
  Value result = node.input();
  for (auto [shift, given] : llvm::zip(shifts, axes)) {
    const int64_t axis = normalizeAxis(given, hub::rankOf(result));
    const Size size = dimensionsOf(node, result)[axis];
    if (!size.known() || !shift.known()) {
      const Expression sources = positionsAlong(node, size).cast(DType::I64) - shift;
      result = gather(node, result, Expression::map(Fn::FloorMod, {sources, size}), axis);
    } else if (size.number() > 0 && shift.number() % size.number() != 0) {
      const int64_t moved = llvm::mod(shift.number(), size.number());
      const Values parts = split(node, result, axis, {size - moved, moved});
      result = node.concat({parts[1], parts[0]}, axis);
    }
  }
  node.setResult(result);
}

//===--- Joining and cutting ---===//

/// As in TensorFlow, an empty part need not have the shape of the others.
void join(Node& node, Values parts, size_t axisInput) {
  if (parts.empty()) fail("there is nothing to join");
  const auto isEmpty = [](Value part) { return hub::hasRank(part) && llvm::is_contained(hub::shapeOf(part), 0); };
  if (!llvm::all_of(parts, isEmpty)) llvm::erase_if(parts, isEmpty);
  int64_t axis = node.knownInteger(axisInput);
  if (axis < 0) axis = normalizeAxis(axis, hub::rankOf(parts[0]));
  node.setResult(parts.size() == 1 ? parts[0] : node.concat(parts, axis));
}

void importConcat(Node& node) { join(node, Values(llvm::drop_begin(node.inputs())), 0); }
void importConcatV2(Node& node) { join(node, Values(llvm::drop_end(node.inputs())), node.inputCount() - 1); }
void importParallelConcat(Node& node) { node.setResult(node.concat(node.inputs(), 0)); }
void importPack(Node& node) { node.setResult(stack(node, node.inputs(), node.intOption("axis"))); }

void importStridedSlice(Node& node) { node.setResult(stridedSlice(node, node.input(), indexOf(node))); }

void importStridedSliceUpdate(Node& node) { node.setResult(writeSlice(node, node.input(0), node.input(4))); }

void importStridedSliceGrad(Node& node) {
  const Value zeros = broadcastTo(node, node.zero(node.element()), entriesOf(node, node.integerInput(0)));
  node.setResult(writeSlice(node, zeros, node.input(4)));
}

/// Folds each margin back onto the elements that it mirrors.
void importMirrorPadGrad(Node& node) {
  const Sizes amounts = entriesOf(node, node.integerInput(1));
  const int64_t skipped = node.textOption("mode") == "REFLECT" ? 1 : 0;
  Value result = node.inputOfRank(0, std::ssize(amounts) / 2);
  for (int64_t axis = 0; axis < hub::rankOf(result); ++axis) {
    const Size before = amounts[2 * axis];
    const Size after = amounts[2 * axis + 1];
    const Size size = dimensionsOf(node, result)[axis] - before - after;
    const Values parts = split(node, result, axis, {before, size, after});
    const auto addAt = [&](Value margin, const Size& length, const Size& start) {
      if (length.number() == 0) return;
      Sizes around(amounts.size(), 0);
      around[2 * axis] = start;
      around[2 * axis + 1] = size - start - length;
      result = node.map(Fn::Add, {result, padBy(node, reverse(node, margin, axis), around)});
    };
    result = parts[1];
    addAt(parts[0], before, skipped);
    addAt(parts[2], after, size - after - skipped);
  }
  node.setResult(result);
}

constexpr OpRow kRows[] = {
    {"BatchToSpace", importSquareBlocks<batchToSpace>},
    {"BatchToSpaceND", importBatchToSpace},
    {"BroadcastArgs", importBroadcastArgs},
    {"BroadcastGradientArgs", importBroadcastGradientArgs},
    {"BroadcastTo", importBroadcast},
    {"Concat", importConcat},
    {"ConcatOffset", importConcatOffset},
    {"ConcatV2", importConcatV2},
    {"ConjugateTranspose", importConjugateTranspose},
    {"DataFormatDimMap", importDataFormatDimMap},
    {"DataFormatVecPermute", importDataFormatVecPermute},
    {"DepthToSpace", importDepthBlocks<depthToSpace>},
    {"Empty", importEmpty},
    {"ExpandDims", importExpandDims},
    {"Fill", importFill},
    {"MirrorPad", importMirrorPad},
    {"MirrorPadGrad", importMirrorPadGrad},
    {"OnesLike", importOnesLike},
    {"Pack", importPack},
    {"Pad", importPad},
    {"PadV2", importPad},
    {"ParallelConcat", importParallelConcat},
    {"Rank", importRank},
    {"Reshape", importReshape},
    {"Reverse", importReverseByFlags},
    {"ReverseSequence", importReverseSequence},
    {"ReverseV2", importReverse},
    {"Roll", importRoll},
    {"Shape", importShape},
    {"ShapeN", importShapeN},
    {"Size", importSize},
    {"Slice", importSlice},
    {"SpaceToBatch", importSquareBlocks<spaceToBatch>},
    {"SpaceToBatchND", importSpaceToBatch},
    {"SpaceToDepth", importDepthBlocks<spaceToDepth>},
    {"Split", importSplit},
    {"SplitV", importSplitV},
    {"Squeeze", importSqueeze},
    {"StridedSlice", importStridedSlice},
    {"StridedSliceGrad", importStridedSliceGrad},
    {"TensorStridedSliceUpdate", importStridedSliceUpdate},
    {"Tile", importTile},
    {"Transpose", importTranspose},
    {"Unpack", importUnpack},
    {"ZerosLike", importZerosLike},
};

} // namespace

Family arrayOps() { return kRows; }

} // namespace tensmith::import::flow
