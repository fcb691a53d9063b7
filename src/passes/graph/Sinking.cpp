// The code generator runs an elementwise op inside the kernel that feeds it. Moving layout ops out from between the
// two allows that, and brings a transpose next to the one that undoes it.
#include "dialects/hub/Constants.h"
#include "passes/graph/Graph.h"
#include "passes/graph/Matching.h"

namespace tensmith::passes {
namespace {

using hub::Builder;
using mlir::Value;

bool hasOneElement(Value value) { return elementCount(hub::shapeOf(value)) == 1; }

/// The operand as it would be before the reshape, or null.
Value before(hub::ReshapeOp layout, Value operand, Builder& builder) {
  const ShapeRef from = hub::shapeOf(layout.getInput());
  const ShapeRef shape = hub::shapeOf(operand);
  if (auto same = layoutOf<hub::ReshapeOp>(operand);
      same && shape == hub::shapeOf(layout) && hub::shapeOf(same.getInput()) == from)
    return same.getInput();
  if (!hub::isConstant(operand)) return {};
  if (shape == hub::shapeOf(layout)) return builder.reshape(operand, from);
  if (isPerChannel(shape) && !from.empty() && shape.back() == from.back())
    return builder.reshape(operand, shape.back());
  return {};
}

Value before(hub::TransposeOp layout, Value operand, Builder& builder) {
  const ShapeRef permutation = layout.getPermutation();
  if (auto same = layoutOf<hub::TransposeOp>(operand); same && same.getPermutation() == permutation)
    return same.getInput();
  if (!hub::isConstant(operand)) return {};
  Shape shape(permutation.size() - hub::rankOf(operand), 1);
  llvm::append_range(shape, hub::shapeOf(operand));
  Shape inverse(permutation.size());
  for (auto [position, axis] : llvm::enumerate(permutation)) inverse[axis] = static_cast<int64_t>(position);
  return builder.transpose(builder.reshape(operand, shape), inverse);
}

Value after(hub::ReshapeOp layout, Value value, Builder& builder) {
  return builder.reshape(value, hub::shapeOf(layout));
}

Value after(hub::TransposeOp layout, Value value, Builder& builder) {
  return builder.transpose(value, layout.getPermutation());
}

/// A layout op stays if it is outside the loop that holds `op`, or if something other than elementwise ops reads it.
template <class Layout>
Value sinkPast(hub::MapOp op, Builder& builder) {
  const auto* found = llvm::find_if(op->getOpOperands(), [&](mlir::OpOperand& operand) {
    auto layout = layoutOf<Layout>(operand.get());
    return layout && hub::shapeOf(layout) == hub::shapeOf(op) && layout->getBlock() == op->getBlock() &&
           llvm::all_of(layout->getUsers(), llvm::IsaPred<hub::MapOp>);
  });
  if (found == op->getOpOperands().end()) return {};
  auto layout = layoutOf<Layout>(found->get());
  Values operands;
  for (const Value operand : op.getInputs()) {
    if (mlir::isa<mlir::quant::UniformQuantizedPerAxisType>(hub::elementTypeOf(operand))) return {};
    const bool isScalar = operand != layout.getResult() && hasOneElement(operand);
    operands.push_back(isScalar ? builder.reshape(operand, {}) : before(layout, operand, builder));
    if (!operands.back()) return {};
  }
  return after(layout, withOperands(builder, op, operands), builder);
}

} // namespace

void sinkLayouts(mlir::ModuleOp module, const Options&) {
  rewriteEach<hub::MapOp>(module, [](hub::MapOp op, Builder& builder) -> Value {
    if (!hasStaticShapes(op) || elementCount(hub::shapeOf(op)) == 0) return {};
    const Value sunk = sinkPast<hub::ReshapeOp>(op, builder);
    return sunk ? sunk : sinkPast<hub::TransposeOp>(op, builder);
  });
}

} // namespace tensmith::passes
