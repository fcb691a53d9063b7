// The two functions are walked in step. A value has the batch along the one axis whose size differs between them.
#include "aot/Batch.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Nodes.h"
#include "dialects/hub/SearchOps.h"
#include "dialects/hub/Shapes.h"
#include "dialects/hub/Types.h"

namespace tensmith::aot {
namespace {

using namespace hub;
using mlir::Operation;
using mlir::Value;

/// Position p of the axis belongs to sample p / inner % batch.
struct Place {
  int64_t axis, inner = 1;

  bool operator==(const Place&) const = default;
};

[[noreturn]] void mixes(Operation* op) { fail("{} mixes the samples of a batch, or counts them", describeNode(op)); }

/// Whether the op does each position along that axis of an operand on its own, given that the result has them all.
bool isLocal(mlir::OpOperand& use, int64_t axis) {
  const bool first = use.getOperandNumber() == 0;
  return llvm::TypeSwitch<Operation*, bool>(use.getOwner())
      .Case<MapOp, ReduceOp, ArgReduceOp, DenseOp, MatmulOp, TransposeOp, BroadcastOp, BitcastOp, ConcatOp, PadOp,
            DynamicSliceOp>([](auto) { return true; })
      .Case([&](LookupOp) { return first; })
      .Case<ConvOp, ConvTransposeOp, PoolOp, ResizeOp>([&](auto) { return first && axis == 0; })
      .Case<SoftmaxOp, TopKOp>([&](auto) { return axis + 1 < rankOf(use.get()); })
      .Case([&](CumulateOp op) { return axis != op.getAxis(); })
      .Case([&](SliceOp op) { return op.getStrides()[axis] == 1; })
      .Case([&](GatherOp op) { return !first || axis != op.getAxis(); })
      .Case<GatherNdOp, ScatterNdOp>([&](auto op) { return !first || axis >= shapeOf(op.getIndices()).back(); })
      .Case([&](UpdateSliceOp op) { return shapeOf(op.getUpdate())[axis] == shapeOf(op.getInput())[axis]; })
      .Default(false);
}

/// Whether every slice along the axis is the same, in both.
bool isUniform(const Tensor& smaller, const Tensor& larger, int64_t axis) {
  const int64_t run = elementCount(smaller.shape().drop_front(axis + 1)) * sizeOf(smaller.type());
  for (const Tensor* tensor : {&smaller, &larger})
    for (int64_t slice = 0; slice * run < tensor->byteSize(); ++slice) {
      const int64_t model = slice / tensor->shape()[axis] * smaller.shape()[axis];
      if (tensor->bytes().slice(slice * run, run) != smaller.bytes().slice(model * run, run)) return false;
    }
  return true;
}

class Walk {
public:
  std::optional<Place> placeOf(Value value) const {
    const auto found = places_.find(value);
    return found == places_.end() ? std::nullopt : std::optional(found->second);
  }

  void bindInputs(mlir::func::FuncOp smaller, mlir::func::FuncOp larger) {
    for (auto [a, b] : llvm::zip(smaller.getArguments(), larger.getArguments()))
      if (a.getType() != b.getType()) places_.try_emplace(a, Place{0});
  }

  void run(mlir::Block& smaller, mlir::Block& larger) {
    const auto work = [](mlir::Block& block) {
      return llvm::make_filter_range(block, [](Operation& op) { return !mlir::isa<ConstantOp>(op); });
    };
    for (auto [a, b] : llvm::zip(work(smaller), work(larger))) {
      if (a.getName() != b.getName() || a.getNumOperands() != b.getNumOperands() ||
          a.getNumResults() != b.getNumResults() || a.getAttrDictionary() != b.getAttrDictionary())
        mixes(&a);
      for (auto [use, other] : llvm::zip(a.getOpOperands(), b.getOperands())) match(use, other);
      a.getNumRegions() > 0 ? stepInto(&a, &b) : step(&a, &b);
      for (auto [result, other] : llvm::zip(a.getResults(), b.getResults())) twins_[result] = other;
    }
  }

private:
  /// The axis whose size differs, if any.
  static std::optional<int64_t> growingAxis(Value a, Value b, Operation* blamed) {
    if (rankOf(a) != rankOf(b)) mixes(blamed);
    std::optional<int64_t> found;
    for (auto [axis, size, other] : llvm::enumerate(shapeOf(a), shapeOf(b))) {
      if (size == other) continue;
      if (found || size * kLargerBatch != other * kSmallerBatch) mixes(blamed);
      found = axis;
    }
    return found;
  }

