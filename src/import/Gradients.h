// How a module asks for gradients, which passes::expandGradients then works out.
#pragma once

#include "import/Builder.h"

namespace tensmith::import {

/// The names of the composites that watch() and stopGradient() make, and of the opaque op of askForGradients().
inline constexpr llvm::StringLiteral kWatch = "Watch";
inline constexpr llvm::StringLiteral kStopGradient = "StopGradient";
inline constexpr llvm::StringLiteral kGradients = "Gradients";

/// The identity as a composite, which reads its own operand even if that is a constant.
inline mlir::Value namedIdentity(Builder& builder, llvm::StringRef name, mlir::Value value) {
  auto op = hub::CompositeOp::create(builder.ir, builder.location, value.getType(), value, name,
                                     builder.ir.getDictionaryAttr({}));
  builder.fillRegion(op.getDecomposition(), value.getType(), [](mlir::ValueRange inputs) { return Values(inputs); });
  return op.getResult(0);
}

/// The identity, as a value of its own that nothing folds.
inline mlir::Value watch(Builder& builder, mlir::Value value) { return namedIdentity(builder, kWatch, value); }

/// Only `grad` tells it from the identity. Integers have no gradient, and may be sizes, which must stay in sight.
inline mlir::Value stopGradient(Builder& builder, mlir::Value value) {
  return isFloat(hub::dtypeOf(value)) ? namedIdentity(builder, kStopGradient, value) : value;
}

/// An op whose results are the gradients of sum(ys * seeds) by the watched `xs`. All are of the builder's block.
inline hub::OpaqueOp askForGradients(Builder& builder, mlir::ValueRange xs, mlir::ValueRange ys,
                                     mlir::ValueRange seeds) {
  Values operands(xs);
  llvm::append_range(operands, ys);
  llvm::append_range(operands, seeds);
  return hub::OpaqueOp::create(builder.ir, builder.location, xs.getTypes(), operands, kGradients, nullptr);
}

} // namespace tensmith::import
