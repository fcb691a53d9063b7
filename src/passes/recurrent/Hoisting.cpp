// Takes work out of counted loops. Their bodies run at least once, so no error arises that would not have.
#include "dialects/hub/Builder.h"
#include "dialects/hub/Types.h"
#include "passes/recurrent/Loops.h"
#include "passes/recurrent/Recurrent.h"

namespace tensmith::passes {
namespace {

/// The weights of a product with one step are read again in each turn; those of a product with all steps, once.
void hoistProduct(const CountedLoop& loop, hub::DenseOp dense) {
  const auto isInvariant = [&](mlir::Value value) { return loop.isInvariant(value); };
  const std::optional<StepRead> read = loop.stepReadBy(dense.getInput());
  if (!read || !llvm::all_of(dense->getOperands().drop_front(), isInvariant)) return;
  const ShapeRef shape = hub::shapeOf(read->sequence);
  if (!hub::hasStaticShape(dense.getInput()) || !hub::hasStaticShape(dense)) return;
  if (shape[read->axis] != loop.trips() || read->axis + 1 == std::ssize(shape)) return;
  if (hub::shapeOf(dense.getInput()).back() != shape.back()) return;

  hub::Builder builder(dense);
  mlir::Operation* step = withoutReshapes(dense.getInput()).getDefiningOp();
  mlir::Operation* whole = dense->clone();
  mlir::OpBuilder(loop.op()).insert(whole);
  whole->setOperand(0, read->sequence);
  whole->getResult(0).setType(mlir::UnrankedTensorType::get(hub::elementTypeOf(dense)));
  hub::inferResultShapes(whole);

  mlir::Value index = step->getOperand(1);
  if (mlir::isa<hub::DynamicSliceOp>(step)) index = builder.sliceAxis(index, 0, read->axis, read->axis + 1);
  const mlir::Value product =
      builder.make<hub::GatherOp>(hub::elementTypeOf(dense), whole->getResult(0), index, read->axis);
  dense.replaceAllUsesWith(builder.reshape(product, hub::shapeOf(dense)));
}

} // namespace

void hoistInvariants(mlir::ModuleOp module, const Options& /*options*/) {
  for (const CountedLoop& loop : countedLoops(module)) {
    const auto isInvariant = [&](mlir::Value value) { return loop.isInvariant(value); };
    for (mlir::Operation& op : llvm::make_early_inc_range(loop.body().without_terminator()))
      if (op.getNumRegions() == 0 && mlir::isMemoryEffectFree(&op) && llvm::all_of(op.getOperands(), isInvariant))
        op.moveBefore(loop.op());
  }
}

void hoistProducts(mlir::ModuleOp module, const Options& /*options*/) {
  for (const CountedLoop& loop : countedLoops(module))
    for (const hub::DenseOp dense : llvm::to_vector(loop.body().getOps<hub::DenseOp>())) hoistProduct(loop, dense);
}

} // namespace tensmith::passes
