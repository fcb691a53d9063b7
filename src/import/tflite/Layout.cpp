// Ops that tell or change a shape, and those that rearrange, cut, join or repeat elements.
#include "import/Common.h"
#include "import/tflite/Table.h"

namespace tensmith::import::lite {
namespace {

using mlir::Value;

/// The sparse constant is dense already.
void importDensify(Node& node) { node.setResult(node.input()); }

void importReshape(Node& node) {
  const Value input = node.input();
  if (const Value shape = node.optionalInput(1); shape && hub::rankOf(shape) == 1)
    return node.setResult(node.make<hub::ReshapeOp>(hub::elementTypeOf(input), input, node.sizeInput(1)));
  // The oldest files write a scalar's shape as [0].
  const Shape shape = node.listOption("new_shape");
  node.setResult(node.reshape(input, shape == Shape{0} ? ShapeRef() : ShapeRef(shape)));
}

template <Value (*Rearrange)(hub::Builder&, Value, int64_t)>
void importBlocks(Node& node) {
  node.setResult(Rearrange(node, node.inputOfRank(0, 4), node.intOption("block_size")));
}

void importStridedSlice(Node& node) { node.setResult(stridedSlice(node, node.input(), sliceIndex(node, 1))); }

void importUpdateSlice(Node& node) {
  const mlir::Type element = hub::elementTypeOf(node.input());
  const Value update = node.retype(node.input(1), element, "the update");
  node.setResult(node.make<hub::UpdateSliceOp>(element, node.input(), update, node.sizeInput(2)));
}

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

constexpr OpRow kRows[] = {
    {"BATCH_TO_SPACE_ND", importBatchToSpace},
    {"BROADCAST_ARGS", importBroadcastArgs},
    {"BROADCAST_TO", importBroadcast},
    {"CONCATENATION", importConcatenation},
    {"DENSIFY", importDensify},
    {"DEPTH_TO_SPACE", importBlocks<depthToSpace>},
    {"DYNAMIC_UPDATE_SLICE", importUpdateSlice},
    {"EXPAND_DIMS", importExpandDims},
    {"FILL", importFill},
    {"MIRROR_PAD", importMirrorPad},
    {"PACK", importPack},
    {"PAD", importPad},
    {"PADV2", importPad},
    {"RANGE", importRange},
    {"RANK", importRank},
    {"RESHAPE", importReshape},
    {"REVERSE_V2", importReverse},
    {"SHAPE", importShape},
    {"SLICE", importSlice},
    {"SPACE_TO_BATCH_ND", importSpaceToBatch},
    {"SPACE_TO_DEPTH", importBlocks<spaceToDepth>},
    {"SPLIT", importSplit},
    {"SPLIT_V", importSplitV},
    {"SQUEEZE", importSqueeze},
    {"STRIDED_SLICE", importStridedSlice},
    {"TILE", importTile},
    {"TRANSPOSE", importTranspose},
    {"UNPACK", importUnpack},
    {"ZEROS_LIKE", importZerosLike},
};

} // namespace

Family layoutOps() { return kRows; }

} // namespace tensmith::import::lite
