#include "passes/recurrent/Layers.h"

#include "dialects/hub/Nodes.h"
#include "dialects/hub/Types.h"
#include "passes/Rewrite.h"
#include "passes/recurrent/Recurrent.h"

namespace tensmith::passes {
namespace {

using mlir::Value;

/// The batch and the time may depend on data, but the gates are cut apart at fixed positions.
void checkWidths(mlir::Operation* op) {
  for (const Value operand : op->getOperands())
    if (!hub::hasRank(operand) || hub::shapeOf(operand).back() == kFree)
      fail("the widths of a recurrent layer must not depend on data");
    else if (hub::shapeOf(operand).back() == 0)
      fail("a recurrent layer needs at least one feature and one unit");
}

template <class Op>
Values expand(hub::Builder& builder, Op op) {
  if constexpr (requires { expandInteger(builder, op); })
    if (hub::isQuantized(op.getInput())) return expandInteger(builder, op);
  return expandFloat(builder, op);
}

template <class Op>
void lower(Op op) {
  hub::atNode(op, [&] {
    checkWidths(op);
    hub::Builder builder(op);
    const Values values = expand(builder, op);
    for (auto [result, value] : llvm::zip(op->getResults(), values))
      if (value) result.replaceAllUsesWith(builder.bitcast(value, hub::elementTypeOf(result)));
  });
  op.erase();
}

} // namespace

LstmLayout::LstmLayout(hub::LstmOp op)
    : coupled(op.getInputWeights().size() == 3), forget(coupled ? 0 : 1), candidate(forget + 1), output(forget + 2),
      units(hub::shapeOf(op.getCell()).back()), peepholes(op.getPeepholes()) {
  peepholes.resize(output);
  peepholes.insert(peepholes.begin() + candidate, Value());
}

Value advanceHistory(hub::Builder& builder, hub::SvdfOp op, Value state, Value latest) {
  const int64_t memory = hub::shapeOf(op.getTimeWeights()).back();
  const int64_t filters = hub::shapeOf(state).back() / memory;
  const Value newest = builder.reshape(latest, {kFree, filters, 1});
  if (memory == 1) return newest;
  const Value history = builder.reshape(state, {kFree, filters, memory});
  return builder.concat({builder.sliceAxis(history, 2, 1, memory), newest}, 2);
}

Value filterHistory(hub::Builder& builder, hub::SvdfOp op, Value history, Value weights) {
  const ShapeRef shape = hub::shapeOf(history);
  const Value terms = builder.map(hub::Fn::Mul, {history, weights});
  const Value byUnit = builder.reshape(terms, {kFree, shape[1] / op.getRank(), op.getRank() * shape[2]});
  return builder.reduce(hub::Reduce::Sum, byUnit, 2, /*keepDims=*/false);
}

bool isRecurrent(mlir::Operation* op) {
  return mlir::isa<hub::RnnOp, hub::GruOp, hub::LstmOp, hub::LstmCellOp, hub::SvdfOp>(op);
}

void lowerRecurrentLayer(mlir::Operation* op) {
  llvm::TypeSwitch<mlir::Operation*>(op).Case<hub::RnnOp, hub::GruOp, hub::LstmOp, hub::LstmCellOp, hub::SvdfOp>(
      [](auto layer) { lower(layer); });
}

void lowerRecurrent(mlir::ModuleOp module, const Options& /*options*/) {
  module.walk(lowerRecurrentLayer);
  // A loop may know less of the batch than its layer did.
  for (auto function : module.getOps<mlir::func::FuncOp>())
    if (!function.isExternal()) updateSignature(function);
}

} // namespace tensmith::passes
