// A layer that only feeds its last step onwards is often written as the whole sequence and a slice of it.
#include "dialects/hub/Builder.h"
#include "dialects/hub/Constants.h"
#include "dialects/hub/RecurrentOps.h"
#include "dialects/hub/Types.h"
#include "passes/Rewrite.h"
#include "passes/recurrent/Loops.h"
#include "passes/recurrent/Recurrent.h"

namespace tensmith::passes {
namespace {

/// A tensor, and another that equals its slice at `position` of `axis`, whose size is known.
struct KnownSlice {
  mlir::Value whole;
  int64_t axis, position;
  mlir::Value part;
};

mlir::Value reread(hub::SliceOp slice, const KnownSlice& known) {
  const Tensor begin = hub::constantOf(slice.getBegin());
  const Tensor end = hub::constantOf(slice.getEnd());
  if (!begin || !end) return {};
  std::vector<int64_t> begins = begin.toIntegers(), ends = end.toIntegers();
  Shape strides(slice.getStrides());
  const int64_t axis = known.axis;
  const hub::SliceAxis read =
      hub::resolveSlice(hub::shapeOf(known.whole)[axis], begins[axis], ends[axis], strides[axis]);
  if (read.count != 1 || read.start != known.position) return {};
  begins[axis] = 0;
  ends[axis] = strides[axis] = 1;
  return hub::Builder(slice).slice(known.part, begins, ends, strides);
}

mlir::Value reread(hub::GatherOp gather, const KnownSlice& known) {
  const Tensor index = hub::constantOf(gather.getIndices());
  if (gather.getAxis() != known.axis || !index || index.count() != 1 || index.integerAt(0) != known.position) return {};
  return hub::Builder(gather).reshape(known.part, hub::shapeOf(gather));
}

/// What is known of the result of a transpose, or of a reshape that keeps the axis apart.
std::optional<KnownSlice> follow(mlir::Operation* op, const KnownSlice& known) {
  const mlir::Value result = op->getResult(0);
  hub::Builder builder(op);
  if (auto transpose = mlir::dyn_cast<hub::TransposeOp>(op)) {
    const ShapeRef order = transpose.getPermutation();
    return KnownSlice{result, llvm::find(order, known.axis) - order.begin(), known.position,
                      builder.transpose(known.part, order)};
  }
  if (!mlir::isa<hub::ReshapeOp>(op) || !hasStaticShapes(op)) return std::nullopt;
  const ShapeRef before = hub::shapeOf(known.whole);
  Shape shape(hub::shapeOf(result));
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != before[known.axis] ||
        elementCount(ShapeRef(shape).take_front(axis)) != elementCount(before.take_front(known.axis)))
      continue;
    shape[axis] = 1;
    return KnownSlice{result, axis, known.position, builder.reshape(known.part, shape)};
  }
  return std::nullopt;
}

void rereadAll(const KnownSlice& first) {
  std::vector<KnownSlice> pending{first};
  while (!pending.empty()) {
    const KnownSlice known = pending.back();
    pending.pop_back();
    for (mlir::Operation* user : llvm::to_vector(known.whole.getUsers())) {
      if (user->getNumResults() != 1 || user->getOperand(0) != known.whole) continue;
      mlir::Value result = user->getResult(0);
      if (!isStaticButForBatch(result) || hub::elementTypeOf(result) != hub::elementTypeOf(known.whole)) continue;
      mlir::Value replacement;
      if (auto slice = mlir::dyn_cast<hub::SliceOp>(user))
        replacement = reread(slice, known);
      else if (auto gather = mlir::dyn_cast<hub::GatherOp>(user))
        replacement = reread(gather, known);
      else if (const std::optional<KnownSlice> next = follow(user, known))
        pending.push_back(*next);
      if (replacement) result.replaceAllUsesWith(replacement);
    }
  }
}

template <class Op>
void readLastStateOf(Op op) {
  const mlir::Value sequence = op.getSequence();
  if (!isStaticButForBatch(sequence) || !isStaticButForBatch(op.getLastState())) return;
  const int64_t axis = op.getTimeMajor() ? 0 : 1;
  Shape shape(hub::shapeOf(sequence));
  const int64_t steps = std::exchange(shape[axis], 1);
  if (steps == 0 || steps == kFree) return;
  hub::Builder builder(op);
  builder.ir.setInsertionPointAfter(op);
  const mlir::Value last = builder.bitcast(builder.reshape(op.getLastState(), shape), hub::elementTypeOf(sequence));
  rereadAll({sequence, axis, op.getReverse() ? 0 : steps - 1, last});
}

} // namespace

void readLastState(mlir::ModuleOp module, const Options& /*options*/) {
  module.walk([](mlir::Operation* op) {
    llvm::TypeSwitch<mlir::Operation*>(op).Case<hub::RnnOp, hub::GruOp, hub::LstmOp>(
        [](auto layer) { readLastStateOf(layer); });
  });
}

} // namespace tensmith::passes
