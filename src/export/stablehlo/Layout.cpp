// Writes the ops that make, move and pick elements.
#include "import/Layout.h"

#include "dialects/hub/Constants.h"
#include "export/stablehlo/Writer.h"
#include "import/General.h"

namespace tensmith::exporter::xla {
namespace {

using hub::Fn;
using import::Expression;
using mlir::Value;

Shape axesFrom(int64_t first, int64_t count) { return llvm::to_vector<6>(llvm::seq(first, first + count)); }
Value vectorOf(Writer& writer, llvm::ArrayRef<Size> sizes) { return writer[toVector(writer.hub, sizes)]; }

/// The sizes that `vector` gives a result, as numbers where its type has them.
Sizes resultSizes(Writer& writer, Value result, Value vector) {
  Sizes sizes = import::toSizes(hub::shapeOf(result));
  if (hub::hasStaticShape(result)) return sizes;
  for (auto [size, entry] : llvm::zip(sizes, entriesOf(writer.hub, vector)))
    if (size.number() == kFree) size = entry;
  return sizes;
}

/// False for sizes that are only dimensions and other numbers from 0 up, rearranged.
bool mayBeNegative(Value sizes, int depth = 0) {
  constexpr int kMaxDepth = 8;
  mlir::Operation* op = sizes.getDefiningOp();
  if (const Tensor known = hub::constantOf(sizes))
    return llvm::any_of(known.toIntegers(), [](int64_t size) { return size < 0; });
  if (op == nullptr || depth == kMaxDepth) return true;
  const auto isDoubtful = [&](Value operand) { return mayBeNegative(operand, depth + 1); };
  auto map = mlir::dyn_cast<hub::MapOp>(op);
  if (mlir::isa<hub::ConcatOp>(op) || (map && llvm::is_contained({Fn::Cast, Fn::Add, Fn::Mul}, map.getFn())))
    return llvm::any_of(op->getOperands(), isDoubtful);
  if (mlir::isa<hub::SliceOp, hub::ReshapeOp, hub::BroadcastOp>(op)) return isDoubtful(op->getOperand(0));
  return !mlir::isa<hub::ShapeOfOp>(op);
}

Value write(Writer& writer, hub::ShapeOfOp op) {
  const mlir::Type word = writer.hub.type(DType::I32);
  Values parts;
  for (auto [axis, size] : llvm::enumerate(hub::shapeOf(op.getInput()))) {
    if (size != kFree) {
      parts.push_back(writer[writer.hub.constant(Tensor::ofIntegers(DType::I32, 1, size))]);
      continue;
    }
    const Value scalar = writer.make("get_dimension_size", writer[op.getInput()], mlir::RankedTensorType::get({}, word),
                                     {{"dimension", writer.spelling.integer(static_cast<int64_t>(axis))}});
    parts.push_back(writer.make("reshape", scalar, mlir::RankedTensorType::get(1, word)));
  }
  if (parts.empty()) return writer[writer.hub.constant(Tensor(DType::I32, 0))];
  return writer.make("concatenate", parts, mlir::RankedTensorType::get(std::ssize(parts), word),
                     {{"dimension", writer.spelling.integer(0)}});
}

Value write(Writer& writer, hub::RangeOp op) {
  import::Builder& builder = writer.hub;
  const Expression start(builder, builder.reshape(op.getStart(), 1));
  const Expression step(builder, builder.reshape(op.getStep(), 1));
  const Expression span = Expression(builder, builder.reshape(op.getLimit(), 1)) - start;
  const Tensor first = hub::constantOf(op.getStart());
  const Tensor stride = hub::constantOf(op.getStep());
  const bool counts = first && stride && first.realAt(0) == 0 && stride.realAt(0) == 1 && isInteger(first.type());
  Size count = hub::shapeOf(op)[0];
  if (counts && count.number() == kFree)
    count = {builder, builder.cast(builder.reshape(op.getLimit(), 1), DType::I64)};
  else if (count.number() == kFree)
    count = {builder, (0 - Expression::map(Fn::FloorDiv, {0 - span, step})).cast(DType::I64)};
  if (!counts) return writer[Value(Expression(builder, iota(builder, count, start.type())) * step + start)];
  const mlir::NamedAttribute axis("iota_dimension", writer.spelling.integer(0));
  return count.known() ? writer.make("iota", {}, op.getType(), axis)
                       : writer.make("dynamic_iota", vectorOf(writer, count), op.getType(), axis);
}

Value write(Writer& writer, hub::ReshapeOp op) {
  const Value input = writer[op.getInput()];
  if (hub::hasStaticShape(op)) return writer.make("reshape", input, op.getType());
  import::Builder& builder = writer.hub;
  const Size total = product(dimensionsOf(builder, op.getInput()));
  Sizes sizes = import::toSizes(hub::shapeOf(op));
  if (const Shape fixed = llvm::filter_to_vector<6>(hub::shapeOf(op), [](int64_t size) { return size > 0; });
      fixed.size() + 1 == sizes.size()) {
    sizes[llvm::find(hub::shapeOf(op), kFree) - hub::shapeOf(op).begin()] = total / elementCount(fixed);
  } else if (!mayBeNegative(op.getShape())) {
    sizes = resultSizes(writer, op, op.getShape());
  } else {
    // Any size that is not known may be the -1, which then makes the product negative.
    sizes = resultSizes(writer, op, op.getShape());
    const Expression rest = asExpression(builder, total) / maximum(asExpression(builder, 0 - product(sizes)), 1);
    for (Size& size : sizes)
      if (size.number() < 0)
        size = {builder, select(asExpression(builder, size) < 0, rest, asExpression(builder, size))};
  }
  return writer.make("dynamic_reshape", {input, vectorOf(writer, sizes)}, op.getType());
}

Value write(Writer& writer, hub::BitcastOp op) {
  const DType from = hub::dtypeOf(op.getInput());
  const DType to = hub::dtypeOf(op.getResult());
  if (isComplex(from) != isComplex(to)) fail("StableHLO cannot read {} as {}", nameOf(from), nameOf(to));
  if (from == DType::Bool)
    return writer[writer.hub.bitcast(writer.hub.cast(op.getInput(), DType::U8), writer.hub.type(to))];
  if (to == DType::Bool)
    return writer[writer.hub.cast(writer.hub.bitcast(op.getInput(), writer.hub.type(DType::U8)), to)];
  return writer.make("bitcast_convert", writer[op.getInput()], op.getType());
}

Value write(Writer& writer, hub::TransposeOp op) {
  return writer.make("transpose", writer[op.getInput()], op.getType(),
                     {{"permutation", writer.spelling.list(op.getPermutation())}});
}

Value write(Writer& writer, hub::BroadcastOp op) {
  const int64_t rank = hub::rankOf(op.getInput());
  return writer.broadcast(writer[op.getInput()], axesFrom(hub::rankOf(op) - rank, rank),
                          resultSizes(writer, op, op.getShape()));
}

Value write(Writer& writer, hub::ConcatOp op) {
  return writer.make("concatenate", writer[op.getInputs()], op.getType(),
                     {{"dimension", writer.spelling.integer(op.getAxis())}});
}

//===--- Slices and pads ---===//

/// Where a bound of Python's slice lies on an axis, which is mirrored if the slice runs `backwards`.
Size boundOn(import::Builder& builder, const Size& bound, const Size& length, bool backwards) {
  if (bound.known() && std::abs(bound.number()) >= INT32_MAX)
    return (bound.number() > 0) == backwards ? Size(0) : length;
  if (bound.number() == (backwards ? -1 : 0)) return 0;
  const Expression given = asExpression(builder, bound);
  const Expression size = asExpression(builder, length);
  const Expression wrapped(builder, foldKnown(builder, select(given < 0, given + size, given)));
  return asSize(builder, minimum(maximum(backwards ? size - 1 - wrapped : wrapped, 0), size));
}

Value sliceOf(Writer& writer, Value input, const Sizes& starts, const Sizes& limits, ShapeRef strides,
              mlir::Type type) {
  const hlo::Spelling& spelling = writer.spelling;
  if (isStatic(numbersOf(starts)) && isStatic(numbersOf(limits)))
    return writer.make("slice", input, type,
                       {{"start_indices", spelling.list(numbersOf(starts))},
                        {"limit_indices", spelling.list(numbersOf(limits))},
                        {"strides", spelling.list(strides)}});
  const Values operands{input, vectorOf(writer, starts), vectorOf(writer, limits), writer[writer.hub.indices(strides)]};
  return writer.make("real_dynamic_slice", operands, type);
}

Value write(Writer& writer, hub::SliceOp op) {
  import::Builder& builder = writer.hub;
  const Sizes lengths = dimensionsOf(builder, op.getInput());
  Sizes starts = entriesOf(builder, op.getBegin());
  Sizes limits = entriesOf(builder, op.getEnd());
  Shape strides(op.getStrides());
  Shape mirrored;
  bool isWhole = true;
  for (auto [axis, start, limit, stride, length] : llvm::enumerate(starts, limits, strides, lengths)) {
    if (stride < 0) mirrored.push_back(static_cast<int64_t>(axis));
    const bool isOpen =
        limit.number() >= INT32_MAX ? stride > 0 : limit.known() && limit.number() <= -INT32_MAX && stride < 0;
    start = boundOn(builder, start, length, stride < 0);
    limit = boundOn(builder, limit, length, stride < 0);
    if (start.number() != 0)
      limit = asSize(builder, maximum(asExpression(builder, limit), asExpression(builder, start)));
    stride = std::abs(stride);
    isWhole = isWhole && start.number() == 0 && stride == 1 &&
              (isOpen || (limit.known() && limit.number() == length.number()));
  }
  Value input = writer[op.getInput()];
  if (!mirrored.empty())
    input = writer.make("reverse", input, input.getType(), {{"dimensions", writer.spelling.list(mirrored)}});
  return isWhole ? input : sliceOf(writer, input, starts, limits, strides, op.getType());
}

Value write(Writer& writer, hub::PadOp op) {
  import::Builder& builder = writer.hub;
  const Sizes amounts = entriesOf(builder, op.getAmounts());
  const bool isKnown = isStatic(numbersOf(amounts));
  if (op.getMode() != hub::PadMode::Constant) {
    if (!isKnown) fail("a mirrored padding needs constant amounts in StableHLO");
    return writer[mirroredPad(builder, op.getInput(), numbersOf(amounts), op.getMode())];
  }
  std::array<Sizes, 2> edges;
  for (auto [index, amount] : llvm::enumerate(amounts)) edges[index % 2].push_back(amount);
  const Shape none(edges[0].size(), 0);
  Values operands{writer[op.getInput()],
                  writer[op.getValue() ? builder.reshape(op.getValue(), {}) : builder.zero(hub::elementTypeOf(op))]};
  if (isKnown)
    return writer.make("pad", operands, op.getType(),
                       {{"edge_padding_low", writer.spelling.list(numbersOf(edges[0]))},
                        {"edge_padding_high", writer.spelling.list(numbersOf(edges[1]))},
                        {"interior_padding", writer.spelling.list(none)}});
  operands.append({vectorOf(writer, edges[0]), vectorOf(writer, edges[1]), writer[builder.indices(none)]});
  return writer.make("dynamic_pad", operands, op.getType());
}

//===--- Indexing ---===//

/// `operands`, and then a scalar for each entry of `vector`.
Values withStarts(Writer& writer, Values operands, Value vector) {
  for (const Size& start : entriesOf(writer.hub, vector))
    operands.push_back(writer[foldKnown(writer.hub, writer.hub.reshape(start.vector(writer.hub), {}))]);
  return operands;
}

Value write(Writer& writer, hub::DynamicSliceOp op) {
  const Value input = writer[op.getInput()];
  if (hub::hasStaticShape(op))
    return writer.make("dynamic_slice", withStarts(writer, {input}, op.getStart()), op.getType(),
                       {{"slice_sizes", writer.spelling.list(hub::shapeOf(op))}});
  import::Builder& builder = writer.hub;
  Sizes sizes = entriesOf(builder, op.getSize());
  for (auto [size, start, length] :
       llvm::zip(sizes, entriesOf(builder, op.getStart()), dimensionsOf(builder, op.getInput()))) {
    if (size.number() == -1)
      size = length - start;
    else if (!size.known() && mayBeNegative(size.vector(builder)))
      size = {builder, select(asExpression(builder, size) < 0, asExpression(builder, length - start),
                              asExpression(builder, size))};
  }
  const Shape axes = axesFrom(0, std::ssize(sizes));
  const std::string members = hlo::listMembers({{"offset_dims", axes}, {"start_index_map", axes}});
  return writer.make("dynamic_gather", {input, writer[op.getStart()], vectorOf(writer, sizes)}, op.getType(),
                     {{"dimension_numbers", writer.spelling.record("gather", members)}});
}

Value write(Writer& writer, hub::UpdateSliceOp op) {
  return writer.make("dynamic_update_slice",
                     withStarts(writer, {writer[op.getInput()], writer[op.getUpdate()]}, op.getStart()), op.getType());
}

/// Takes one element along the `batch` and the `addressed` axes of the input, and all along the others.
Value gatherOf(Writer& writer, mlir::Operation* op, ShapeRef batch, ShapeRef addressed, ShapeRef windowAxes,
               int64_t entryAxis) {
  Sizes window = dimensionsOf(writer.hub, op->getOperand(0));
  for (const int64_t axis : llvm::concat<const int64_t>(batch, addressed)) window[axis] = 1;
  const std::string lists = hlo::listMembers({{"offset_dims", windowAxes},
                                              {"collapsed_slice_dims", addressed},
                                              {"operand_batching_dims", batch},
                                              {"start_indices_batching_dims", batch},
                                              {"start_index_map", addressed}});
  const mlir::NamedAttribute numbers("dimension_numbers",
                                     writer.spelling.record("gather", format("{}{}index_vector_dim = {}", lists,
                                                                             lists.empty() ? "" : ", ", entryAxis)));
  Values operands = writer[op->getOperands()];
  const mlir::Type type = op->getResult(0).getType();
  if (isStatic(numbersOf(window)))
    return writer.make("gather", operands, type, {numbers, {"slice_sizes", writer.spelling.list(numbersOf(window))}});
  operands.push_back(vectorOf(writer, window));
  return writer.make("dynamic_gather", operands, type, numbers);
}

Value write(Writer& writer, hub::GatherOp op) {
  const int64_t batch = op.getBatchDims();
  const int64_t rank = hub::rankOf(op.getIndices());
  Shape windowAxes = axesFrom(batch, op.getAxis() - batch);
  windowAxes.append(axesFrom(op.getAxis() + rank - batch, hub::rankOf(op.getInput()) - op.getAxis() - 1));
  return gatherOf(writer, op, axesFrom(0, batch), op.getAxis(), windowAxes, rank);
}

int64_t depthOf(Value indices) {
  if (hub::shapeOf(indices).back() == kFree) fail("StableHLO needs to know how many axes the indices address");
  return hub::shapeOf(indices).back();
}

Value write(Writer& writer, hub::GatherNdOp op) {
  const int64_t depth = depthOf(op.getIndices());
  const int64_t outer = hub::rankOf(op.getIndices()) - 1;
  return gatherOf(writer, op, {}, axesFrom(0, depth), axesFrom(outer, hub::rankOf(op) - outer), outer);
}

Value write(Writer& writer, hub::LookupOp op) {
  const Expression input(writer.hub, op.getInput());
  return writer[import::gather(writer.hub, op.getTable(), input.cast(DType::I32) - minimumOf(input.type()))];
}

Value write(Writer& writer, hub::ScatterNdOp op) {
  const Shape addressed = axesFrom(0, depthOf(op.getIndices()));
  const int64_t outer = hub::rankOf(op.getIndices()) - 1;
  const std::string lists =
      hlo::listMembers({{"update_window_dims", axesFrom(outer, hub::rankOf(op.getUpdates()) - outer)},
                        {"inserted_window_dims", addressed},
                        {"scatter_dims_to_operand_dims", addressed}});
  const mlir::Attribute numbers =
      writer.spelling.record("scatter", format("{}{}index_vector_dim = {}", lists, lists.empty() ? "" : ", ", outer));
  mlir::Operation* scatter =
      writer.create("scatter", writer[op->getOperands()], op.getType(), {{"scatter_dimension_numbers", numbers}}, 1);
  writer.fillCombiner(scatter, op.getCombine());
  return scatter->getResult(0);
}

} // namespace

Values writeLayout(Writer& writer, mlir::Operation* op) {
  using namespace hub;
  return llvm::TypeSwitch<mlir::Operation*, Values>(op)
      .Case<ShapeOfOp, RangeOp, ReshapeOp, BitcastOp, TransposeOp, BroadcastOp, ConcatOp, SliceOp, PadOp,
            DynamicSliceOp, UpdateSliceOp, GatherOp, GatherNdOp, LookupOp, ScatterNdOp>(
          [&](auto typed) { return Values{write(writer, typed)}; })
      .Default(Values());
}

} // namespace tensmith::exporter::xla
