// Walks the groups of a function, and schedules the kernels of each.
#include "dialects/hub/Layers.h"
#include "dialects/hub/Nodes.h"
#include "dialects/hub/Signature.h"
#include "dialects/hub/Types.h"
#include "plan/Families.h"
#include "plan/Pointwise.h"
#include "plan/Routines.h"
#include "plan/rewrites/Rewrites.h"

#include <mlir/Transforms/RegionUtils.h>

namespace tensmith::plan {
namespace {

using namespace hub;

class BlockPlanner {
public:
  BlockPlanner(Schedule& schedule, mlir::Block& block, llvm::ArrayRef<View> arguments, llvm::ArrayRef<View> targets,
               Placement* outer)
      : schedule_(schedule), grouping_(block, schedule.settings),
        placement_(schedule, block, grouping_, targets, outer) {
    placement_.bindArguments(arguments);
  }

  /// Returns the placement, in which the terminator's operands can be found.
  Placement& run() {
    for (auto [index, group] : llvm::enumerate(grouping_.groups())) {
      placement_.advanceTo(static_cast<int>(index));
      schedule_.layers = layersOf(group.ops());
      if (group.anchor == nullptr)
        planMap(group);
      else
        llvm::TypeSwitch<mlir::Operation*>(group.anchor)
            .Case<LookupOp, ConvOp, PoolOp, DenseOp, MatmulOp, ReduceOp>([&](auto op) { plan(op, group); })
            .Case<ConcatOp, UpdateSliceOp, ScatterNdOp, WhileOp, IfOp, CheckOp>([&](auto op) { plan(op); })
            .Default([&](mlir::Operation* op) { planRoutine(op); });
    }
    placement_.advanceTo(static_cast<int>(grouping_.groups().size()));
    schedule_.layers.clear();
    placement_.deliver();
    return placement_;
  }

private:
  View viewOf(mlir::Value value) { return placement_.viewOf(value); }
  std::optional<View> optionalView(mlir::Value value) { return value ? std::optional(viewOf(value)) : std::nullopt; }
  Pointwise pointwise(Draft& draft) { return {schedule_, placement_, grouping_, draft}; }

  void planMap(const Group& group) {
    Draft draft(group.shape());
    Pointwise body = pointwise(draft);
    body.compute(group.ops());
    body.storeResults();
    draft.kernel.expression = body.formula.finish();
    scheduleMap(schedule_, std::move(draft));
  }

  void addEpilogue(Draft& draft, const Group& group, llvm::function_ref<View(const View&)> lift = {}) {
    Pointwise epilogue = pointwise(draft);
    const mlir::Value result = group.anchor->getResult(0);
    epilogue.define(result, epilogue.formula.result(dtypeOf(result)));
    epilogue.compute(group.members);
    epilogue.storeResults();
    draft.kernel.expression = epilogue.formula.finish(nullptr, lift);
  }

  /// The draft of an op that does `terms` multiply-adds for each element of its result.
  Draft draftOf(const Group& group, int64_t terms) {
    Draft draft(group.shape());
    addEpilogue(draft, group);
    draft.step.operations = 2 * terms * elementCount(group.shape());
    draft.step.integer = isInteger(dtypeOf(group.anchor->getResult(0)));
    return draft;
  }

  void plan(LookupOp, const Group& group) { planMap(group); }

  void plan(ConvOp op, const Group& group) {
    const auto exactTile = op->getAttrOfType<mlir::IntegerAttr>(kExactTileAttribute);
    const Convolution layer{.input = viewOf(op.getInput()),
                            .window = windowOf(op),
                            .filter = viewOf(op.getFilter()),
                            .bias = optionalView(op.getBias()),
                            .groups = op.getGroups(),
                            .sum = dtypeOf(op.getResult()),
                            .inputZeroPoint = op.getInputZeroPoint(),
                            .largestExactTile = exactTile ? exactTile.getInt() : 0};
    scheduleConvolution(schedule_, draftOf(group, elementCount(shapeOf(op.getFilter()).drop_front())), layer);
  }

  void plan(PoolOp op, const Group& group) {
    const DType sum = dtypeOf(op.getResult());
    const Convolution layer{
        .input = viewOf(op.getInput()), .window = windowOf(op), .combine = combinerOf(op.getKind(), sum), .sum = sum};
    scheduleConvolution(schedule_, draftOf(group, 0), layer);
  }

