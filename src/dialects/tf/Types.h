// TensorFlow's element types and attribute values, and their way to and from tensors.
//
// A reference type (`!tf_type.f32ref`, DT_FLOAT_REF) is read as the type that it refers to: the signature of an op
// says which of its tensors are references.
#pragma once

#include "support/Tensor.h"

#include <mlir/IR/BuiltinAttributes.h>
#include <mlir/IR/BuiltinTypes.h>
#include <mlir/IR/Dialect.h>

#include "dialects/tf/TypeDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/tf/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/tf/Attributes.h.inc"

namespace tensmith::tf {

/// The element type for a value of TensorFlow's DataType. Throws for an unknown one.
mlir::Type typeOfCode(int code, mlir::MLIRContext* context);
/// The element type that Python calls `name` ("float32", "resource"); null for an unknown one.
mlir::Type typeNamed(llvm::StringRef name, mlir::MLIRContext* context);
/// The DataType, and Python's name, of an element type or a tensor type. Both throw if TensorFlow lacks the type.
int codeOf(mlir::Type type);
llvm::StringRef typeName(mlir::Type type);

/// The element type of a tensor type, without the subtypes of a resource or a variant.
mlir::Type plainElementOf(mlir::Type type);
/// What a tensor of resources or variants holds; null unless that is one known tensor type.
mlir::TensorType subtypeOf(mlir::Type type);

mlir::Type typeFor(DType type, mlir::MLIRContext* context);
/// What an element type or a tensor type stores; for a qint type, its integers. Throws for resources and variants.
DType dtypeOf(mlir::Type type);

/// As in hub/Constants.h, but strings are TensorFlow's. A constant of a qint type holds plain integers.
mlir::ElementsAttr toAttribute(const Tensor& tensor, mlir::MLIRContext* context);
Tensor toTensor(mlir::Attribute attribute);

/// The name of the function that a symbol or a FuncAttr stands for; empty for any other attribute.
llvm::StringRef calleeOf(mlir::Attribute attribute);

} // namespace tensmith::tf
