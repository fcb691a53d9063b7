// The gradients of branches and loops. Each runs its body again from the values that went in, so a loop needs a tape of
// only what it carries. The tapes that no rule reads are dead code.
#include "import/General.h"
#include "import/Layout.h"
#include "passes/Rewrite.h"
#include "passes/gradient/Sweep.h"
#include "passes/recurrent/Loops.h"

namespace tensmith::passes::gradient {
namespace {

using hub::Fn;
using import::Builder;
using mlir::Operation;
using mlir::Value;
using mlir::ValueRange;

/// A constant bound above this is taken for a safeguard that the loop does not reach.
constexpr int64_t kLongestTape = int64_t{1} << 16;

/// The body of an outer loop may still be under construction, and belong to no op.
bool isOutside(Operation* op, Value value) {
  Operation* owner = value.getParentBlock()->getParentOp();
  return owner == nullptr || !op->isAncestor(owner);
}

/// The values around `op` that vary and that its regions read.
Values capturedBy(Operation* op, const Sweep& sweep) {
  llvm::SetVector<Value> captured;
  op->walk([&](Operation* inner) {
    if (mlir::isa<hub::AssignOp>(inner)) noGradient("while its body assigns a variable");
    for (const Value operand : inner->getOperands())
      if (inner != op && sweep.varies(operand) && isOutside(op, operand)) captured.insert(operand);
  });
  return {captured.begin(), captured.end()};
}

Values adjointsOf(ValueRange values, Sweep& sweep) {
  return llvm::map_to_vector(values, [&](Value value) -> Value { return sweep[value]; });
}

/// The ops of a block at the builder's place, without the checks, which have passed.
struct Copy {
  Copy(Builder& builder, mlir::Block& block, ValueRange arguments) {
    mlir::IRMapping copies;
    copies.map(block.getArguments(), arguments);
    for (Operation& op : block.without_terminator()) {
      if (mlir::isa<hub::CheckOp>(op)) continue;
      ops.push_back(builder.ir.clone(op, copies));
      ops.back()->walk([](hub::CheckOp check) { check.erase(); });
    }
    for (const Value yielded : block.back().getOperands()) results.push_back(copies.lookupOrDefault(yielded));
  }

  std::vector<Operation*> ops;
  Values results;
};

/// The adjoints of `sources` after a copy of a body, which adds to the `totals` of the last of them. `seeds` are the
/// adjoints of its results, and may be null.
Values sweepBack(Builder& builder, const Copy& body, ValueRange sources, ValueRange totals,
                 llvm::ArrayRef<Value> seeds) {
  Activity activity;
  for (const Value source : sources) activity.add(source);
  for (Operation* op : body.ops) activity.follow(op);
  Sweep inner(builder, std::move(activity));
  for (const auto [source, total] : llvm::zip(sources.take_back(totals.size()), totals)) inner.set(source, total);
  for (const auto [result, seed] : llvm::zip(body.results, seeds))
    if (seed) inner.add(result, [&] { return seed; });
  inner.runBackward(body.ops);
  return adjointsOf(sources, inner);
}

void throughIf(hub::IfOp op, Sweep& sweep) {
  const Values captured = capturedBy(op, sweep);
  const Values totals = adjointsOf(captured, sweep);
  const Values seeds = llvm::map_to_vector(op.getResults(), [&](Value result) { return sweep.adjointOf(result); });
  auto back = hub::IfOp::create(sweep.ir, sweep.location, ValueRange(captured).getTypes(), op.getCondition());
  for (auto [region, forward] : llvm::zip(back->getRegions(), op->getRegions()))
    sweep.fillRegion(region, {}, [&](ValueRange) {
      return sweepBack(sweep, Copy(sweep, forward.front(), {}), captured, totals, seeds);
    });
  hub::inferResultShapes(back);
  for (const auto [value, total] : llvm::zip(captured, back.getResults())) sweep.set(value, total);
}

Values joined(std::initializer_list<ValueRange> parts) {
  Values all;
  for (const ValueRange part : parts) llvm::append_range(all, part);
  return all;
}

Value stepped(Builder& builder, Value counter, int step) { return Expression(builder, counter) + step; }

/// How often a loop can run at most, as far as can be told before it does.
class TripBound {
public:
  explicit TripBound(hub::WhileOp loop, Builder& builder) : loop_(loop), builder_(builder) {}

