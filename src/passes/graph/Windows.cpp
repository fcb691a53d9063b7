// Moves into the window of a convolution or a pool what the ops around it spell out: padding and dilation.
#include "dialects/hub/Constants.h"
#include "passes/graph/Graph.h"
#include "passes/graph/Matching.h"

namespace tensmith::passes {
namespace {

using hub::Builder;
using mlir::Value;

//===--- Padding ---===//

/// A pad of the spatial axes, as part of a window.
struct PaddedWindow {
  Value input;
  hub::Window window;
  double stored;
};

/// Only padding narrower than the window is taken in, so that no window lies wholly outside the image.
template <class Op>
std::optional<PaddedWindow> paddedWindow(Op op) {
  auto pad = op.getInput().template getDefiningOp<hub::PadOp>();
  const std::optional<Border> border =
      pad && hub::hasRank(op) && isStatic(hub::shapeOf(op).drop_front()) ? borderOf(pad) : std::nullopt;
  if (!border || !isStatic(hub::shapeOf(pad).drop_front()) || llvm::is_contained(hub::shapeOf(pad.getInput()), 0))
    return std::nullopt;
  const ShapeRef amounts = border->amounts;
  if (amounts.take_front(2) != ShapeRef{0, 0} || amounts.take_back(2) != ShapeRef{0, 0}) return std::nullopt;
  hub::Window window = hub::windowOf(op);
  for (auto [i, axis] : llvm::enumerate(window)) {
    axis.before += amounts[2 * i + 2];
    axis.after += amounts[2 * i + 3];
    if (std::max(axis.before, axis.after) >= axis.span()) return std::nullopt;
  }
  return PaddedWindow{pad.getInput(), window, border->stored};
}

/// No stored number of the tensor is less than this.
double lowerBound(Value value) {
  const DType type = hub::dtypeOf(value);
  const double lowest = isFloat(type) ? -std::numeric_limits<double>::infinity() : static_cast<double>(minimumOf(type));
  auto clamp = mapOf(value, hub::Fn::Clamp);
  const std::optional<double> low = clamp ? uniformValue(clamp.getOperand(1)) : std::nullopt;
  if (!low || !(uniformValue(clamp.getOperand(2)) >= low)) return lowest;
  if (!hub::isQuantized(value)) return *low;
  return *low >= 0 ? storedZero(value) : lowest;
}

Value absorbPad(hub::ConvOp op, Builder& builder) {
  const std::optional<PaddedWindow> padded = paddedWindow(op);
  if (!padded || padded->stored != storedZero(padded->input) + static_cast<double>(op.getInputZeroPoint())) return {};
  return withWindow(builder, op, padded->input, padded->window);
}

/// A pool leaves its own padding out, so the border must not be able to change the result.
Value absorbPad(hub::PoolOp op, Builder& builder) {
  const std::optional<PaddedWindow> padded = paddedWindow(op);
  if (!padded || llvm::any_of(padded->window, [](const hub::WindowAxis& axis) { return axis.dilation != 1; }))
    return {};
  if (op.getKind() == hub::Reduce::Max)
    return padded->stored <= lowerBound(padded->input) ? withWindow(builder, op, padded->input, padded->window)
                                                       : Value();
  // A mean counts the zeros of the border, so it becomes a sum over a fixed count.
  const auto isPadded = [](const hub::WindowAxis& axis) { return axis.before != 0 || axis.after != 0; };
  const bool isMean = op.getKind() == hub::Reduce::Mean;
  if (padded->stored != 0 || hub::isQuantized(op) || (isMean && llvm::any_of(hub::windowOf(op), isPadded))) return {};
  const DType type = hub::dtypeOf(op.getResult());
  if (isMean && type != DType::F32 && type != DType::F64) return {};
  const Value sum = withWindow(builder, op, padded->input, padded->window);
  sum.getDefiningOp<hub::PoolOp>().setKind(hub::Reduce::Sum);
  if (!isMean) return sum;
  return builder.map(hub::Fn::Mul, {sum, builder.real(1.0 / static_cast<double>(elementCount(op.getWindow())), type)});
}

//===--- Dilation ---===//

/// Space-to-batch is this transpose of [N, (positions, block)..., C] to [block..., N, positions..., C].
Shape spaceToBatchOrder(int64_t axes) {
  Shape order;
  for (int64_t axis = 0; axis < axes; ++axis) order.push_back(2 * axis + 2);
  order.push_back(0);
  for (int64_t axis = 0; axis < axes; ++axis) order.push_back(2 * axis + 1);
  order.push_back(2 * axes + 1);
  return order;
}

/// Whether the op, on images cut into blocks, does what it would do with a dilated window on the whole ones.
bool commutesWithBlocks(mlir::Operation* op) {
  if (!op->hasOneUse() || !llvm::all_of(op->getOperands(), isSpellable)) return false;
  if (auto conv = mlir::dyn_cast<hub::ConvOp>(op))
    return !isDynamicRange(op) && llvm::all_of(conv.getStrides(), [](int64_t stride) { return stride == 1; });
  return mlir::isa<hub::MapOp>(op) && hub::shapeOf(op->getOperand(0)) == hub::shapeOf(op->getResult(0)) &&
         llvm::all_of(op->getOperands().drop_front(), [](Value other) { return isPerChannel(hub::shapeOf(other)); });
}

/// Whether `blocked` is [block..., N, positions..., C], and `merged` the same with the first axes as one.
bool mergesBlocks(ShapeRef blocked, ShapeRef merged, size_t axes) {
  return merged.size() == axes + 2 && isStatic(blocked.take_front(axes)) && isStatic(merged.drop_front()) &&
         blocked.take_back(axes + 1) == merged.drop_front();
}

/// TensorFlow convolves a sequence as an image of one row. Null unless `drop` makes such a result a sequence again.
Value withoutRowAxis(hub::ReshapeOp drop, Builder& builder) {
  const auto isRowOf = [](Value image, Value sequence) {
    if (!isSpellable(image) || hub::rankOf(image) != 4 || !hub::hasRank(sequence)) return false;
    const ShapeRef shape = hub::shapeOf(image);
    return shape[1] == 1 && hub::shapeOf(sequence) == ShapeRef{shape[0], shape[2], shape[3]};
  };
  auto conv = drop.getInput().getDefiningOp<hub::ConvOp>();
  auto add = conv ? conv.getInput().getDefiningOp<hub::ReshapeOp>() : hub::ReshapeOp();
  auto merge = add ? add.getInput().getDefiningOp<hub::ReshapeOp>() : hub::ReshapeOp();
  if (!merge || !merge.getInput().getDefiningOp<hub::TransposeOp>() || !conv->hasOneUse() ||
      hub::hasQuantizedTypes(conv) || !isRowOf(conv, drop) || !isRowOf(add, merge) ||
      !hub::hasStaticShape(conv.getFilter()) || hub::shapeOf(conv.getFilter())[1] != 1)
    return {};
  const hub::Window window = hub::windowOf(conv);
  if (window[0].before != 0 || window[1].before == kFree) return {};
  const ShapeRef taps = hub::shapeOf(conv.getFilter());
  const hub::WindowAxis& along = window[1];
  return builder.conv(merge, builder.reshape(conv.getFilter(), {taps[0], taps[2], taps[3]}), conv.getBias(),
                      {{along.stride}, {along.dilation}, hub::Padding::Explicit, {along.before, along.after}},
                      conv.getGroups(), hub::elementTypeOf(conv), conv.getInputZeroPoint());
}

/// `last` is the transpose of a batch-to-space.
Value dilate(hub::TransposeOp last, Builder& builder) {
  auto split = freeLayoutOf<hub::ReshapeOp>(last.getInput());
  if (!split || !freeLayoutOf<hub::TransposeOp>(last) || hub::rankOf(last) < 4 || hub::rankOf(last) % 2 != 0) return {};
  const int64_t axes = hub::rankOf(last) / 2 - 1;
  std::vector<mlir::Operation*> layers;
  Value value = split.getInput();
  for (; value.getDefiningOp() != nullptr && commutesWithBlocks(value.getDefiningOp());
       value = layers.back()->getOperand(0))
    layers.push_back(value.getDefiningOp());
  auto merge = freeLayoutOf<hub::ReshapeOp>(value);
  auto first = merge ? freeLayoutOf<hub::TransposeOp>(merge.getInput()) : hub::TransposeOp();
  if (!first || first.getPermutation() != ShapeRef(spaceToBatchOrder(axes))) return {};
  for (auto [position, axis] : llvm::enumerate(first.getPermutation()))
    if (std::cmp_not_equal(last.getPermutation()[axis], position)) return {};
  const ShapeRef blocked = hub::shapeOf(first);
  if (blocked.take_front(axes + 1) != hub::shapeOf(split).take_front(axes + 1) ||
      !mergesBlocks(blocked, hub::shapeOf(merge), axes) ||
      !mergesBlocks(hub::shapeOf(split), hub::shapeOf(split.getInput()), axes))
    return {};

  Shape image(blocked.drop_front(axes));
  for (int64_t axis = 0; axis < axes; ++axis) image[axis + 1] *= blocked[axis];
  auto cut = freeLayoutOf<hub::ReshapeOp>(first.getInput());
  value = builder.reshape(cut ? cut.getInput() : first.getInput(), image);
  for (mlir::Operation* layer : llvm::reverse(layers)) {
    if (auto conv = mlir::dyn_cast<hub::ConvOp>(layer)) {
      hub::Window window = hub::windowOf(conv);
      for (auto [axis, block] : llvm::zip(window, blocked))
        for (int64_t* length : {&axis.dilation, &axis.before, &axis.after}) *length *= block;
      value = withWindow(builder, conv, value, window);
    } else {
      Values operands(layer->getOperands());
      operands[0] = value;
      value = withOperands(builder, layer, operands);
    }
  }
  return builder.reshape(value, hub::shapeOf(last));
}

} // namespace

void foldPadding(mlir::ModuleOp module, const Options&) {
  rewriteEach<hub::ConvOp>(module, [](hub::ConvOp op, Builder& builder) { return absorbPad(op, builder); });
  rewriteEach<hub::PoolOp>(module, [](hub::PoolOp op, Builder& builder) { return absorbPad(op, builder); });
}

void recognizeDilation(mlir::ModuleOp module, const Options&) {
  rewriteEach<hub::ReshapeOp>(module, withoutRowAxis);
  rewriteEach<hub::TransposeOp>(module, dilate);
}

} // namespace tensmith::passes
