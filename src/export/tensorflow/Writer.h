// How a hub op becomes TensorFlow ops, by lowerBackwards. Tensors keep the hub's types until all ops are written.
#pragma once

#include "dialects/hub/Constants.h"
#include "export/Expansions.h"
#include "import/Layout.h"

namespace tensmith::exporter::flow {

using hub::Fn;
using hub::Reduce;
using import::Expression;
using import::Size;
using import::Sizes;
using import::unsupported;
using import::Values;
using mlir::Operation;
using mlir::Value;
using Attributes = llvm::ArrayRef<mlir::NamedAttribute>;

class Writer : public import::Builder {
public:
  using Builder::Builder;

  /// The op `tf.NAME`. Where its signature fixes the type of a number, operands and results are cast.
  Values ops(llvm::StringRef name, llvm::ArrayRef<Value> operands, mlir::TypeRange results, Attributes attributes = {});
  Value op(llvm::StringRef name, llvm::ArrayRef<Value> operands, mlir::Type result, Attributes attributes = {}) {
    return ops(name, operands, result, attributes).front();
  }

  /// Sizes or positions in a type that TensorFlow takes for them.
  Value positions(Value integers);
  Value scalar(Value one);
  /// A copy of `op`, whose result has its first operand's type, that computes in `type` and has casts around it.
  Value inType(Operation* op, DType type);

  mlir::NamedAttribute flag(llvm::StringRef name, bool value) { return {name, ir.getBoolAttr(value)}; }
  mlir::NamedAttribute number(llvm::StringRef name, int64_t value) { return {name, ir.getI64IntegerAttr(value)}; }
  mlir::NamedAttribute list(llvm::StringRef name, ShapeRef values) { return {name, ir.getI64ArrayAttr(values)}; }
  mlir::NamedAttribute text(llvm::StringRef name, llvm::StringRef value) { return {name, ir.getStringAttr(value)}; }
};

/// The tensor type of `value` with another element type.
mlir::Type typeLike(Value value, DType type);

/// Each gives what replaces the op, or nothing if the op is not of its family.
Values writeMap(Writer& writer, Operation* op);
Values writeLayout(Writer& writer, Operation* op);
Values writeLayer(Writer& writer, Operation* op);
Values writeSearch(Writer& writer, Operation* op);

} // namespace tensmith::exporter::flow