  void plan(DenseOp op, const Group& group) {
    const Factors factors{.input = withContiguousRows(schedule_, viewOf(op.getInput())),
                          .weights = viewOf(op.getWeights()),
                          .bias = optionalView(op.getBias()),
                          .sum = dtypeOf(op.getResult()),
                          .inputZeroPoint = op.getInputZeroPoint()};
    scheduleContraction(schedule_, draftOf(group, factors.input.shape.back()), factors);
  }

  void plan(MatmulOp op, const Group& group) {
    const ShapeRef batch = group.shape().drop_back(2);
    const auto batched = [&](const View& matrices) {
      Shape shape(batch);
      llvm::append_range(shape, ShapeRef(matrices.shape).take_back(2));
      return matrices.broadcastTo(shape);
    };
    const int64_t axes = std::ssize(batch);
    const Factors factors{.input = batched(withContiguousRows(schedule_, viewOf(op.getLhs()))),
                          .weights = batched(viewOf(op.getRhs())).withAxisMoved(axes, axes + 1),
                          .batchAxes = axes,
                          .sum = dtypeOf(op.getResult()),
                          .inputZeroPoint = op.getInputZeroPoint()};
    scheduleContraction(schedule_, draftOf(group, factors.input.shape.back()), factors);
  }

  void plan(ReduceOp op, const Group& group) {
    Draft draft(shapeOf(op.getInput()));
    Pointwise prologue = pointwise(draft);
    prologue.compute(group.prologue);
    Reduction reduction{.combine = combinerOf(op.getKind(), dtypeOf(op.getResult())),
                        .source = prologue.read(op.getInput())};
    prologue.storeResults();
    reduction.prologue = prologue.formula.finish(&reduction.source);
    addEpilogue(draft, group, [&](const View& view) {
      View lifted = view.broadcastTo(group.shape());
      if (!op.getKeepDims())
        for (const int64_t axis : op.getAxes()) lifted = lifted.withAxis(axis);
      return lifted;
    });
    scheduleReduction(schedule_, std::move(draft), std::move(reduction), op.getAxes());
  }

  /// A kernel keeps only what it stores, so the outcome is written to scratch memory.
  void plan(CheckOp op) {
    const View condition = viewOf(op.getCondition());
    Draft draft(condition.shape);
    Formula formula(schedule_, draft);
    const std::string message = format("{}: {}", describeNode(op), op.getMessage());
    formula.store(formula.require(formula.load(condition), message, formula.integer(DType::U8, 1), 0),
                  schedule_.scratch(DType::U8, condition.shape));
    draft.kernel.expression = formula.finish();
    scheduleMap(schedule_, std::move(draft));
  }

  void plan(ConcatOp op) {
    const auto pieces = llvm::map_to_vector(op.getInputs(), [&](mlir::Value value) { return viewOf(value); });
    const View whole = placement_.allocate(op.getResult());
    int64_t start = 0;
    for (const View& piece : pieces) {
      scheduleCopy(schedule_, piece, whole.sliced(op.getAxis(), start, piece.shape[op.getAxis()]));
      start += piece.shape[op.getAxis()];
    }
  }

  void planRoutine(mlir::Operation* op) {
    if (!isRoutine(op)) fail("{} cannot be compiled", describeNode(op));
    const auto operands = llvm::map_to_vector(op->getOperands(), [&](mlir::Value value) { return viewOf(value); });
    const auto results =
        llvm::map_to_vector(op->getResults(), [&](mlir::Value value) { return placement_.allocate(value); });
    scheduleRoutine(schedule_, op, operands, results);
  }

  /// The op writes `updates` into its first operand.
  void planUpdate(mlir::Operation* op, mlir::Value updates, llvm::function_ref<void(Pointwise&, const View&)> write) {
    for (const mlir::Value operand : op->getOperands()) viewOf(operand);
    const View target = placement_.takeOver(op->getOpOperand(0), op->getResult(0));
    Draft draft(shapeOf(updates));
    Pointwise body = pointwise(draft);
    write(body, target);
    draft.kernel.expression = body.formula.finish();
    scheduleMap(schedule_, std::move(draft), mlir::isa<ScatterNdOp>(op));
  }

