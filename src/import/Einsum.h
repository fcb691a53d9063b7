// Einstein summation, as transposes, sums and matrix products.
#pragma once

#include "import/Builder.h"

namespace tensmith::import {

/// NumPy's einsum of one or two operands of one type, whose dimensions may be free. The equation must name its result
/// ("ab,bc->ac"), which may repeat a label as in TensorFlow. Only the axes under an ellipsis broadcast.
mlir::Value einsum(Builder& builder, llvm::StringRef equation, mlir::ValueRange operands);

/// hub.matmul, whose result has the type of its operands even if they are narrow integers.
mlir::Value multiplyMatrices(hub::Builder& builder, mlir::Value lhs, mlir::Value rhs);

} // namespace tensmith::import
