#include "dialects/hub/Shapes.h"

#include "dialects/hub/Nodes.h"
#include "dialects/hub/ShapeRule.h"
#include "support/TensorLimits.h"

#include <llvm/ADT/DenseMap.h>
#include <mlir/IR/TypeUtilities.h>

namespace tensmith::hub {
namespace {

const ShapeRule* ruleFor(mlir::Operation* op) {
  static const auto rules = [] {
    llvm::DenseMap<mlir::TypeID, ShapeRule> byOp;
    for (const auto family : {
             arithmeticShapeRules,
             contractionShapeRules,
             indexingShapeRules,
             layoutShapeRules,
             recurrentShapeRules,
             routineShapeRules,
             searchShapeRules,
             structureShapeRules,
         })
      for (const ShapeRule& rule : family()) byOp[rule.op] = rule;
    return byOp;
  }();
  const auto found = rules.find(op->getName().getTypeID());
  return found == rules.end() ? nullptr : &found->second;
}

/// While a model is exported, a hub op may pass on a value of the other dialect.
bool isForeign(mlir::Value value) {
  return !llvm::is_contained({"builtin", "quant", "hub"}, elementTypeOf(value).getDialect().getNamespace());
}

/// An op without a rule keeps the shapes that its results have.
ResultShapes applyRule(mlir::Operation* op, llvm::ArrayRef<Tensor> tensors = {}) {
  const ShapeRule* rule = ruleFor(op);
  if (rule == nullptr) return llvm::map_to_vector<1>(op->getResults(), shapeIfRanked);
  ResultShapes shapes = rule->apply(op, Operands(op, tensors));
  if (shapes.size() != op->getNumResults())
    fail("expected {} results, but found {}", shapes.size(), op->getNumResults());
  for (auto [result, shape] : llvm::zip(op->getResults(), shapes))
    if (shape) checkTensorLimits(isForeign(result) ? DType::U8 : dtypeOf(result), *shape);
  return shapes;
}

mlir::Type tensorType(const MaybeShape& shape, mlir::Type element) {
  if (!shape) return mlir::UnrankedTensorType::get(element);
  return mlir::RankedTensorType::get(*shape, element);
}

} // namespace

void inferResultShapes(mlir::Operation* op) {
  const ResultShapes shapes = atNode(op, [&] { return applyRule(op); });
  for (auto [result, shape] : llvm::zip(op->getResults(), shapes))
    result.setType(tensorType(shape, elementTypeOf(result)));
}

mlir::LogicalResult verifyByShapeRule(mlir::Operation* op) {
  try {
    for (auto [result, shape] : llvm::zip(op->getResults(), applyRule(op)))
      if (shape && hasRank(result) && mlir::failed(mlir::verifyCompatibleShape(*shape, shapeOf(result))))
        fail("result {} should have the shape {}, but has {}", result.getResultNumber(), toString(*shape),
             toString(shapeOf(result)));
  } catch (const Error& error) {
    return op->emitOpError(error.what());
  }
  return mlir::success();
}

llvm::SmallVector<Shape, 1> resultShapes(mlir::Operation* op, llvm::ArrayRef<Tensor> operands) {
  return llvm::map_to_vector<1>(applyRule(op, operands), [](const MaybeShape& shape) {
    if (!shape) fail("the rank of a result is not known");
    return *shape;
  });
}

bool decidesShape(mlir::OpOperand& operand) {
  // The start of a block matters only where the block reaches the end.
  if (auto slice = mlir::dyn_cast<DynamicSliceOp>(operand.getOwner()); slice && &operand == &slice.getStartMutable()) {
    const MaybeShape size = knownEntries(slice.getSize());
    return !size || llvm::is_contained(*size, -1);
  }
  if (isSizeOfRoutine(operand)) return true;
  const ShapeRule* rule = ruleFor(operand.getOwner());
  const unsigned index = operand.getOperandNumber();
  return rule != nullptr && index < 32 && ((rule->sizeOperands >> index) & 1) != 0;
}

mlir::Type coveringType(mlir::Type a, mlir::Type b) {
  const auto first = mlir::cast<mlir::TensorType>(a);
  const auto second = mlir::cast<mlir::TensorType>(b);
  if (!first.hasRank() || !second.hasRank() || first.getRank() != second.getRank())
    return tensorType(std::nullopt, first.getElementType());
  Shape shape(first.getShape());
  for (auto [size, other] : llvm::zip(shape, second.getShape()))
    if (size != other) size = kFree;
  return tensorType(shape, first.getElementType());
}

SliceAxis resolveSlice(int64_t size, int64_t begin, int64_t end, int64_t stride) {
  const int64_t low = stride > 0 ? 0 : -1;
  const auto place = [&](int64_t position) {
    return std::clamp(position < 0 ? position + size : position, low, size + low);
  };
  const int64_t start = place(begin);
  const int64_t distance = stride > 0 ? place(end) - start : start - place(end);
  return {start, distance <= 0 ? 0 : 1 + (distance - 1) / std::abs(stride)};
}

} // namespace tensmith::hub