  /// Sizes may differ, since the shapes that they give are checked.
  void match(mlir::OpOperand& use, Value other) {
    Operation* op = use.getOwner();
    const Tensor a = constantOf(use.get()), b = constantOf(other);
    if (!a || !b) {
      const auto argument = mlir::dyn_cast<mlir::BlockArgument>(use.get());
      const auto twin = mlir::dyn_cast<mlir::BlockArgument>(other);
      if (argument ? !twin || twin.getArgNumber() != argument.getArgNumber() : twins_.lookup(use.get()) != other)
        mixes(op);
    } else if (mlir::isa<ReshapeOp, BroadcastOp>(op)
                   ? use.getOperandNumber() == 1
                   : mlir::isa<SliceOp, DynamicSliceOp>(op) && use.getOperandNumber() == 2) {
      return;
    } else if (const std::optional<int64_t> axis = growingAxis(use.get(), other, op)) {
      if (!isUniform(a, b, *axis)) mixes(op);
      places_.try_emplace(use.get(), Place{*axis, a.shape()[*axis] / kSmallerBatch});
    } else if (!a.identicalTo(b)) {
      mixes(op);
    }
  }

  void step(Operation* op, Operation* other) {
    for (auto [result, twin] : llvm::zip(op->getResults(), other->getResults())) {
      const std::optional<int64_t> axis = growingAxis(result, twin, op);
      std::optional<int64_t> inner;
      for (mlir::OpOperand& use : op->getOpOperands()) {
        const std::optional<Place> place = placeOf(use.get());
        if (!place) continue;
        if (!axis) mixes(op);
        const int64_t own = innerAfter(use, *place, result, *axis);
        if (inner.value_or(own) != own) mixes(op);
        inner = own;
      }
      // Only a broadcast makes equal samples from nothing.
      if (axis && !inner && !mlir::isa<BroadcastOp>(op)) mixes(op);
      if (axis) places_.try_emplace(result, Place{*axis, inner.value_or(shapeOf(result)[*axis] / kSmallerBatch)});
    }
  }

  static int64_t innerAfter(mlir::OpOperand& use, const Place& place, Value result, int64_t axis) {
    const ShapeRef from = shapeOf(use.get()), to = shapeOf(result);
    if (!mlir::isa<ReshapeOp>(use.getOwner())) {
      if (from[place.axis] != to[axis] || !isLocal(use, place.axis)) mixes(use.getOwner());
      return place.inner;
    }
    const int64_t stride = place.inner * elementCount(from.drop_front(place.axis + 1));
    const int64_t step = elementCount(to.drop_front(axis + 1));
    if (step == 0 || stride == 0 || stride % step != 0 || to[axis] % (stride / step * kSmallerBatch) != 0)
      mixes(use.getOwner());
    return stride / step;
  }

  void carry(mlir::ValueRange from, mlir::ValueRange to) {
    for (auto [source, target] : llvm::zip(from, to))
      if (const std::optional<Place> place = placeOf(source)) places_.try_emplace(target, *place);
  }

  /// Every region that gives the results of a loop or a branch must have the batch where they do.
  void stepInto(Operation* op, Operation* other) {
    const bool loop = mlir::isa<WhileOp>(op);
    if (!loop && !mlir::isa<IfOp>(op)) mixes(op);
    for (auto [region, twin] : llvm::zip(op->getRegions(), other->getRegions())) {
      if (loop) carry(op->getOperands(), region.getArguments());
      run(region.front(), twin.front());
    }
    carry(loop ? op->getOperands() : op->getRegion(0).front().back().getOperands(), op->getResults());
    for (auto [given, result] : llvm::zip(op->getRegion(1).front().back().getOperands(), op->getResults()))
      if (placeOf(given) != placeOf(result)) mixes(op);
  }

  llvm::DenseMap<Value, Place> places_;
  llvm::DenseMap<Value, Value> twins_;
};

} // namespace

std::vector<bool> batchedResults(mlir::func::FuncOp smaller, mlir::func::FuncOp larger) {
  Walk walk;
  walk.bindInputs(smaller, larger);
  walk.run(smaller.front(), larger.front());
  std::vector<bool> batched;
  for (auto [index, result] : llvm::enumerate(smaller.front().back().getOperands())) {
    const std::optional<Place> place = walk.placeOf(result);
    if (place && (place->axis != 0 || place->inner * kSmallerBatch != shapeOf(result)[0]))
      fail("output {} does not have the batch as its outermost part", index);
    batched.push_back(place.has_value());
  }
  return batched;
}

} // namespace tensmith::aot