  Size find() {
    if (const std::optional<Size> bound = boundBy(loop_.getCondition().front().back().getOperand(0), true))
      return *bound;
    return counted();
  }

private:
  std::optional<Position> positionOf(Value value) const {
    const llvm::SmallVector<Position> positions = positionsIn(value);
    return positions.size() == 1 ? std::optional(positions[0]) : std::nullopt;
  }

  Size sizeOf(Position position) {
    if (!position.base) return position.offset;
    return Size(builder_, builder_.reshape(builder_.cast(position.base, DType::I64), 1)) + position.offset;
  }

  /// What each turn adds to a carried value; 0 unless that is a constant.
  int64_t stepOf(unsigned index) {
    mlir::Block& body = loop_.getBody().front();
    const Value next = body.back().getOperand(index);
    if (auto map = next.getDefiningOp<hub::MapOp>(); map && map.getFn() == Fn::Sub) {
      const std::optional<Position> taken = positionOf(map.getOperand(1));
      return map.getOperand(0) == body.getArgument(index) && taken && !taken->base ? -taken->offset : 0;
    }
    const std::optional<Position> position = positionOf(next);
    return position && position->base == body.getArgument(index) ? position->offset : 0;
  }

  /// While `counter` is below `limit` if `direction` is 1, or above it if that is -1.
  std::optional<Size> boundBy(Value counter, Value limit, int64_t direction, bool inclusive) {
    const std::optional<Position> now = positionOf(counter);
    const std::optional<Position> end = positionOf(limit);
    const auto carried = now ? mlir::dyn_cast_if_present<mlir::BlockArgument>(now->base) : nullptr;
    if (!carried || carried.getOwner()->getParentOp() != loop_ || !end || (end->base && !isOutside(loop_, end->base)))
      return std::nullopt;
    const int64_t step = stepOf(carried.getArgNumber()) * direction;
    const std::optional<Position> first = positionOf(loop_.getOperand(carried.getArgNumber()));
    if (step <= 0 || !first) return std::nullopt;
    return ((sizeOf(*end) - sizeOf(*first) - now->offset) * direction + (inclusive ? step : step - 1)) / step;
  }

  /// `decides` tells whether the condition is all that ends the loop.
  std::optional<Size> boundBy(Value condition, bool decides, int depth = 8) {
    auto map = withoutReshapes(withoutLabels(condition)).getDefiningOp<hub::MapOp>();
    if (!map || map.getNumOperands() != 2) return std::nullopt;
    const Value left = map.getOperand(0);
    const Value right = map.getOperand(1);
    const Fn fn = map.getFn();
    if (fn == Fn::And && depth > 0) {
      const std::optional<Size> first = boundBy(left, false, depth - 1);
      const std::optional<Size> second = boundBy(right, false, depth - 1);
      return first && second ? smaller(*first, *second) : first ? first : second;
    }
    if (!llvm::is_contained({Fn::Less, Fn::LessEqual, Fn::Greater, Fn::GreaterEqual}, fn)) return std::nullopt;
    const int64_t direction = fn == Fn::Less || fn == Fn::LessEqual ? 1 : -1;
    const bool inclusive = fn == Fn::LessEqual || fn == Fn::GreaterEqual;
    std::optional<Size> bound = boundBy(left, right, direction, inclusive);
    if (!bound) bound = boundBy(right, left, -direction, inclusive);
    return bound && !decides && bound->number() > kLongestTape ? std::nullopt : bound;
  }

  /// Runs the loop once more, only to count. The tapes then have a size that depends on data.
  Size counted() {
    const Value zero = builder_.integer(0, DType::I64);
    const auto run = [&](mlir::Region& region, ValueRange now) {
      return Copy(builder_, region.front(), now.drop_front()).results;
    };
    const Values results = import::loopWhile(
        builder_, joined({zero, loop_.getInitial()}),
        [&](ValueRange now) { return run(loop_.getCondition(), now).front(); },
        [&](ValueRange now) { return joined({stepped(builder_, now[0], 1), run(loop_.getBody(), now)}); });
    return {builder_, builder_.reshape(results[0], 1)};
  }

