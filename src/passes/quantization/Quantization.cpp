#include "passes/quantization/Quantization.h"

#include "passes/Rewrite.h"
#include "passes/quantization/Site.h"

#include <llvm/ADT/TypeSwitch.h>

namespace tensmith::passes {
namespace {

using hub::Fn;

/// Whether the op means the same on stored integers, as everything does that only moves or orders elements.
bool worksOnStorage(mlir::Operation* op) {
  const auto keepsType = [&](mlir::ValueRange inputs) {
    return llvm::all_of(
        inputs, [&](mlir::Value input) { return hub::elementTypeOf(input) == hub::elementTypeOf(op->getResult(0)); });
  };
  return llvm::TypeSwitch<mlir::Operation*, bool>(op)
      .Case([&](hub::MapOp map) {
        const Fn fn = map.getFn();
        if (fn == Fn::Select) return keepsType(map.getInputs().drop_front());
        return fn == Fn::Cast || ((fn == Fn::Maximum || fn == Fn::Minimum) && keepsType(map.getInputs()));
      })
      .Case([&](hub::ConcatOp concat) { return keepsType(concat.getInputs()); })
      .Case([](hub::PadOp pad) { return pad.getValue() || pad.getMode() != hub::PadMode::Constant; })
      .Case<hub::ConvOp, hub::ConvTransposeOp, hub::DenseOp, hub::MatmulOp, hub::PoolOp, hub::ReduceOp, hub::CumulateOp,
            hub::SoftmaxOp>([](mlir::Operation*) { return false; })
      .Default(true);
}

Lowered lowerPad(Site& site, hub::PadOp op) {
  const auto zeroPoints = channelsOf(op).zeroPoints;
  if (!llvm::all_equal(zeroPoints)) return std::nullopt;
  const Term input = site.stored(op.getInput());
  return site.stored(site.make<hub::PadOp>(site.type(input.type()), input.value(), op.getAmounts(),
                                           input.like(zeroPoints[0]).value(), op.getMode()));
}

Lowered lowerInIntegers(Site& site, mlir::Operation* op) {
  return llvm::TypeSwitch<mlir::Operation*, Lowered>(op)
      .Case([&](hub::MapOp map) { return lowerMap(site, map); })
      .Case([&](hub::ConcatOp concat) { return lowerConcat(site, concat); })
      .Case([&](hub::PadOp pad) { return lowerPad(site, pad); })
      .Case([&](hub::PoolOp pool) { return lowerPool(site, pool); })
      .Case([&](hub::ReduceOp reduce) { return lowerReduce(site, reduce); })
      .Case([&](hub::SoftmaxOp softmax) { return lowerSoftmax(site, softmax); })
      .Case<hub::ConvOp, hub::ConvTransposeOp, hub::DenseOp, hub::MatmulOp>(
          [&](mlir::Operation* contraction) { return lowerContraction(site, contraction); })
      .Default(std::nullopt);
}

/// What an op means where TFLite has no integer kernel for it: the float op between a dequantise and a quantise.
Term lowerInFloats(Site& site, mlir::Operation* op) {
  const auto operands = llvm::map_to_vector(op->getOperands(), [&](mlir::Value operand) {
    return hub::isQuantized(operand) ? site.dequantize(operand).value() : operand;
  });
  mlir::Operation* real = site.ir.clone(*op);
  real->setOperands(operands);
  mlir::Value result = real->getResult(0);
  const bool quantized = hub::isQuantized(result);
  if (quantized) result.setType(mlir::cast<mlir::TensorType>(result.getType()).clone(site.type(DType::F32)));
  hub::inferResultShapes(real);
  return quantized ? site.quantize(site.stored(result)) : site.stored(result);
}

mlir::Value asResultOf(mlir::Operation* op, Site& site, const Term& stored) {
  return site.bitcast(stored.value(), hub::elementTypeOf(op->getResult(0)));
}

/// Takes rows from a table before they are dequantised, so that the table stays narrow.
mlir::Value gatherBeforeDequantizing(hub::GatherOp op, Site& site) {
  auto map = op.getInput().getDefiningOp<hub::MapOp>();
  if (!map || map.getFn() != Fn::Dequantize || op.getAxis() != 0 || op.getBatchDims() != 0) return {};
  const mlir::Value table = map.getOperand(0);
  if (channelsOf(table).axis != 0 || sizeOf(hub::dtypeOf(table)) > 2) return {};
  const auto rows = [&](const Term& all) {
    if (all.constant() && all.constant().rank() == 0) return all;
    return site.stored(site.make<hub::GatherOp>(site.type(all.type()), all.value(), op.getIndices(), 0));
  };
  const Term steps = rows(site.stored(table)).to(DType::I32) - rows(site.zeroPoints(table));
  return (steps.to(DType::F32) * rows(site.scales(table))).to(hub::dtypeOf(op.getResult())).value();
}

void useStoredTypes(mlir::ModuleOp module) {
  const auto retype = [](mlir::ValueRange values) {
    for (mlir::Value value : values)
      if (hub::isQuantized(value))
        value.setType(
            mlir::cast<mlir::TensorType>(value.getType()).clone(hub::typeFor(hub::dtypeOf(value), value.getContext())));
  };
  module.walk([&](mlir::Block* block) {
    retype(block->getArguments());
    for (mlir::Operation& op : *block) retype(op.getResults());
  });
  rewriteEach<hub::BitcastOp>(module, [](hub::BitcastOp op, hub::Builder&) {
    return hub::elementTypeOf(op.getInput()) == hub::elementTypeOf(op) ? op.getInput() : mlir::Value();
  });
  for (auto function : module.getOps<mlir::func::FuncOp>()) updateSignature(function);
}

} // namespace

void lowerQuantizedComposites(mlir::ModuleOp module, const Options& options) {
  rewriteEach<hub::CompositeOp>(module, [&](hub::CompositeOp op, hub::Builder&) -> mlir::Value {
    if (op.getNumResults() != 1 || op.getNumOperands() == 0 || !isActivation(op.getResult(0)) ||
        !llvm::all_of(op.getInputs(), [](mlir::Value input) { return isActivation(input) && hub::hasRank(input); }))
      return {};
    Site site(op, options.rounding);
    Lowered result;
    if (op.getSourceOp() == "L2_NORMALIZATION") result = lowerL2Normalization(site, op);
    if (op.getSourceOp() == "ADD" || op.getSourceOp() == "SUB") result = lowerPowerOfTwoSum(site, op);
    return result ? asResultOf(op, site, *result) : nullptr;
  });
}

void lowerQuantized(mlir::ModuleOp module, const Options& options) {
  rewriteEach<hub::GatherOp>(module, [&](hub::GatherOp op, hub::Builder&) {
    Site site(op, options.rounding);
    return gatherBeforeDequantizing(op, site);
  });
  rewriteEach<mlir::Operation*>(module, [&](mlir::Operation* op, hub::Builder&) -> mlir::Value {
    if (!hub::hasQuantizedTypes(op) || worksOnStorage(op)) return {};
    Site site(op, options.rounding);
    const Lowered result = lowerInIntegers(site, op);
    return asResultOf(op, site, result ? *result : lowerInFloats(site, op));
  });
  useStoredTypes(module);
}

} // namespace tensmith::passes
