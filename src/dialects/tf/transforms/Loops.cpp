// Frames to loops. A loop variable goes round
//
//   Enter -> Merge -> Switch -> the body -> NextIteration -> Merge
//
// until the LoopCond turns its Switch to an Exit. Other Enters bring in values that the loop only reads.
#include "dialects/tf/transforms/Dataflow.h"
#include "support/Limits.h"

#include <deque>

namespace tensmith::tf {
namespace {

using mlir::Operation;
using mlir::Value;

struct Frame {
  Frame* parent = nullptr;
  int depth = 0;
  llvm::StringRef name;
  Ops enters;
  /// Those that run in it, from its Merges to its Exits.
  llvm::SetVector<Operation*> nodes;
};

/// Outer frames come first, beginning with the graph's own.
std::deque<Frame> findFrames(Operation* graph) {
  std::deque<Frame> frames(1);
  llvm::DenseMap<std::pair<Frame*, llvm::StringRef>, Frame*> children;
  llvm::DenseMap<Operation*, Frame*> frameOfResults;
  for (Operation& node : bodyOf(graph)) {
    if (is(&node, kSource)) continue;
    Frame* frame = is(&node, kFetch) ? &frames.front() : nullptr;
    for (Operation* producer : producersOf(&node)) {
      Frame* other = frameOfResults.lookup(producer);
      if (other == nullptr && !is(&node, kMerge) && !is(&node, kSink)) failAt(producer, "only a Merge may read it");
      if (other != nullptr && is(&node, kFetch) && other != frame)
        failAt(producer, "it is inside the loop '{}', so it has no one value to give", other->name);
      if (other != nullptr && frame != nullptr && other != frame)
        failAt(&node, "it reads from both the frame '{}' and the frame '{}'", frame->name, other->name);
      if (other != nullptr) frame = other;
    }
    if (frame == nullptr) frame = &frames.front();
    if (frame->parent == nullptr && (is(&node, kExit) || is(&node, kSink))) failAt(&node, "it is not inside a loop");
    frameOfResults[&node] = is(&node, kExit) ? frame->parent : frame;
    if (is(&node, kSink)) frame->nodes.insert(node.getOperand(0).getDefiningOp());
    if (!is(&node, kEnter)) {
      frame->nodes.insert(&node);
      continue;
    }
    const llvm::StringRef name = node.getAttrOfType<mlir::StringAttr>("frame_name");
    Frame*& child = children[{frame, name}];
    if (child == nullptr) child = &frames.emplace_back(Frame{frame, frame->depth + 1, name});
    if (child->depth > kMaxCallDepth) failAt(&node, "loops nest deeper than the limit of {}", kMaxCallDepth);
    child->enters.push_back(&node);
    frameOfResults[&node] = child;
  }
  return frames;
}

Value throughIdentities(Value value) {
  while (const Value input = identityInput(value)) value = input;
  return value;
}

/// Gives the uses of a node's control output to `control`; drops them if that is null.
void redirectControl(Operation* node, Value control = {}) {
  if (control) return controlOf(node).replaceAllUsesWith(control);
  while (!controlOf(node).use_empty()) {
    mlir::OpOperand& use = *controlOf(node).use_begin();
    use.getOwner()->eraseOperand(use.getOperandNumber());
  }
}

class LoopBuilder {
public:
  explicit LoopBuilder(Frame& frame) : frame_(frame), builder_(frame.enters.front()) {}

  void build() {
    classify();
    const auto [conditionEffects, bodyEffects] = splitEffects();
    Operation* island = createLoop();
    bypassSteering(island);
    Values next;
    for (const Variable& variable : variables_) next.push_back(variable.sink->getOperand(1));
    Operation* loop = wrappedBy(island);
    fill(loop->getRegion(0), condition_->getOperand(0), conditionEffects);
    fill(loop->getRegion(1), next, bodyEffects);
    loop->setAttr("is_stateless", builder_.getBoolAttr(!hasEffects(loop)));

    const auto old = llvm::concat<Operation* const>(frame_.nodes, frame_.enters);
    for (Operation* node : old) node->dropAllReferences();
    for (Operation* node : old)
      if (!node->use_empty()) failAt(node, "its loop '{}' depends on its own result", frame_.name);
    for (Operation* node : old) node->erase();
    frame_.parent->nodes.insert(island);
  }

private:
  struct Variable {
    Operation *enter, *merge, *sink;
  };

