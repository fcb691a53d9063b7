// Switch and Merge to conditionals.
//
// A scope is a block in which some choices are known to hold. It takes the nodes whose guards those imply. The others
// wait until a Merge or an effect needs them; then a conditional on one more selector opens a scope for each branch.
#include "dialects/tf/transforms/Guards.h"
#include "support/Limits.h"

#include <llvm/ADT/EquivalenceClasses.h>

#include <queue>

namespace tensmith::tf {
namespace {

using mlir::Operation;
using mlir::Value;

/// A node that several conditionals need is copied into each. This bounds the copies, as a multiple of all nodes.
constexpr int64_t kMostCopies = 4 * kMaxCallDepth;

struct Conversion {
  Guards guards;
  int64_t budget;
  /// Scopes share it: a branch maps its own nodes anew before it reads them.
  mlir::IRMapping mapping;
};

class Scope {
public:
  /// `nodes` are in topological order.
  Scope(Conversion& conversion, Guard known, llvm::ArrayRef<Operation*> nodes, mlir::OpBuilder& builder)
      : conversion_(conversion), guards_(conversion.guards), known_(std::move(known)), builder_(builder) {
    for (Operation* node : nodes)
      if (isPossible(guards_.of(node)) && positions_.try_emplace(node, nodes_.size()).second) nodes_.push_back(node);
    conversion.budget -= std::ssize(nodes_);
    if (conversion.budget < 0) failAt(nodes.front(), "the graph's conditionals share too many nodes to be told apart");
    link();
  }

  /// Merges wait as long as anything else can go on, so that those of one tf.cond end in one conditional.
  void emit() {
    while (!ready_.empty() || !merges_.empty()) {
      if (ready_.empty()) {
        emitMerges();
        continue;
      }
      Operation* node = nodes_[ready_.top()];
      ready_.pop();
      if (isOpenMerge(node)) {
        merges_.push_back(node);
        --unreadyMerges_[regions_.getLeaderValue(node)];
        continue;
      }
      if (runsHere(node))
        emitNode(node);
      else if (nodeHasEffects(node))
        effects_.insert(node);
      release(node);
    }
    emitEffects(Ops(effects_.getArrayRef()));
  }

private:
  bool isPossible(const Guard& guard) const { return !(guard | known_).isImpossible(); }
  bool runsHere(Operation* node) const { return known_.implies(guards_.of(node)); }
  bool isElsewhere(Operation* node) const { return positions_.contains(node) && !runsHere(node); }

  /// The first input of a Merge that is sure to be alive.
  std::optional<int> sureInput(Operation* merge) const {
    for (const auto [index, input] : llvm::enumerate(dataIn(merge->getOperands())))
      if (known_.implies(guards_.of(input))) return static_cast<int>(index);
    return std::nullopt;
  }
  bool isOpenMerge(Operation* node) const { return is(node, kMerge) && runsHere(node) && !sureInput(node); }

  void link() {
    readers_.resize(nodes_.size());
    missing_.resize(nodes_.size());
    for (const auto [position, node] : llvm::enumerate(nodes_)) {
      const bool isConditional = !runsHere(node) || isOpenMerge(node);
      if (isConditional) regions_.insert(node);
      for (Operation* producer : producersOf(node)) {
        if (!positions_.contains(producer)) continue;
        readers_[positions_[producer]].push_back(position);
        ++missing_[position];
        if (isConditional && !runsHere(producer)) regions_.unionSets(producer, node);
      }
      if (missing_[position] == 0) ready_.push(position);
    }
    for (Operation* node : nodes_)
      if (isOpenMerge(node)) ++unreadyMerges_[regions_.getLeaderValue(node)];
  }

  void release(Operation* node) {
    for (const size_t reader : readers_[positions_[node]])
      if (--missing_[reader] == 0) ready_.push(reader);
  }

