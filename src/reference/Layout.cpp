// Constants, and the ops that rearrange elements.
#include "dialects/hub/Constants.h"
#include "dialects/hub/ShapeRule.h"
#include "reference/Evaluator.h"
#include "reference/Strided.h"

namespace tensmith::reference {
namespace {

Tensor constant(hub::ConstantOp op, const Evaluation&) { return hub::toTensor(op.getValue()); }
Tensor label(hub::LabelOp op, const Evaluation& evaluation) { return evaluation[op.getInput()]; }

Tensor dimensions(hub::ShapeOfOp op, const Evaluation& evaluation) {
  return Tensor::ofIntegers(evaluation.resultType(), evaluation.shapes[0], evaluation[op.getInput()].shape());
}

Tensor reshape(hub::ReshapeOp op, const Evaluation& evaluation) {
  return evaluation[op.getInput()].reshaped(evaluation.shapes[0]);
}

Tensor bitcast(hub::BitcastOp op, const Evaluation& evaluation) {
  return evaluation[op.getInput()].reinterpreted(evaluation.resultType(), evaluation.shapes[0]);
}

Tensor transpose(hub::TransposeOp op, const Evaluation& evaluation) {
  return transposed(evaluation[op.getInput()], op.getPermutation());
}

Tensor broadcast(hub::BroadcastOp op, const Evaluation& evaluation) {
  return broadcastTo(evaluation[op.getInput()], evaluation.shapes[0]);
}

Tensor slice(hub::SliceOp op, const Evaluation& evaluation) {
  Strided view(evaluation[op.getInput()]);
  const Shape begins = hub::entriesOf(evaluation[op.getBegin()]);
  for (auto [axis, size, begin, stride] : llvm::enumerate(view.tensor.shape(), begins, op.getStrides()))
    view.select(axis, hub::resolveSlice(size, begin, begin, stride).start, evaluation.shapes[0][axis] > 1 ? stride : 1);
  return readBlock(view, evaluation.shapes[0]);
}

Tensor concat(hub::ConcatOp op, const Evaluation& evaluation) {
  Strided rest(evaluation.newResult());
  for (const Tensor& input : evaluation.operands) {
    copyBlock(Strided(input), rest, input.shape());
    rest.select(op.getAxis(), input.shape()[op.getAxis()]);
  }
  return rest.tensor;
}

/// Fills `count` positions of an axis from `to` on, with those from `from` backwards.
void mirror(const Tensor& tensor, size_t axis, int64_t from, int64_t to, int64_t count) {
  Shape block(tensor.shape());
  block[axis] = count;
  copyBlock(Strided(tensor).select(axis, from, -1), Strided(tensor).select(axis, to), block);
}

Tensor pad(hub::PadOp op, const Evaluation& evaluation) {
  const Tensor input = evaluation[op.getInput()];
  const Tensor value = evaluation[op.getValue()];
  const Shape amounts = hub::entriesOf(evaluation[op.getAmounts()]);
  Tensor result = value ? broadcastTo(value.reshaped({}), evaluation.shapes[0]).clone() : evaluation.newResult();
  Strided middle(result);
  for (int64_t axis = 0; axis < input.rank(); ++axis) middle.select(axis, amounts[2 * axis]);
  copyBlock(Strided(input), middle, input.shape());
  if (op.getMode() == hub::PadMode::Constant) return result;
  // Each axis also mirrors the borders of those before it, which fills the corners.
  const int64_t skip = op.getMode() == hub::PadMode::Reflect ? 1 : 0;
  for (int64_t axis = 0; axis < input.rank(); ++axis) {
    const int64_t before = amounts[2 * axis];
    const int64_t end = before + input.shape()[axis];
    mirror(result, axis, 2 * before - 1 + skip, 0, before);
    mirror(result, axis, end - 1 - skip, end, amounts[2 * axis + 1]);
  }
  return result;
}

} // namespace

std::vector<Evaluator> layoutEvaluators() {
  return {evaluator<constant>(), evaluator<label>(),     evaluator<dimensions>(), evaluator<reshape>(),
          evaluator<bitcast>(),  evaluator<transpose>(), evaluator<broadcast>(),  evaluator<slice>(),
          evaluator<concat>(),   evaluator<pad>()};
}

} // namespace tensmith::reference
