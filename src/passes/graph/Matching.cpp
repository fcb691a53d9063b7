#include "passes/graph/Matching.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/ShapeRule.h"

namespace tensmith::passes {

using mlir::Value;

std::optional<double> uniformValue(Value value) {
  const DType type = hub::dtypeOf(value);
  if (hub::isQuantized(value) || !(isFloat(type) || isInteger(type))) return std::nullopt;
  const Tensor tensor = hub::constantOf(value);
  if (!tensor || tensor.count() == 0) return std::nullopt;
  const llvm::ArrayRef<std::byte> bytes = tensor.bytes();
  if (bytes.drop_front(sizeOf(type)) != bytes.drop_back(sizeOf(type))) return std::nullopt;
  return tensor.realAt(0);
}

hub::MapOp mapOf(Value value, hub::Fn fn) {
  auto map = value.getDefiningOp<hub::MapOp>();
  return map && map.getFn() == fn ? map : hub::MapOp();
}

bool keepsElements(mlir::Operation* op) {
  const mlir::Type element = hub::elementTypeOf(op->getResult(0));
  return hasStaticShapes(op) && hub::elementTypeOf(op->getOperand(0)) == element &&
         !mlir::isa<mlir::quant::UniformQuantizedPerAxisType>(element);
}

bool isSpellable(Value value) {
  if (!hub::hasRank(value)) return false;
  const ShapeRef shape = hub::shapeOf(value);
  return isStatic(shape) || (llvm::count(shape, kFree) == 1 && !llvm::is_contained(shape, 0));
}

bool isPerChannel(ShapeRef shape) {
  return shape.empty() || llvm::all_of(shape.drop_back(), [](int64_t size) { return size == 1; });
}

bool isDynamicRange(mlir::Operation* op) {
  return hub::isQuantized(op->getOperand(1)) && !hub::isQuantized(op->getOperand(0));
}

Selection wholeOf(Value value) {
  return llvm::map_to_vector<6>(hub::shapeOf(value), [](int64_t size) { return Span{0, 1, size}; });
}

std::optional<Selection> selectionOf(hub::SliceOp op) {
  const Tensor begins = hub::constantOf(op.getBegin());
  if (!begins || !keepsElements(op)) return std::nullopt;
  Selection selection;
  for (auto [size, begin, stride, count] :
       llvm::zip(hub::shapeOf(op.getInput()), hub::entriesOf(begins), op.getStrides(), hub::shapeOf(op))) {
    if (count == 0) return std::nullopt;
    selection.push_back({hub::resolveSlice(size, begin, begin, stride).start, count == 1 ? 1 : stride, count});
  }
  return selection;
}

Value take(hub::Builder& builder, Value value, const Selection& selection) {
  Shape begins;
  Shape ends;
  Shape strides;
  bool whole = true;
  for (auto [span, size] : llvm::zip(selection, hub::shapeOf(value))) {
    const int64_t stride = span.count == 1 ? 1 : span.stride;
    const int64_t end = span.start + (span.count - 1) * stride + (stride > 0 ? 1 : -1);
    begins.push_back(span.start);
    // -1 would wrap to the last position.
    ends.push_back(end < 0 ? -size - 1 : end);
    strides.push_back(stride);
    whole = whole && stride == 1 && span.count == size;
  }
  return whole ? value : builder.slice(value, begins, ends, strides);
}

double storedZero(Value value) {
  const auto type = mlir::dyn_cast<mlir::quant::UniformQuantizedType>(hub::elementTypeOf(value));
  return type ? static_cast<double>(type.getZeroPoint()) : 0;
}

std::optional<Border> borderOf(hub::PadOp op) {
  const Tensor amounts = hub::constantOf(op.getAmounts());
  const DType type = hub::dtypeOf(op.getResult());
  // A double holds every value of these types.
  const bool isExact = isFloat(type) || (isInteger(type) && sizeOf(type) < 8);
  if (!amounts || !freeLayoutOf<hub::PadOp>(op) || op.getMode() != hub::PadMode::Constant || !isExact)
    return std::nullopt;
  if (!op.getValue()) return Border{hub::entriesOf(amounts), storedZero(op)};
  const Tensor value = hub::constantOf(op.getValue());
  if (!value || hub::elementTypeOf(op.getValue()) != hub::elementTypeOf(op)) return std::nullopt;
  return Border{hub::entriesOf(amounts), value.realAt(0)};
}

Value withWindow(hub::Builder& builder, mlir::Operation* op, Value input, const hub::Window& window) {
  hub::WindowOptions options;
  for (const hub::WindowAxis& axis : window) {
    options.strides.push_back(axis.stride);
    options.dilations.push_back(axis.dilation);
    options.pads.append({axis.before, axis.after});
  }
  mlir::Operation* copy = builder.ir.clone(*op);
  copy->setOperand(0, input);
  llvm::TypeSwitch<mlir::Operation*>(copy).Case<hub::ConvOp, hub::PoolOp>([&](auto windowed) {
    windowed.setStrides(options.strides);
    windowed.setDilations(options.dilations);
    windowed.setPadding(hub::Padding::Explicit);
    windowed.setPads(options.pads);
  });
  hub::inferResultShapes(copy);
  return copy->getResult(0);
}

} // namespace tensmith::passes
