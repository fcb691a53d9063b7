// The ops that make, move and pick elements.
#include "import/Layout.h"

#include "import/stablehlo/Table.h"

namespace tensmith::import::xla {
namespace {

using hub::Fn;
using mlir::Value;

Sizes resultShape(Node& node) {
  if (!node.declaredType().hasStaticShape()) fail("its result must have a fixed shape, but is {}", node.declaredType());
  elementCount(node.declaredType().getShape());
  return toSizes(node.declaredType().getShape());
}

/// The sizes that an operand gives the result, as numbers where its type has them.
Sizes shapeFrom(Node& node, size_t index) {
  Sizes sizes = entriesOf(node, node.integerInput(index));
  if (node.declaredType().hasRank())
    for (auto [size, declared] : llvm::zip(sizes, node.declaredType().getShape()))
      if (!size.known() && declared != kFree) size = declared;
  return sizes;
}

int64_t axisOption(Node& node, llvm::StringRef name) {
  return normalizeAxis(node.intOption(name), hub::rankOf(node.input()));
}

Values reshape(Node& node) { return {reshapeTo(node, node.input(), resultShape(node))}; }
Values dynamicReshape(Node& node) { return {reshapeTo(node, node.input(), shapeFrom(node, 1))}; }
Values transpose(Node& node) { return {node.transpose(node.input(), node.listOption("permutation"))}; }
Values concatenate(Node& node) { return {node.concat(node.inputs(), node.intOption("dimension"))}; }
Values flip(Node& node) { return {reverse(node, node.input(), node.listOption("dimensions"))}; }

Values broadcastInAxes(Node& node) {
  const Sizes shape = node.inputCount() > 1 ? shapeFrom(node, 1) : resultShape(node);
  return {broadcastInDim(node, node.input(), node.listOption("broadcast_dimensions"), shape)};
}

Values broadcast(Node& node) {
  Sizes shape = toSizes(node.listOption("broadcast_sizes"));
  shape.append(dimensionsOf(node, node.input()));
  return {broadcastTo(node, node.input(), shape)};
}

Values count(Node& node) {
  const Sizes shape = node.inputCount() > 0 ? shapeFrom(node, 0) : resultShape(node);
  const int64_t axis = normalizeAxis(node.intOption("iota_dimension"), std::ssize(shape));
  return {broadcastInDim(node, iota(node, shape[axis], node.resultType()), axis, shape)};
}

Values dimension(Node& node) {
  const Size size = dimensionsOf(node, node.input())[axisOption(node, "dimension")];
  return {foldKnown(node, node.cast(node.reshape(size.vector(node), {}), node.resultType()))};
}

Values setDimension(Node& node) {
  const Value size = node.reshape(node.integerInput(1), {});
  return {sliceAlong(node, node.input(), axisOption(node, "dimension"), 0, entriesOf(node, size)[0])};
}

Values slice(Node& node) {
  const Shape starts = node.listOption("start_indices");
  const Shape limits = node.listOption("limit_indices");
  const ShapeRef shape = hub::shapeOf(node.input());
  checkList(node.listOption("strides"), std::ssize(shape), 1, "the strides");
  for (auto [start, limit, size] : llvm::zip(starts, limits, shape))
    if (start < 0 || start > limit || (size != kFree && limit > size))
      fail("the range {}:{} does not fit an axis of size {}", start, limit, toString(size));
  return {sliceBetween(node, node.input(), toSizes(starts), toSizes(limits), node.listOption("strides"))};
}

Values computedSlice(Node& node) {
  // A limit that is the start plus a size gives a shape that is known even if the start is not.
  auto sum = node.input(2).getDefiningOp<hub::MapOp>();
  if (sum && sum.getFn() == Fn::Add && sum.getOperand(0) == node.input(1) &&
      sum.getOperand(1).getType() == sum.getType() && isIdentity(hub::Reduce::Product, node.input(3)))
    return {
        dynamicSlice(node, node.input(), entriesOf(node, node.integerInput(1)), entriesOf(node, sum.getOperand(1)))};
  return {sliceBetween(node, node.input(), entriesOf(node, node.integerInput(1)), entriesOf(node, node.integerInput(2)),
                       node.knownIntegers(3))};
}

Values movingSlice(Node& node) {
  const Values inputs = node.inputs();
  return {clampedSlice(node, inputs[0], llvm::ArrayRef(inputs).drop_front(), toSizes(node.listOption("slice_sizes")))};
}

Values updateSlice(Node& node) {
  Sizes starts;
  for (size_t index = 2; index < node.inputCount(); ++index) starts.append(entriesOf(node, node.integerInput(index)));
  return {node.make<hub::UpdateSliceOp>(node.element(), node.input(0), node.input(1), toVector(node, starts))};
}

Values pad(Node& node) {
  return {padGeneral(node, node.input(0), node.input(1), toSizes(node.listOption("edge_padding_low")),
                     toSizes(node.listOption("edge_padding_high")), node.listOption("interior_padding"))};
}

Values computedPad(Node& node) {
  return {padGeneral(node, node.input(0), node.input(1), entriesOf(node, node.integerInput(2)),
                     entriesOf(node, node.integerInput(3)), node.knownIntegers(4))};
}

Values gatherWindows(Node& node) {
  const WindowIndexing indexing{
      node.listOption("offset_dims"),           node.listOption("collapsed_slice_dims"),
      node.listOption("start_index_map"),       node.intOption("index_vector_dim", 0),
      node.listOption("operand_batching_dims"), node.listOption("start_indices_batching_dims")};
  const Sizes window =
      node.inputCount() > 2 ? entriesOf(node, node.integerInput(2)) : toSizes(node.listOption("slice_sizes"));
  return {gatherGeneral(node, node.input(0), node.integerInput(1), indexing, window)};
}

Values indexSelect(Node& node) {
  const int64_t axis = axisOption(node, "dim");
  const Value last = node.reshape((dimensionsOf(node, node.input())[axis] - 1).vector(node), {});
  const Value positions =
      node.map(Fn::Clamp, {node.cast(node.integerInput(1), DType::I64), node.integer(0, DType::I64), last});
  return {gather(node, node.input(), positions, axis, node.intOption("batch_dims"))};
}

/// There is one replica and one partition.
Values ownIndex(Node& node) { return {node.zero(node.element())}; }

constexpr OpRow kRows[] = {
    {"broadcast", broadcast, Kind::Layout},
    {"broadcast_in_dim", broadcastInAxes, Kind::Layout},
    {"concatenate", concatenate, Kind::Layout},
    {"dynamic_broadcast_in_dim", broadcastInAxes, Kind::Layout},
    {"dynamic_gather", gatherWindows, Kind::Layout},
    {"dynamic_iota", count},
    {"dynamic_pad", computedPad, Kind::Layout},
    {"dynamic_reshape", dynamicReshape, Kind::Layout},
    {"dynamic_slice", movingSlice, Kind::Layout},
    {"dynamic_update_slice", updateSlice, Kind::Layout},
    {"gather", gatherWindows, Kind::Layout},
    {"get_dimension_size", dimension, Kind::Layout},
    {"iota", count},
    {"pad", pad, Kind::Layout},
    {"partition_id", ownIndex},
    {"real_dynamic_slice", computedSlice, Kind::Layout},
    {"replica_id", ownIndex},
    {"reshape", reshape, Kind::Layout},
    {"reverse", flip, Kind::Layout},
    {"set_dimension_size", setDimension, Kind::Layout},
    {"slice", slice, Kind::Layout},
    {"torch_index_select", indexSelect, Kind::Layout},
    {"transpose", transpose, Kind::Layout},
};

} // namespace

Family layoutOps() { return kRows; }

} // namespace tensmith::import::xla