  void plan(UpdateSliceOp op) {
    planUpdate(op, op.getUpdate(), [&](Pointwise& body, const View& target) { body.update(op, target); });
  }

  void plan(ScatterNdOp op) {
    planUpdate(op, op.getUpdates(), [&](Pointwise& body, const View& target) { body.scatter(op, target); });
  }

  /// Any copy that a view needs must run before the regions, which might not run at all.
  void resolveInputs(mlir::Operation* op) {
    for (const mlir::Value operand : op->getOperands()) viewOf(operand);
    mlir::visitUsedValuesDefinedAbove(op->getRegions(), [&](mlir::OpOperand* use) { viewOf(use->get()); });
  }

  void plan(WhileOp op) {
    resolveInputs(op);
    llvm::SmallVector<View> carried;
    for (auto [initial, result] : llvm::zip(op->getOpOperands(), op.getResults()))
      carried.push_back(placement_.takeOver(initial, result));
    schedule_.append(Step::Kind::Loop);
    mlir::Block& condition = op.getCondition().front();
    BlockPlanner test(schedule_, condition, carried, {}, &placement_);
    schedule_.append(Step::Kind::While, test.run().viewOf(condition.getTerminator()->getOperand(0)).address);
    BlockPlanner(schedule_, op.getBody().front(), carried, carried, &placement_).run();
    schedule_.append(Step::Kind::Repeat);
  }

  void plan(IfOp op) {
    resolveInputs(op);
    const auto results =
        llvm::map_to_vector(op.getResults(), [&](mlir::Value value) { return placement_.allocate(value); });
    schedule_.append(Step::Kind::If, viewOf(op.getCondition()).address);
    BlockPlanner(schedule_, op.getThenBranch().front(), {}, results, &placement_).run();
    schedule_.append(Step::Kind::Else);
    BlockPlanner(schedule_, op.getElseBranch().front(), {}, results, &placement_).run();
    schedule_.append(Step::Kind::End);
  }

  Schedule& schedule_;
  Grouping grouping_;
  Placement placement_;
};

Plan planWith(mlir::func::FuncOp function, const Settings& settings) {
  const LoweredFunction lowered(function, settings);
  Schedule schedule(settings);
  llvm::SmallVector<View> arguments;
  llvm::SmallVector<View> results;
  for (auto [index, value] : llvm::enumerate(lowered.body().getTerminator()->getOperands()))
    results.push_back(
        schedule.external(Buffer::Region::Result, static_cast<int64_t>(index), dtypeOf(value), shapeOf(value)));
  for (const mlir::BlockArgument argument : function.getArguments()) {
    const unsigned index = argument.getArgNumber();
    const auto carrier = function.getArgAttrOfType<mlir::IntegerAttr>(index, kCarriedAttribute);
    arguments.push_back(carrier
                            ? results[carrier.getInt()]
                            : schedule.external(Buffer::Region::Argument, index, dtypeOf(argument), shapeOf(argument)));
  }
  BlockPlanner(schedule, lowered.body(), arguments, results, nullptr).run();
  return schedule.finish(std::ssize(arguments), std::ssize(results));
}

/// Tries ever smaller bands. Each brings more steps and kernels, so it has to save a tenth of the arena.
std::optional<int64_t> smallestBands(mlir::func::FuncOp function, Settings settings) {
  settings.store = nullptr;
  const int64_t whole = planWith(function, settings).arenaBytes;
  std::optional<int64_t> best;
  int64_t least = whole;
  for (const int64_t parts : {3, 4, 6, 9, 16}) {
    settings.bandBytes = whole / parts;
    if (const int64_t bytes = planWith(function, settings).arenaBytes; 10 * bytes < 9 * least)
      least = bytes, best = settings.bandBytes;
  }
  return best;
}

} // namespace

Plan makePlan(mlir::func::FuncOp function, const Settings& settings) {
  Settings chosen = settings;
  if (settings.target.compact && settings.allows(Optimization::Bands))
    chosen.bandBytes = smallestBands(function, settings);
  return planWith(function, chosen);
}

} // namespace tensmith::plan
