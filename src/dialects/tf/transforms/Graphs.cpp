// Between graphs of islands and plain functions, and the pruning of graphs.
#include "dialects/tf/Transforms.h"
#include "dialects/tf/transforms/Dataflow.h"

namespace tensmith::tf {
namespace {

using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;

llvm::SmallVector<FuncOp> functionsIn(Operation* root) {
  return llvm::map_to_vector(opsNamed(root, FuncOp::getOperationName()), llvm::CastTo<FuncOp>);
}

void prune(Operation* graph, llvm::ArrayRef<std::string> kept) {
  mlir::Block& body = bodyOf(graph);
  Ops work{&body.back()};
  for (Operation& node : body)
    if (Operation* op = wrappedBy(&node); op != nullptr && llvm::is_contained(kept, op->getName().getStringRef()))
      work.push_back(&node);
  llvm::DenseSet<Operation*> needed;
  while (!work.empty()) {
    Operation* node = work.pop_back_val();
    if (!needed.insert(node).second) continue;
    work.append(producersOf(node));
    if (is(node, kSource)) work.push_back(sinkOf(node));
  }
  for (Operation& node : llvm::make_early_inc_range(llvm::reverse(body)))
    if (!needed.contains(&node)) node.erase();
}

void wrapBody(FuncOp function) {
  mlir::Block& body = function.front();
  Operation* end = body.getTerminator();
  const mlir::Location location = function.getLoc();
  mlir::OpBuilder builder(end);
  llvm::SmallVector<mlir::Type> types(end->getOperandTypes());
  Operation* graph = createStructural(builder, location, kGraph, {}, types, true);
  types.push_back(ControlType::get(builder.getContext()));
  builder.setInsertionPointToEnd(&bodyOf(graph));
  Operation* island = createStructural(builder, location, kIsland, {}, types, true);
  bodyOf(island).getOperations().splice(bodyOf(island).end(), body.getOperations(), body.begin(), graph->getIterator());
  // Without data to fetch, only the control keeps the island alive.
  createStructural(builder, location, kFetch, island->getResults().drop_back(types.size() == 1 ? 0 : 1));
  builder.setInsertionPointToEnd(&bodyOf(island));
  createStructural(builder, location, kYield, end->getOperands());
  end->setOperands(graph->getResults());
}

/// Replaces each use of a control by all of `controls`.
void replaceControl(Value old, llvm::ArrayRef<Value> controls) {
  while (!old.use_empty()) {
    mlir::OpOperand& use = *old.use_begin();
    use.getOwner()->setOperands(use.getOperandNumber(), 1, controls);
  }
}

void breakUp(Operation* island) {
  mlir::Block& body = bodyOf(island);
  mlir::OpBuilder builder(island);
  // What passes straight through still has to wait for the controls.
  mlir::OpBuilder inside(&body.back());
  for (mlir::OpOperand& yielded : body.back().getOpOperands())
    if (island->getNumOperands() != 0 && yielded.get().getParentBlock() != &body)
      yielded.set(create(inside, island->getLoc(), "Identity", yielded.get(), yielded.get().getType())->getResult(0));

  llvm::SetVector<Operation*> pieces;
  llvm::DenseSet<Operation*> followed;
  Operation* lastEffect = nullptr;
  for (Operation& op : llvm::make_early_inc_range(body.without_terminator())) {
    llvm::SmallSetVector<Operation*, 4> earlier;
    for (const Value input : inputsOf(&op))
      if (pieces.contains(input.getDefiningOp())) earlier.insert(input.getDefiningOp());
    const bool isEffect = hasEffects(&op);
    Values controls;
    if (isEffect && lastEffect != nullptr && earlier.insert(lastEffect)) controls.push_back(controlOf(lastEffect));
    if (earlier.empty()) controls = island->getOperands();
    followed.insert_range(earlier);
    pieces.insert(wrapInIsland(builder, &op, controls));
    if (isEffect) lastEffect = pieces.back();
  }
  Values ends;
  for (Operation* piece : pieces)
    if (!followed.contains(piece)) ends.push_back(controlOf(piece));
  Operation* fetch = &island->getBlock()->back();
  if (lastEffect != nullptr && !llvm::is_contained(fetch->getOperands(), controlOf(island)))
    fetch->insertOperands(fetch->getNumOperands(), controlOf(lastEffect));
  replaceControl(controlOf(island), pieces.empty() ? Values(island->getOperands()) : ends);
  for (auto [result, yielded] : llvm::zip(island->getResults(), body.back().getOperands()))
    result.replaceAllUsesWith(yielded);
  island->erase();
}

} // namespace

void pruneGraphs(Operation* root, llvm::ArrayRef<std::string> kept) {
  for (FuncOp function : functionsIn(root))
    if (!isUncut(function))
      for (Operation* graph : opsNamed(function, kGraph)) prune(graph, kept);
}

void executorToFunctional(Operation* root) {
  for (Operation* graph : opsNamed(root, kGraph)) structureLoops(graph);
  for (Operation* graph : opsNamed(root, kGraph)) structureBranches(graph);
}

void functionalToExecutor(Operation* root) {
  for (FuncOp function : functionsIn(root)) {
    if (!function.getBody().hasOneBlock() || graphOf(function) != nullptr) continue;
    // Ops may stand beside a graph.
    executorToFunctional(function);
    wrapBody(function);
  }
}

void breakUpIslands(Operation* root) {
  for (Operation* island : opsNamed(root, kIsland))
    if (wrappedBy(island) == nullptr) breakUp(island);
}

} // namespace tensmith::tf
