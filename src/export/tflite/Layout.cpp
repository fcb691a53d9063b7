// Ops that rearrange, cut, join or repeat elements.
#include "export/tflite/Axes.h"
#include "export/tflite/Steps.h"
#include "passes/graph/Matching.h"

namespace tensmith::exporter::lite {
namespace {

using import::kPastEnd;

constexpr Types kSliceable = kMovable | kBool | kString | bitOf(DType::U32);

/// The highest rank of TRANSPOSE, SLICE, STRIDED_SLICE and PAD.
int64_t rankLimit(const Lowering& lowering) { return lowering.runtime.has("PAD", 4) ? 5 : 4; }

/// The entries of a vector of known length, each kFree if it is computed.
Shape entriesOf(Value vector) { return hub::knownEntries(vector).value_or(Shape()); }

/// `apply(merged, axes)` is given a tensor of low rank, and for each of its axes the one of `input` to work on, or
/// kFree. As many of the `touched` axes as fit are done at a time.
Value inRounds(Lowering& lowering, Value input, Shape touched, llvm::function_ref<Value(Value, ShapeRef)> apply) {
  const int64_t rank = hub::rankOf(input);
  while (!touched.empty()) {
    ShapeRef now = touched;
    const auto runsNow = [&] {
      return Runs(rank,
                  [&](int64_t axis) { return !llvm::is_contained(now, axis) && !llvm::is_contained(now, axis - 1); });
    };
    while (runsNow().count() > rankLimit(lowering)) now = now.drop_back();
    const Runs runs = runsNow();
    const Shape axes = llvm::map_to_vector<6>(
        runs.firsts(), [&](int64_t axis) { return llvm::is_contained(now, axis) ? axis : kFree; });
    const Sizes sizes = import::dimensionsOf(lowering, input);
    input = runs.split(lowering, apply(runs.merge(lowering, input, sizes), axes), sizes);
    touched.erase(touched.begin(), touched.begin() + std::ssize(now));
  }
  return input;
}

/// The entry for each of inRounds' `axes`.
Sizes entriesAt(ShapeRef axes, llvm::ArrayRef<Size> entries, int64_t otherwise) {
  return llvm::map_to_vector<6>(axes, [&](int64_t axis) { return axis == kFree ? Size(otherwise) : entries[axis]; });
}

Shape axesWhere(int64_t rank, llvm::function_ref<bool(int64_t)> test) {
  return llvm::filter_to_vector<6>(llvm::seq(rank), test);
}

//===--- Slices ---===//

/// A slice's constant bounds, as the start and the size of a block. The size -1 reaches the end of a free axis.
struct Block {
  Shape start, size;
};

std::optional<Block> blockOf(hub::SliceOp op) {
  const Shape begins = entriesOf(op.getBegin()), ends = entriesOf(op.getEnd());
  if (begins.empty() || ends.empty() || !isStatic(begins) || !isStatic(ends)) return std::nullopt;
  Block block;
  for (auto [size, begin, end, stride] : llvm::zip(hub::shapeOf(op.getInput()), begins, ends, op.getStrides())) {
    if (stride != 1 || (size == kFree && (begin != 0 || end < INT32_MAX))) return std::nullopt;
    const hub::SliceAxis part = size == kFree ? hub::SliceAxis{0, -1} : hub::resolveSlice(size, begin, end, 1);
    block.start.push_back(part.start);
    block.size.push_back(part.count);
  }
  return block;
}

Value stridedSlice(Lowering& lowering, hub::SliceOp op, mlir::Type result, int64_t droppedAxes = 0) {
  const Value begin = lowering.narrowed(op.getBegin());
  const Value end = lowering.narrowed(op.getEnd());
  return lowering.builtin("STRIDED_SLICE", {op.getInput(), begin, end, lowering.words(op.getStrides())}, result,
                          {{"shrink_axis_mask", droppedAxes}});
}

Value lowerSlice(Lowering& lowering, hub::SliceOp op) {
  const int64_t rank = hub::rankOf(op);
  if (rank == 0) return op.getInput();
  if (rank <= rankLimit(lowering)) {
    const std::optional<Block> block = blockOf(op);
    if (!block || !lowering.runtime.has("SLICE")) return stridedSlice(lowering, op, op.getType());
    if (hub::shapeOf(op) == hub::shapeOf(op.getInput())) return op.getInput();
    const Value start = lowering.words(ShapeRef(block->start));
    return lowering.builtin("SLICE", {op.getInput(), start, lowering.words(ShapeRef(block->size))}, op.getType());
  }
  const Sizes begin = import::entriesOf(lowering, op.getBegin()), end = import::entriesOf(lowering, op.getEnd());
  const ShapeRef strides = op.getStrides(), shape = hub::shapeOf(op.getInput());
  const Shape touched = axesWhere(rank, [&](int64_t axis) {
    return strides[axis] != 1 || begin[axis].number() != 0 ||
           end[axis].number() < (shape[axis] == kFree ? INT32_MAX : shape[axis]);
  });
  return inRounds(lowering, op.getInput(), touched, [&](Value merged, ShapeRef axes) {
    const Shape steps = llvm::map_to_vector<6>(axes, [&](int64_t axis) { return axis == kFree ? 1 : strides[axis]; });
    return import::sliceBetween(lowering, merged, entriesAt(axes, begin, 0), entriesAt(axes, end, kPastEnd), steps);
  });
}

Value lowerDynamicSlice(Lowering& lowering, hub::DynamicSliceOp op) {
  const int64_t rank = hub::rankOf(op);
  if (rank == 0) return op.getInput();
  if (rank <= rankLimit(lowering)) {
    const Value start = lowering.narrowed(op.getStart());
    return lowering.builtin("SLICE", {op.getInput(), start, lowering.narrowed(op.getSize())}, op.getType());
  }
  const Sizes start = import::entriesOf(lowering, op.getStart()), size = import::entriesOf(lowering, op.getSize());
  const ShapeRef shape = hub::shapeOf(op.getInput());
  const Shape touched = axesWhere(rank, [&](int64_t axis) {
    return start[axis].number() != 0 || !size[axis].known() ||
           !llvm::is_contained({int64_t{-1}, shape[axis]}, size[axis].number());
  });
  return inRounds(lowering, op.getInput(), touched, [&](Value merged, ShapeRef axes) {
    return import::dynamicSlice(lowering, merged, entriesAt(axes, start, 0), entriesAt(axes, size, -1));
  });
}

//===--- Reshapes ---===//

/// The axes of size 1 that `to` lacks, as bits, if it is otherwise `from`. Two free sizes cannot be told apart.
std::optional<int64_t> droppedAxes(ShapeRef from, ShapeRef to) {
  if (llvm::count(from, kFree) > 1) return std::nullopt;
  int64_t dropped = 0;
  for (auto [axis, size] : llvm::enumerate(from)) {
    if (!to.empty() && to.front() == size)
      to = to.drop_front();
    else if (size == 1)
      dropped |= int64_t{1} << axis;
    else
      return std::nullopt;
  }
  return to.empty() ? std::optional(dropped) : std::nullopt;
}

/// Null unless the reshape only drops axes along which a slice took one position.
Value asShrinkingSlice(Lowering& lowering, Value input, hub::ReshapeOp op) {
  auto slice = input.getDefiningOp<hub::SliceOp>();
  if (!slice || !slice->hasOneUse() || !op.getInput().hasOneUse() || slice->getBlock() != op->getBlock() ||
      !holds(input, kSliceable) || hub::rankOf(slice) > rankLimit(lowering))
    return {};
  const std::optional<int64_t> dropped = droppedAxes(hub::shapeOf(slice), hub::shapeOf(op));
  if (!dropped) return {};
  // The kernel does not clamp the position on such an axis.
  for (auto [axis, size, begin, stride] :
       llvm::enumerate(hub::shapeOf(slice.getInput()), entriesOf(slice.getBegin()), slice.getStrides()))
    if ((*dropped >> axis & 1) != 0 && (stride < 0 || begin < -size)) return {};
  return stridedSlice(lowering, slice, op.getType(), *dropped);
}

Value lowerReshape(Lowering& lowering, hub::ReshapeOp op) {
  Value input = op.getInput();
  while (auto inner = input.getDefiningOp<hub::ReshapeOp>()) input = inner.getInput();
  if (!passes::isSpellable(op)) {
    if (const Value direct = withOtherUnitAxes(lowering, op)) return direct;
    return lowering.builtin("RESHAPE", {input, lowering.narrowed(op.getShape())}, op.getType());
  }
  if (input.getType() == op.getType()) return input;
  if (const Value shrunk = asShrinkingSlice(lowering, input, op)) return shrunk;
  Shape shape(hub::shapeOf(op));
  if (shape.empty())
    return lowering.builtin("RESHAPE", input, op.getType(), {{"new_shape", lowering.ir.getDenseI64ArrayAttr({})}});
  llvm::replace(shape, kFree, int64_t{-1});
  return lowering.builtin("RESHAPE", {input, lowering.words(ShapeRef(shape))}, op.getType());
}

Value lowerBitcast(Lowering& lowering, hub::BitcastOp op) {
  const DType from = hub::dtypeOf(op.getInput()), to = hub::dtypeOf(op.getResult());
  if (from == to) return lowering.copy(op.getInput(), hub::elementTypeOf(op));
  const bool wraps = (isInteger(from) || from == DType::Bool) && isInteger(to) && sizeOf(from) == sizeOf(to);
  return lowering.builtin(wraps && sizeOf(to) < 8 ? "CAST" : "BITCAST", op.getInput(), op.getType());
}

//===--- Transposes ---===//

/// Null unless it is the middle of a depth-to-space or of its inverse.
Value asBlockShuffle(Lowering& lowering, hub::TransposeOp op) {
  const ShapeRef in = hub::shapeOf(op.getInput());
  if (op.getPermutation() != ShapeRef{0, 1, 3, 2, 4, 5} || !isStatic(in.drop_front()) ||
      !holds(op, kNumbers | kI8 | kU8 | kQ8 | kQU8))
    return {};
  const auto shuffle = [&](llvm::StringRef name, int64_t block, ShapeRef from, ShapeRef to) {
    const Value shuffled =
        lowering.builtin(name, lowering.reshape(op.getInput(), from), op.getType().clone(to), {{"block_size", block}});
    return lowering.reshape(shuffled, hub::shapeOf(op));
  };
  if (in[3] == in[4] && lowering.runtime.has("DEPTH_TO_SPACE", 2))
    return shuffle("DEPTH_TO_SPACE", in[4], {in[0], in[1], in[2], in[3] * in[4] * in[5]},
                   {in[0], in[1] * in[3], in[2] * in[4], in[5]});
  if (in[2] != in[4]) return {};
  return shuffle("SPACE_TO_DEPTH", in[4], {in[0], in[1] * in[2], in[3] * in[4], in[5]},
                 {in[0], in[1], in[3], in[2] * in[4] * in[5]});
}

/// Axes that stay neighbours move as one. If that leaves too many, the first that is out of place moves alone.
Value transposeHighRank(Lowering& lowering, hub::TransposeOp op) {
  const ShapeRef order = op.getPermutation();
  const Sizes sizes = import::dimensionsOf(lowering, op.getInput());
  const auto permuted = [&](ShapeRef by) {
    return llvm::map_to_vector<6>(by, [&](int64_t axis) { return sizes[axis]; });
  };
  const Shape places = import::inverseOf(order);
  const Runs runs(std::ssize(order), [&](int64_t axis) { return places[axis] == places[axis - 1] + 1; });
  if (runs.count() <= rankLimit(lowering)) {
    Shape merged;
    for (const int64_t axis : order)
      if (const auto* run = llvm::find(runs.firsts(), axis); run != runs.firsts().end())
        merged.push_back(run - runs.firsts().begin());
    return import::reshapeTo(lowering, import::permute(lowering, runs.merge(lowering, op.getInput(), sizes), merged),
                             permuted(order));
  }
  int64_t place = 0;
  while (order[place] == place) ++place;
  Shape step = llvm::to_vector<6>(llvm::seq(std::ssize(order)));
  std::rotate(step.begin() + place, step.begin() + order[place], step.begin() + order[place] + 1);
  const Shape moved = import::inverseOf(step);
  const Shape rest = llvm::map_to_vector<6>(order, [&](int64_t axis) { return moved[axis]; });
  return lowering.transpose(lowering.transpose(op.getInput(), step), rest);
}

Value lowerTranspose(Lowering& lowering, hub::TransposeOp op) {
  if (llvm::is_sorted(op.getPermutation())) return op.getInput();
  if (const Value shuffled = asBlockShuffle(lowering, op)) return shuffled;
  if (hub::rankOf(op) > rankLimit(lowering)) return transposeHighRank(lowering, op);
  return lowering.builtin("TRANSPOSE", {op.getInput(), lowering.words(op.getPermutation())}, op.getType());
}

//===--- Joining, padding and repeating ---===//

/// The operands of the PACK that the concatenation is; none if that would not save a reshape.
Values packedBy(Lowering& lowering, hub::ConcatOp op) {
  Shape item(hub::shapeOf(op));
  item.erase(item.begin() + op.getAxis());
  const mlir::Type type = op.getType().clone(item);
  const auto isWidened = [&](Value input) {
    auto reshape = input.getDefiningOp<hub::ReshapeOp>();
    return reshape && reshape.getInput().getType() == type && llvm::count(item, kFree) < 2;
  };
  const auto fits = [&](Value input) {
    return hub::shapeOf(input)[op.getAxis()] == 1 && (isWidened(input) || (hub::isConstant(input) && isStatic(item)));
  };
  if (!holds(op, kMovable) || !llvm::all_of(op.getInputs(), fits)) return {};
  return llvm::map_to_vector(op.getInputs(), [&](Value input) {
    return isWidened(input) ? input.getDefiningOp()->getOperand(0) : lowering.reshape(input, item);
  });
}

Value lowerConcat(Lowering& lowering, hub::ConcatOp op) {
  if (op.getNumOperands() == 1 && op.getOperand(0).getType() == op.getType()) return op.getOperand(0);
  if (const Values items = packedBy(lowering, op); !items.empty())
    return lowering.builtin("PACK", items, op.getType(), {{"axis", op.getAxis()}, {"values_count", std::ssize(items)}});
  // TFLite Micro joins no more than this.
  constexpr size_t kMostOnMicro = 10;
  if (const mlir::ValueRange inputs = op.getInputs(); lowering.runtime.isMicro() && inputs.size() > kMostOnMicro) {
    Values fewer(inputs.drop_front(kMostOnMicro));
    fewer.insert(fewer.begin(), lowering.concat(inputs.take_front(kMostOnMicro), op.getAxis(), hub::elementTypeOf(op)));
    return lowering.concat(fewer, op.getAxis());
  }
  return lowering.builtin("CONCATENATION", Values(op.getInputs()), op.getType(), {{"axis", op.getAxis()}});
}

Value lowerPad(Lowering& lowering, hub::PadOp op) {
  const int64_t rank = hub::rankOf(op);
  if (rank == 0 || passes::uniformValue(op.getAmounts()) == 0) return op.getInput();
  if (rank > rankLimit(lowering) && op.getMode() == hub::PadMode::Constant) {
    const Sizes amounts = import::entriesOf(lowering, op.getAmounts());
    const Shape touched = axesWhere(
        rank, [&](int64_t axis) { return amounts[2 * axis].number() != 0 || amounts[2 * axis + 1].number() != 0; });
    return inRounds(lowering, op.getInput(), touched, [&](Value merged, ShapeRef axes) {
      Sizes pairs;
      for (const int64_t axis : axes)
        for (const int side : {0, 1}) pairs.push_back(axis == kFree ? Size(0) : amounts[2 * axis + side]);
      return import::padBy(lowering, merged, pairs, op.getValue());
    });
  }
  const Value amounts = lowering.reshape(lowering.narrowed(op.getAmounts()), {rank, 2});
  if (op.getMode() != hub::PadMode::Constant)
    return lowering.builtin("MIRROR_PAD", {op.getInput(), amounts}, op.getType(),
                            {{"mode", op.getMode() == hub::PadMode::Reflect ? "REFLECT" : "SYMMETRIC"}});
  const Tensor value = hub::constantOf(op.getValue());
  if (!op.getValue() || (value && !hub::isQuantized(op) && value.identicalTo(Tensor(value.type(), value.shape()))))
    return lowering.builtin("PAD", {op.getInput(), amounts}, op.getType());
  return lowering.builtin("PADV2", {op.getInput(), amounts, lowering.reshape(op.getValue(), {})}, op.getType());
}

Value lowerBroadcast(Lowering& lowering, hub::BroadcastOp op) {
  constexpr int64_t kRankLimit = 8;
  const Value input = op.getInput();
  if (hub::hasStaticShape(op) && hub::hasStaticShape(input) &&
      elementCount(hub::shapeOf(op)) == elementCount(hub::shapeOf(input)))
    return lowering.reshape(input, hub::shapeOf(op));
  const Value shape = lowering.narrowed(op.getShape());
  if (hub::hasStaticShape(input) && elementCount(hub::shapeOf(input)) == 1 &&
      holds(input, lowering.runtime.isMicro() ? kF32 | kI32 : kNumbers | kBool | kString))
    return lowering.builtin("FILL", {shape, lowering.reshape(input, {})}, op.getType());
  if (holds(input, kString) || (hub::hasRank(op) && hub::rankOf(op) > kRankLimit) ||
      !lowering.runtime.has("BROADCAST_TO")) {
    const Sizes whole = import::entriesOf(lowering, op.getShape());
    const Value aligned = import::insertAxes(lowering, input, 0, std::ssize(whole) - hub::rankOf(input));
    Sizes counts;
    for (auto [to, from] : llvm::zip(whole, import::dimensionsOf(lowering, aligned)))
      counts.push_back(from.number() == 0 ? Size(1) : to / from);
    return lowering.builtin("TILE", {aligned, lowering.words(counts)}, op.getType());
  }
  return lowering.builtin("BROADCAST_TO", {input, shape}, op.getType());
}

//===--- Sizes ---===//

Value lowerShapeOf(Lowering& lowering, hub::ShapeOfOp op) {
  if (!holds(op, kI32 | kI64))
    return lowering.cast(lowering.make<hub::ShapeOfOp>(lowering.type(DType::I32), op.getInput()),
                         hub::dtypeOf(op.getResult()));
  return lowering.builtin("SHAPE", op.getInput(), op.getType(), {{"out_type", holds(op, kI32) ? "INT32" : "INT64"}});
}

Value lowerRange(Lowering& lowering, hub::RangeOp op) {
  const Values bounds =
      llvm::map_to_vector(op->getOperands(), [&](Value bound) { return lowering.reshape(bound, {}); });
  return lowering.builtin("RANGE", bounds, op.getType());
}

//===--- Splits ---===//

/// Slices of one tensor that cover an axis between them, in order.
struct Partition {
  int64_t axis = 0;
  llvm::SmallVector<hub::SliceOp> parts;
  Shape sizes;
};

std::optional<Partition> partitionFrom(hub::SliceOp first) {
  const Value whole = first.getInput();
  const auto cutAxisOf = [&](hub::SliceOp slice) -> std::optional<int64_t> {
    const Shape cut = axesWhere(hub::rankOf(whole),
                                [&](int64_t axis) { return hub::shapeOf(slice)[axis] != hub::shapeOf(whole)[axis]; });
    return cut.size() == 1 && slice->getBlock() == first->getBlock() && blockOf(slice) ? std::optional(cut[0])
                                                                                       : std::nullopt;
  };
  const std::optional<int64_t> axis = cutAxisOf(first);
  if (!axis || blockOf(first)->start[*axis] != 0) return std::nullopt;
  std::map<int64_t, hub::SliceOp> byStart{{0, first}};
  for (mlir::Operation* user : whole.getUsers())
    if (auto slice = mlir::dyn_cast<hub::SliceOp>(user);
        slice && !slice->use_empty() && slice.getInput() == whole && cutAxisOf(slice) == axis)
      byStart.try_emplace(blockOf(slice)->start[*axis], slice);
  Partition partition{*axis};
  for (int64_t start = 0; start < hub::shapeOf(whole)[*axis]; start += partition.sizes.back()) {
    if (!byStart.contains(start) || hub::shapeOf(byStart[start])[*axis] == 0) return std::nullopt;
    partition.parts.push_back(byStart[start]);
    partition.sizes.push_back(hub::shapeOf(byStart[start])[*axis]);
  }
  return partition;
}

/// `positions` orders the slices. A block would number all its ops again after each insertion.
void replaceBySplit(Lowering& lowering, const Partition& partition,
                    const llvm::DenseMap<mlir::Operation*, size_t>& positions) {
  const auto& [axis, parts, sizes] = partition;
  lowering.moveTo(std::ranges::min(parts, {}, [&](mlir::Operation* part) { return positions.at(part); }));
  const Value whole = hub::SliceOp(parts.front()).getInput();
  const int64_t count = std::ssize(parts);
  Shape item(hub::shapeOf(whole));
  item.erase(item.begin() + axis);
  const mlir::Type dropped = mlir::cast<mlir::TensorType>(whole.getType()).clone(item);
  const bool unpacks =
      llvm::count(item, kFree) < 2 && llvm::all_of(
                                          parts,
                                          [&](hub::SliceOp part) {
                                            return hub::shapeOf(part)[partition.axis] == 1 && part->hasOneUse() &&
                                                   mlir::isa<hub::ReshapeOp>(*part->user_begin()) &&
                                                   part->user_begin()->getResult(0).getType() == dropped;
                                          });
  Values replaced = llvm::map_to_vector(
      parts, [&](mlir::Operation* part) -> Value { return (unpacks ? *part->user_begin() : part)->getResult(0); });
  const llvm::SmallVector<mlir::Type> types(mlir::ValueRange(replaced).getTypes());
  const Values results =
      unpacks ? lowering.builtins("UNPACK", whole, types, {{"axis", axis}, {"num", count}})
      : llvm::all_equal(sizes)
          ? lowering.builtins("SPLIT", {lowering.integer(axis), whole}, types, {{"num_splits", count}})
          : lowering.builtins("SPLIT_V", {whole, lowering.words(ShapeRef(sizes)), lowering.integer(axis)}, types,
                              {{"num_splits", count}});
  for (auto [old, result] : llvm::zip(replaced, results)) old.replaceAllUsesWith(result);
}

} // namespace

void joinSlices(Lowering& lowering, mlir::ModuleOp module) {
  const std::vector<hub::SliceOp> slices = passes::opsIn<hub::SliceOp>(module);
  llvm::DenseMap<mlir::Operation*, size_t> positions;
  for (const hub::SliceOp slice : slices) positions.try_emplace(slice, positions.size());
  for (hub::SliceOp slice : slices)
    if (!slice->use_empty() && slice->getParentOfType<hub::CompositeOp>() == nullptr && hub::hasRank(slice) &&
        hub::rankOf(slice) <= 4 && holds(slice, kF32 | kI32 | kQuantized))
      if (const std::optional<Partition> partition = partitionFrom(slice))
        replaceBySplit(lowering, *partition, positions);
}

std::vector<Rule> layoutRules() {
  return {rule<lowerSlice>(kSliceable),
          rule<lowerDynamicSlice>(kSliceable),
          rule<lowerReshape>(),
          rule<lowerBitcast>(),
          rule<lowerTranspose>(kMovable | kBool),
          rule<lowerConcat>(kMovable | kBool),
          rule<lowerPad>(kMovable),
          rule<lowerBroadcast>(),
          rule<lowerShapeOf>(),
          rule<lowerRange>(kNumbers)};
}

} // namespace tensmith::exporter::lite
