// The code generator runs an elementwise op inside the kernel that feeds it. Moving layout ops out from between the
// two allows that, and brings a transpose next to the one that undoes it. For that, a transpose also passes the
// ops that lie between the convolutions of a channels-first network.
#include "dialects/hub/Constants.h"
#include "import/Layout.h"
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
  // The transpose of a tensor with one long axis, such as a scale for each channel, moves nothing.
  if (!hub::isConstant(operand) && llvm::count(hub::shapeOf(operand), 1) + 1 < hub::rankOf(operand)) return {};
  Shape shape(permutation.size() - hub::rankOf(operand), 1);
  llvm::append_range(shape, hub::shapeOf(operand));
  return builder.transpose(builder.reshape(operand, shape), import::inverseOf(permutation));
}

Value after(hub::ReshapeOp layout, Value value, Builder& builder) {
  return hub::hasStaticShape(layout)
             ? builder.reshape(value, hub::shapeOf(layout))
             : builder.make<hub::ReshapeOp>(hub::elementTypeOf(value), value, layout.getShape());
}

Value after(hub::TransposeOp layout, Value value, Builder& builder) {
  return builder.transpose(value, layout.getPermutation());
}

/// The layout op that gives `value` to `reader`, if it may move. It stays if it is outside the loop that holds the
/// reader, or if something else needs it where it is.
template <class Layout>
Layout movable(Value value, mlir::Operation* reader) {
  using namespace hub;
  auto layout = freeLayoutOf<Layout>(value);
  const auto letsPass = [](mlir::Operation* user) {
    return mlir::isa<MapOp>(user) ||
           (std::is_same_v<Layout, TransposeOp> && mlir::isa<TransposeOp, PadOp, SliceOp, ConcatOp, ReduceOp>(user));
  };
  // Each user asks about all the others.
  constexpr unsigned kMostUsers = 256;
  if (!layout || layout->getBlock() != reader->getBlock() || !llvm::hasNItemsOrLess(layout->getUsers(), kMostUsers))
    return {};
  return llvm::all_of(layout->getUsers(), letsPass) ? layout : Layout();
}

template <class Layout>
Value sinkPast(hub::MapOp op, Builder& builder) {
  const auto* found = llvm::find_if(op->getOpOperands(), [&](mlir::OpOperand& operand) {
    return movable<Layout>(operand.get(), op) && hub::shapeOf(operand.get()) == hub::shapeOf(op);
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

//===--- Ops with axes: each gives its result as it would be before the transpose, or null ---===//

Value before(hub::TransposeOp layout, hub::PadOp op, Builder& builder) {
  const Tensor amounts = hub::constantOf(op.getAmounts());
  if (!amounts) return {};
  Shape moved;
  for (const int64_t axis : import::inverseOf(layout.getPermutation()))
    moved.append({amounts.integerAt(2 * axis), amounts.integerAt(2 * axis + 1)});
  return builder.pad(layout.getInput(), moved, op.getValue(), op.getMode());
}

Value before(hub::TransposeOp layout, hub::SliceOp op, Builder& builder) {
  const std::optional<Selection> selection = selectionOf(op);
  if (!selection) return {};
  Selection moved;
  for (const int64_t axis : import::inverseOf(layout.getPermutation())) moved.push_back((*selection)[axis]);
  return take(builder, layout.getInput(), moved);
}

Value before(hub::TransposeOp layout, hub::ConcatOp op, Builder& builder) {
  Values pieces;
  for (const Value piece : op.getInputs())
    if (!pieces.emplace_back(before(layout, piece, builder))) return {};
  return builder.concat(pieces, layout.getPermutation()[op.getAxis()], hub::elementTypeOf(op));
}

Value before(hub::TransposeOp layout, hub::ReduceOp op, Builder& builder) {
  Shape axes = llvm::map_to_vector<6>(op.getAxes(), [&](int64_t axis) { return layout.getPermutation()[axis]; });
  llvm::sort(axes);
  return hub::isQuantized(op) ? Value() : builder.reduce(op.getKind(), layout.getInput(), axes, true);
}

} // namespace

void sinkLayouts(mlir::ModuleOp module, const Options&) {
  using namespace hub;
  rewriteEach<mlir::Operation*>(module, [](mlir::Operation* op, Builder& builder) -> Value {
    if (op->getNumResults() != 1 || op->getNumOperands() == 0 || !llvm::all_of(op->getOperands(), hasRank) ||
        !hasRank(op->getResult(0)) || llvm::is_contained(shapeOf(op->getResult(0)), 0))
      return {};
    if (auto map = mlir::dyn_cast<MapOp>(op)) {
      const Value sunk = sinkPast<ReshapeOp>(map, builder);
      return sunk ? sunk : sinkPast<TransposeOp>(map, builder);
    }
    const auto layout = movable<TransposeOp>(op->getOperand(0), op);
    if (!layout || !keepsElements(op)) return {};
    const Value moved =
        llvm::TypeSwitch<mlir::Operation*, Value>(op)
            .Case<PadOp, SliceOp, ConcatOp, ReduceOp>([&](auto typed) { return before(layout, typed, builder); })
            .Default(Value());
    return moved ? builder.reshape(after(layout, moved, builder), shapeOf(op->getResult(0))) : Value();
  });
}

} // namespace tensmith::passes
