#include "import/Sizes.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Types.h"
#include "import/Gradients.h"
#include "reference/Interpreter.h"
#include "support/Error.h"

#include <llvm/Support/CheckedArithmetic.h>

namespace tensmith::import {
namespace {

using hub::Fn;
using mlir::Value;

/// Bounds on one evaluation, which keep importing linear in the size of the graph.
constexpr unsigned kMaxVisits = 512;
constexpr int64_t kMaxElements = 4096;

class KnownValues {
public:
  Tensor of(Value value) {
    if (const auto found = seen_.find(value); found != seen_.end()) return found->second;
    mlir::Operation* op = value.getDefiningOp();
    if (op == nullptr || ++visits_ > kMaxVisits || !hub::hasStaticShape(value) ||
        elementCount(hub::shapeOf(value)) > kMaxElements)
      return {};
    const Tensor tensor = compute(op, value);
    return seen_[value] = tensor;
  }

private:
  Tensor compute(mlir::Operation* op, Value result) {
    if (hub::isConstant(result)) return hub::constantOf(result);
    if (auto label = mlir::dyn_cast<hub::LabelOp>(op)) return of(label.getInput());
    if (auto composite = mlir::dyn_cast<hub::CompositeOp>(op); composite && composite.getSourceOp() == kStopGradient)
      return of(op->getOperand(0));
    if (const std::optional<Shape> entries = hub::knownEntries(result); entries && isStatic(*entries))
      return Tensor::ofIntegers(hub::dtypeOf(result), hub::shapeOf(result), *entries);
    if (!reference::canEvaluate(op)) return {};
    reference::Tensors operands;
    for (const Value operand : op->getOperands()) {
      operands.push_back(of(operand));
      if (!operands.back()) return {};
    }
    try {
      return reference::evaluate(op, operands)[mlir::cast<mlir::OpResult>(result).getResultNumber()];
    } catch (const Error&) {
      // The op may be in a branch that never runs.
      return {};
    }
  }

  llvm::DenseMap<Value, Tensor> seen_;
  unsigned visits_ = 0;
};

bool allKnown(llvm::ArrayRef<Size> sizes) { return llvm::all_of(sizes, std::mem_fn(&Size::known)); }

/// `numbers`, with the free ones taken from the vector that `make` builds.
Sizes completed(hub::Builder& builder, ShapeRef numbers, llvm::function_ref<Value()> make) {
  const Value vector = isStatic(numbers) ? Value() : make();
  Sizes sizes;
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    if (numbers[i] != kFree)
      sizes.emplace_back(numbers[i]);
    else
      sizes.emplace_back(builder, numbers.size() == 1 ? vector : builder.sliceAxis(vector, 0, i, i + 1));
  }
  return sizes;
}

} // namespace

Size Size::combine(Fn fn, const Size& lhs, const Size& rhs) {
  const bool orders = fn == Fn::Maximum || fn == Fn::Minimum;
  if (!orders && rhs.number() == (fn == Fn::Add || fn == Fn::Sub ? 0 : 1)) return lhs;
  if ((fn == Fn::Add && lhs.number() == 0) || (fn == Fn::Mul && lhs.number() == 1)) return rhs;
  if (!lhs.known() || !rhs.known()) {
    hub::Builder& builder = *(lhs.known() ? rhs : lhs).builder_;
    return {builder, builder.map(fn, {lhs.vector(builder), rhs.vector(builder)})};
  }
  const int64_t x = lhs.number();
  const int64_t y = rhs.number();
  if (orders) return fn == Fn::Maximum ? std::max(x, y) : std::min(x, y);
  if (fn == Fn::Div && y == 0) fail("the size {} cannot be divided by 0", x);
  if (fn == Fn::Div) return x / y;
  const std::optional<int64_t> result =
      fn == Fn::Add ? llvm::checkedAdd(x, y) : (fn == Fn::Sub ? llvm::checkedSub(x, y) : llvm::checkedMul(x, y));
  if (result.value_or(kFree) == kFree) fail("the sizes {} and {} are too large to combine", x, y);
  return result.value_or(kFree);
}

Tensor evaluateKnown(Value value) { return hub::isConstant(value) ? hub::constantOf(value) : KnownValues().of(value); }

Value foldKnown(hub::Builder& builder, Value value) {
  if (hub::isConstant(value)) return value;
  const Tensor known = evaluateKnown(value);
  return known ? builder.constant(known, hub::elementTypeOf(value)) : value;
}

Sizes dimensionsOf(hub::Builder& builder, Value tensor) {
  return completed(builder, hub::shapeOf(tensor),
                   [&] { return builder.make<hub::ShapeOfOp>(builder.type(DType::I64), tensor); });
}

