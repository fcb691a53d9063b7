// Which ops the planner takes.
#include "dialects/hub/Constants.h"
#include "dialects/hub/Shapes.h"
#include "dialects/hub/Types.h"
#include "plan/Plan.h"
#include "plan/Routines.h"

namespace tensmith::plan {
namespace {

using namespace hub;

bool isCompilable(mlir::Value value) {
  if (!hasStaticShape(value) || isQuantized(value)) return false;
  const DType type = dtypeOf(value);
  return type == DType::Bool || isFloat(type) || isInteger(type);
}

bool isEmpty(mlir::Value value) { return elementCount(shapeOf(value)) == 0; }

/// Floats throughout, or integers throughout.
bool isPlainContraction(mlir::Operation* op) {
  const DType result = dtypeOf(op->getResult(0));
  const DType input = dtypeOf(op->getOperand(0));
  const DType weights = dtypeOf(op->getOperand(1));
  if (isFloat(result)) return input == result && weights == result;
  return isInteger(input) && isInteger(weights) && (result == DType::I32 || result == DType::I64);
}

bool hasConstantSizes(mlir::Operation* op) {
  // A dynamic slice's start only decides its shape through a size of -1, and then the shape would not be static.
  if (mlir::isa<DynamicSliceOp>(op)) return isConstant(op->getOperand(2));
  return llvm::all_of(op->getOpOperands(),
                      [](mlir::OpOperand& use) { return !decidesShape(use) || isConstant(use.get()); });
}

/// Empty tensors may only take part by adding nothing.
bool avoidsEmptyTensors(mlir::Operation* op) {
  if (mlir::isa<ConstantOp, YieldOp>(op)) return true;
  if (llvm::any_of(op->getResults(), isEmpty)) return false;
  return mlir::isa<ConcatOp>(op) || llvm::none_of(op->getOpOperands(), [](mlir::OpOperand& use) {
           return isEmpty(use.get()) && !decidesShape(use);
         });
}

bool hasCode(MapOp map) {
  using enum Fn;
  if (map.getFn() == NextAfter) return sizeOf(dtypeOf(map.getResult())) >= 4;
  if (map.getFn() == Pow) return isFloat(dtypeOf(map.getResult()));
  return !llvm::is_contained({ErfInv, Ndtri, Digamma, BesselI0e, BesselI1e, Igamma, Igammac, Zeta, Polygamma, Betainc},
                             map.getFn());
}

bool isSupported(mlir::Operation* op) {
  return llvm::TypeSwitch<mlir::Operation*, bool>(op)
      .Case([](MapOp map) { return hasCode(map); })
      .Case<ConvOp, ConvTransposeOp, DenseOp, MatmulOp>(isPlainContraction)
      .Case([](PoolOp pool) { return pool.getKind() != Reduce::Mean || isFloat(dtypeOf(pool.getResult())); })
      .Case([](PadOp pad) { return !isEmpty(pad.getInput()); })
      .Case<ConstantOp, LookupOp, ReduceOp, ArgReduceOp, SoftmaxOp, ResizeOp, ReshapeOp, BitcastOp, TransposeOp,
            BroadcastOp, SliceOp, ConcatOp, DynamicSliceOp, UpdateSliceOp, GatherOp, GatherNdOp, ScatterNdOp, WhileOp,
            IfOp, YieldOp, CheckOp>([](auto) { return true; })
      .Default(isRoutine);
}

bool isCompilableAlone(mlir::Operation* op) {
  const auto all = [](auto&& values) {
    return llvm::all_of(values, [](mlir::Value value) { return isCompilable(value); });
  };
  return all(op->getOperands()) && all(op->getResults()) &&
         llvm::all_of(op->getRegions(), [&](mlir::Region& region) { return all(region.getArguments()); }) &&
         isSupported(op) && hasConstantSizes(op) && avoidsEmptyTensors(op);
}

} // namespace

bool isCompilable(mlir::Operation* op) {
  const auto check = [](mlir::Operation* nested) {
    return isCompilableAlone(nested) ? mlir::WalkResult::advance() : mlir::WalkResult::interrupt();
  };
  return !op->walk(check).wasInterrupted();
}

} // namespace tensmith::plan