  hub::WhileOp loop_;
  Builder& builder_;
};

/// Replaces the loop by one that also gives how often it ran, and then for each carried value what it was at the start
/// of each turn. Returns those further results.
Values recordTapes(hub::WhileOp loop) {
  Builder builder(loop);
  const Size length = larger(TripBound(loop, builder).find(), 1);
  Values added{builder.integer(0, DType::I64)};
  for (const Value initial : loop.getInitial()) {
    Sizes shape{length};
    shape.append(import::dimensionsOf(builder, initial));
    added.push_back(import::broadcastTo(builder, builder.zero(hub::elementTypeOf(initial)), shape));
  }
  const llvm::SmallVector<mlir::Location> locations(added.size(), loop.getLoc());
  mlir::Block& body = loop.getBody().front();
  const Values carried(body.getArguments());
  for (mlir::Region& region : loop->getRegions()) region.front().addArguments(ValueRange(added).getTypes(), locations);

  // At the start of a turn, before any value is updated in place.
  builder.ir.setInsertionPointToStart(&body);
  const ValueRange now = body.getArguments().take_back(added.size());
  Values next{stepped(builder, now[0], 1)};
  for (const auto [value, initial, tape] : llvm::zip(carried, loop.getInitial(), now.drop_front())) {
    const auto sizes = [&](Value tensor) {
      return Expression(builder, import::toVector(builder, import::dimensionsOf(builder, tensor)));
    };
    if (!hub::hasStaticShape(value))
      builder.check(equal(sizes(value), sizes(initial)), "a loop has no gradient if what it carries changes its shape");
    Sizes start(hub::rankOf(tape), 0);
    start[0] = Size(builder, builder.reshape(now[0], 1));
    next.push_back(builder.make<hub::UpdateSliceOp>(
        hub::elementTypeOf(tape), tape, import::insertAxes(builder, value, 0), import::toVector(builder, start)));
  }
  body.back().insertOperands(body.back().getNumOperands(), next);
  Operation* taping = rebuild(loop, joined({loop.getInitial(), added}), body.getArgumentTypes());
  loop->replaceAllUsesWith(taping->getResults().drop_back(added.size()));
  loop.erase();
  return taping->getResults().take_back(added.size());
}

void throughWhile(hub::WhileOp op, Sweep& sweep) {
  const Values captured = capturedBy(op, sweep);
  const Values initial(op.getInitial());
  const auto active =
      llvm::filter_to_vector(llvm::seq(initial.size()), [&](size_t i) { return sweep.varies(op.getResult(i)); });
  const auto pick = [&](ValueRange values) { return llvm::map_to_vector(active, [&](size_t i) { return values[i]; }); };
  const Values adjoints = joined({adjointsOf(pick(op.getResults()), sweep), adjointsOf(captured, sweep)});
  // The body as it is before it records anything. It goes on reading the values around the loop.
  const mlir::OwningOpRef<hub::WhileOp> plain = op.clone();
  mlir::Block& body = plain.get().getBody().front();
  const Values recorded = recordTapes(op);
  const Value turns = recorded.front();

  const auto turn = [&](ValueRange now) {
    const Value step = stepped(sweep, now[0], -1);
    const Values values =
        llvm::map_to_vector(llvm::drop_begin(recorded), [&](Value tape) { return import::gather(sweep, tape, step); });
    Values seeds(values.size());
    for (const auto [index, seed] : llvm::zip(active, now.drop_front())) seeds[index] = seed;
    const Values sources = joined({pick(values), captured});
    return joined({step, sweepBack(sweep, Copy(sweep, body, values), sources, now.take_back(captured.size()), seeds)});
  };
  const Values all = import::loopWhile(
      sweep, joined({turns, adjoints}), [&](ValueRange now) -> Value { return sweep.primal(now[0]) > 0; }, turn);
  const ValueRange results = all;
  for (const auto [value, total] : llvm::zip(captured, results.take_back(captured.size()))) sweep.set(value, total);
  for (const auto [value, adjoint] : llvm::zip(pick(initial), results.drop_front()))
    sweep.add(value, [&] { return adjoint; });
}

} // namespace

std::vector<Rule> controlRules() { return {rule<throughIf>(), rule<throughWhile>()}; }

} // namespace tensmith::passes::gradient