  void classify() {
    for (Operation* node : frame_.nodes) {
      if (is(node, kLoopCond) && condition_ != nullptr) failAt(node, "the loop '{}' has another LoopCond", frame_.name);
      if (is(node, kLoopCond)) condition_ = node;
      if (is(node, kMerge)) noteMerge(node);
      if (is(node, kSwitch) && is(throughIdentities(node->getOperand(1)).getDefiningOp(), kLoopCond))
        switches_.insert(node);
      if (is(node, kExit)) exits_.push_back(node);
    }
    if (condition_ == nullptr) failAt(frame_.enters.front(), "its frame '{}' has no LoopCond", frame_.name);
  }

  void noteMerge(Operation* merge) {
    Values inputs = dataIn(merge->getOperands());
    const auto isBackEdge = [](Value input) { return is(input.getDefiningOp(), kSource); };
    if (llvm::none_of(inputs, isBackEdge)) return;
    if (isBackEdge(inputs.front())) std::swap(inputs.front(), inputs.back());
    Operation* enter = throughIdentities(inputs.front()).getDefiningOp();
    if (inputs.size() != 2 || !is(enter, kEnter) || !merge->getResult(1).use_empty() ||
        !frame_.nodes.contains(inputs.back().getDefiningOp()))
      failAt(merge, "as a loop variable, it must only join one Enter and one NextIteration of its frame");
    variables_.push_back({enter, merge, sinkOf(inputs.back().getDefiningOp())});
  }

  /// What follows a Switch runs in the body; the rest runs whenever the condition does.
  std::pair<Ops, Ops> splitEffects() const {
    llvm::DenseSet<Operation*> inBody(switches_.begin(), switches_.end());
    std::pair<Ops, Ops> effects;
    for (Operation* node :
         withAncestors(frame_.nodes.getArrayRef(), [&](Operation* op) { return frame_.nodes.contains(op); })) {
      if (llvm::any_of(producersOf(node), [&](Operation* op) { return inBody.contains(op); })) inBody.insert(node);
      if (nodeHasEffects(node)) (inBody.contains(node) ? effects.second : effects.first).push_back(node);
    }
    if (inBody.contains(condition_)) failAt(condition_, "it depends on the body of its own loop");
    return effects;
  }

  Operation* createLoop() {
    Values initial;
    llvm::SmallVector<mlir::Type> types;
    for (const Variable& variable : variables_) {
      initial.push_back(variable.enter->getOperand(0));
      types.push_back(variable.merge->getResult(0).getType());
    }
    llvm::SmallSetVector<Value, 4> controls;
    for (Operation* enter : frame_.enters) controls.insert_range(enter->getOperands().drop_front());
    mlir::NamedAttrList attributes;
    attributes.set("shape_invariant", builder_.getUnitAttr());
    if (const mlir::Attribute iterations = frame_.enters.front()->getAttr("parallel_iterations"))
      attributes.set("parallel_iterations", iterations);
    const mlir::Location location = hub::nodeLocation(builder_.getContext(), frame_.name, "While");
    return wrapInIsland(builder_, create(builder_, location, "WhileRegion", initial, types, attributes, 2),
                        controls.getArrayRef());
  }

