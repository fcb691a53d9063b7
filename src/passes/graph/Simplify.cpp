// Local rewrites, one function for each op. A function returns what replaces its op, or null.
#include "dialects/hub/Constants.h"
#include "dialects/hub/ShapeRule.h"
#include "passes/graph/Graph.h"
#include "passes/graph/Matching.h"

namespace tensmith::passes {
namespace {

using hub::Builder;
using hub::Fn;
using mlir::Value;

//===--- Layout ---===//

Value reshaped(Builder& builder, Value input, ShapeRef shape) {
  while (auto inner = layoutOf<hub::ReshapeOp>(input)) input = inner.getInput();
  return builder.reshape(input, shape);
}

/// The input under the result's shape, for an op that does nothing else if it has as many results as inputs.
Value asReshape(mlir::Operation* op, Builder& builder) {
  const Value input = op->getOperand(0);
  const ShapeRef shape = hub::shapeOf(op->getResult(0));
  return elementCount(hub::shapeOf(input)) == elementCount(shape) ? reshaped(builder, input, shape) : Value();
}

Value simpler(hub::ReshapeOp op, Builder& builder) {
  const bool idle = op.getInput().getType() == op.getType();
  return idle || layoutOf<hub::ReshapeOp>(op.getInput()) ? asReshape(op, builder) : Value();
}

Value simpler(hub::BroadcastOp op, Builder& builder) { return asReshape(op, builder); }

/// The input and the permutation of the op, taken together with a transpose that feeds it.
std::pair<Value, Shape> throughTranspose(hub::TransposeOp op) {
  Shape permutation(op.getPermutation());
  auto inner = freeLayoutOf<hub::TransposeOp>(op.getInput());
  if (!inner) return {op.getInput(), permutation};
  for (int64_t& axis : permutation) axis = inner.getPermutation()[axis];
  return {inner.getInput(), permutation};
}

bool movesOnlyUnitAxes(Value input, ShapeRef permutation) {
  return llvm::is_sorted(
      llvm::filter_to_vector(permutation, [&](int64_t axis) { return hub::shapeOf(input)[axis] != 1; }));
}

Value simpler(hub::TransposeOp op, Builder& builder) {
  const auto [input, permutation] = throughTranspose(op);
  if (movesOnlyUnitAxes(input, permutation)) return reshaped(builder, input, hub::shapeOf(op));
  return input == op.getInput() ? Value() : builder.transpose(input, permutation);
}

/// The piece of a concatenation that holds all of the selection, which is then made relative to it.
Value pieceOf(hub::ConcatOp concat, Selection& selection) {
  Span& span = selection[concat.getAxis()];
  const int64_t last = span.start + (span.count - 1) * span.stride;
  int64_t offset = 0;
  for (const Value piece : concat.getInputs()) {
    const int64_t end = offset + hub::shapeOf(piece)[concat.getAxis()];
    if (std::min(span.start, last) >= offset && std::max(span.start, last) < end &&
        hub::elementTypeOf(piece) == hub::elementTypeOf(concat)) {
      span.start -= offset;
      return piece;
    }
    offset = end;
  }
  return {};
}

/// A crop of a padded tensor, as a smaller pad of a crop.
Value cropOfPad(hub::PadOp pad, Selection selection, Builder& builder) {
  std::optional<Border> border = borderOf(pad);
  if (!border || !pad->hasOneUse()) return {};
  for (auto [axis, span, size] : llvm::enumerate(selection, hub::shapeOf(pad.getInput()))) {
    const int64_t begin = span.start - border->amounts[2 * axis];
    const int64_t end = begin + span.count;
    if (span.stride != 1 || begin >= size || end <= 0) return {};
    border->amounts[2 * axis] = std::max<int64_t>(-begin, 0);
    border->amounts[2 * axis + 1] = std::max<int64_t>(end - size, 0);
    span.start = std::max<int64_t>(begin, 0);
    span.count = std::min(end, size) - span.start;
  }
  const Value inside = take(builder, pad.getInput(), selection);
  return llvm::count(border->amounts, 0) == std::ssize(border->amounts)
             ? inside
             : builder.pad(inside, border->amounts, pad.getValue());
}

Value simpler(hub::SliceOp op, Builder& builder) {
  std::optional<Selection> selection = selectionOf(op);
  if (!selection) return {};
  const Value input = op.getInput();
  if (*selection == wholeOf(input)) return input;
  if (auto pad = input.getDefiningOp<hub::PadOp>()) return cropOfPad(pad, *selection, builder);
  // Each slice looks through the pieces.
  constexpr unsigned kMostSearched = 1024;
  if (auto concat = input.getDefiningOp<hub::ConcatOp>();
      concat && concat.getNumOperands() <= kMostSearched && hasStaticShapes(concat)) {
    const Value piece = pieceOf(concat, *selection);
    return piece ? take(builder, piece, *selection) : Value();
  }
  auto inner = input.getDefiningOp<hub::SliceOp>();
  const std::optional<Selection> first = inner ? selectionOf(inner) : std::nullopt;
  if (!first) return {};
  for (auto [span, outer] : llvm::zip(*selection, *first))
    span = {outer.start + span.start * outer.stride, span.stride * outer.stride, span.count};
  return take(builder, inner.getInput(), *selection);
}

Value simpler(hub::DynamicSliceOp op, Builder& builder) {
  const Tensor starts = hub::constantOf(op.getStart());
  if (!starts) return {};
  Selection selection = wholeOf(op);
  for (auto [span, start] : llvm::zip(selection, hub::entriesOf(starts))) span.start = start;
  return take(builder, op.getInput(), selection);
}

/// Evenly spaced constant indices are a slice.
Value simpler(hub::GatherOp op, Builder& builder) {
  const Tensor indices = hub::constantOf(op.getIndices());
  if (!indices || op.getBatchDims() != 0) return {};
  Selection selection = wholeOf(op.getInput());
  Span& span = selection[op.getAxis()];
  const std::vector<int64_t> positions = indices.toIntegers();
  if (llvm::any_of(positions, [&](int64_t position) { return position < 0 || position >= span.count; })) return {};
  span = {positions[0], positions.size() > 1 ? positions[1] - positions[0] : 1, indices.count()};
  for (int64_t i = 0; i < span.count; ++i)
    if (span.stride == 0 || positions[i] != span.start + i * span.stride) return {};
  return reshaped(builder, take(builder, op.getInput(), selection), hub::shapeOf(op));
}

Value simpler(hub::PadOp op, Builder& builder) {
  if (op.getInput().getType() == op.getType()) return op.getInput();
  auto inner = op.getInput().getDefiningOp<hub::PadOp>();
  std::optional<Border> outer = borderOf(op);
  const std::optional<Border> first = inner ? borderOf(inner) : std::nullopt;
  if (!outer || !first || outer->stored != first->stored) return {};
  for (auto [amount, more] : llvm::zip(outer->amounts, first->amounts)) amount += more;
  return builder.pad(inner.getInput(), outer->amounts, op.getValue());
}

/// The tensor of which the inputs are the consecutive slices, or null.
Value rejoined(hub::ConcatOp op) {
  auto first = op.getOperand(0).getDefiningOp<hub::SliceOp>();
  if (!first || first.getInput().getType() != op.getType() || !hasStaticShapes(op)) return {};
  Selection wanted = wholeOf(op);
  Span& span = wanted[op.getAxis()];
  for (const Value input : op.getInputs()) {
    auto slice = input.getDefiningOp<hub::SliceOp>();
    span.count = hub::shapeOf(input)[op.getAxis()];
    if (!slice || slice.getInput() != first.getInput() || selectionOf(slice) != wanted) return {};
    span.start += span.count;
  }
  return first.getInput();
}

Value simpler(hub::ConcatOp op, Builder& builder) {
  if (const Value whole = rejoined(op)) return whole;
  // Flattening a long chain without a bound would take quadratic time.
  constexpr unsigned kMaxPieces = 256;
  const mlir::Type element = hub::elementTypeOf(op);
  Values pieces;
  for (const Value input : op.getInputs()) {
    auto inner = input.getDefiningOp<hub::ConcatOp>();
    if (inner && inner->hasOneUse() && inner.getNumOperands() < kMaxPieces && inner.getAxis() == op.getAxis() &&
        hub::elementTypeOf(inner) == element)
      llvm::append_range(pieces, inner.getInputs());
    else if (hub::shapeOf(input)[op.getAxis()] != 0)
      pieces.push_back(input);
  }
  if (pieces.size() == 1 && pieces[0].getType() == op.getType()) return pieces[0];
  return llvm::equal(pieces, op.getInputs()) ? Value() : builder.concat(pieces, op.getAxis(), element);
}

Value simpler(hub::BitcastOp op, Builder& builder) {
  Value input = op.getInput();
  if (auto inner = input.getDefiningOp<hub::BitcastOp>();
      inner && sizeOf(hub::dtypeOf(inner.getInput())) == sizeOf(hub::dtypeOf(input)))
    input = inner.getInput();
  if (input.getType() == op.getType()) return input;
  return input == op.getInput() ? Value() : builder.bitcast(input, hub::elementTypeOf(op));
}

//===--- Windows and reductions ---===//

Value simpler(hub::ResizeOp op, Builder&) { return op.getInput().getType() == op.getType() ? op.getInput() : Value(); }

Value simpler(hub::ReduceOp op, Builder& builder) { return hub::isQuantized(op) ? Value() : asReshape(op, builder); }

/// A window of one pixel is a slice, and one of the whole image a reduction.
Value simpler(hub::PoolOp op, Builder& builder) {
  Selection selection = wholeOf(op);
  Shape axes;
  bool isPixel = true;
  bool isImage = !hub::isQuantized(op);
  for (const hub::WindowAxis& axis : hub::windowOf(op)) {
    if (axis.before != 0 || axis.after != 0) return {};
    axes.push_back(std::ssize(axes) + 1);
    selection[axes.back()].stride = axis.stride;
    isPixel = isPixel && axis.kernel == 1;
    isImage = isImage && axis.kernel == axis.input;
  }
  if (isPixel) return take(builder, op.getInput(), selection);
  return isImage ? builder.reduce(op.getKind(), op.getInput(), axes, true) : Value();
}

//===--- Arithmetic ---===//

/// The operand that the function returns unchanged, if there is one. A float x + 0 is not x, since -0 + 0 is 0.
Value unchangedOperand(hub::MapOp op) {
  const Value x = op.getOperand(0);
  const DType type = hub::dtypeOf(x);
  const auto is = [&](unsigned index, double number) {
    const std::optional<double> value = uniformValue(op.getOperand(index));
    return value == number && std::signbit(*value) == std::signbit(number);
  };
  const auto besides = [&](double neutral) { return is(1, neutral) ? x : is(0, neutral) ? op.getOperand(1) : Value(); };
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (op.getFn()) {
  case Fn::Cast: return type == hub::dtypeOf(op.getResult()) ? x : Value();
  case Fn::Add: return besides(isFloat(type) ? -0.0 : 0.0);
  case Fn::Mul: return besides(1);
  case Fn::Div:
  case Fn::Pow: return is(1, 1) ? x : Value();
  case Fn::Sub:
  case Fn::ShiftLeft:
  case Fn::ShiftRight: return is(1, 0) ? x : Value();
  case Fn::Clamp: return is(1, -kInfinity) && is(2, kInfinity) ? x : Value();
  default: return {};
  }
}

/// A map broadcasts by itself.
Value withoutBroadcasts(hub::MapOp op, Builder& builder) {
  Values inputs(op.getInputs());
  for (Value& input : inputs) {
    auto broadcast = layoutOf<hub::BroadcastOp>(input);
    if (!broadcast) continue;
    input = broadcast.getInput();
    Shape shape;
    for (const Value other : inputs) shape = hub::broadcastShapes(shape, hub::shapeOf(other));
    if (shape != hub::shapeOf(op)) input = broadcast;
  }
  return llvm::equal(inputs, op.getInputs()) ? Value() : withOperands(builder, op, inputs);
}

Value simpler(hub::MapOp op, Builder& builder) {
  if (hub::hasQuantizedTypes(op)) return {};
  if (const Value same = unchangedOperand(op); same && same.getType() == op.getType()) return same;
  const Value x = op.getOperand(0);
  if (op.getFn() == Fn::Pow && x.getType() == op.getType()) {
    const std::optional<double> exponent = uniformValue(op.getOperand(1));
    if (exponent == 2) return builder.map(Fn::Square, x);
    if (exponent == 3) return builder.map(Fn::Mul, {builder.map(Fn::Square, x), x});
  }
  return hasStaticShapes(op) ? withoutBroadcasts(op, builder) : Value();
}

//===--- Free dimensions ---===//

Value simplerIfFree(hub::ReshapeOp op, Builder& builder) {
  if (!freeLayoutOf<hub::ReshapeOp>(op) || !isSpellable(op) || llvm::is_contained(hub::shapeOf(op), 0)) return {};
  Value input = op.getInput();
  while (auto inner = freeLayoutOf<hub::ReshapeOp>(input)) input = inner.getInput();
  if (input.getType() == op.getType()) return input;
  return input == op.getInput() ? Value() : builder.reshape(input, hub::shapeOf(op));
}

Value simplerIfFree(hub::TransposeOp op, Builder& builder) {
  if (!freeLayoutOf<hub::TransposeOp>(op)) return {};
  const auto [input, permutation] = throughTranspose(op);
  if (llvm::is_sorted(permutation)) return input;
  if (movesOnlyUnitAxes(input, permutation) && isSpellable(op)) return builder.reshape(input, hub::shapeOf(op));
  return input == op.getInput() ? Value() : builder.transpose(input, permutation);
}

Value simplerIfFree(hub::MapOp op, Builder& builder) { return hub::hasRank(op) ? simpler(op, builder) : Value(); }

} // namespace

void spellShapes(mlir::ModuleOp module, const Options&) {
  rewriteEach<hub::ReshapeOp>(module, [](hub::ReshapeOp op, Builder& builder) {
    const bool isComputed = !hub::isConstant(op.getShape()) && freeLayoutOf<hub::ReshapeOp>(op) && isSpellable(op);
    return isComputed && !llvm::is_contained(hub::shapeOf(op), 0) ? builder.reshape(op.getInput(), hub::shapeOf(op))
                                                                  : Value();
  });
}

void simplify(mlir::ModuleOp module, const Options&) {
  rewriteEach<mlir::Operation*>(module, [](mlir::Operation* op, Builder& builder) -> Value {
    using namespace hub;
    if (op->getNumResults() != 1) return {};
    if (!hasStaticShapes(op))
      return llvm::TypeSwitch<mlir::Operation*, Value>(op)
          .Case<ReshapeOp, TransposeOp, MapOp>([&](auto typed) { return simplerIfFree(typed, builder); })
          .Default(Value());
    if (elementCount(shapeOf(op->getResult(0))) == 0) return {};
    return llvm::TypeSwitch<mlir::Operation*, Value>(op)
        .Case<MapOp, ConcatOp, BitcastOp>([&](auto typed) { return simpler(typed, builder); })
        .Case<ReshapeOp, BroadcastOp, TransposeOp, SliceOp, DynamicSliceOp, GatherOp, PadOp, ResizeOp, ReduceOp,
              PoolOp>([&](auto typed) { return keepsElements(op) ? simpler(typed, builder) : Value(); })
        .Default(Value());
  });
}

} // namespace tensmith::passes
