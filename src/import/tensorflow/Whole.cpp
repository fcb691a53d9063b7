#include "import/tensorflow/Whole.h"

#include "dialects/hub/RoutineOps.h"
#include "dialects/tf/Dialect.h"
#include "import/Sizes.h"

namespace tensmith::import::flow {
namespace {

/// Exporters know the transforms and the suppression of boxes, and taps fold.
bool isPartOf(llvm::StringRef kind, mlir::Operation& op) {
  auto call = mlir::dyn_cast<hub::RoutineOp>(op);
  if (!call) return false;
  const llvm::StringRef name = call.getRoutine();
  return name != kind && !name.ends_with("Fourier") && !name.ends_with("Taps") && name != "NonMaxSuppressionV5";
}

} // namespace

void importWhole(Node& node, llvm::function_ref<void()> import) {
  mlir::Block* block = node.ir.getBlock();
  const mlir::Block::iterator end = node.ir.getInsertionPoint();
  mlir::Operation* before = end == block->begin() ? nullptr : &*std::prev(end);
  import();
  const auto built = llvm::make_range(before == nullptr ? block->begin() : std::next(before->getIterator()), end);
  if (llvm::none_of(built, [&](mlir::Operation& op) { return isPartOf(node.kind(), op); })) return;
  // Later ops may need the values of one that is known now.
  const auto isKnown = [](mlir::Value input) { return static_cast<bool>(evaluateKnown(input)); };
  if (tf::hasEffects(node.source()) || llvm::all_of(node.inputs(), isKnown)) return;
  const auto parts = llvm::to_vector(llvm::make_pointer_range(built));
  node.setResults(node.composite(node.kind(), node.options(), node.inputs(), [&](mlir::ValueRange arguments) {
    for (mlir::Operation* part : parts) {
      part->moveBefore(node.ir.getBlock(), node.ir.getInsertionPoint());
      for (const auto [input, argument] : llvm::zip(node.inputs(), arguments)) part->replaceUsesOfWith(input, argument);
    }
    return node.results();
  }));
}

} // namespace tensmith::import::flow
