// Builds hub ops whose result shapes come from their shape rules.
#pragma once

#include "dialects/hub/CoreOps.h"
#include "dialects/hub/Shapes.h"
#include "dialects/hub/Window.h"

namespace tensmith::hub {

/// Wherever an `element` type is optional, it defaults to that of the first operand.
class Builder {
public:
  Builder(const mlir::OpBuilder& ir, mlir::Location location) : ir(ir), location(location) {}
  /// Inserts before `op`, on behalf of the same source node.
  explicit Builder(mlir::Operation* op) : ir(op), location(op->getLoc()) {}

  mlir::Type type(DType dtype);

  /// Any op with one result; `arguments` are its operands and attributes in the order of its definition.
  template <class Op, class... Arguments>
  mlir::Value make(mlir::Type element, Arguments&&... arguments) {
    Op op = Op::create(ir, location, mlir::UnrankedTensorType::get(element), std::forward<Arguments>(arguments)...);
    inferResultShapes(op);
    return op->getResult(0);
  }

  /// `element` states a quantised type.
  mlir::Value constant(const Tensor& tensor, mlir::Type element = {});
  mlir::Value integer(int64_t value, DType dtype = DType::I32);
  mlir::Value real(double value, DType dtype = DType::F32);
  /// A vector of i64, as sizes and positions are given.
  mlir::Value indices(ShapeRef values);

  mlir::Value map(Fn fn, mlir::ValueRange inputs, mlir::Type element = {});
  /// Returns `input` itself if it has that type.
  mlir::Value cast(mlir::Value input, DType dtype);
  mlir::Value bitcast(mlir::Value input, mlir::Type element);
  mlir::Value reduce(Reduce kind, mlir::Value input, ShapeRef axes, bool keepDims, mlir::Type element = {});

  mlir::Value conv(mlir::Value input, mlir::Value filter, mlir::Value bias, const WindowOptions& window,
                   int64_t groups = 1, mlir::Type element = {}, int64_t inputZeroPoint = 0);
  mlir::Value dense(mlir::Value input, mlir::Value weights, mlir::Value bias, mlir::Type element = {},
                    int64_t inputZeroPoint = 0);
  mlir::Value matmul(mlir::Value lhs, mlir::Value rhs, mlir::Type element = {}, int64_t inputZeroPoint = 0);
  mlir::Value pool(Reduce kind, mlir::Value input, ShapeRef size, const WindowOptions& window, mlir::Type element = {});

  /// A free entry of `shape` stands for -1.
  mlir::Value reshape(mlir::Value input, ShapeRef shape);
  /// Moves the axis of a per-channel quantised type along.
  mlir::Value transpose(mlir::Value input, ShapeRef permutation);
  mlir::Value broadcast(mlir::Value input, ShapeRef shape);
  /// Empty `strides` mean ones.
  mlir::Value slice(mlir::Value input, ShapeRef begin, ShapeRef end, ShapeRef strides = {});
  mlir::Value sliceAxis(mlir::Value input, int64_t axis, int64_t begin, int64_t end, int64_t stride = 1);
  mlir::Value concat(mlir::ValueRange inputs, int64_t axis, mlir::Type element = {});
  /// `amounts` holds a (before, after) pair for each axis.
  mlir::Value pad(mlir::Value input, ShapeRef amounts, mlir::Value value = {}, PadMode mode = PadMode::Constant);

  mlir::OpBuilder ir;
  mlir::Location location;
};

} // namespace tensmith::hub
