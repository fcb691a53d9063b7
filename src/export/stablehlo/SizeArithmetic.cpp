// XLA fixes free dimensions by working out the arithmetic on sizes, but knows only some ops for that. So the others are
// spelt in those wherever they might be on sizes.
#include "export/stablehlo/Writer.h"
#include "import/General.h"

namespace tensmith::exporter::xla {
namespace {

using hub::Fn;
using import::Expression;
using mlir::Value;

bool mayHoldSizes(Value value) {
  const DType type = hub::dtypeOf(value);
  return (isSigned(type) || type == DType::Bool) && hub::hasStaticShape(value) && hub::rankOf(value) <= 1 &&
         elementCount(hub::shapeOf(value)) <= kMaxRank;
}

Value spell(import::Builder& builder, hub::MapOp op) {
  const Expression x(builder, op.getOperand(0));
  const bool isLogical = x.type() == DType::Bool;
  switch (op.getFn()) {
  case Fn::Neg: return 0 - x;
  case Fn::Abs: return maximum(x, 0 - x);
  case Fn::Not: return isLogical ? Value(equal(x, 0)) : Value();
  case Fn::Xor: return isLogical ? builder.map(Fn::NotEqual, op.getInputs()) : Value();
  default: return {};
  }
}

Value spell(import::Builder& builder, hub::ReduceOp op) {
  const Value vector = op.getInput();
  if (op.getAxes().empty() || op.getKind() == hub::Reduce::Mean || hub::dtypeOf(vector) == DType::Bool) return {};
  Value total = builder.reshape(identityOf(builder, op.getKind(), hub::dtypeOf(vector)), 1);
  for (const int64_t at : llvm::seq(hub::shapeOf(vector)[0]))
    total = import::combine(builder, op.getKind(), total, builder.sliceAxis(vector, 0, at, at + 1));
  return builder.reshape(total, hub::shapeOf(op));
}

} // namespace

Values writeSizeArithmetic(Writer& writer, mlir::Operation* op) {
  if (!writer.hasFreeInputs || !llvm::all_of(op->getOperands(), mayHoldSizes)) return {};
  const Value formula = llvm::TypeSwitch<mlir::Operation*, Value>(op)
                            .Case<hub::MapOp, hub::ReduceOp>([&](auto typed) { return spell(writer.hub, typed); })
                            .Default(Value());
  return formula ? Values{writer[formula]} : Values();
}

} // namespace tensmith::exporter::xla
