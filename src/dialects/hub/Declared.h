// The shapes that a file declares for results whose shapes depend on data. Only code compiled ahead of time uses them.
#pragma once

#include "dialects/hub/CoreOps.h"
#include "dialects/hub/Types.h"

namespace tensmith::hub {

/// On a reshape, broadcast, dynamic slice, resize or transposed convolution, an array: the sizes of its result.
inline constexpr llvm::StringLiteral kDeclaredAttribute = "hub.declared_shape";

/// Does nothing unless the declared type has a static shape that inference could not find, and such an op gives the
/// value its shape, perhaps behind a fused activation or a change of type.
inline void noteDeclaredShape(mlir::Value value, mlir::Type declared) {
  const auto type = mlir::dyn_cast<mlir::RankedTensorType>(declared);
  if (!type || !type.hasStaticShape() || hasStaticShape(value)) return;
  mlir::Operation* op = value.getDefiningOp();
  while (mlir::isa_and_present<MapOp, BitcastOp>(op)) op = op->getOperand(0).getDefiningOp();
  if (mlir::isa_and_present<ReshapeOp, BroadcastOp, DynamicSliceOp, ResizeOp, ConvTransposeOp>(op) &&
      op->getLoc() == value.getLoc())
    op->setAttr(kDeclaredAttribute, mlir::DenseI64ArrayAttr::get(type.getContext(), type.getShape()));
}

} // namespace tensmith::hub
