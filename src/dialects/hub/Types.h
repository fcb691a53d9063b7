// Between MLIR types and the shapes and element types of tensors.
#pragma once

#include "dialects/hub/Dialect.h"

namespace tensmith::hub {

/// Bool is i1, signed integers are signless, and unsigned ones are unsigned.
mlir::Type typeFor(DType type, mlir::MLIRContext* context);

/// What an element type or a tensor type stores; for a quantised type, its integers. Throws for other types.
DType dtypeOf(mlir::Type type);
inline DType dtypeOf(mlir::Value value) { return dtypeOf(value.getType()); }

mlir::Type elementTypeOf(mlir::Value value);
bool isQuantized(mlir::Value value);
/// Whether an operand or a result is quantised.
bool hasQuantizedTypes(mlir::Operation* op);

bool hasRank(mlir::Value value);
bool hasStaticShape(mlir::Value value);
/// The dimensions, where kFree marks a free one. Throws if not even the rank is known.
ShapeRef shapeOf(mlir::Value value);
inline int64_t rankOf(mlir::Value value) { return static_cast<int64_t>(shapeOf(value).size()); }

} // namespace tensmith::hub
