// Ops that combine, order or transform the elements along axes.
#include "dialects/hub/SearchOps.h"
#include "export/tflite/Lowering.h"

namespace tensmith::exporter::lite {
namespace {

using hub::Reduce;

llvm::StringRef indexTypeName(Value positions) { return holds(positions, kI32) ? "INT32" : "INT64"; }

mlir::Type withElement(Value value, mlir::Type element) {
  return mlir::cast<mlir::TensorType>(value.getType()).clone(element);
}

/// The type in which a builtin gives positions: theirs if it is among `accepted`, else i32.
mlir::Type positionsType(Lowering& lowering, Value positions, Types accepted = kI32) {
  return holds(positions, accepted) ? positions.getType() : withElement(positions, lowering.type(DType::I32));
}

Value lowerReduce(Lowering& lowering, hub::ReduceOp op) {
  const Value input = op.getInput();
  const Reduce kind = op.getKind();
  const bool selects = kind == Reduce::Max || kind == Reduce::Min;
  if (op.getAxes().empty())
    return hub::isQuantized(op) ? lowering.map(Fn::Quantize, input, hub::elementTypeOf(op)) : input;
  const bool isLogical = selects && holds(input, kBool);
  llvm::StringRef name = std::array{"SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"}[static_cast<int>(kind)];
  if (isLogical) name = kind == Reduce::Max ? "REDUCE_ANY" : "REDUCE_ALL";
  if (isLogical && !lowering.runtime.has(name)) return lowering.inOtherType(op, input, kF32).front();
  const Types accepted = selects ? kMovable | kBool : kNumbers | (kind == Reduce::Product ? kQ8 | kQ16 : kQuantized);
  if (!holds(input, accepted)) return lowering.inOtherType(op, input, accepted).front();
  if (selects && holds(input, kF32)) lowering.warn("REDUCE_MAX and REDUCE_MIN may drop a NaN that TensorFlow keeps");
  return lowering.builtin(name, {input, lowering.words(op.getAxes())}, op.getType(), {{"keep_dims", op.getKeepDims()}});
}

Value lowerArgReduce(Lowering& lowering, hub::ArgReduceOp op) {
  Value input = op.getInput();
  // No kernel takes int64, so it looks for the first element that equals the best.
  if (holds(input, kI64)) {
    const Value best = lowering.reduce(op.getKind(), input, op.getAxis(), true);
    input =
        lowering.cast(lowering.map(op.getKind() == Reduce::Max ? Fn::Equal : Fn::NotEqual, {input, best}), DType::I32);
  }
  // Dequantising keeps the order, but the stored integers are cheaper.
  if (holds(input, kQ16)) input = lowering.cast(lowering.stored(input), DType::I32);
  const mlir::Type type = positionsType(lowering, op, lowering.runtime.isMicro() ? kI32 : kI32 | kI64);
  const Value positions = lowering.builtin(op.getKind() == Reduce::Max ? "ARG_MAX" : "ARG_MIN",
                                           {input, lowering.integer(op.getAxis())}, type);
  positions.getDefiningOp()->setAttr("output_type", lowering.ir.getStringAttr(indexTypeName(positions)));
  return lowering.cast(positions, hub::dtypeOf(op.getResult()));
}

/// Each round multiplies by the products so far, from twice as far away as the last.
Value runningProduct(Lowering& lowering, hub::CumulateOp op) {
  const int64_t axis = op.getAxis(), length = hub::shapeOf(op)[axis];
  if (length == kFree) unsupported("its axis has a free size; fix that with --shape");
  const auto shifted = [&](Value value, int64_t distance) {
    Shape amounts(2 * hub::rankOf(op), 0);
    amounts[2 * axis + (op.getReverse() ? 1 : 0)] = distance;
    const int64_t first = op.getReverse() ? distance : 0;
    return lowering.sliceAxis(lowering.pad(value, amounts, lowering.scalarLike(value, 1)), axis, first, first + length);
  };
  Value product = op.getExclusive() ? shifted(op.getInput(), 1) : op.getInput();
  for (int64_t distance = 1; distance < length; distance *= 2)
    product = lowering.map(Fn::Mul, {product, shifted(product, distance)});
  return product;
}

Value lowerCumulate(Lowering& lowering, hub::CumulateOp op) {
  if (op.getKind() == Reduce::Product) return runningProduct(lowering, op);
  return lowering.builtin("CUMSUM", {op.getInput(), lowering.integer(op.getAxis())}, op.getType(),
                          {{"exclusive", op.getExclusive()}, {"reverse", op.getReverse()}});
}

Value lowerSoftmax(Lowering& lowering, hub::SoftmaxOp op) {
  const float beta = op.getBeta().convertToFloat();
  Value input = op.getInput();
  // The kernel for int16 takes at most four axes.
  if (!op.getLogarithm() && holds(input, kQ16) && hub::rankOf(input) > 4) {
    const Sizes sizes = import::dimensionsOf(lowering, input);
    const Value rows =
        import::reshapeTo(lowering, input, {import::product(llvm::ArrayRef(sizes).drop_back()), sizes.back()});
    const mlir::Type type = mlir::cast<mlir::TensorType>(rows.getType()).clone(hub::elementTypeOf(op));
    return import::reshapeTo(lowering, lowering.builtin("SOFTMAX", rows, type, {{"beta", beta}}), sizes);
  }
  if (!op.getLogarithm()) return lowering.builtin("SOFTMAX", input, op.getType(), {{"beta", beta}});
  if (holds(input, beta == 1 ? kQ16 : kQuantized)) return lowering.inOtherType(op, input, kF32).front();
  if (beta != 1) input = lowering.map(Fn::Mul, {input, lowering.real(beta)});
  return lowering.builtin("LOG_SOFTMAX", input, op.getType());
}

//===--- Searching ---===//

Value lowerWhere(Lowering& lowering, hub::WhereOp op) {
  Value mask = op.getInput();
  if (!holds(mask, kBool)) mask = lowering.map(Fn::NotEqual, {mask, lowering.zero(hub::elementTypeOf(mask))});
  const bool isScalar = hub::rankOf(mask) == 0;
  if (isScalar) mask = lowering.reshape(mask, 1);
  const auto type = mlir::RankedTensorType::get({kFree, hub::rankOf(mask)}, lowering.type(DType::I64));
  const Value positions = lowering.builtin("WHERE", mask, type);
  return lowering.cast(isScalar ? lowering.sliceAxis(positions, 1, 0, 0) : positions, hub::dtypeOf(op.getResult()));
}

Values lowerUnique(Lowering& lowering, hub::UniqueOp op) {
  const Values results = lowering.builtins("UNIQUE", op.getInput(),
                                           {op.getValues().getType(), positionsType(lowering, op.getPositions())});
  return {results[0], lowering.cast(results[1], hub::dtypeOf(op.getPositions()))};
}

Values lowerTopK(Lowering& lowering, hub::TopKOp op) {
  const Values results =
      lowering.builtins("TOPK_V2", {op.getInput(), lowering.reshape(lowering.narrowed(op.getK()), {})},
                        {op.getValues().getType(), positionsType(lowering, op.getPositions())});
  return {results[0], lowering.cast(results[1], hub::dtypeOf(op.getPositions()))};
}

Value lowerSort(Lowering& lowering, hub::SortOp op) {
  return ascendingOrder(lowering, op.getInput(), hub::elementTypeOf(op));
}

/// Compares each query with all keys, and with one more that always matches.
Value lowerFind(Lowering& lowering, hub::FindOp op) {
  const int64_t axis = hub::rankOf(op.getQueries());
  const Value matches = lowering.map(Fn::Equal, {import::insertAxes(lowering, op.getQueries(), axis), op.getKeys()});
  Shape amounts(2 * (axis + 1), 0);
  amounts.back() = 1;
  const Value hits = lowering.pad(lowering.cast(matches, DType::I32), amounts, lowering.integer(1));
  return lowering.make<hub::ArgReduceOp>(hub::elementTypeOf(op), hits, Reduce::Max, axis);
}

Values lowerSuppress(Lowering& lowering, hub::SuppressOp op) {
  Values operands(op->getOperands());
  operands[2] = lowering.narrowed(operands[2]);
  for (Value& scalar : llvm::drop_begin(operands, 2)) scalar = lowering.reshape(scalar, {});
  return lowering.builtins("NON_MAX_SUPPRESSION_V5", operands, op->getResultTypes());
}

Value lowerRfft(Lowering& lowering, hub::RfftOp op) {
  return lowering.builtin("RFFT2D", {op.getInput(), lowering.narrowed(op.getLengths())}, op.getType());
}

} // namespace

Value ascendingOrder(Lowering& lowering, Value input, mlir::Type element) {
  // Of equal values TOPK_V2 gives the first one first, too.
  const Value reversed = lowering.map(isFloat(hub::dtypeOf(input)) ? Fn::Neg : Fn::Not, input);
  const Value count = lowering.reshape(import::dimensionsOf(lowering, input).back().vector(lowering), {});
  return lowering.makeAll<hub::TopKOp>({hub::elementTypeOf(input), element}, reversed, count).getPositions();
}

std::vector<Rule> reductionRules() {
  return {rule<lowerReduce>(),
          rule<lowerArgReduce>(kNumbers | kI8 | kU8 | kQuantized),
          rule<lowerCumulate>(kNumbers),
          rule<lowerSoftmax>(kF32 | kQuantized),
          rule<lowerWhere>(),
          rule<lowerUnique>(kMovable),
          rule<lowerTopK>(kMovable),
          rule<lowerSort>(kNumbers),
          rule<lowerFind>(),
          rule<lowerSuppress>(kF32),
          rule<lowerRfft>(kF32)};
}

} // namespace tensmith::exporter::lite
