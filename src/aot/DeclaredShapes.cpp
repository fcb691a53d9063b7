#include "aot/DeclaredShapes.h"

#include "dialects/hub/Builder.h"
#include "dialects/hub/Constants.h"
#include "dialects/hub/Declared.h"
#include "dialects/hub/Nodes.h"
#include "passes/Pipeline.h"

namespace tensmith::aot {
namespace {

using namespace hub;
using mlir::Operation;
using mlir::Value;

/// Returns whether it changed the op.
bool assume(Operation* op, ShapeRef shape) {
  if (!mlir::isa<ReshapeOp, BroadcastOp, DynamicSliceOp, ResizeOp, ConvTransposeOp>(op)) return false;
  mlir::OpOperand& operand = op->getOpOperand(mlir::isa<DynamicSliceOp, ConvTransposeOp>(op) ? 2 : 1);
  const Value input = op->getOperand(0);
  const ShapeRef sizes =
      mlir::isa<ResizeOp, ConvTransposeOp>(op) && shape.size() > 2 ? shape.drop_front().drop_back() : shape;
  const auto count = static_cast<int64_t>(sizes.size());
  if (isConstant(operand.get()) || !hasStaticShape(input) || !hasStaticShape(operand.get()) ||
      shapeOf(operand.get()) != ShapeRef(count))
    return false;
  if (mlir::isa<ReshapeOp>(op) && elementCount(shape) != elementCount(shapeOf(input))) return false;

  Builder builder(op);
  const Value assumed = builder.indices(sizes);
  const Value given = builder.cast(operand.get(), DType::I64);
  // An entry of -1 stands for what is left: of the elements in a reshape, and of the axis in a slice.
  Value rest = mlir::isa<ReshapeOp>(op) ? assumed : Value();
  if (auto slice = mlir::dyn_cast<DynamicSliceOp>(op))
    rest = builder.map(Fn::Sub, {builder.indices(shapeOf(input)), builder.cast(slice.getStart(), DType::I64)});
  const Value meant =
      rest ? builder.map(Fn::Select, {builder.map(Fn::Equal, {given, builder.integer(-1, DType::I64)}), rest, given})
           : given;
  CheckOp::create(builder.ir, builder.location, builder.map(Fn::Equal, {meant, assumed}),
                  format("the inputs ask for another shape than {}, which the code was compiled for", toString(shape)));
  operand.set(assumed);
  return true;
}

} // namespace

void assumeDeclaredShapes(mlir::ModuleOp module) {
  // A shape that has become static may settle the later ones without any trust.
  for (bool changed = true; changed;) {
    changed = false;
    module.walk([&](Operation* op) {
      const auto declared = op->getAttrOfType<mlir::DenseI64ArrayAttr>(kDeclaredAttribute);
      if (declared && !hasStaticShape(op->getResult(0))) changed |= assume(op, declared.asArrayRef());
    });
    if (changed) passes::inferShapes(module);
  }
}

} // namespace tensmith::aot
