// The code generator runs an elementwise op inside the kernel that feeds it. Moving layout ops out from between the
// two allows that, and brings a transpose next to the one that undoes it.
#include "dialects/hub/Constants.h"
#include "passes/graph/Graph.h"
#include "passes/graph/Matching.h"

namespace tensmith::passes {
namespace {

using hub::Builder;
using mlir::Value;

bool hasOneElement(Value value) {
  return llvm::all_of(hub::shapeOf(value), [](int64_t size) { return size == 1; });
}

/// Whether two tensors that are reshaped alike broadcast before as they do after: a free dimension may be 1 in one.
bool keepsBroadcasting(ShapeRef from, ShapeRef to) {
  if (isStatic(from) && isStatic(to)) return true;
  return !from.empty() && !to.empty() && from[0] == to[0] && isStatic(from.drop_front()) && isStatic(to.drop_front()) &&
         elementCount(from.drop_front()) == elementCount(to.drop_front());
}

/// The operand as it would be before the reshape, or null.
Value before(hub::ReshapeOp layout, Value operand, Builder& builder) {
  const ShapeRef from = hub::shapeOf(layout.getInput());
  const ShapeRef shape = hub::shapeOf(operand);
  if (auto same = freeLayoutOf<hub::ReshapeOp>(operand); same && shape == hub::shapeOf(layout) &&
                                                         hub::shapeOf(same.getInput()) == from &&
                                                         (same == layout || keepsBroadcasting(from, shape)))
    return same.getInput();
  if (!hub::isConstant(operand)) return {};
  if (shape == hub::shapeOf(layout)) return isSpellable(layout.getInput()) ? builder.reshape(operand, from) : Value();
  // The last axis may have been split, as into the heads of attention.
  const ShapeRef spanned = shape.drop_while([](int64_t size) { return size == 1; });
  if (!from.empty() && elementCount(spanned) == from.back() &&
      spanned == hub::shapeOf(layout).take_back(spanned.size()))
    return builder.reshape(operand, from.back());
  return {};
}

Value before(hub::TransposeOp layout, Value operand, Builder& builder) {
  const ShapeRef permutation = layout.getPermutation();
  if (auto same = freeLayoutOf<hub::TransposeOp>(operand); same && same.getPermutation() == permutation)
    return same.getInput();
  if (!hub::isConstant(operand)) return {};
  Shape shape(permutation.size() - hub::rankOf(operand), 1);
  llvm::append_range(shape, hub::shapeOf(operand));
  Shape inverse(permutation.size());
  for (auto [position, axis] : llvm::enumerate(permutation)) inverse[axis] = static_cast<int64_t>(position);
  return builder.transpose(builder.reshape(operand, shape), inverse);
}

Value after(hub::ReshapeOp layout, Value value, Builder& builder) {
  return hub::hasStaticShape(layout) ? builder.reshape(value, hub::shapeOf(layout))
                                     : withOperands(builder, layout, {value, layout.getShape()});
}

Value after(hub::TransposeOp layout, Value value, Builder& builder) {
  return builder.transpose(value, layout.getPermutation());
}

/// A layout op stays if it is outside the loop that holds `op`, or if something other than elementwise ops reads it.
template <class Layout>
Value sinkPast(hub::MapOp op, Builder& builder) {
  const auto* found = llvm::find_if(op->getOpOperands(), [&](mlir::OpOperand& operand) {
    auto layout = freeLayoutOf<Layout>(operand.get());
    return layout && hub::shapeOf(layout) == hub::shapeOf(op) && layout->getBlock() == op->getBlock() &&
           llvm::all_of(layout->getUsers(), llvm::IsaPred<hub::MapOp>);
  });
  if (found == op->getOpOperands().end()) return {};
  auto layout = freeLayoutOf<Layout>(found->get());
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
    if (!llvm::all_of(op.getInputs(), hub::hasRank) || llvm::is_contained(hub::shapeOf(op), 0)) return {};
    const Value sunk = sinkPast<hub::ReshapeOp>(op, builder);
    return sunk ? sunk : sinkPast<hub::TransposeOp>(op, builder);
  });
}

} // namespace tensmith::passes
