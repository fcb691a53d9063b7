#include "passes/tf/Editor.h"

#include "dialects/hub/Types.h"
#include "dialects/tf/Transforms.h"
#include "dialects/tf/transforms/Dataflow.h"

#include <mlir/IR/TypeUtilities.h>

namespace tensmith::passes {
namespace {

using mlir::DenseElementsAttr;
using mlir::Operation;
using mlir::Value;

/// Null unless the value is a tf.Const that holds plain numbers.
DenseElementsAttr numbersIn(Value value) {
  Operation* op = value.getDefiningOp();
  if (tf::opName(op) != "Const") return {};
  const auto elements = op->getAttrOfType<mlir::DenseIntOrFPElementsAttr>("value");
  return elements && elements.getElementType() == mlir::getElementTypeOrSelf(value) ? elements : nullptr;
}

DenseElementsAttr transposed(DenseElementsAttr input, ShapeRef order) {
  const auto type = mlir::cast<mlir::ShapedType>(permutedType(input.getType(), order));
  if (input.isSplat() || input.empty()) return input.reshape(type);
  Shape strides(order.size(), 1);
  for (int64_t axis = type.getRank() - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * input.getType().getDimSize(axis);
  const auto source = input.getValues<mlir::Attribute>();
  std::vector<mlir::Attribute> elements(input.size());
  for (auto [position, element] : llvm::enumerate(elements)) {
    int64_t offset = 0, rest = static_cast<int64_t>(position);
    for (const auto [axis, size] : llvm::reverse(llvm::zip(order, type.getShape()))) {
      offset += rest % size * strides[axis];
      rest /= size;
    }
    element = source[offset];
  }
  return DenseElementsAttr::get(type, elements);
}

mlir::Type withShape(Value like, ShapeRef shape) { return mlir::cast<mlir::TensorType>(like.getType()).clone(shape); }

} // namespace

void editFunctions(Operation* root, llvm::function_ref<void(mlir::func::FuncOp)> edit) {
  for (Operation* op : tf::opsNamed(root, mlir::func::FuncOp::getOperationName())) {
    auto function = mlir::cast<mlir::func::FuncOp>(op);
    if (function.isExternal()) continue;
    // Any of its nodes may be fetched, so none may change.
    if (tf::isUncut(function))
      fail("the graph '{}' has no inputs or outputs; give it some with `tensmith convert`", function.getName());
    const bool isGraph = tf::graphOf(function) != nullptr;
    if (isGraph) tf::executorToFunctional(function);
    edit(function);
    if (!isGraph) continue;
    tf::functionalToExecutor(function);
    tf::breakUpIslands(function);
  }
}

llvm::SmallVector<Operation*> opsWhere(Operation* root, llvm::function_ref<bool(Operation*)> accepts) {
  llvm::SmallVector<Operation*> ops;
  root->walk([&](Operation* op) {
    if (accepts(op)) ops.push_back(op);
  });
  return ops;
}

std::optional<Shape> constantIntegers(Value value) {
  while (tf::opName(value.getDefiningOp()) == "Identity") value = value.getDefiningOp()->getOperand(0);
  const DenseElementsAttr elements = numbersIn(value);
  if (!elements || !(elements.getElementType().isInteger(32) || elements.getElementType().isInteger(64)) ||
      elements.size() > 2 * kMaxRank)
    return std::nullopt;
  Shape values;
  for (const llvm::APInt& element : elements.getValues<llvm::APInt>()) values.push_back(element.getSExtValue());
  return values;
}

Shape listAttribute(Operation* op, llvm::StringRef name) {
  Shape values;
  if (const auto list = mlir::dyn_cast_if_present<mlir::ArrayAttr>(tf::attributeOf(op, name)))
    for (const mlir::Attribute item : list)
      if (const auto number = mlir::dyn_cast<mlir::IntegerAttr>(item))
        values.push_back(number.getValue().getSExtValue());
  return values;
}

llvm::StringRef textAttribute(Operation* op, llvm::StringRef name) {
  const auto text = mlir::dyn_cast_if_present<mlir::StringAttr>(tf::attributeOf(op, name));
  return text ? text.getValue() : "";
}

std::optional<Shape> permutationOf(Operation* op) {
  std::optional<Shape> order = tf::opName(op) == "Transpose" ? constantIntegers(op->getOperand(1)) : std::nullopt;
  if (!order) return std::nullopt;
  const int64_t rank = std::ssize(*order);
  for (int64_t& axis : *order) axis += axis < 0 ? rank : 0;
  for (int64_t axis = 0; axis < rank; ++axis)
    if (!llvm::is_contained(*order, axis)) return std::nullopt;
  for (const Value tensor : {op->getOperand(0), Value(op->getResult(0))})
    if (hub::hasRank(tensor) && hub::rankOf(tensor) != rank) return std::nullopt;
  return order;
}

mlir::Type permutedType(mlir::Type type, ShapeRef order) {
  const auto ranked = mlir::dyn_cast<mlir::RankedTensorType>(type);
  return ranked ? ranked.clone(permutedRows(ranked.getShape(), order)) : type;
}

Shape permutedRows(ShapeRef rows, ShapeRef order) {
  Shape result;
  for (const int64_t row : order)
    llvm::append_range(result, rows.slice(row * (rows.size() / order.size()), rows.size() / order.size()));
  return result;
}

void replaceValue(Value old, Value replacement) {
  for (mlir::OpOperand& use : llvm::make_early_inc_range(old.getUses())) {
    mlir::OpBuilder builder(use.getOwner());
    const bool takesAnyShape = tf::signatureOf(tf::opName(use.getOwner())) != nullptr;
    use.set(takesAnyShape ? replacement : tf::castTo(builder, replacement, old.getType()));
  }
}

void eraseIfUnused(Value value) {
  llvm::SmallSetVector<Value, 4> work;
  work.insert(value);
  while (!work.empty()) {
    Operation* op = work.pop_back_val().getDefiningOp();
    if (!llvm::is_contained({"Const", "Transpose", "Reshape"}, tf::opName(op)) || !op->use_empty()) continue;
    work.insert_range(op->getOperands());
    op->erase();
  }
}

Value Editor::make(llvm::StringRef name, mlir::ValueRange operands, mlir::Type result,
                   llvm::ArrayRef<mlir::NamedAttribute> attributes) {
  Operation* op = tf::create(ir, location_, name, operands, result, attributes);
  if (device_) op->setAttr("device", device_);
  return op->getResult(0);
}

Value Editor::constant(DenseElementsAttr value) {
  return make("Const", {}, value.getType(), ir.getNamedAttr("value", value));
}

Value Editor::integers(ShapeRef values, ShapeRef shape, mlir::Type element) {
  if (!element) element = ir.getI32Type();
  const auto elements =
      llvm::map_to_vector(values, [&](int64_t value) -> mlir::Attribute { return ir.getIntegerAttr(element, value); });
  return constant(DenseElementsAttr::get(mlir::RankedTensorType::get(shape, element), elements));
}

Value Editor::transpose(Value input, ShapeRef order) {
  Shape whole(order);
  if (const std::optional<Shape> earlier = permutationOf(input.getDefiningOp());
      earlier && earlier->size() == order.size()) {
    whole = permutedRows(*earlier, order);
    input = input.getDefiningOp()->getOperand(0);
  }
  if (llvm::is_sorted(whole)) return input;
  if (const DenseElementsAttr elements = numbersIn(input);
      elements && elements.getType().getRank() == std::ssize(whole))
    return constant(transposed(elements, whole));
  for (Operation* user : input.getUsers())
    if (user->getBlock() == ir.getBlock() && permutationOf(user) == whole && user->getOperand(0) == input &&
        user->isBeforeInBlock(&*ir.getInsertionPoint()))
      return user->getResult(0);
  return make("Transpose", {input, vector(whole)}, permutedType(input.getType(), whole));
}

Value Editor::reshape(Value input, ShapeRef shape) {
  const auto type = mlir::cast<mlir::ShapedType>(withShape(input, shape));
  if (DenseElementsAttr elements = numbersIn(input); elements && elements.size() == type.getNumElements())
    return constant(elements.reshape(type));
  return make("Reshape", {input, vector(shape)}, type);
}

Value Editor::pad(Value input, ShapeRef amounts) {
  const int64_t rank = hub::rankOf(input);
  Shape added(amounts), padded(hub::shapeOf(input)), cropped = padded, sizes(rank, -1);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t before = amounts[2 * axis], after = amounts[2 * axis + 1];
    if (before == 0 && after == 0) continue;
    added[2 * axis + 1] = std::max<int64_t>(after, 0);
    padded[axis] += before + added[2 * axis + 1];
    sizes[axis] = cropped[axis] += before + after;
  }
  if (ShapeRef(padded) != hub::shapeOf(input))
    input = make("Pad", {input, integers(added, {rank, 2})}, withShape(input, padded));
  if (cropped == padded) return input;
  return make("Slice", {input, vector(Shape(rank, 0)), vector(sizes)}, withShape(input, cropped));
}

} // namespace tensmith::passes