Sizes entriesOf(hub::Builder& builder, Value integers) {
  const std::optional<Shape> entries = hub::knownEntries(foldKnown(builder, integers));
  if (!entries)
    fail("a list of sizes must hold a fixed number of at most {} integers, but is {} {}", 2 * kMaxRank,
         nameOf(hub::dtypeOf(integers)), toString(hub::shapeOf(integers)));
  return completed(builder, *entries,
                   [&] { return builder.cast(builder.reshape(integers, std::ssize(*entries)), DType::I64); });
}

Value toVector(hub::Builder& builder, llvm::ArrayRef<Size> sizes) {
  if (allKnown(sizes)) return builder.indices(numbersOf(sizes));
  const auto parts = llvm::map_to_vector(sizes, [&](const Size& size) { return size.vector(builder); });
  return parts.size() == 1 ? parts[0] : builder.concat(parts, 0);
}

Shape numbersOf(llvm::ArrayRef<Size> sizes) { return llvm::map_to_vector<6>(sizes, std::mem_fn(&Size::number)); }

Size product(llvm::ArrayRef<Size> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Size(1), std::multiplies());
}

Value reshapeTo(hub::Builder& builder, Value input, llvm::ArrayRef<Size> shape) {
  if (allKnown(shape)) return builder.reshape(input, numbersOf(shape));
  return builder.make<hub::ReshapeOp>(hub::elementTypeOf(input), input, toVector(builder, shape));
}

Value broadcastTo(hub::Builder& builder, Value input, llvm::ArrayRef<Size> shape) {
  return builder.make<hub::BroadcastOp>(hub::elementTypeOf(input), input, toVector(builder, shape));
}

Value insertAxes(hub::Builder& builder, Value input, int64_t axis, int64_t count) {
  if (count == 0) return input;
  Sizes shape = dimensionsOf(builder, input);
  shape.insert(shape.begin() + axis, count, 1);
  return reshapeTo(builder, input, shape);
}

Value removeAxes(hub::Builder& builder, Value input, ShapeRef axes) {
  if (axes.empty()) return input;
  Sizes shape;
  for (auto [axis, size] : llvm::enumerate(dimensionsOf(builder, input))) {
    if (!llvm::is_contained(axes, static_cast<int64_t>(axis)))
      shape.push_back(size);
    else if (size.known() && size.number() != 1)
      fail("axis {} cannot be dropped: its size is {}, not 1", axis, size.number());
  }
  return reshapeTo(builder, input, shape);
}

Value moveAxis(hub::Builder& builder, Value input, int64_t from, int64_t to) {
  if (from == to) return input;
  Shape order = llvm::to_vector<6>(llvm::seq(hub::rankOf(input)));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return builder.transpose(input, order);
}

Value sliceBetween(hub::Builder& builder, Value input, llvm::ArrayRef<Size> begin, llvm::ArrayRef<Size> end,
                   ShapeRef strides) {
  const Shape steps = strides.empty() ? Shape(begin.size(), 1) : Shape(strides);
  bool whole = begin.size() == hub::shapeOf(input).size();
  for (auto [size, first, last, step] : llvm::zip(hub::shapeOf(input), begin, end, steps))
    whole = whole && first.number() == 0 && step == 1 && last.number() >= (size == kFree ? kPastEnd : size);
  if (whole) return input;
  const Value first = toVector(builder, begin);
  return builder.make<hub::SliceOp>(hub::elementTypeOf(input), input, first, toVector(builder, end), steps);
}

Value sliceAlong(hub::Builder& builder, Value input, int64_t axis, const Size& begin, const Size& end) {
  Sizes begins(hub::rankOf(input), 0);
  Sizes ends(hub::rankOf(input), kPastEnd);
  if (axis < 0 || axis >= std::ssize(begins)) fail("a tensor of rank {} has no axis {}", begins.size(), axis);
  begins[axis] = begin;
  ends[axis] = end;
  return sliceBetween(builder, input, begins, ends);
}

Value padBy(hub::Builder& builder, Value input, llvm::ArrayRef<Size> amounts, Value value) {
  if (llvm::all_of(amounts, [](const Size& amount) { return amount.number() == 0; })) return input;
  if (allKnown(amounts)) return builder.pad(input, numbersOf(amounts), value);
  const Value pairs = builder.reshape(toVector(builder, amounts), {std::ssize(amounts) / 2, 2});
  return builder.make<hub::PadOp>(hub::elementTypeOf(input), input, pairs, value, hub::PadMode::Constant);
}

Value iota(hub::Builder& builder, const Size& count, DType type, int64_t axis, int64_t rank) {
  const Value limit =
      count.known() ? builder.integer(count.number(), DType::I64) : builder.reshape(count.vector(builder), {});
  const Value zero = builder.integer(0, DType::I64);
  const Value range = builder.make<hub::RangeOp>(builder.type(DType::I64), zero, limit, builder.integer(1, DType::I64));
  Sizes shape(rank, 1);
  shape[axis] = count;
  return foldKnown(builder, reshapeTo(builder, builder.cast(range, type), shape));
}

} // namespace tensmith::import
