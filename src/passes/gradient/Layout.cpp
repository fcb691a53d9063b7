// The gradients of ops that move elements: each goes back to where it came from. Reads of a part add to the adjoint in
// place, so a loop over a sequence stays linear in its length.
#include "import/Layout.h"

#include "dialects/hub/SearchOps.h"
#include "passes/gradient/Sweep.h"

namespace tensmith::passes::gradient {
namespace {

using namespace import;
using hub::Reduce;
using mlir::Value;

void throughLabel(hub::LabelOp op, Sweep& sweep) {
  sweep.add(op.getInput(), [&] { return sweep[op]; });
}

void throughReshape(hub::ReshapeOp op, Sweep& sweep) {
  sweep.add(op.getInput(), [&] { return reshapeTo(sweep, sweep[op], dimensionsOf(sweep, op.getInput())); });
}

void throughTranspose(hub::TransposeOp op, Sweep& sweep) {
  sweep.add(op.getInput(), [&] { return permute(sweep, sweep[op], inverseOf(op.getPermutation())); });
}

void throughBroadcast(hub::BroadcastOp op, Sweep& sweep) {
  sweep.add(op.getInput(), [&] { return unbroadcast(sweep, sweep[op], op.getInput(), op.getResult()); });
}

void throughConcat(hub::ConcatOp op, Sweep& sweep) {
  Size begin = 0;
  for (const Value input : op.getInputs()) {
    const Size end = begin + dimensionsOf(sweep, input)[op.getAxis()];
    sweep.add(input, [&] { return sliceAlong(sweep, sweep[op], op.getAxis(), begin, end); });
    begin = end;
  }
}

Value padAlong(Sweep& sweep, Value tensor, int64_t axis, const Size& before, const Size& after) {
  Sizes amounts(2 * hub::rankOf(tensor), 0);
  amounts[2 * axis] = before;
  amounts[2 * axis + 1] = after;
  return padBy(sweep, tensor, amounts);
}

/// Zeros of `size` along an axis, with `values` at `first`, `first + stride` and so on.
Value spreadAlong(Sweep& sweep, Value values, int64_t axis, const Size& size, const Size& first, int64_t stride) {
  Sizes shape = dimensionsOf(sweep, values);
  if (stride == 1) return padAlong(sweep, values, axis, first, size - first - shape[axis]);
  shape[axis] = shape[axis] * stride;
  values = reshapeTo(sweep, padAlong(sweep, insertAxes(sweep, values, axis + 1), axis + 1, 0, stride - 1), shape);
  return sliceAlong(sweep, padAlong(sweep, values, axis, first, larger(size - first - shape[axis], 0)), axis, 0, size);
}

void throughSlice(hub::SliceOp op, Sweep& sweep) {
  sweep.add(op.getInput(), [&] {
    const Sizes begins = entriesOf(sweep, op.getBegin());
    Value values = sweep[op];
    for (const auto [index, size, begin, step] :
         llvm::enumerate(dimensionsOf(sweep, op.getInput()), begins, op.getStrides())) {
      const auto axis = static_cast<int64_t>(index);
      // A slice that runs backward is one of the reversed axis.
      const Size start = fromStart(sweep, begin, size);
      const Size first = smaller(larger(step > 0 ? start : size - 1 - larger(start, -1), 0), size);
      // The stride of a single element may be as large as any number.
      const bool single = hub::shapeOf(op)[axis] == 1;
      values = spreadAlong(sweep, values, axis, size, first, single ? 1 : std::abs(step));
      if (step < 0) values = reverse(sweep, values, axis);
    }
    return values;
  });
}

/// `total` with `part` added to its block at `start`.
Value addToBlock(Sweep& sweep, Value total, Value part, Value start) {
  const mlir::Type element = hub::elementTypeOf(total);
  const Value before =
      sweep.make<hub::DynamicSliceOp>(element, total, start, toVector(sweep, dimensionsOf(sweep, part)));
  return sweep.make<hub::UpdateSliceOp>(element, total, sweep.map(hub::Fn::Add, {before, part}), start);
}

/// `total` with `parts` added where gather(total, indices, axis, batchAxes) reads.
Value addAtIndices(Sweep& sweep, Value total, Value parts, Value indices, int64_t axis, int64_t batchAxes) {
  const Sizes shape = dimensionsOf(sweep, total);
  const int64_t rank = std::ssize(shape);
  const Expression positions = sweep.primal(indices).cast(DType::I64);
  if (hub::rankOf(indices) == 0) {
    Sizes start(rank, 0);
    start[axis] = Size(sweep, sweep.reshape(positions, 1));
    return addToBlock(sweep, total, insertAxes(sweep, parts, axis), toVector(sweep, start));
  }
  // As [batches, outer, axis, inner], with the rows of all batches numbered through.
  const llvm::ArrayRef<Size> sizes = shape;
  const Size batches = product(sizes.take_front(batchAxes));
  const Size outer = product(sizes.slice(batchAxes, axis - batchAxes));
  const Size inner = product(sizes.drop_front(axis + 1));
  const Size count = product(llvm::ArrayRef(dimensionsOf(sweep, indices)).drop_front(batchAxes));
  const auto asRows = [&](Value tensor, const Size& length) {
    const Value split = reshapeTo(sweep, tensor, {batches, outer, length, inner});
    return reshapeTo(sweep, permute(sweep, split, {0, 2, 1, 3}), {batches * length, outer, inner});
  };
  const Expression rows = sweep.primal(reshapeTo(sweep, positions, {batches, count})) +
                          positionsAlong(sweep, batches, 0, 2).cast(DType::I64) * shape[axis];
  const Value sums = scatter(sweep, asRows(total, shape[axis]), reshapeTo(sweep, rows, {batches * count, 1}),
                             asRows(parts, count), Reduce::Sum);
  return reshapeTo(sweep, permute(sweep, reshapeTo(sweep, sums, {batches, shape[axis], outer, inner}), {0, 2, 1, 3}),
                   shape);
}

void throughPad(hub::PadOp op, Sweep& sweep) {
  const Sizes amounts = entriesOf(sweep, op.getAmounts());
  const Sizes sizes = dimensionsOf(sweep, op.getInput());
  Value inner = sweep[op];
  for (const auto [index, size] : llvm::enumerate(sizes)) {
    const auto axis = static_cast<int64_t>(index);
    const Sizes pair{amounts[2 * axis], amounts[2 * axis + 1]};
    if (pair[0].number() == 0 && pair[1].number() == 0) continue;
    if (op.getMode() == hub::PadMode::Constant) {
      inner = sliceAlong(sweep, inner, axis, pair[0], pair[0] + size);
      continue;
    }
    // Mirroring the positions tells where each element came from.
    const Value sources = sweep.make<hub::PadOp>(sweep.type(DType::I32), positionsAlong(sweep, size),
                                                 sweep.reshape(toVector(sweep, pair), {1, 2}), Value(), op.getMode());
    Sizes shape = dimensionsOf(sweep, inner);
    shape[axis] = size;
    inner = addAtIndices(sweep, broadcastTo(sweep, sweep.scalarLike(inner, 0), shape), inner, sources, axis, 0);
  }
  sweep.add(op.getInput(), [&] { return inner; });
  if (op.getMode() != hub::PadMode::Constant) return;
  sweep.add(op.getValue(), [&] {
    const Expression border = sweep[op] - sweep.primal(padBy(sweep, inner, amounts));
    return sweep.reshape(border.reduce(Reduce::Sum, llvm::to_vector(llvm::seq(hub::rankOf(op)))),
                         hub::shapeOf(op.getValue()));
  });
}

void throughDynamicSlice(hub::DynamicSliceOp op, Sweep& sweep) {
  sweep.set(op.getInput(), addToBlock(sweep, sweep[op.getInput()], sweep[op], op.getStart()));
}

void throughUpdateSlice(hub::UpdateSliceOp op, Sweep& sweep) {
  const mlir::Type element = hub::elementTypeOf(op);
  const Value g = sweep[op];
  const Value size = toVector(sweep, dimensionsOf(sweep, op.getUpdate()));
  sweep.add(op.getUpdate(), [&] {
    const Expression last = sweep.primal(toVector(sweep, dimensionsOf(sweep, g))) - sweep.primal(size);
    return sweep.make<hub::DynamicSliceOp>(
        element, g, minimum(maximum(sweep.primal(op.getStart()).cast(DType::I64), 0), last), size);
  });
  sweep.add(op.getInput(), [&] {
    return sweep.make<hub::UpdateSliceOp>(element, g, broadcastLike(sweep, sweep.scalarLike(g, 0), op.getUpdate()),
                                          op.getStart());
  });
}

void throughGather(hub::GatherOp op, Sweep& sweep) {
  sweep.set(op.getInput(),
            addAtIndices(sweep, sweep[op.getInput()], sweep[op], op.getIndices(), op.getAxis(), op.getBatchDims()));
}

void throughGatherNd(hub::GatherNdOp op, Sweep& sweep) {
  sweep.set(op.getInput(), scatter(sweep, sweep[op.getInput()], op.getIndices(), sweep[op], Reduce::Sum));
}

void throughTopK(hub::TopKOp op, Sweep& sweep) {
  const int64_t axis = hub::rankOf(op.getInput()) - 1;
  sweep.set(op.getInput(),
            addAtIndices(sweep, sweep[op.getInput()], sweep[op.getValues()], op.getPositions(), axis, axis));
}

void throughScatterNd(hub::ScatterNdOp op, Sweep& sweep) {
  const std::optional<Reduce> kind = op.getCombine();
  const Value indices = op.getIndices();
  const Expression input = sweep.primal(op.getInput());
  const Expression updates = sweep.primal(op.getUpdates());
  const auto read = [&](Value tensor) { return sweep.primal(gatherNd(sweep, tensor, indices)); };
  Expression g = sweep[op];
  if (kind == Reduce::Max || kind == Reduce::Min) {
    // Equal extremes share it.
    const Expression kept = equal(input, sweep.primal(op)).cast(g.type());
    const Expression taken = equal(updates, read(op)).cast(g.type());
    g = g / sweep.primal(scatter(sweep, kept, indices, taken, Reduce::Sum));
    sweep.add(input, [&] { return g * kept; });
    return sweep.add(updates, [&] { return read(g) * taken; });
  }
  if (kind == Reduce::Product) {
    // As for a reduction: the product of the other factors, without dividing by a zero.
    const auto safe = [](const Expression& x) { return select(equal(x, 0), 1, x); };
    const auto isZero = [](const Expression& x) { return equal(x, 0).cast(DType::I32); };
    const Expression zeros = sweep.primal(scatter(sweep, isZero(input), indices, isZero(updates), Reduce::Sum));
    g = g * sweep.primal(scatter(sweep, safe(input), indices, safe(updates), Reduce::Product));
    sweep.add(input, [&] { return select(zeros > isZero(input), 0, g / safe(input)); });
    return sweep.add(updates, [&] { return select(read(zeros) > isZero(updates), 0, read(g) / safe(updates)); });
  }
  sweep.add(updates, [&] { return read(g); });
  sweep.add(input, [&]() -> Value {
    return kind ? g : scatter(sweep, g, indices, broadcastLike(sweep, sweep.scalarLike(g, 0), updates), std::nullopt);
  });
}

/// Element i is start + i * step.
void throughRange(hub::RangeOp op, Sweep& sweep) {
  const Expression g = sweep[op];
  const auto sumLike = [&](const Expression& terms, Value scalar) {
    return sweep.reshape(terms.reduce(Reduce::Sum, 0), hub::shapeOf(scalar));
  };
  sweep.add(op.getStart(), [&] { return sumLike(g, op.getStart()); });
  sweep.add(op.getStep(),
            [&] { return sumLike(g * positionsAlong(sweep, dimensionsOf(sweep, g)[0]).cast(g.type()), op.getStep()); });
}

} // namespace

std::vector<Rule> layoutRules() {
  return {rule<throughLabel>(),       rule<throughReshape>(), rule<throughTranspose>(), rule<throughBroadcast>(),
          rule<throughConcat>(),      rule<throughSlice>(),   rule<throughPad>(),       rule<throughDynamicSlice>(),
          rule<throughUpdateSlice>(), rule<throughGather>(),  rule<throughGatherNd>(),  rule<throughTopK>(),
          rule<throughScatterNd>(),   rule<throughRange>()};
}

} // namespace tensmith::passes::gradient