  void emitNode(Operation* node) {
    // A Merge or a ControlTrigger waits for dead nodes too.
    if (is(node, kMerge) || is(node, kControlTrigger)) emitEffects(neededBy(node));
    mlir::IRMapping& mapping = conversion_.mapping;
    // The pivot of a branch or a loop has no more to do.
    if (opName(wrappedBy(node)) == "Identity" && node->getResult(0).use_empty()) return;
    if (is(node, kIsland)) {
      for (Operation& op : bodyOf(node).without_terminator()) builder_.clone(op, mapping);
      for (const auto [result, yielded] : llvm::zip(node->getResults(), bodyOf(node).back().getOperands()))
        mapping.map(result, mapping.lookupOrDefault(yielded));
    } else if (is(node, kMerge)) {
      const int32_t index = *sureInput(node);
      mapping.map(node->getResult(0), mapping.lookupOrDefault(node->getOperand(index)));
      if (!node->getResult(1).use_empty())
        mapping.map(node->getResult(1), createConstant(builder_, node->getLoc(), Tensor::of<int32_t>({}, index)));
    } else {
      for (const Value result : dataIn(node->getResults()))
        mapping.map(result, mapping.lookupOrDefault(node->getOperand(0)));
    }
  }

  /// The first selector that is still open for a node of another scope, or for every input that a Merge may take.
  int selectorFor(Operation* node) const {
    llvm::SmallVector<Guard> cases;
    if (!runsHere(node))
      cases.push_back(guards_.of(node));
    else
      for (const Value input : dataIn(node->getOperands()))
        if (isPossible(guards_.of(input))) cases.push_back(guards_.of(input));
    if (cases.empty()) failAt(node, "for some values of its predicates, none of its inputs is computed");
    for (const Choice& choice : cases.front().choices())
      if (!known_.decides(choice.selector) &&
          llvm::all_of(cases, [&](const Guard& guard) { return guard.decides(choice.selector); }))
        return choice.selector;
    failAt(node, "its inputs are not the branches of one condition");
  }

  /// The roots, and what they need that this scope does not compute, in topological order.
  Ops neededBy(llvm::ArrayRef<Operation*> roots) const {
    return withAncestors(roots, [&](Operation* node) { return isElsewhere(node); });
  }

  void emitMerges() {
    const auto regionOf = [&](Operation* node) { return regions_.getLeaderValue(node); };
    const auto isComplete = [&](Operation* merge) { return unreadyMerges_.lookup(regionOf(merge)) == 0; };
    // None is complete if, as in a gradient, one conditional reads the inner values of an earlier one.
    const auto* complete = llvm::find_if(merges_, isComplete);
    Operation* first = complete == merges_.end() ? merges_.front() : *complete;
    const int selector = selectorFor(first);
    Ops chosen, others;
    llvm::DenseSet<Operation*> regions;
    for (Operation* merge : merges_) {
      const bool joins = (isComplete(merge) || regionOf(merge) == regionOf(first)) && selectorFor(merge) == selector;
      (joins ? chosen : others).push_back(merge);
      if (joins) regions.insert(regionOf(merge));
    }
    merges_ = others;
    const auto belongs = [&](Operation* node) {
      return regions.contains(regionOf(node)) && selectorFor(node) == selector;
    };
    emitConditional(selector, chosen, llvm::filter_to_vector(effects_, belongs));
    for (Operation* merge : chosen) release(merge);
  }

  /// Those of `nodes` that are effects still waiting.
  void emitEffects(const Ops& nodes) {
    for (Operation* node : nodes) {
      if (!effects_.contains(node)) continue;
      const int selector = selectorFor(node);
      const auto belongs = [&](Operation* other) { return effects_.contains(other) && selectorFor(other) == selector; };
      emitConditional(selector, {}, llvm::filter_to_vector(nodes, belongs));
    }
  }

  /// The nodes of a conditional. An effect that an earlier one has had is not repeated.
  Ops takeNodes(const Ops& merges, Ops roots) {
    roots.append(merges);
    Ops nodes = withAncestors(roots, [&](Operation* node) { return isElsewhere(node) && !spent_.contains(node); });
    llvm::sort(nodes, [&](Operation* a, Operation* b) { return positions_[a] < positions_[b]; });
    for (Operation* node : nodes)
      for (const Value input : inputsOf(node))
        if (!isControl(input) && spent_.contains(input.getDefiningOp()))
          failAt(input.getDefiningOp(), "it has effects, and two separate conditionals need its value");
    for (Operation* node : nodes)
      if (nodeHasEffects(node)) spent_.insert(node);
    effects_.remove_if([&](Operation* node) { return spent_.contains(node); });
    return nodes;
  }

