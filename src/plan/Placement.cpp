#include "plan/Placement.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Shapes.h"
#include "dialects/hub/Types.h"
#include "plan/Families.h"

#include <mlir/Dialect/Utils/IndexingUtils.h>

namespace tensmith::plan {
namespace {

using namespace hub;

/// Its producer can write the transposed order and still store whole vectors.
bool keepsLastAxis(mlir::Operation* op) {
  auto transpose = mlir::dyn_cast_or_null<TransposeOp>(op);
  return transpose &&
         (transpose.getPermutation().empty() || transpose.getPermutation().back() + 1 == rankOf(transpose));
}

View sliceOf(View view, SliceOp op) {
  const Tensor begin = constantOf(op.getBegin());
  const Tensor end = constantOf(op.getEnd());
  for (int64_t axis = 0; axis < view.rank(); ++axis) {
    const int64_t step = op.getStrides()[axis];
    const SliceAxis range = resolveSlice(view.shape[axis], begin.integerAt(axis), end.integerAt(axis), step);
    view = view.sliced(axis, range.start, range.count, step);
  }
  return view;
}

/// `view` with the type and shape of `value`, which has the same bytes in the same order.
std::optional<View> relabelled(View view, mlir::Value value) {
  const DType type = dtypeOf(value);
  if (sizeOf(type) == sizeOf(view.type)) {
    view.type = type;
    return view.reshaped(shapeOf(value));
  }
  if (!view.isDense()) return std::nullopt;
  return View{view.address, type, Shape(shapeOf(value)), denseStrides(shapeOf(value))};
}

} // namespace

Placement::Placement(Schedule& schedule, mlir::Block& block, const Grouping& grouping, llvm::ArrayRef<View> targets,
                     Placement* outer)
    : schedule_(schedule), block_(block), grouping_(grouping), targets_(targets), outer_(outer) {
  if (!schedule.settings.allows(Optimization::Views)) return;
  for (auto [value, target] : llvm::zip(block.getTerminator()->getOperands(), targets)) wish(value, target);
  for (mlir::Operation& op : llvm::reverse(block)) propagateWish(&op);
}

void Placement::propagateWish(mlir::Operation* op) {
  if (!mlir::isa<ConcatOp, ReshapeOp, BitcastOp, TransposeOp>(op)) return;
  const mlir::Value result = op->getResult(0);
  const mlir::Value input = op->getOperand(0);
  const bool wantsDense = mlir::isa<ConcatOp>(op) || (mlir::isa<ReshapeOp>(op) && keepsLastAxis(input.getDefiningOp()));
  if (wantsDense && !wishes_.contains(result)) wish(result, schedule_.scratch(dtypeOf(result), shapeOf(result)));
  if (!wishes_.contains(result)) return;
  const View wanted = wishes_[result];
  if (auto concat = mlir::dyn_cast<ConcatOp>(op)) {
    int64_t start = 0;
    for (const mlir::Value piece : concat.getInputs()) {
      wish(piece, wanted.sliced(concat.getAxis(), start, shapeOf(piece)[concat.getAxis()]));
      start += shapeOf(piece)[concat.getAxis()];
    }
  } else if (auto transpose = mlir::dyn_cast<TransposeOp>(op)) {
    if (keepsLastAxis(op) && input.hasOneUse())
      wish(input, wanted.transposed(mlir::invertPermutationVector(transpose.getPermutation())));
  } else if (const std::optional<View> pulled = relabelled(wanted, input)) {
    wish(input, *pulled);
  }
}

void Placement::bindArguments(llvm::ArrayRef<View> arguments) {
  for (auto [argument, view] : llvm::zip(block_.getArguments(), arguments)) {
    views_[argument] = view;
    const int buffer = view.address.buffer;
    if (llvm::any_of(targets_, [&](const View& target) { return target.address.buffer == buffer; }))
      readUntil_[buffer] = occupiedUntil_[buffer] = grouping_.lastReader(argument);
  }
}

View Placement::viewOf(mlir::Value value) {
  if (const auto known = views_.find(value); known != views_.end()) return known->second;
  if (value.getParentBlock() != &block_) return outer_->viewOf(value);
  if (elementCount(shapeOf(value)) == 0) return schedule_.scratch(dtypeOf(value), shapeOf(value));
  if (isConstant(value)) return views_[value] = schedule_.constant(constantOf(value));
  // A chain of views may be of any length, so it is resolved from its start.
  llvm::SmallVector<mlir::Value> chain;
  for (mlir::Value link = value; !views_.contains(link) && link.getParentBlock() == &block_ && !isConstant(link);
       link = link.getDefiningOp()->getOperand(0))
    chain.push_back(link);
  for (const mlir::Value link : llvm::reverse(chain)) {
    const View view = resolveView(link.getDefiningOp());
    views_[link] = view;
  }
  return views_[value];
}

View Placement::resolveView(mlir::Operation* op) {
  const mlir::Value result = op->getResult(0);
  const View input = viewOf(op->getOperand(0));
  if (auto transpose = mlir::dyn_cast<TransposeOp>(op)) return input.transposed(transpose.getPermutation());
  if (auto slice = mlir::dyn_cast<SliceOp>(op)) return sliceOf(input, slice);
  if (mlir::isa<BroadcastOp>(op)) return input.broadcastTo(shapeOf(result));
  if (const std::optional<View> view = relabelled(input, result)) return *view;
  if (schedule_.isConstant(input)) return *relabelled(schedule_.constant(schedule_.contentOf(input)), result);
  if (wishes_.contains(result) && !relabelled(wishes_[result], op->getOperand(0))) wishes_.erase(result);
  View copy = allocate(result);
  scheduleCopy(schedule_, input, *relabelled(copy, op->getOperand(0)));
  return copy;
}

View Placement::settle(mlir::Value value, const View& view) {
  int& until = readUntil_[view.address.buffer];
  until = std::max({until, now_, grouping_.lastReader(value)});
  return views_[value] = view;
}

View Placement::allocate(mlir::Value value) {
  const auto wished = wishes_.find(value);
  if (wished != wishes_.end() && occupiedUntil_.lookup_or(wished->second.address.buffer, -1) < now_)
    return settle(value, wished->second);
  return settle(value, schedule_.scratch(dtypeOf(value), shapeOf(value)));
}

bool Placement::isOnlyReader(mlir::OpOperand& source) {
  const int buffer = viewOf(source.get()).address.buffer;
  const auto sharesBuffer = [&](mlir::Value value) {
    const auto known = views_.find(value);
    return known != views_.end() && known->second.address.buffer == buffer;
  };
  bool alone = true;
  source.getOwner()->walk([&](mlir::Operation* op) {
    for (mlir::OpOperand& use : op->getOpOperands())
      if (&use != &source && (sharesBuffer(use.get()) || sharesBuffer(grouping_.rootOf(use.get())))) alone = false;
  });
  return alone;
}

View Placement::takeOver(mlir::OpOperand& source, mlir::Value result) {
  View input = viewOf(source.get());
  const int buffer = input.address.buffer;
  const bool whole = input.isDense() && input.count() * sizeOf(input.type) == schedule_.bufferOf(input).bytes;
  const bool dying = readUntil_.lookup_or(buffer, now_ + 1) <= now_;
  if (schedule_.settings.allows(Optimization::InPlace) && whole && dying && isOnlyReader(source)) {
    occupiedUntil_[buffer] = std::max(now_, grouping_.lastReader(result));
    return settle(result, input);
  }
  // The values that a loop carries must not share a buffer, since its body tracks their lives by buffer.
  if (mlir::isa<WhileOp>(source.getOwner())) wishes_.erase(result);
  View copy = allocate(result);
  scheduleCopy(schedule_, input, copy);
  return copy;
}

void Placement::deliver() {
  if (targets_.empty()) return;
  auto sources = llvm::map_to_vector(block_.getTerminator()->getOperands(), [&](mlir::Value v) { return viewOf(v); });
  llvm::SmallDenseSet<int> overwritten;
  for (auto [source, target] : llvm::zip(sources, targets_))
    if (!source.coincidesWith(target)) overwritten.insert(target.address.buffer);
  // The copies act as one: what any of them would overwrite is saved first.
  for (auto [source, target] : llvm::zip(sources, targets_))
    if (!source.coincidesWith(target) && overwritten.contains(source.address.buffer))
      source = scheduleDenseCopy(schedule_, source);
  for (auto [source, target] : llvm::zip(sources, targets_)) scheduleCopy(schedule_, source, target);
}

} // namespace tensmith::plan
