// Writes searches, transforms and samples, and the ops that carry the name of one of TensorFlow's.
#include "dialects/hub/SearchOps.h"
#include "dialects/hub/Signature.h"
#include "export/tensorflow/Writer.h"

#include <llvm/ADT/TypeSwitch.h>

namespace tensmith::exporter::flow {
namespace {

Values write(Writer& writer, hub::WhereOp op) { return writer.ops("Where", op.getInput(), op.getType()); }
Values write(Writer& writer, hub::UniqueOp op) { return writer.ops("Unique", op.getInput(), op.getResultTypes()); }

Values write(Writer& writer, hub::TopKOp op) {
  return writer.ops("TopKV2", {op.getInput(), writer.cast(writer.scalar(op.getK()), DType::I32)}, op.getResultTypes());
}

/// The ascending order of the last axis. TopKV2 keeps equal values in theirs.
Values orderOf(Writer& writer, Value input, mlir::Type positions) {
  const DType type = hub::dtypeOf(input);
  if (!isFloat(type) && !isInteger(type)) unsupported("no op sorts {}", nameOf(type));
  const Value count = writer.scalar(dimensionsOf(writer, input).back().vector(writer));
  const Value flipped = writer.map(isFloat(type) ? Fn::Neg : Fn::Not, input);
  return {writer.ops("TopKV2", {flipped, writer.cast(count, DType::I32)}, {input.getType(), positions})[1]};
}

Values write(Writer& writer, hub::SortOp op) { return orderOf(writer, op.getInput(), op.getType()); }

Values write(Writer& writer, hub::FindOp op) {
  const DType type = hub::dtypeOf(op.getResult());
  const Size count = dimensionsOf(writer, op.getKeys()).front();
  const Value queries = writer.reshape(op.getQueries(), {1, kFree});
  Value first;
  if (hub::dtypeOf(queries) == DType::String) {
    // Strings have no order in TensorFlow, so each query meets every key.
    const Expression keys(writer, import::insertAxes(writer, op.getKeys(), 1));
    const Expression places = positionsAlong(writer, count, 0, 2);
    const Expression hits = select(equal(keys, Expression(writer, queries)), places, count);
    first = minimum(hits.reduce(Reduce::Min, 0), count).cast(type);
  } else {
    const auto bound = [&](llvm::StringRef name) {
      return Expression(
          writer, writer.op(name, {import::insertAxes(writer, op.getKeys(), 0), queries}, typeLike(queries, type)));
    };
    const Expression lower = bound("LowerBound");
    first = select(lower < bound("UpperBound"), lower, count);
  }
  return {reshapeTo(writer, first, dimensionsOf(writer, op.getQueries()))};
}

Values write(Writer& writer, hub::SuppressOp op) {
  Values operands(op->getOperands());
  for (Value& operand : llvm::drop_begin(operands, 2)) operand = writer.scalar(operand);
  return writer.ops("NonMaxSuppressionV5", operands, op.getResultTypes(), writer.flag("pad_to_max_output_size", true));
}

/// The kernel cuts its input to the lengths, but does not pad it.
Values write(Writer& writer, hub::RfftOp op) {
  const Sizes shape = dimensionsOf(writer, op.getInput());
  Sizes amounts(2 * (shape.size() - 2), 0);
  for (const auto [size, length] : llvm::zip(llvm::ArrayRef(shape).take_back(2), entriesOf(writer, op.getLengths())))
    amounts.append({0, larger(length - size, 0)});
  const bool fits = llvm::all_of(amounts, [](const Size& amount) { return amount.number() == 0; });
  return writer.ops("RFFT2D",
                    {fits ? op.getInput() : import::padBy(writer, op.getInput(), amounts, {}), op.getLengths()},
                    op.getType());
}

/// The first seed is the key of Philox, and the second is the high half of its counter.
Values write(Writer& writer, hub::RandomOp op) {
  constexpr int kPhilox = 1, kWordsInBlock = 4;
  const auto word = [&](int64_t seed) { return writer.cast(writer.indices(seed), DType::U64); };
  const Value counter =
      writer.concat({writer.cast(writer.reshape(op.getPosition(), 1), DType::U64), word(op.getSeeds()[1])}, 0);
  const Value samples =
      writer.op(op.getNormal() ? "StatelessRandomNormalV2" : "StatelessRandomUniformV2",
                {writer.positions(op.getShape()), word(op.getSeeds()[0]), counter, writer.integer(kPhilox)},
                op.getSamples().getType());
  const Expression count = Expression(writer, op.getShape()).cast(DType::I64).reduce(Reduce::Product, 0);
  return {samples, Expression(writer, op.getPosition()) + (count + (kWordsInBlock - 1)) / kWordsInBlock};
}

Values write(Writer& writer, hub::RoutineOp op) {
  const llvm::StringRef name = op.getRoutine();
  const Values inputs(op.getInputs());
  if (name == "SortOrder" && inputs.size() == 1) return orderOf(writer, inputs.front(), op.getType(0));
  if (name.ends_with("Fourier")) return writer.ops(transformName(op), inputs, op.getResultTypes());
  return writer.ops(name, inputs, op.getResultTypes(), op.getOptions().getValue());
}

Values write(Writer& writer, hub::OpaqueOp op) {
  const auto attributes = op->getAttrOfType<mlir::DictionaryAttr>(hub::kOptionsAttribute);
  if (!attributes) unsupported("{}", op.getReason().value_or("it is not supported"));
  return writer.ops(op.getSourceOp(), Values(op.getInputs()), op.getResultTypes(), attributes.getValue());
}

} // namespace

Values writeSearch(Writer& writer, Operation* op) {
  return llvm::TypeSwitch<Operation*, Values>(op)
      .Case<hub::WhereOp, hub::UniqueOp, hub::TopKOp, hub::SortOp, hub::FindOp, hub::SuppressOp, hub::RfftOp,
            hub::RandomOp, hub::RoutineOp, hub::OpaqueOp>([&](auto typed) { return write(writer, typed); })
      .Default(Values());
}

} // namespace tensmith::exporter::flow
