#include "export/tensorflow/Writer.h"

#include "dialects/tf/Dialect.h"

namespace tensmith::exporter::flow {
namespace {

/// The type of number that a signature fixes for a tensor, if it does. Only those before the first list are told.
std::optional<DType> fixedTypeAt(llvm::ArrayRef<tf::Argument> arguments, size_t index, mlir::MLIRContext* context) {
  if (index >= arguments.size() || llvm::any_of(arguments.take_front(index + 1), std::mem_fn(&tf::Argument::isList)))
    return std::nullopt;
  const mlir::Type type = tf::typeNamed(arguments[index].fixedType, context);
  return type && type.isIntOrFloat() ? std::optional(tf::dtypeOf(type)) : std::nullopt;
}

} // namespace

mlir::Type typeLike(Value value, DType type) {
  return mlir::cast<mlir::TensorType>(value.getType()).clone(hub::typeFor(type, value.getContext()));
}

Values Writer::ops(llvm::StringRef name, llvm::ArrayRef<Value> operands, mlir::TypeRange results,
                   Attributes attributes) {
  const tf::Signature* signature = tf::signatureOf(name);
  if (signature == nullptr) unsupported("no op does that");
  Values inputs(operands);
  for (auto [index, input] : llvm::enumerate(inputs))
    if (const auto fixed = fixedTypeAt(signature->inputs, index, ir.getContext())) input = cast(input, *fixed);
  Operation* op = tf::create(ir, location, name, inputs, results, attributes);
  // The options of a routine or a composite are as its source had them, and TFLite's may have 20 for 20.0.
  for (const tf::AttributeRow& row : signature->attributes)
    if (const auto whole = op->getAttrOfType<mlir::IntegerAttr>(row.name); whole && row.kind == "float")
      op->setAttr(row.name, ir.getF32FloatAttr(static_cast<float>(whole.getValue().getSExtValue())));
  tf::checkOp(op);
  Values outputs(op->getResults());
  for (auto [index, output] : llvm::enumerate(outputs))
    if (const auto fixed = fixedTypeAt(signature->outputs, index, ir.getContext())) {
      output.setType(typeLike(output, *fixed));
      output = cast(output, hub::dtypeOf(results[index]));
    }
  return outputs;
}

Value Writer::positions(Value integers) {
  return hub::dtypeOf(integers) == DType::I32 ? integers : cast(integers, DType::I64);
}

Value Writer::scalar(Value one) { return hub::hasRank(one) && hub::rankOf(one) == 0 ? one : reshape(one, {}); }

Value Writer::inType(Operation* op, DType type) {
  const DType old = hub::dtypeOf(op->getOperand(0));
  const Values operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return hub::dtypeOf(operand) == old ? cast(operand, type) : operand; });
  Operation* twin = ir.clone(*op);
  twin->setOperands(operands);
  Value result = twin->getResult(0);
  result.setType(typeLike(result, type));
  return cast(result, old);
}

} // namespace tensmith::exporter::flow
