// Writes the ops that rearrange, cut and index tensors.
#include "export/tensorflow/Writer.h"

#include <llvm/ADT/TypeSwitch.h>

namespace tensmith::exporter::flow {
namespace {

Value write(Writer& writer, hub::ShapeOfOp op) {
  const DType type = hub::dtypeOf(op.getResult());
  return writer.cast(writer.op("Shape", op.getInput(), typeLike(op, type == DType::I32 ? type : DType::I64)), type);
}

Value write(Writer& writer, hub::RangeOp op) {
  if (const DType type = hub::dtypeOf(op.getResult()); sizeOf(type) < 4 || isUnsigned(type))
    return writer.inType(op, isFloat(type) ? DType::F32 : DType::I64);
  return writer.op("Range", {writer.scalar(op.getStart()), writer.scalar(op.getLimit()), writer.scalar(op.getStep())},
                   op.getType());
}

Value write(Writer& writer, hub::LookupOp op) {
  const Expression input(writer, op.getInput());
  return import::gather(writer, op.getTable(), input.cast(DType::I32) - minimumOf(input.type()));
}

Value write(Writer& writer, hub::ReshapeOp op) {
  return writer.op("Reshape", {op.getInput(), writer.positions(op.getShape())}, op.getType());
}

Value write(Writer& writer, hub::BitcastOp op) {
  const DType from = hub::dtypeOf(op.getInput()), to = hub::dtypeOf(op.getResult());
  if (from == to) return op.getInput();
  if (from == DType::Bool) return writer.bitcast(writer.cast(op.getInput(), DType::U8), writer.type(to));
  if (to == DType::Bool) return writer.cast(writer.bitcast(op.getInput(), writer.type(DType::U8)), to);
  return writer.op("Bitcast", op.getInput(), op.getType());
}

Value write(Writer& writer, hub::TransposeOp op) {
  return writer.op("Transpose", {op.getInput(), writer.cast(writer.indices(op.getPermutation()), DType::I32)},
                   op.getType());
}

Value write(Writer& writer, hub::BroadcastOp op) {
  return writer.op("BroadcastTo", {op.getInput(), writer.positions(op.getShape())}, op.getType());
}

Value write(Writer& writer, hub::SliceOp op) {
  if (op.getStrides().empty()) return op.getInput();
  return writer.op("StridedSlice",
                   {op.getInput(), writer.cast(op.getBegin(), DType::I64), writer.cast(op.getEnd(), DType::I64),
                    writer.indices(op.getStrides())},
                   op.getType());
}

Value write(Writer& writer, hub::ConcatOp op) {
  Values operands(op.getInputs());
  if (operands.size() == 1) return operands.front();
  operands.push_back(writer.integer(op.getAxis()));
  return writer.op("ConcatV2", operands, op.getType());
}

Value write(Writer& writer, hub::PadOp op) {
  constexpr int64_t kMostMirroredAxes = 5;
  if (const Tensor amounts = hub::constantOf(op.getAmounts());
      amounts && op.getMode() != hub::PadMode::Constant && amounts.count() > 2 * kMostMirroredAxes)
    return mirroredPad(writer, op.getInput(), amounts.toIntegers(), op.getMode());
  Values operands{op.getInput(), writer.positions(op.getAmounts())};
  if (op.getMode() != hub::PadMode::Constant)
    return writer.op("MirrorPad", operands, op.getType(), writer.text("mode", stringifyPadMode(op.getMode()).upper()));
  if (op.getValue()) operands.push_back(writer.scalar(op.getValue()));
  return writer.op(op.getValue() ? "PadV2" : "Pad", operands, op.getType());
}

Value write(Writer& writer, hub::DynamicSliceOp op) {
  return writer.op("Slice",
                   {op.getInput(), writer.cast(op.getStart(), DType::I64), writer.cast(op.getSize(), DType::I64)},
                   op.getType());
}

Value write(Writer& writer, hub::UpdateSliceOp op) {
  const int64_t rank = hub::rankOf(op.getInput());
  if (rank == 0) return op.getUpdate();
  const Expression size(writer, toVector(writer, dimensionsOf(writer, op.getUpdate())));
  const Expression room = Expression(writer, toVector(writer, dimensionsOf(writer, op.getInput()))) - size;
  const Expression begin = minimum(maximum(Expression(writer, op.getStart()).cast(DType::I64), 0), room);
  return writer.op("TensorStridedSliceUpdate",
                   {op.getInput(), begin, begin + size, writer.indices(Shape(rank, 1)), op.getUpdate()}, op.getType());
}

Value write(Writer& writer, hub::GatherOp op) {
  return writer.op("GatherV2", {op.getInput(), writer.positions(op.getIndices()), writer.integer(op.getAxis())},
                   op.getType(), writer.number("batch_dims", op.getBatchDims()));
}

Value write(Writer& writer, hub::GatherNdOp op) {
  return writer.op("GatherNd", {op.getInput(), writer.positions(op.getIndices())}, op.getType());
}

/// The product of the updates of each slice, by the slices' numbers in row-major order.
Value scatterProduct(Writer& writer, hub::ScatterNdOp op) {
  const int64_t depth = hub::shapeOf(op.getIndices()).back();
  if (depth == kFree) unsupported("the length of an index must be known");
  const Sizes shape = dimensionsOf(writer, op.getInput());
  const llvm::ArrayRef<Size> outer = llvm::ArrayRef(shape).take_front(depth);
  Sizes steps;
  for (int64_t axis = 0; axis < depth; ++axis) steps.push_back(product(outer.drop_front(axis + 1)));
  const Expression indices = Expression(writer, op.getIndices()).cast(DType::I64);
  const Value numbers =
      (indices * Expression(writer, toVector(writer, steps))).reduce(Reduce::Sum, hub::rankOf(indices) - 1);
  Shape rows(hub::shapeOf(op.getInput()).drop_front(depth));
  rows.insert(rows.begin(), product(outer).number());
  const Value factors =
      writer.op("UnsortedSegmentProd", {op.getUpdates(), numbers, writer.scalar(product(outer).vector(writer))},
                mlir::RankedTensorType::get(rows, hub::elementTypeOf(op)));
  return writer.map(Fn::Mul, {op.getInput(), reshapeTo(writer, factors, shape)});
}

Value write(Writer& writer, hub::ScatterNdOp op) {
  const std::optional<Reduce> kind = op.getCombine();
  if (kind && hub::dtypeOf(op.getInput()) == DType::Bool) return writer.inType(op, DType::I32);
  if (kind == Reduce::Product) return scatterProduct(writer, op);
  Values operands{op.getInput(), writer.positions(op.getIndices()), op.getUpdates()};
  // TensorFlow takes a vector of indices for many of length 1.
  if (hub::rankOf(op.getIndices()) == 1)
    for (Value& operand : llvm::drop_begin(operands)) operand = import::insertAxes(writer, operand, 0);
  const llvm::StringRef verb = !kind ? "Update" : kind == Reduce::Sum ? "Add" : stringifyReduce(*kind);
  return writer.op(("TensorScatter" + verb).str(), operands, op.getType());
}

} // namespace

Values writeLayout(Writer& writer, Operation* op) {
  return llvm::TypeSwitch<Operation*, Values>(op)
      .Case<hub::ShapeOfOp, hub::RangeOp, hub::LookupOp, hub::ReshapeOp, hub::BitcastOp, hub::TransposeOp,
            hub::BroadcastOp, hub::SliceOp, hub::ConcatOp, hub::PadOp, hub::DynamicSliceOp, hub::UpdateSliceOp,
            hub::GatherOp, hub::GatherNdOp, hub::ScatterNdOp>([&](auto typed) { return Values{write(writer, typed)}; })
      .Default(Values());
}

} // namespace tensmith::exporter::flow