  /// Afterwards the nodes inside read only each other, the Merges of variables, and values from outside the frame.
  void bypassSteering(Operation* island) {
    for (Operation* enter : frame_.enters) {
      enter->getResult(0).replaceAllUsesWith(enter->getOperand(0));
      redirectControl(enter);
    }
    for (Operation* exit : exits_) {
      exit->getResult(0).replaceAllUsesWith(finalValue(exit, island));
      redirectControl(exit, controlOf(island));
    }
    for (Operation* steering : switches_) {
      steering->getResult(1).replaceAllUsesWith(steering->getOperand(0));
      redirectControl(steering);
    }
    for (const Variable& variable : variables_) redirectControl(variable.merge);
    condition_->getResult(0).replaceAllUsesWith(condition_->getOperand(0));
    redirectControl(condition_);
  }

  Value finalValue(Operation* exit, Operation* island) const {
    const Value leaving = throughIdentities(exit->getOperand(0));
    Operation* steering = leaving.getDefiningOp();
    if (switches_.contains(steering) && leaving == steering->getResult(0)) {
      Value value = steering->getOperand(0);
      while (frame_.nodes.contains(value.getDefiningOp()) && identityInput(value)) value = identityInput(value);
      if (!frame_.nodes.contains(value.getDefiningOp())) return value;
      for (const auto [index, variable] : llvm::enumerate(variables_))
        if (value == variable.merge->getResult(0)) return island->getResult(index);
    }
    failAt(exit, "it must take a loop variable from the false side of the loop's Switch");
  }

  /// Makes the region a graph of what `results` need, and of `effects`.
  void fill(mlir::Region& region, mlir::ValueRange results, const Ops& effects) {
    const mlir::Location location = region.getLoc();
    mlir::Block* block = builder_.createBlock(&region);
    mlir::IRMapping mapping;
    for (const Variable& variable : variables_)
      mapping.map(variable.merge->getResult(0),
                  block->addArgument(variable.merge->getResult(0).getType(), variable.merge->getLoc()));
    const auto isInner = [&](Operation* node) {
      return frame_.nodes.contains(node) && !(is(node, kMerge) && mapping.contains(node->getResult(0)));
    };
    Ops roots = effects;
    for (const Value result : results)
      if (isInner(result.getDefiningOp())) roots.push_back(result.getDefiningOp());
    const Ops nodes = withAncestors(roots, isInner);

    llvm::SmallVector<mlir::Type> types(results.getTypes());
    if (region.getRegionNumber() == 0) types = {mlir::RankedTensorType::get({}, plainElementOf(types.front()))};
    Operation* graph = createStructural(builder_, location, kGraph, {}, types, true);
    create(builder_, location, "Yield", graph->getResults(), {});
    builder_.setInsertionPointToEnd(&bodyOf(graph));
    for (Operation* node : nodes) {
      if (switches_.contains(node) || is(node, kSource)) failAt(node, "only an Exit may read its false side");
      // The body computes again what it shares with the condition.
      if (nodeHasEffects(node) && !placed_.insert(node).second)
        failAt(node, "it has effects, and both the condition and the body of its loop need it");
      builder_.clone(*node, mapping);
    }
    createStructural(builder_, location, kFetch,
                     llvm::map_to_vector(results, [&](Value value) { return mapping.lookupOrDefault(value); }));
  }

  Frame& frame_;
  mlir::OpBuilder builder_;
  Operation* condition_ = nullptr;
  llvm::SmallVector<Variable> variables_;
  llvm::SetVector<Operation*> switches_;
  Ops exits_;
  llvm::DenseSet<Operation*> placed_;
};

} // namespace

void structureLoops(Operation* graph) {
  mlir::Block& body = bodyOf(graph);
  if (llvm::none_of(body, [](Operation& node) { return is(&node, kEnter) || is(&node, kExit) || is(&node, kSource); }))
    return;
  std::deque<Frame> frames = findFrames(graph);
  for (Frame& frame : llvm::reverse(llvm::drop_begin(frames))) LoopBuilder(frame).build();
  // A loop must follow all its Enters, and precede the readers of all its Exits.
  const Ops nodes(llvm::make_pointer_range(body.without_terminator()));
  for (Operation* node : withAncestors(nodes, [](Operation*) { return true; })) node->moveBefore(&body.back());
}

} // namespace tensmith::tf
