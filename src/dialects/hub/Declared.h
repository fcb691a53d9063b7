// The shapes that a file declares for results whose shapes depend on data. Only code compiled ahead of time uses them.
#pragma once

#include "dialects/hub/Types.h"

namespace tensmith::hub {

/// On an op, an array of sizes: those declared for its first result.
inline constexpr llvm::StringLiteral kDeclaredAttribute = "hub.declared_shape";

/// Does nothing unless the declared type has a static shape that inference could not find.
inline void noteDeclaredShape(mlir::Value value, mlir::Type declared) {
  const auto type = mlir::dyn_cast<mlir::RankedTensorType>(declared);
  const auto result = mlir::dyn_cast<mlir::OpResult>(value);
  if (type && type.hasStaticShape() && result && result.getResultNumber() == 0 && !hasStaticShape(value))
    result.getOwner()->setAttr(kDeclaredAttribute, mlir::DenseI64ArrayAttr::get(type.getContext(), type.getShape()));
}

} // namespace tensmith::hub
