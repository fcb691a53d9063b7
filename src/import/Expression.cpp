#include "import/Expression.h"

namespace tensmith::import {

using mlir::Value;

Value Expression::Operand::like(Builder& builder, Value other) const {
  if (value_) return value_;
  if (!size_) return builder.scalarLike(other, number_);
  const DType type = hub::dtypeOf(other);
  if (!size_->known()) return builder.cast(builder.reshape(size_->vector(builder), {}), type);
  return isInteger(type) ? builder.integer(size_->number(), type)
                         : builder.scalarLike(other, static_cast<double>(size_->number()));
}

Expression Expression::map(hub::Fn fn, llvm::ArrayRef<Operand> operands) {
  // The last, since the first of a Select is its condition.
  const Operand& model = *llvm::find_if(llvm::reverse(operands), std::mem_fn(&Operand::builder_));
  Builder& builder = *model.builder_;
  const Values inputs =
      llvm::map_to_vector(operands, [&](const Operand& operand) { return operand.like(builder, model.value_); });
  return {builder, builder.map(fn, inputs)};
}

Expression Expression::reduce(hub::Reduce kind, ShapeRef axes, bool keepDims) const {
  return {*builder_, axes.empty() ? value_ : builder_->reduce(kind, value_, axes, keepDims)};
}

Expression positionsAlong(Builder& builder, const Size& count, int64_t axis, int64_t rank) {
  return {builder, iota(builder, count, DType::I32, axis, rank)};
}

} // namespace tensmith::import