  void emitConditional(int number, const Ops& merges, const Ops& effects) {
    const Selector& selector = guards_.selector(number);
    const Ops nodes = takeNodes(merges, effects);
    Values results;
    for (Operation* merge : merges)
      llvm::append_range(results, merge->getResults().take_front(merge->getResult(1).use_empty() ? 1 : 2));
    mlir::IRMapping& mapping = conversion_.mapping;
    const mlir::Location location = nodes.back()->getLoc();
    Value choice = mapping.lookupOrDefault(selector.value);
    choice = castTo(builder_, choice, mlir::RankedTensorType::get({}, plainElementOf(choice.getType())));
    Operation* op = create(builder_, location, selector.isPredicate ? "IfRegion" : "CaseRegion", choice,
                           mlir::ValueRange(results).getTypes(), {}, selector.branches);
    for (int branch = 0; branch < selector.branches; ++branch) {
      // A Switch's false side is its first output, but the second region of a tf.IfRegion.
      mlir::OpBuilder inner(op->getContext());
      inner.createBlock(&op->getRegion(selector.isPredicate ? 1 - branch : branch));
      Scope(conversion_, known_.with({number, branch}), nodes, inner).emit();
      create(inner, location, "Yield", llvm::map_to_vector(results, [&](Value value) { return mapping.lookup(value); }),
             {});
    }
    op->setAttr("is_stateless", builder_.getBoolAttr(!hasEffects(op)));
    mapping.map(results, op->getResults());
  }

  Conversion& conversion_;
  const Guards& guards_;
  Guard known_;
  mlir::OpBuilder& builder_;

  Ops nodes_;
  llvm::DenseMap<Operation*, size_t> positions_;
  std::vector<llvm::SmallVector<size_t, 2>> readers_;
  /// For each node, how many of its producers have not had their turn.
  std::vector<int> missing_;
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready_;

  /// The connected parts of what inner scopes compute, with the Merges that end them.
  llvm::EquivalenceClasses<Operation*> regions_;
  llvm::DenseMap<Operation*, int> unreadyMerges_;
  Ops merges_;
  /// The effects of inner scopes that wait for a conditional, and those that have had one.
  llvm::SetVector<Operation*> effects_;
  llvm::DenseSet<Operation*> spent_;
};

/// TensorFlow ends a run in which a fetched tensor is dead.
void assertChoice(mlir::OpBuilder& builder, mlir::Location location, const Selector& selector, Value value,
                  int branch) {
  Value wanted = createConstant(
      builder, location, selector.isPredicate ? Tensor::of<bool>({}, branch != 0) : Tensor::of<int32_t>({}, branch));
  const Value holds =
      create(builder, location, "Equal", {value, wanted}, mlir::UnrankedTensorType::get(builder.getI1Type()))
          ->getResult(0);
  const std::string message = "a result lies in a branch that was not taken";
  create(builder, location, "Assert", {holds, createConstant(builder, location, Tensor::of<std::string>({}, message))},
         {});
}

} // namespace

void structureBranches(Operation* graph) {
  const Ops nodes(llvm::make_pointer_range(bodyOf(graph).without_terminator()));
  Conversion conversion{Guards(graph), kMostCopies * std::ssize(nodes)};
  const Values fetched = dataIn(bodyOf(graph).back().getOperands());
  Guard assumed;
  for (const Value value : fetched) {
    assumed = assumed | conversion.guards.of(value);
    if (assumed.isImpossible())
      failAt(value.getDefiningOp(), "its branch is never taken, or never together with those of the other results");
  }
  mlir::OpBuilder builder(graph);
  Scope(conversion, assumed, nodes, builder).emit();
  for (const Choice& choice : assumed.choices()) {
    const Selector& selector = conversion.guards.selector(choice.selector);
    assertChoice(builder, selector.value.getLoc(), selector, conversion.mapping.lookupOrDefault(selector.value),
                 choice.branch);
  }
  for (auto [result, value] : llvm::zip(graph->getResults(), fetched))
    result.replaceAllUsesWith(castTo(builder, conversion.mapping.lookupOrDefault(value), result.getType()));
  graph->erase();
}

} // namespace tensmith::tf
