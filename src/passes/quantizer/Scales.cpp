#include "passes/quantizer/Scales.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Nodes.h"
#include "dialects/hub/RecurrentOps.h"
#include "passes/Rewrite.h"
#include "passes/quantizer/Names.h"

namespace tensmith::passes {
namespace {

using mlir::Operation;
using mlir::Value;

constexpr Interval kEverything{-HUGE_VAL, HUGE_VAL};
/// To save a rescale, a tensor takes a grid up to this many times as coarse as its own.
constexpr double kMostCoarsening = 4;

auto realResults(Operation* op) { return llvm::make_filter_range(op->getResults(), isReal); }

/// TFLite's LSTM takes a cell whose scale is a power of two from 2^-15 to 2^-9.
Grid cellGrid(Interval range) {
  const double bits = std::ceil(std::log2(std::max({-range.low, range.high, 1.0})));
  return {std::ldexp(1.0F, static_cast<int>(std::min(bits, 6.0)) - 15), 0, DType::I16};
}

/// Whether each result is the mean or the sum of so many elements that a large error in a few of them fades.
bool averagesMany(Operation* op) {
  constexpr int64_t kMany = 16;
  if (auto pool = mlir::dyn_cast<hub::PoolOp>(op))
    return pool.getKind() != hub::Reduce::Max && elementCount(pool.getWindow()) >= kMany;
  auto reduce = mlir::dyn_cast<hub::ReduceOp>(op);
  if (!reduce || (reduce.getKind() != hub::Reduce::Mean && reduce.getKind() != hub::Reduce::Sum) ||
      !hub::hasRank(reduce.getInput()))
    return false;
  const auto sizes =
      llvm::map_to_vector(reduce.getAxes(), [&](int64_t axis) { return hub::shapeOf(reduce.getInput())[axis]; });
  return !isStatic(sizes) || elementCount(sizes) >= kMany;
}

/// The values that reach an output or the state by a path without such an average. Clipping one of them would lower the
/// mean error, but raise the largest.
llvm::DenseSet<Value> exposedValues(mlir::ModuleOp module) {
  llvm::DenseSet<Value> exposed;
  const std::vector<Operation*> ops = opsIn(module);
  for (Operation* op : llvm::reverse(ops)) {
    const bool isRead = op->getNumResults() == 0 ||
                        llvm::any_of(op->getResults(), [&](Value result) { return exposed.contains(result); });
    if (isRead && !mlir::isa<hub::ShapeOfOp>(op) && !averagesMany(op)) exposed.insert_range(op->getOperands());
  }
  return exposed;
}

} // namespace

Scales::Scales(const Choice& choice, const Recipe& recipe, const llvm::MapVector<Value, Interval>& stated)
    : choice_(choice), recipe_(recipe) {
  const auto add = [&](Value value) { numbers_.insert({value, numbers_.size()}); };
  llvm::for_each(choice.inputs(), add);
  for (Operation* op : choice.ops()) {
    for (const Activation& activation : choice.ruleFor(op).activations)
      if (!hub::isConstant(activation.use->get())) add(activation.use->get());
    llvm::for_each(realResults(op), add);
  }
  classes_.grow(numbers_.size());
  groups_.resize(numbers_.size());
  tieResults();
  pin(stated);
  noteReaders();
  joinSoleReaders();
}

Scales::Group& Scales::groupOf(Value value) { return groups_[classes_.findLeader(numbers_.lookup(value))]; }

void Scales::unite(Value a, Value b) {
  if (&groupOf(a) == &groupOf(b)) return;
  Group both = std::exchange(groupOf(a), {});
  const Group other = std::exchange(groupOf(b), {});
  if (other.pinned) both.pinned = other.pinned;
  for (const auto& entry : other.read) both.read.insert(entry);
  both.readers += other.readers;
  both.exact |= other.exact;
  both.isCell |= other.isCell;
  both.finite &= other.finite;
  if (other.range) both.cover(*other.range);
  llvm::append_range(both.bins, other.bins);
  groups_[classes_.join(numbers_.lookup(a), numbers_.lookup(b))] = std::move(both);
}

void Scales::forEachActivation(llvm::ArrayRef<Tie> ties, llvm::function_ref<void(const Activation&)> visit) {
  for (Operation* op : choice_.ops())
    for (const Activation& activation : choice_.ruleFor(op).activations)
      if (llvm::is_contained(ties, activation.tie) && !hub::isConstant(activation.use->get())) visit(activation);
}

void Scales::tieResults() {
  forEachActivation({Tie::Same, Tie::Averaged}, [&](const Activation& tied) { unite(tied.use->get(), tied.result); });
  for (const llvm::ArrayRef<Value> reads : choice_.variables())
    for (const Value read : reads) unite(read, reads.front());
  for (Operation* op : choice_.ops()) {
    const Rule& rule = choice_.ruleFor(op);
    if (rule.follows)
      for (const Value result : realResults(op)) unite(result, op->getResult(0));
    // The samples may not reach every row of a table.
    for (const auto& [use, tie, result] : rule.activations)
      if (const Tensor table = hub::constantOf(use->get()); table && (tie == Tie::Same || tie == Tie::Averaged)) {
        groupOf(result).cover(extremesOf(table).value_or(Interval()));
        groupOf(result).exact = true;
      }
    if (auto lstm = mlir::dyn_cast<hub::LstmOp>(op)) {
      unite(lstm.getSequence(), lstm.getLastState());
      groupOf(lstm.getLastCell()).isCell = true;
      for (const Value state : {lstm.getSequence(), lstm.getLastCell()}) {
        groupOf(state).read[state] = kEverything;
        ++groupOf(state).readers;
      }
    }
  }
}

void Scales::pin(const llvm::MapVector<Value, Interval>& stated) {
  for (const auto& [value, number] : numbers_)
    if (Operation* op = value.getDefiningOp())
      if (const std::optional<Grid> grid = fakeQuantGrid(op, choice_.type())) groupOf(value).pinned = grid;
  // Training for quantisation puts a FakeQuant op right after each input.
  for (const Value input : choice_.inputs()) {
    const auto readers = llvm::to_vector(
        llvm::make_filter_range(input.getUsers(), [](Operation* user) { return !mlir::isa<hub::ShapeOfOp>(user); }));
    if (const std::optional<Grid> grid = readers.size() == 1 ? fakeQuantGrid(readers[0], choice_.type()) : std::nullopt)
      groupOf(input).pinned = grid;
  }
  for (const auto& [value, range] : stated)
    if (numbers_.contains(value)) groupOf(value).pinned = Grid::covering(range, choice_.type());
  for (Operation* op : choice_.ops()) {
    const std::optional<Grid>& fixed = choice_.ruleFor(op).fixed;
    if (!fixed) continue;
    Group& group = groupOf(op->getResult(0));
    for (const auto& [value, range] : stated)
      if (numbers_.contains(value) && &groupOf(value) == &group)
        fail("--range: '{}' cannot have a range of its own, since TFLite fixes that of {} as {} to {}",
             nameOfTensor(value), hub::describeNode(op), fixed->span().low, fixed->span().high);
    group.pinned = fixed;
  }
}

void Scales::noteReaders() {
  const llvm::DenseSet<Value> exposed = exposedValues(choice_.module());
  for (const auto& [value, number] : numbers_) {
    Group& group = groupOf(value);
    group.exact |= mlir::isa<mlir::BlockArgument>(value) || exposed.contains(value);
    // An input's grid must not depend on what happens to read it.
    if (llvm::is_contained(choice_.inputs(), value)) {
      group.read[value] = kEverything;
      ++group.readers;
    }
    for (mlir::OpOperand& use : value.getUses()) {
      Operation* reader = use.getOwner();
      const Activation* activation = choice_.activationAt(use);
      if (activation ? activation->tie == Tie::Same : !choice_.isProduced(value) || mlir::isa<hub::ShapeOfOp>(reader))
        continue;
      const Interval matters = activation ? choice_.ruleFor(reader).matters : kEverything;
      group.read[value] = group.read.lookup(value).hull(matters);
      ++group.readers;
    }
  }
}

/// A group that only a join reads needs no range of its own. This is what fuses a ReLU.
void Scales::joinSoleReaders() {
  forEachActivation({Tie::Joined, Tie::Fused}, [&](const Activation& joined) {
    Group& group = groupOf(joined.use->get());
    if (group.readers != 1 || group.pinned || &group == &groupOf(joined.result)) return;
    group.read.clear();
    group.readers = 0;
    unite(joined.use->get(), joined.result);
  });
}

std::vector<Value> Scales::watched() const {
  std::vector<Value> values;
  for (const auto& [value, number] : numbers_) {
    const Group& group = groups_[classes_.findLeader(number)];
    const bool needsMeans = recipe_.refine && llvm::any_of(value.getUsers(), isWeighted);
    // Nothing reads the last of a chain of ops that is only there for its shape.
    if (group.read.empty() || (group.read.contains(value) && (!group.pinned || needsMeans))) values.push_back(value);
  }
  return values;
}

void Scales::measure(Group& group, const Observations& observations) const {
  if (group.pinned) {
    group.range = group.pinned->span();
    return;
  }
  for (const auto& [value, matters] : group.read) {
    const auto found = observations.find(value);
    if (found == observations.end() || found->second.empty()) continue;
    const Distribution& seen = found->second;
    group.finite &= seen.isFinite();
    group.cover({matters.hold(seen.extremes().low), matters.hold(seen.extremes().high)});
    const std::vector<Distribution::Bin> bins = seen.bins();
    group.exact |= bins.empty();
    for (const auto& [middle, count] : bins) group.bins.push_back({matters.hold(middle), count});
  }
}

void Scales::joinSimilar() {
  // Where nothing tells the range of a join, it is that of what is joined.
  llvm::DenseSet<const Group*> derived;
  forEachActivation({Tie::Joined, Tie::Fused}, [&](const Activation& joined) {
    Group& to = groupOf(joined.result);
    const std::optional<Interval> from = groupOf(joined.use->get()).range;
    if (!from || (to.range && !derived.contains(&to))) return;
    derived.insert(&to);
    to.cover(*from);
  });
  forEachActivation({Tie::Joined}, [&](const Activation& joined) {
    const Group& a = groupOf(joined.use->get());
    const Group& b = groupOf(joined.result);
    if (!a.range || !b.range || !a.finite || !b.finite) return;
    const double width = a.range->hull(*b.range).width();
    const auto accepts = [&](const Group& group, Interval range) {
      return width <= range.width() * (group.pinned ? 1.001 : kMostCoarsening) || range.width() == 0;
    };
    const bool merges = a.pinned && b.pinned ? a.pinned == b.pinned : accepts(a, *a.range) && accepts(b, *b.range);
    if (merges || b.isCell) unite(joined.use->get(), joined.result);
  });
}

std::optional<Grid> Scales::gridOf(const Group& group) const {
  if (group.pinned) return group.pinned;
  std::optional<Interval> range = group.range ? group.range : recipe_.defaultRange;
  if (!range || !group.finite) return std::nullopt;
  if (group.isCell) return cellGrid(*range);
  if (recipe_.refine && !group.exact && !group.bins.empty() && choice_.type() == DType::I8)
    range = leastErrorInterval(group.bins, range->hull({}), UINT8_MAX);
  return Grid::covering(*range, choice_.type());
}

void Scales::coarsen(Value value, double leastScale) {
  std::optional<Grid>& grid = groupOf(value).pinned;
  if (grid) grid->scale = std::max(grid->scale, static_cast<float>(leastScale));
}

Grids Scales::solve(const Observations& observations) {
  for (const auto& [value, number] : numbers_)
    if (Group& group = groupOf(value); group.readers == 0) group.read[value] = kEverything;
  for (Group& group : groups_) measure(group, observations);
  joinSimilar();
  for (const auto& [value, number] : numbers_) groupOf(value).pinned = gridOf(groupOf(value));
  for (Operation* op : choice_.ops()) {
    const Rule& rule = choice_.ruleFor(op);
    if (rule.finest == 0) continue;
    for (const Activation& activation : rule.activations) {
      const Tensor constant = hub::constantOf(activation.use->get());
      const std::optional<Grid> grid = constant
                                           ? Grid::covering(extremesOf(constant).value_or(Interval()), choice_.type())
                                           : groupOf(activation.use->get()).pinned;
      if (grid) coarsen(op->getResult(0), grid->scale * rule.finest);
    }
  }
  Grids grids;
  for (const auto& [value, number] : numbers_)
    if (const std::optional<Grid>& grid = groupOf(value).pinned) grids[value] = *grid;
  return grids;
}

} // namespace tensmith::passes
