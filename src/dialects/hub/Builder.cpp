#include "dialects/hub/Builder.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Functions.h"
#include "dialects/hub/Types.h"
#include "support/Error.h"

#include <mlir/Dialect/Quant/IR/QuantTypes.h>

namespace tensmith::hub {
namespace {

mlir::Type orElementOf(mlir::Type element, mlir::Value value) { return element ? element : elementTypeOf(value); }

} // namespace

mlir::Type Builder::type(DType dtype) { return typeFor(dtype, ir.getContext()); }

mlir::Value Builder::constant(const Tensor& tensor, mlir::Type element) {
  auto result = mlir::RankedTensorType::get(tensor.shape(), element ? element : type(tensor.type()));
  return ConstantOp::create(ir, location, result, toAttribute(tensor, ir.getContext()));
}

mlir::Value Builder::integer(int64_t value, DType dtype) { return constant(Tensor::ofIntegers(dtype, {}, value)); }
mlir::Value Builder::real(double value, DType dtype) { return constant(Tensor::ofReals(dtype, {}, value)); }

mlir::Value Builder::indices(ShapeRef values) {
  return constant(Tensor::of<int64_t>(static_cast<int64_t>(values.size()), values));
}

mlir::Value Builder::map(Fn fn, mlir::ValueRange inputs, mlir::Type element) {
  if (inputs.empty()) fail("{} needs an input, but there is none", stringifyFn(fn));
  if (!element) {
    switch (infoOf(fn).result) {
    case ResultRule::Bool: element = type(DType::Bool); break;
    case ResultRule::LastOperand: element = elementTypeOf(inputs.back()); break;
    case ResultRule::RealPart: element = type(dtypeOf(inputs[0]) == DType::C128 ? DType::F64 : DType::F32); break;
    case ResultRule::Complex: element = type(dtypeOf(inputs[0]) == DType::F64 ? DType::C128 : DType::C64); break;
    default: element = elementTypeOf(inputs[0]);
    }
  }
  return make<MapOp>(element, inputs, fn);
}

mlir::Value Builder::cast(mlir::Value input, DType dtype) {
  return elementTypeOf(input) == type(dtype) ? input : map(Fn::Cast, input, type(dtype));
}

mlir::Value Builder::bitcast(mlir::Value input, mlir::Type element) {
  return elementTypeOf(input) == element ? input : make<BitcastOp>(element, input);
}

mlir::Value Builder::reduce(Reduce kind, mlir::Value input, ShapeRef axes, bool keepDims, mlir::Type element) {
  return make<ReduceOp>(orElementOf(element, input), input, kind, axes, keepDims);
}

mlir::Value Builder::conv(mlir::Value input, mlir::Value filter, mlir::Value bias, const WindowOptions& window,
                          int64_t groups, mlir::Type element, int64_t inputZeroPoint) {
  return make<ConvOp>(orElementOf(element, input), input, filter, bias, window.strides, window.dilations,
                      window.padding, window.pads, groups, inputZeroPoint);
}

mlir::Value Builder::dense(mlir::Value input, mlir::Value weights, mlir::Value bias, mlir::Type element,
                           int64_t inputZeroPoint) {
  return make<DenseOp>(orElementOf(element, input), input, weights, bias, inputZeroPoint);
}

mlir::Value Builder::matmul(mlir::Value lhs, mlir::Value rhs, mlir::Type element, int64_t inputZeroPoint) {
  return make<MatmulOp>(orElementOf(element, lhs), lhs, rhs, inputZeroPoint);
}

mlir::Value Builder::pool(Reduce kind, mlir::Value input, ShapeRef size, const WindowOptions& window,
                          mlir::Type element) {
  return make<PoolOp>(orElementOf(element, input), input, kind, size, window.strides, window.dilations, window.padding,
                      window.pads);
}

mlir::Value Builder::reshape(mlir::Value input, ShapeRef shape) {
  if (hasStaticShape(input) && shapeOf(input) == shape) return input;
  Shape sizes(shape);
  llvm::replace(sizes, kFree, int64_t{-1});
  return make<ReshapeOp>(elementTypeOf(input), input, indices(sizes));
}

mlir::Value Builder::transpose(mlir::Value input, ShapeRef permutation) {
  mlir::Type element = elementTypeOf(input);
  if (auto type = mlir::dyn_cast<mlir::quant::UniformQuantizedPerAxisType>(element)) {
    const auto axis = static_cast<int32_t>(llvm::find(permutation, type.getQuantizedDimension()) - permutation.begin());
    element = mlir::quant::UniformQuantizedPerAxisType::get(
        type.getFlags(), type.getStorageType(), type.getExpressedType(), type.getScales(), type.getZeroPoints(), axis,
        type.getStorageTypeMin(), type.getStorageTypeMax());
  }
  return make<TransposeOp>(element, input, permutation);
}

mlir::Value Builder::broadcast(mlir::Value input, ShapeRef shape) {
  return make<BroadcastOp>(elementTypeOf(input), input, indices(shape));
}

mlir::Value Builder::slice(mlir::Value input, ShapeRef begin, ShapeRef end, ShapeRef strides) {
  const mlir::Value first = indices(begin);
  const mlir::Value last = indices(end);
  return make<SliceOp>(elementTypeOf(input), input, first, last,
                       strides.empty() ? Shape(begin.size(), 1) : Shape(strides));
}

mlir::Value Builder::sliceAxis(mlir::Value input, int64_t axis, int64_t begin, int64_t end, int64_t stride) {
  const int64_t rank = rankOf(input);
  if (axis < 0 || axis >= rank) fail("there is no axis {} in a tensor of rank {}", axis, rank);
  Shape begins(rank, 0);
  Shape ends(rank, std::numeric_limits<int64_t>::max());
  Shape strides(rank, 1);
  begins[axis] = begin;
  ends[axis] = end;
  strides[axis] = stride;
  return slice(input, begins, ends, strides);
}

mlir::Value Builder::concat(mlir::ValueRange inputs, int64_t axis, mlir::Type element) {
  if (inputs.empty()) fail("there are no tensors to join");
  return make<ConcatOp>(orElementOf(element, inputs.front()), inputs, axis);
}

mlir::Value Builder::pad(mlir::Value input, ShapeRef amounts, mlir::Value value, PadMode mode) {
  const Tensor pairs = Tensor::of<int64_t>({static_cast<int64_t>(amounts.size() / 2), 2}, amounts);
  return make<PadOp>(elementTypeOf(input), input, constant(pairs), value, mode);
}

} // namespace tensmith::hub
