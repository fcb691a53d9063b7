#include "import/Builder.h"

#include "dialects/hub/Constants.h"
#include "import/Sizes.h"
#include "support/Saturation.h"

namespace tensmith::import {

using hub::Fn;
using mlir::Value;

int64_t normalizeAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) fail("there is no axis {} in a tensor of rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Value Builder::scalarLike(Value like, double value) {
  const DType type = hub::dtypeOf(like);
  if (type == DType::C64) return constant(Tensor::of<std::complex<float>>({}, {{static_cast<float>(value), 0}}));
  if (type == DType::C128) return constant(Tensor::of<std::complex<double>>({}, {{value, 0}}));
  if (type == DType::String) fail("its input must hold numbers, but holds strings");
  return isFloat(type) ? real(value, type) : integer(saturatingCast<int64_t>(value), type);
}

Value Builder::clamp(Value value, double low, double high, mlir::Type element) {
  const DType type = hub::isQuantized(value) ? DType::F32 : hub::dtypeOf(value);
  if (!isFloat(type) && !isInteger(type)) fail("its input must hold numbers, but holds {}", nameOf(type));
  const auto bound = [&](double limit) {
    if (isFloat(type)) return real(limit, type);
    if (limit <= static_cast<double>(minimumOf(type))) return integer(minimumOf(type), type);
    return integer(limit >= static_cast<double>(maximumOf(type)) ? maximumOf(type) : static_cast<int64_t>(limit), type);
  };
  return map(Fn::Clamp, {value, bound(low), bound(high)}, element);
}

Value Builder::zero(mlir::Type element) {
  const DType type = hub::dtypeOf(element);
  auto quantized = mlir::dyn_cast<mlir::quant::UniformQuantizedType>(element);
  if (quantized) return constant(Tensor::ofIntegers(type, {}, quantized.getZeroPoint()), element);
  return constant(Tensor(type, {}));
}

Value Builder::stored(Value value) { return retype(value, type(hub::dtypeOf(value)), "a value"); }

Value Builder::retype(Value value, mlir::Type element, llvm::StringRef role) {
  if (hub::elementTypeOf(value) == element) return value;
  if (hub::dtypeOf(value) != hub::dtypeOf(element))
    fail("{} holds {}, but should hold {}", role, nameOf(hub::dtypeOf(value)), nameOf(hub::dtypeOf(element)));
  if (auto perAxis = mlir::dyn_cast<mlir::quant::UniformQuantizedPerAxisType>(element)) {
    const ShapeRef shape = hub::shapeOf(value);
    const int64_t axis = perAxis.getQuantizedDimension();
    if (axis >= std::ssize(shape) || shape[axis] != std::ssize(perAxis.getScales()))
      fail("{} has the shape {}, but {} scales for axis {}", role, toString(shape), perAxis.getScales().size(), axis);
  }
  return hub::isConstant(value) ? constant(hub::constantOf(value), element) : bitcast(value, element);
}

void Builder::check(Value condition, llvm::StringRef message) {
  if (const Tensor known = evaluateKnown(condition);
      known && known.type() == DType::Bool && !llvm::is_contained(known.values<bool>(), false))
    return;
  hub::inferResultShapes(hub::CheckOp::create(ir, location, condition, message));
}

void Builder::fillRegion(mlir::Region& region, mlir::TypeRange arguments, Definition define) {
  const mlir::OpBuilder::InsertionGuard guard(ir);
  mlir::Block* block =
      ir.createBlock(&region, {}, arguments, llvm::SmallVector<mlir::Location>(arguments.size(), location));
  const Values yielded = define(block->getArguments());
  hub::YieldOp::create(ir, location, yielded);
}

Values Builder::composite(llvm::StringRef name, mlir::DictionaryAttr options, mlir::ValueRange inputs,
                          Definition define) {
  mlir::Region region;
  fillRegion(region, inputs.getTypes(), [&](mlir::ValueRange arguments) {
    // Constants are used where they are, so that sizes and axes stay known.
    Values given(arguments);
    for (auto [value, input] : llvm::zip(given, inputs))
      if (hub::isConstant(input)) value = input;
    return define(given);
  });
  auto op = hub::CompositeOp::create(ir, location, region.front().back().getOperandTypes(), inputs, name, options);
  op.getDecomposition().takeBody(region);
  return op.getOutputs();
}

} // namespace tensmith::import
