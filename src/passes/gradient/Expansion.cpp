#include "passes/gradient/Expansion.h"

#include "import/Layout.h"
#include "passes/Rewrite.h"
#include "passes/gradient/Gradient.h"
#include "passes/gradient/Sweep.h"
#include "passes/recurrent/Recurrent.h"

namespace tensmith::passes::gradient {
namespace {

using mlir::Operation;
using mlir::Value;

std::vector<Operation*> opsBefore(Operation* last) {
  std::vector<Operation*> ops;
  for (Operation* op = &last->getBlock()->front(); op != last; op = op->getNextNode()) ops.push_back(op);
  return ops;
}

Activity activityBefore(hub::OpaqueOp request) {
  Activity activity;
  for (const Value x : request.getInputs().take_front(request.getNumResults())) activity.add(x);
  for (Operation* op : opsBefore(request)) activity.follow(op);
  return activity;
}

/// Weights that a loop only hands on must not be taped in every turn.
void readUnchangedFromOutside(hub::WhileOp loop) {
  hub::Builder builder(loop);
  for (auto [index, initial] : llvm::enumerate(loop.getInitial()))
    if (isCarriedUnchanged(loop, index))
      forward(builder,
              {loop.getCondition().getArgument(index), loop.getBody().getArgument(index), loop.getResult(index)},
              {initial, initial, initial});
}

/// Replaces the ops that vary and that are differentiated by way of their parts. Returns whether there were any.
bool takeApart(hub::OpaqueOp request) {
  const Activity activity = activityBefore(request);
  std::vector<Operation*> wholes;
  for (Operation* outer : opsBefore(request))
    outer->walk([&](Operation* op) {
      auto composite = mlir::dyn_cast<hub::CompositeOp>(op);
      if ((composite ? !hasOwnRule(composite) && !stopsGradient(op) : isRecurrent(op)) && !hub::hasQuantizedTypes(op) &&
          llvm::any_of(op->getResults(), [&](Value result) { return activity.varies(result); }))
        wholes.push_back(op);
    });
  for (Operation* op : wholes)
    if (auto composite = mlir::dyn_cast<hub::CompositeOp>(op))
      replaceByRegion(op, composite.getDecomposition(), composite.getInputs());
    else
      lowerRecurrentLayer(op);
  return !wholes.empty();
}

} // namespace

Values gradientsFor(hub::OpaqueOp request) {
  for (bool found = true; found;) found = takeApart(request);
  for (Operation* op : opsBefore(request))
    for (const hub::WhileOp loop : opsIn<hub::WhileOp>(op)) readUnchangedFromOutside(loop);
  const Values xs = request.getInputs().take_front(request.getNumResults());
  const Values pairs = request.getInputs().drop_front(xs.size());
  const std::vector<Operation*> ops = opsBefore(request);
  Sweep sweep(hub::Builder(request), activityBefore(request));
  for (size_t y = 0; y < pairs.size() / 2; ++y) sweep.add(pairs[y], [&] { return pairs[pairs.size() / 2 + y]; });
  sweep.runBackward(ops);
  return llvm::map_to_vector(xs, [&](Value x) { return sweep.adjointOf(x); });
}

void removeWatches(mlir::ModuleOp module) {
  for (hub::CompositeOp op : opsIn<hub::CompositeOp>(module))
    if (op.getSourceOp() == import::kWatch) replaceByRegion(op, op.getDecomposition(), op.getInputs());
}

} // namespace tensmith::passes::gradient

namespace tensmith::passes {

void expandGradients(mlir::ModuleOp module) {
  // An inner request is part of the function that an outer one differentiates, and comes before it.
  const auto requests = llvm::filter_to_vector(opsIn<hub::OpaqueOp>(module),
                                               [](hub::OpaqueOp op) { return op.getSourceOp() == import::kGradients; });
  for (hub::OpaqueOp request : requests) {
    import::Builder builder(request);
    const Values gradients = hub::atNode(request, [&] { return gradient::gradientsFor(request); });
    for (auto [result, x, found] : llvm::zip(request.getResults(), request.getInputs(), gradients))
      result.replaceAllUsesWith(found ? found : import::broadcastLike(builder, builder.scalarLike(x, 0), x));
    request.erase();
  }
  if (requests.empty()) return;
  gradient::removeWatches(module);
  // A gradient may know more of its shape than its request did.
  updateEntries(module);
}

} // namespace tensmith::passes
