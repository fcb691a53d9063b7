// The ops that index by run-time values.
#include "reference/Elements.h"
#include "reference/Evaluator.h"
#include "reference/InPlace.h"
#include "reference/Strided.h"

namespace tensmith::reference {
namespace {

int64_t checkedIndex(int64_t index, const Tensor& tensor, int64_t axis) {
  if (index < 0 || index >= tensor.shape()[axis])
    fail("the index {} is out of range for axis {} of size {}", index, axis, tensor.shape()[axis]);
  return index;
}

Tensor dynamicSlice(hub::DynamicSliceOp op, const Evaluation& evaluation) {
  Strided view(evaluation[op.getInput()]);
  const Tensor start = evaluation[op.getStart()];
  for (int64_t axis = 0; axis < start.count(); ++axis) view.select(axis, start.integerAt(axis));
  return readBlock(view, evaluation.shapes[0]);
}

void overwriteSlice(const Tensor& into, const Tensor& update, const Tensor& start) {
  Strided view(into);
  for (int64_t axis = 0; axis < start.count(); ++axis)
    view.select(axis, std::clamp<int64_t>(start.integerAt(axis), 0, into.shape()[axis] - update.shape()[axis]));
  copyBlock(Strided(update), view, update.shape());
}

Tensor gather(hub::GatherOp op, const Evaluation& evaluation) {
  const Tensor input = evaluation[op.getInput()];
  const Tensor indices = evaluation[op.getIndices()];
  const int64_t axis = op.getAxis();
  const int64_t batchAxes = op.getBatchDims();
  const int64_t batches = elementCount(input.shape().take_front(batchAxes));
  const int64_t outer = elementCount(input.shape().slice(batchAxes, axis - batchAxes));
  const int64_t inner = elementCount(input.shape().drop_front(axis + 1));
  const int64_t picks = elementCount(indices.shape().drop_front(batchAxes));
  Tensor result = evaluation.newResult();
  for (int64_t line = 0; line < batches * outer; ++line)
    for (int64_t pick = 0; pick < picks; ++pick) {
      const int64_t index = checkedIndex(indices.integerAt(line / outer * picks + pick), input, axis);
      copyRun(input, (line * input.shape()[axis] + index) * inner, result, (line * picks + pick) * inner, inner);
    }
  return result;
}

/// The runs of elements that rows of coordinates address.
struct Runs {
  Runs(const Tensor& tensor, const Tensor& indices) {
    const int64_t depth = indices.shape().back();
    const Shape strides = denseStrides(tensor.shape());
    length = elementCount(tensor.shape().drop_front(depth));
    offsets.resize(elementCount(indices.shape().drop_back()));
    for (int64_t i = 0; i < indices.count(); ++i)
      offsets[i / depth] += checkedIndex(indices.integerAt(i), tensor, i % depth) * strides[i % depth];
  }

  int64_t length;
  std::vector<int64_t> offsets;
};

Tensor gatherNd(hub::GatherNdOp op, const Evaluation& evaluation) {
  const Tensor input = evaluation[op.getInput()];
  const Runs runs(input, evaluation[op.getIndices()]);
  Tensor result = evaluation.newResult();
  for (int64_t i = 0; i < std::ssize(runs.offsets); ++i)
    copyRun(input, runs.offsets[i], result, i * runs.length, runs.length);
  return result;
}

void scatterInto(const Tensor& into, const Tensor& indices, const Tensor& updates, std::optional<hub::Reduce> kind) {
  const Runs runs(into, indices);
  if (!kind) {
    for (int64_t i = 0; i < std::ssize(runs.offsets); ++i)
      copyRun(updates, i * runs.length, into, runs.offsets[i], runs.length);
    return;
  }
  // The runs that are touched are combined side by side in the wide type, and rounded once.
  llvm::MapVector<int64_t, int64_t> places;
  for (const int64_t offset : runs.offsets) places.insert({offset, std::ssize(places) * runs.length});
  Tensor touched(into.type(), {std::ssize(places), runs.length});
  for (const auto [offset, place] : places) copyRun(into, offset, touched, place, runs.length);
  touched = visitWide(into.type(), [&]<class T>() {
    const Tensor result = convert(touched, dtypeFor<T>());
    const Tensor wide = convert(updates, dtypeFor<T>());
    const T* update = wide.values<T>().data();
    for (const int64_t offset : runs.offsets)
      for (T& x : result.values<T>().slice(places[offset], runs.length)) x = combine(*kind, x, *update++);
    return convert(result, into.type());
  });
  for (const auto [offset, place] : places) copyRun(touched, place, into, offset, runs.length);
}

template <class Op>
Tensor updateCopy(Op op, const Evaluation& evaluation) {
  Tensors operands(evaluation.operands.begin(), evaluation.operands.end());
  operands[0] = operands[0].clone();
  return overwrite(op, operands);
}

/// Whether nothing but `last` needs the value from the moment that `last` runs.
bool endsAt(mlir::Value value, mlir::OpOperand& last) {
  return llvm::all_of(value.getUses(), [&](mlir::OpOperand& use) {
    mlir::Operation* user = use.getOwner();
    return &use == &last || mlir::isa<hub::ShapeOfOp>(user) ||
           (mlir::isa<hub::DynamicSliceOp, hub::GatherOp, hub::GatherNdOp>(user) &&
            last.getOwner()->getBlock()->findAncestorOpInBlock(*user)->isBeforeInBlock(last.getOwner()));
  });
}

} // namespace

llvm::SmallVector<mlir::Operation*> soleUpdatesIn(hub::WhileOp loop) {
  llvm::SmallVector<mlir::Operation*> updates;
  mlir::Block& body = loop.getBody().front();
  for (auto [carried, next] : llvm::zip(body.getArguments(), body.back().getOpOperands())) {
    llvm::SmallVector<mlir::Operation*> chain;
    mlir::OpOperand* use = &next;
    while (use->get().getParentBlock() == &body && endsAt(use->get(), *use)) {
      if (use->get() == carried) llvm::append_range(updates, chain);
      mlir::Operation* update = use->get().getDefiningOp();
      if (!mlir::isa_and_nonnull<hub::UpdateSliceOp, hub::ScatterNdOp>(update)) break;
      chain.push_back(update);
      use = &update->getOpOperand(0);
    }
  }
  return updates;
}

Tensor overwrite(mlir::Operation* update, llvm::ArrayRef<Tensor> operands) {
  if (auto scatter = mlir::dyn_cast<hub::ScatterNdOp>(update))
    scatterInto(operands[0], operands[1], operands[2], scatter.getCombine());
  else
    overwriteSlice(operands[0], operands[1], operands[2]);
  return operands[0];
}

std::vector<Evaluator> indexingEvaluators() {
  return {evaluator<dynamicSlice>(), evaluator<updateCopy<hub::UpdateSliceOp>>(), evaluator<gather>(),
          evaluator<gatherNd>(), evaluator<updateCopy<hub::ScatterNdOp>>()};
}

} // namespace tensmith::reference
