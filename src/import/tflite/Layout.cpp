// Ops that tell or change a shape, and those that rearrange, join or repeat elements.
#include "dialects/hub/SearchOps.h"
#include "import/Sizes.h"
#include "import/tflite/Table.h"

namespace tensmith::import::lite {
namespace {

using hub::Fn;
using mlir::Value;

//===--- Shapes, and tensors made from them ---===//

void importShape(Node& node) {
  node.setResult(node.make<hub::ShapeOfOp>(node.type(hub::dtypeOf(node.element())), node.input()));
}
void importRank(Node& node) { node.setResult(node.integer(hub::rankOf(node.input()))); }
/// The sparse constant is dense already.
void importDensify(Node& node) { node.setResult(node.input()); }

void importBroadcast(Node& node) {
  node.setResult(node.make<hub::BroadcastOp>(hub::elementTypeOf(node.input()), node.input(), node.sizeInput(1)));
}

void importFill(Node& node) {
  const Value value = node.reshape(node.input(1), {});
  node.setResult(node.make<hub::BroadcastOp>(hub::elementTypeOf(value), value, node.sizeInput(0)));
}

void importZerosLike(Node& node) {
  node.setResult(broadcastTo(node, node.zero(node.element()), dimensionsOf(node, node.input())));
}

void importRange(Node& node) {
  const Values bounds =
      llvm::map_to_vector(node.inputs(), [&](Value bound) { return foldKnown(node, node.stored(bound)); });
  node.setResult(node.make<hub::RangeOp>(hub::elementTypeOf(bounds[0]), bounds[0], bounds[1], bounds[2]));
}

void importBroadcastArgs(Node& node) {
  Sizes lhs = entriesOf(node, node.integerInput(0));
  Sizes rhs = entriesOf(node, node.integerInput(1));
  if (lhs.size() < rhs.size()) std::swap(lhs, rhs);
  rhs.insert(rhs.begin(), lhs.size() - rhs.size(), 1);
  for (auto [a, b] : llvm::zip(lhs, rhs))
    if (a.known() && b.known() && a.number() != 1 && b.number() != 1 && a.number() != b.number())
      fail("the sizes {} and {} do not broadcast", a.number(), b.number());
  const Value first = toVector(node, lhs);
  const Value yields = node.map(Fn::Equal, {first, node.integer(1, DType::I64)});
  const Value shape = node.map(Fn::Select, {yields, toVector(node, rhs), first});
  node.setResult(foldKnown(node, node.cast(shape, hub::dtypeOf(node.input(0)))));
}

//===--- Reshaping ---===//

void importReshape(Node& node) {
  const Value input = node.input();
  if (const Value shape = node.optionalInput(1); shape && hub::rankOf(shape) == 1)
    return node.setResult(node.make<hub::ReshapeOp>(hub::elementTypeOf(input), input, node.sizeInput(1)));
  // The oldest files write a scalar's shape as [0].
  const Shape shape = node.listOption("new_shape");
  node.setResult(node.reshape(input, shape == Shape{0} ? ShapeRef() : ShapeRef(shape)));
}

void importExpandDims(Node& node) {
  node.setResult(insertAxes(node, node.input(), normalizeAxis(node.knownInteger(1), hub::rankOf(node.input()) + 1)));
}

/// The result has no rank until the model is specialised.
Value squeezeFreeAxes(Node& node, Value input) {
  const mlir::Type i64 = node.type(DType::I64);
  const Value shape = node.make<hub::ShapeOfOp>(i64, input);
  const Value kept = node.make<hub::WhereOp>(i64, node.map(Fn::NotEqual, {shape, node.integer(1, DType::I64)}));
  return node.make<hub::ReshapeOp>(hub::elementTypeOf(input), input, node.make<hub::GatherNdOp>(i64, shape, kept));
}

void importSqueeze(Node& node) {
  const ShapeRef shape = hub::shapeOf(node.input());
  Shape axes = node.listOption("squeeze_dims");
  for (int64_t& axis : axes) axis = normalizeAxis(axis, std::ssize(shape));
  if (axes.empty()) {
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
      if (shape[axis] == 1) axes.push_back(axis);
    if (!isStatic(shape) && node.declaredType().getRank() != std::ssize(shape) - std::ssize(axes))
      return node.setResult(squeezeFreeAxes(node, node.input()));
  }
  node.setResult(removeAxes(node, node.input(), axes));
}

void importTranspose(Node& node) {
  Shape permutation = node.knownIntegers(1);
  for (int64_t& axis : permutation) axis = normalizeAxis(axis, hub::rankOf(node.input()));
  node.setResult(node.transpose(node.input(), permutation));
}

/// Splits axes into `parts`, reorders those, and merges them into `shape`.
Value shuffle(Node& node, Value input, llvm::ArrayRef<Size> parts, ShapeRef order, llvm::ArrayRef<Size> shape) {
  return reshapeTo(node, node.transpose(reshapeTo(node, input, parts), order), shape);
}

int64_t checkedBlock(int64_t block) {
  if (block < 1) fail("its block size {} is not positive", block);
  return block;
}

Size inBlocks(const Size& size, const Size& block) {
  if (size.known() && size.number() % block.number() != 0)
    fail("an axis of size {} does not divide into blocks of {}", size.number(), block.number());
  return size / block;
}

void importSpaceToDepth(Node& node) {
  const Size block = checkedBlock(node.intOption("block_size"));
  const Sizes in = dimensionsOf(node, node.inputOfRank(0, 4));
  const Size rows = inBlocks(in[1], block);
  const Size columns = inBlocks(in[2], block);
  node.setResult(shuffle(node, node.input(), {in[0], rows, block, columns, block, in[3]}, {0, 1, 3, 2, 4, 5},
                         {in[0], rows, columns, block * block * in[3]}));
}

void importDepthToSpace(Node& node) {
  const Size block = checkedBlock(node.intOption("block_size"));
  const Sizes in = dimensionsOf(node, node.inputOfRank(0, 4));
  const Size channels = inBlocks(in[3], block * block);
  node.setResult(shuffle(node, node.input(), {in[0], in[1], in[2], block, block, channels}, {0, 1, 3, 2, 4, 5},
                         {in[0], in[1] * block, in[2] * block, channels}));
}

/// The operands of SPACE_TO_BATCH_ND and its inverse, whose input is [N, spatial..., C].
struct Blocking {
  Shape blocks;
  /// A (before, after) pair for each spatial axis.
  Sizes margins;
  /// From [N, (positions, block)..., C] to [block..., N, positions..., C].
  Shape order;

