// Loop order and vector shape for maps, copies and reductions.
#include "plan/Families.h"
#include "plan/Formula.h"

namespace tensmith::plan {
namespace {

using Kind = Node::Kind;

bool has(const Expression& expression, Kind kind) {
  return llvm::any_of(expression, [&](const Node& node) { return node.kind == kind; });
}

/// Orders the axes [begin, end) as `operand` lies in memory.
void followLayout(Draft& draft, int operand, int64_t begin, int64_t end) {
  Shape order = llvm::to_vector(llvm::seq(draft.rank()));
  std::ranges::sort(order.begin() + begin, order.begin() + end, {},
                    [&](int64_t axis) { return std::pair(-std::abs(draft.stride(operand, axis)), axis); });
  draft.permute(order);
}

/// Two registers of the widest type that is computed on, so that narrowing them fills one.
int64_t lanesFor(const Draft& draft, const Target& target) {
  const Expression& expression = draft.kernel.expression;
  if (has(expression, Kind::Table)) return target.vectorBytes;
  return has(expression, Kind::Apply) ? 2 * target.lanes() : 2 * target.vectorBytes / sizeOf(expression.back().type);
}

/// Finds 32-bit operands that are contiguous along another axis than the last, and makes that the last but one.
llvm::SmallVector<int, 2> arrangeTransposes(Draft& draft, int64_t side) {
  const int64_t last = draft.rank() - 1;
  llvm::SmallVector<int, 2> transposed;
  if (draft.kernel.domain[last] < side) return transposed;
  for (const Node& node : draft.kernel.expression) {
    const bool plain = node.kind == Kind::Load && node.inputs.empty() && sizeOf(node.type) == 4;
    if (!plain || std::abs(draft.stride(node.operand, last)) < 4) continue;
    for (int64_t axis = transposed.empty() ? 0 : last - 1; axis < last; ++axis)
      if (draft.stride(node.operand, axis) == 1 && draft.kernel.domain[axis] >= 4) {
        draft.moveAxis(axis, last - 1);
        transposed.push_back(node.operand);
        break;
      }
  }
  return transposed;
}

/// Whether a node's value differs along an axis.
bool variesAlong(const Draft& draft, int index, int64_t axis) {
  const Node& node = draft.kernel.expression[index];
  if (node.kind == Kind::Load && draft.stride(node.operand, axis) != 0) return true;
  return llvm::any_of(node.inputs, [&](int input) { return variesAlong(draft, input, axis); });
}

int64_t cyclesOf(const Draft& draft, const Expression& expression, const Target& target) {
  return elementCount(draft.kernel.domain) * std::ssize(expression) / (2 * target.lanes());
}

} // namespace

void scheduleMap(Schedule& schedule, Draft draft, bool ordered) {
  Kernel& kernel = draft.kernel;
  const Node store = kernel.expression.back();
  if (!ordered) followLayout(draft, store.operand, 0, draft.rank());
  if (draft.collapse(0, draft.rank()) == 0) draft.insertAxis(0);
  const int64_t last = draft.rank() - 1;
  const int64_t side = std::min<int64_t>(schedule.target().lanes(), 8);

  Map map{.lanes = lanesFor(draft, schedule.target())};
  if (ordered) {
    // Lanes must not meet at one address, as they do if every update has the same position.
    if (variesAlong(draft, store.inputs.back(), last) || draft.stride(store.operand, last) == 0) map.lanes = 1;
  } else if (map.transposed = arrangeTransposes(draft, side); !map.transposed.empty()) {
    map.lanes = side;
    map.rows = 16;
  } else if (last > 0 && 4 * kernel.domain[last] <= std::min<int64_t>(map.lanes, 32)) {
    map.rows = std::min<int64_t>(schedule.target().lanes(), 8);
  }
  kernel.family = map;
  kernel.items = divideUp(kernel.domain[0], last == 0 ? map.lanes : last == 1 ? map.rows : 1);
  const int64_t cycles = ordered ? 0 : cyclesOf(draft, kernel.expression, schedule.target());
  schedule.append(std::move(draft), cycles);
}

void scheduleCopy(Schedule& schedule, const View& from, const View& to) {
  if (to.count() == 0 || from.coincidesWith(to)) return;
  Draft draft(to.shape);
  Formula formula(schedule, draft);
  formula.store(formula.cast(formula.load(from), to.type), to);
  draft.kernel.expression = formula.finish();
  scheduleMap(schedule, std::move(draft));
}

View scheduleDenseCopy(Schedule& schedule, const View& from) {
  if (schedule.isConstant(from)) return schedule.derived(from, "dense", [&] { return schedule.contentOf(from); });
  View copy = schedule.scratch(from.type, from.shape);
  scheduleCopy(schedule, from, copy);
  return copy;
}

View withContiguousRows(Schedule& schedule, const View& view) {
  return view.shape.back() == 1 || view.strides.back() == 1 ? view : scheduleDenseCopy(schedule, view);
}

void scheduleReduction(Schedule& schedule, Draft draft, Reduction reduction, ShapeRef axes) {
  Kernel& kernel = draft.kernel;
  int64_t kept = draft.rank() - std::ssize(axes);
  for (auto [moved, axis] : llvm::enumerate(axes)) draft.moveAxis(axis - static_cast<int64_t>(moved), draft.rank() - 1);
  // The largest operand leads.
  const auto extent = [&](const Operand& operand) { return -llvm::count(operand.strides, 0); };
  const auto leader = static_cast<int>(std::ranges::max_element(kernel.operands, {}, extent) - kernel.operands.begin());
  followLayout(draft, leader, 0, kept);
  followLayout(draft, leader, kept, draft.rank());
  if (draft.collapse(kept, draft.rank()) == 0) draft.insertAxis(kept);
  kept = draft.collapse(0, kept);
  if (kept == 0) draft.insertAxis(kept++);
  reduction.reducedAxes = draft.rank() - kept;

  const int64_t lanes = schedule.target().lanes();
  const auto usefulLanes = [&](int64_t axis) {
    const int64_t stride = std::abs(draft.stride(leader, axis));
    return stride > 4 ? 1 : std::min(kernel.domain[axis], lanes) * 4 / std::max<int64_t>(stride, 1);
  };
  const int64_t length = kernel.domain.back();
  reduction.horizontal =
      kernel.domain[kept - 1] == 1 || (length > 4 && usefulLanes(draft.rank() - 1) > usefulLanes(kept - 1));
  const bool light = reduction.prologue.size() <= 4;
  reduction.lanes = (light ? 4 : 2) * lanes;
  kernel.items = divideUp(kernel.domain[0], kept == 1 && !reduction.horizontal ? reduction.lanes : 1);
  const int64_t cycles = cyclesOf(draft, reduction.prologue, schedule.target());
  kernel.family = std::move(reduction);
  schedule.append(std::move(draft), cycles);
}

} // namespace tensmith::plan
