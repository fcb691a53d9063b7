// How a module asks for gradients, which passes::expandGradients then works out.
#pragma once

#include "import/Builder.h"

namespace tensmith::import {

/// The names of the composite that watch() makes, and of the opaque op that askForGradients() makes.
inline constexpr llvm::StringLiteral kWatch = "Watch";
inline constexpr llvm::StringLiteral kGradients = "Gradients";

/// The identity, as a value of its own that nothing folds.
inline mlir::Value watch(Builder& builder, mlir::Value value) {
  auto op = hub::CompositeOp::create(builder.ir, builder.location, value.getType(), value, kWatch,
                                     builder.ir.getDictionaryAttr({}));
  builder.fillRegion(op.getDecomposition(), value.getType(), [](mlir::ValueRange inputs) { return Values(inputs); });
  return op.getResult(0);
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
