// Kernels only move and convert the 16-bit floats. Arithmetic on them is done in f32 and rounded after each op, which
// is also what the interpreter does.
#include "dialects/hub/Constants.h"
#include "dialects/hub/SearchOps.h"
#include "dialects/hub/Types.h"
#include "plan/rewrites/Rewrites.h"
#include "support/Elements.h"

namespace tensmith::plan {
namespace {

using namespace hub;

bool holdsHalves(mlir::Value value) { return isHalf(dtypeOf(value)); }

bool computes(mlir::Operation* op) {
  if (auto map = mlir::dyn_cast<MapOp>(op)) return map.getFn() != Fn::Select && map.getFn() != Fn::Cast;
  if (auto scatter = mlir::dyn_cast<ScatterNdOp>(op)) return scatter.getCombine().has_value();
  return mlir::isa<ReduceOp, ArgReduceOp, SoftmaxOp, ConvOp, ConvTransposeOp, DenseOp, MatmulOp, PoolOp, ResizeOp,
                   CumulateOp, TopKOp, SortOp>(op);
}

} // namespace

mlir::Value widenHalves(Builder& builder, mlir::Operation* op, const Settings&) {
  if (!computes(op) || !holdsHalves(op->getOperand(0))) return {};
  const auto operands = llvm::map_to_vector(op->getOperands(), [&](mlir::Value operand) {
    if (!holdsHalves(operand)) return operand;
    const mlir::Value wide = builder.cast(operand, DType::F32);
    return isConstant(operand) ? folded(builder, wide) : wide;
  });
  mlir::Operation* copy = builder.ir.clone(*op);
  copy->setOperands(operands);
  for (auto [original, result] : llvm::zip(op->getResults(), copy->getResults())) {
    if (holdsHalves(result)) result.setType(mlir::RankedTensorType::get(shapeOf(result), builder.type(DType::F32)));
    if (original.getResultNumber() > 0) original.replaceAllUsesWith(builder.cast(result, dtypeOf(original)));
  }
  return builder.cast(copy->getResult(0), dtypeOf(op->getResult(0)));
}

} // namespace tensmith::plan
