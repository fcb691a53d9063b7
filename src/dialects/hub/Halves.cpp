#include "dialects/hub/Halves.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/SearchOps.h"
#include "dialects/hub/Types.h"
#include "support/Elements.h"

namespace tensmith::hub {
namespace {

bool holdsHalves(mlir::Value value) { return isHalf(dtypeOf(value)); }

bool computes(mlir::Operation* op) {
  if (auto map = mlir::dyn_cast<MapOp>(op)) return map.getFn() != Fn::Select && map.getFn() != Fn::Cast;
  if (auto scatter = mlir::dyn_cast<ScatterNdOp>(op)) return scatter.getCombine().has_value();
  return mlir::isa<ReduceOp, ArgReduceOp, SoftmaxOp, ConvOp, ConvTransposeOp, DenseOp, MatmulOp, PoolOp, ResizeOp,
                   CumulateOp, TopKOp, SortOp>(op);
}

} // namespace

mlir::Value inFloat32(Builder& builder, mlir::Operation* op, llvm::function_ref<mlir::Value(mlir::Value)> fold) {
  if (!computes(op) || !holdsHalves(op->getOperand(0))) return {};
  const auto operands = llvm::map_to_vector(op->getOperands(), [&](mlir::Value operand) {
    if (!holdsHalves(operand)) return operand;
    const mlir::Value wide = builder.cast(operand, DType::F32);
    return fold && isConstant(operand) ? fold(wide) : wide;
  });
  mlir::Operation* copy = builder.ir.clone(*op);
  copy->setOperands(operands);
  for (auto [original, result] : llvm::zip(op->getResults(), copy->getResults())) {
    if (holdsHalves(result))
      result.setType(mlir::cast<mlir::TensorType>(result.getType()).clone(builder.type(DType::F32)));
    if (original.getResultNumber() > 0) original.replaceAllUsesWith(builder.cast(result, dtypeOf(original)));
  }
  return builder.cast(copy->getResult(0), dtypeOf(op->getResult(0)));
}

} // namespace tensmith::hub
