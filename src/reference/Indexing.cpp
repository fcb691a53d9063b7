// The ops that index by run-time values.
#include "reference/Indexing.h"

#include "reference/Elements.h"
#include "reference/Evaluator.h"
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

Tensor updateSlice(hub::UpdateSliceOp op, const Evaluation& evaluation) {
  return overwriteSlice(evaluation[op.getInput()].clone(), evaluation[op.getUpdate()], evaluation[op.getStart()]);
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

Tensor scatterNd(hub::ScatterNdOp op, const Evaluation& evaluation) {
  const Tensor input = evaluation[op.getInput()];
  const Tensor updates = evaluation[op.getUpdates()];
  const Runs runs(input, evaluation[op.getIndices()]);
  const std::optional<hub::Reduce> kind = op.getCombine();
  if (!kind) {
    Tensor result = input.clone();
    for (int64_t i = 0; i < std::ssize(runs.offsets); ++i)
      copyRun(updates, i * runs.length, result, runs.offsets[i], runs.length);
    return result;
  }
  return visitWide(input.type(), [&]<class T>() {
    const Tensor result = convert(input, dtypeFor<T>()).clone();
    const Tensor wide = convert(updates, dtypeFor<T>());
    const T* update = wide.values<T>().data();
    for (const int64_t offset : runs.offsets)
      for (T& x : result.values<T>().slice(offset, runs.length)) x = combine(*kind, x, *update++);
    return convert(result, input.type());
  });
}

} // namespace

Tensor overwriteSlice(const Tensor& into, const Tensor& update, const Tensor& start) {
  Strided view(into);
  for (int64_t axis = 0; axis < start.count(); ++axis)
    view.select(axis, std::clamp<int64_t>(start.integerAt(axis), 0, into.shape()[axis] - update.shape()[axis]));
  copyBlock(Strided(update), view, update.shape());
  return into;
}

std::vector<Evaluator> indexingEvaluators() {
  return {evaluator<dynamicSlice>(), evaluator<updateSlice>(), evaluator<gather>(), evaluator<gatherNd>(),
          evaluator<scatterNd>()};
}

} // namespace tensmith::reference