  explicit Blocking(Node& node) : blocks(node.knownIntegers(1)), margins(entriesOf(node, node.integerInput(2))) {
    const int64_t axes = std::ssize(blocks);
    node.inputOfRank(0, axes + 2);
    if (std::ssize(margins) != 2 * axes)
      fail("{} blocked axes need {} margins, but have {}", axes, 2 * axes, margins.size());
    for (const Size& margin : margins)
      if (margin.known() && margin.number() < 0) fail("its margin {} is negative", margin.number());
    llvm::for_each(blocks, checkedBlock);
    for (int64_t axis = 0; axis < axes; ++axis) order.push_back(2 * axis + 2);
    order.push_back(0);
    for (int64_t axis = 0; axis <= axes; ++axis) order.push_back(2 * axis + 1);
  }
};

void importSpaceToBatch(Node& node) {
  const Blocking blocking(node);
  Sizes amounts{0, 0};
  amounts.append(blocking.margins);
  amounts.append(2, 0);
  const Value padded = padBy(node, node.input(), amounts);
  const Sizes in = dimensionsOf(node, padded);
  Sizes parts{in.front()};
  Sizes shape{in.front() * elementCount(blocking.blocks)};
  for (auto [axis, block] : llvm::enumerate(blocking.blocks)) {
    shape.push_back(inBlocks(in[axis + 1], block));
    parts.append({shape.back(), block});
  }
  parts.push_back(in.back());
  shape.push_back(in.back());
  node.setResult(shuffle(node, padded, parts, blocking.order, shape));
}

void importBatchToSpace(Node& node) {
  const Blocking blocking(node);
  Sizes shape = dimensionsOf(node, node.input());
  shape[0] = inBlocks(shape[0], elementCount(blocking.blocks));
  Sizes parts(blocking.blocks.begin(), blocking.blocks.end());
  parts.append(shape);
  Sizes begin(shape.size(), 0);
  Sizes end(shape.size(), kPastEnd);
  for (auto [index, block] : llvm::enumerate(blocking.blocks)) {
    const size_t axis = index + 1;
    shape[axis] = shape[axis] * block;
    begin[axis] = blocking.margins[2 * index];
    end[axis] = shape[axis] - blocking.margins[2 * index + 1];
    if (begin[axis].known() && end[axis].known() && begin[axis].number() > end[axis].number())
      fail("it crops more than the {} positions of axis {}", shape[axis].number(), axis);
  }
  Shape inverse(blocking.order.size());
  for (auto [position, axis] : llvm::enumerate(blocking.order)) inverse[axis] = static_cast<int64_t>(position);
  node.setResult(sliceBetween(node, shuffle(node, node.input(), parts, inverse, shape), begin, end));
}

//===--- Joining and repeating ---===//

/// TFLite rescales the inputs of uint8 only, and copies the stored integers of any other type.
void join(Node& node, Values inputs, int64_t axis) {
  const bool rescales =
      hub::dtypeOf(node.element()) == DType::U8 && mlir::isa<mlir::quant::QuantizedType>(node.element());
  for (Value& input : inputs)
    if (!rescales || !hub::isQuantized(input)) input = node.retype(input, node.element(), "an input");
  node.setResult(node.concat(inputs, axis, node.element()));
}

void importConcatenation(Node& node) {
  const bool scalars = hub::rankOf(node.input()) == 0;
  Values inputs = node.inputs();
  if (scalars)
    for (Value& input : inputs) input = node.reshape(input, 1);
  join(node, inputs, normalizeAxis(node.intOption("axis"), hub::rankOf(inputs[0])));
  node.setResult(node.activate(node.results()[0]));
}

void importPack(Node& node) {
  const int64_t rank = hub::rankOf(node.input());
  const int64_t axis = normalizeAxis(node.intOption("axis"), rank + 1);
  Values inputs;
  for (size_t index = 0; index < node.inputCount(); ++index)
    inputs.push_back(insertAxes(node, node.inputOfRank(index, rank), axis));
  join(node, inputs, axis);
}

void importTile(Node& node) {
  const Sizes counts = entriesOf(node, node.integerInput(1));
  Sizes parts;
  Sizes repeated;
  Sizes shape;
  for (auto [size, count] : llvm::zip(dimensionsOf(node, node.inputOfRank(0, std::ssize(counts))), counts)) {
    if (count.number() != 1) {
      parts.emplace_back(1);
      repeated.push_back(count);
    }
    parts.push_back(size);
    repeated.push_back(size);
    shape.push_back(count * size);
  }
  node.setResult(reshapeTo(node, broadcastTo(node, reshapeTo(node, node.input(), parts), repeated), shape));
}

void pad(Node& node, hub::PadMode mode) {
  const mlir::Type element = hub::elementTypeOf(node.input());
  Value value = node.optionalInput(2);
  if (value) value = node.retype(value, element, "the padding value");
  node.setResult(node.make<hub::PadOp>(element, node.input(), node.sizeInput(1), value, mode));
}

void importPad(Node& node) { pad(node, hub::PadMode::Constant); }

void importMirrorPad(Node& node) {
  pad(node, node.textOption("mode") == "REFLECT" ? hub::PadMode::Reflect : hub::PadMode::Symmetric);
}

constexpr OpRow kRows[] = {
    {"BATCH_TO_SPACE_ND", importBatchToSpace},
    {"BROADCAST_ARGS", importBroadcastArgs},
    {"BROADCAST_TO", importBroadcast},
    {"CONCATENATION", importConcatenation},
    {"DENSIFY", importDensify},
    {"DEPTH_TO_SPACE", importDepthToSpace},
    {"EXPAND_DIMS", importExpandDims},
    {"FILL", importFill},
    {"MIRROR_PAD", importMirrorPad},
    {"PACK", importPack},
    {"PAD", importPad},
    {"PADV2", importPad},
    {"RANGE", importRange},
    {"RANK", importRank},
    {"RESHAPE", importReshape},
    {"SHAPE", importShape},
    {"SPACE_TO_BATCH_ND", importSpaceToBatch},
    {"SPACE_TO_DEPTH", importSpaceToDepth},
    {"SQUEEZE", importSqueeze},
    {"TILE", importTile},
    {"TRANSPOSE", importTranspose},
    {"ZEROS_LIKE", importZerosLike},
};

} // namespace

Family layoutOps() { return kRows; }

} // namespace tensmith::import::lite
