// Tensors, shapes and attribute values between their messages and MLIR.
#pragma once

#include "dialects/tf/Types.h"

#include <memory>

namespace tensmith::proto {
class AttrValue;
class TensorProto;
class TensorShapeProto;
} // namespace tensmith::proto

namespace tensmith::graphdef {

/// Keeps a message alive, so that tensors can share its bytes. Without one, they are copied.
using Owner = std::shared_ptr<const void>;

tf::ShapeAttr readShape(const proto::TensorShapeProto& shape, mlir::MLIRContext* context);
/// A list of elements that is too short repeats its last, and an empty one is zeros. Throws for a resource or a
/// variant.
Tensor readTensor(const proto::TensorProto& tensor, mlir::MLIRContext* context, const Owner& owner = nullptr);
/// Elements, or a TensorProtoAttr for a type that Tensor lacks.
mlir::TypedAttr readConstant(const proto::TensorProto& tensor, mlir::MLIRContext* context,
                             const Owner& owner = nullptr);
/// Null for a message that holds nothing.
mlir::Attribute readAttribute(const proto::AttrValue& value, mlir::MLIRContext* context, const Owner& owner = nullptr);

void writeShape(tf::ShapeAttr shape, proto::TensorShapeProto& out);
/// Returns false for an attribute that TensorFlow has no form for.
bool writeAttribute(mlir::Attribute attribute, proto::AttrValue& out);

/// TensorFlow's text holds a constant of a qint type as a TensorProtoAttr, and we as plain integers.
mlir::TypedAttr decodeConstant(tf::TensorProtoAttr encoded);
tf::TensorProtoAttr encodeConstant(mlir::ElementsAttr integers, mlir::Type element);

} // namespace tensmith::graphdef
