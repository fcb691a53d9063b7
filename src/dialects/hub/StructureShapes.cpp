// The shape rules of constants, labels, control flow and state.
#include "dialects/hub/ShapeRule.h"
#include "support/Error.h"

#include <mlir/IR/TypeUtilities.h>

namespace tensmith::hub {
namespace {

MaybeShape constant(ConstantOp op, const Operands&) {
  const DType stored = dtypeOf(op.getValue().getElementType());
  if (stored != dtypeOf(op.getResult()))
    fail("the value holds {}, but the result stores {}", nameOf(stored), nameOf(dtypeOf(op.getResult())));
  return Shape(op.getValue().getShapedType().getShape());
}

MaybeShape label(LabelOp op, const Operands& operands) { return inputShape(op, operands); }

MaybeShape dimensions(ShapeOfOp op, const Operands& operands) {
  checkIntegers(op, "the result");
  const MaybeShape input = operands.shape(op.getInput());
  return Shape{input ? std::ssize(*input) : kFree};
}

mlir::ValueRange yielded(mlir::Region& region) {
  auto yield = region.empty() || region.front().empty() ? YieldOp() : mlir::dyn_cast<YieldOp>(region.front().back());
  if (!yield) fail("a region must end with hub.yield");
  return yield.getValues();
}

void checkElementsMatch(mlir::ValueRange a, mlir::ValueRange b, llvm::StringRef what) {
  if (a.size() != b.size()) fail("{} differ in number: {} and {}", what, a.size(), b.size());
  for (auto [first, second] : llvm::zip(a, b)) checkSameElements(first, second, what);
}

void checkFlows(mlir::ValueRange from, mlir::ValueRange to, llvm::StringRef what) {
  checkElementsMatch(from, to, what);
  for (auto [first, second] : llvm::zip(from, to))
    if (mlir::failed(mlir::verifyCompatibleShape(first.getType(), second.getType())))
      fail("{} differ in shape: {} and {}", what, toString(shapeOf(first)), toString(shapeOf(second)));
}

void checkCondition(mlir::Value condition) {
  checkElementType(condition, DType::Bool, "the condition");
  checkOneElement(shapeIfRanked(condition), "the condition");
}

/// The shapes of results that come from either `a` or `b`.
ResultShapes either(mlir::Operation* op, mlir::ValueRange a, mlir::ValueRange b) {
  for (const mlir::ValueRange values : {a, b})
    checkElementsMatch(values, op->getResults(), "the yielded values and the results");
  ResultShapes shapes;
  for (auto [first, second] : llvm::zip(a.getTypes(), b.getTypes())) {
    const auto type = mlir::cast<mlir::TensorType>(coveringType(first, second));
    shapes.push_back(type.hasRank() ? MaybeShape(type.getShape()) : std::nullopt);
  }
  return shapes;
}

ResultShapes loop(WhileOp op, const Operands&) {
  const mlir::ValueRange test = yielded(op.getCondition());
  if (test.size() != 1) fail("the condition must yield one value, but yields {}", test.size());
  checkCondition(test[0]);
  const mlir::ValueRange next = yielded(op.getBody());
  for (mlir::Region& region : op->getRegions()) {
    checkFlows(op.getInitial(), region.getArguments(), "the initial values and a region's arguments");
    checkFlows(next, region.getArguments(), "the yielded values and a region's arguments");
  }
  return either(op, op.getInitial(), next);
}

ResultShapes branch(IfOp op, const Operands&) {
  checkCondition(op.getCondition());
  for (mlir::Region& region : op->getRegions())
    if (region.getNumArguments() != 0) fail("a branch takes no arguments, but has {}", region.getNumArguments());
  return either(op, yielded(op.getThenBranch()), yielded(op.getElseBranch()));
}

ResultShapes composite(CompositeOp op, const Operands&) {
  const mlir::ValueRange values = yielded(op.getDecomposition());
  checkFlows(op.getInputs(), op.getDecomposition().getArguments(), "the inputs and the region's arguments");
  return either(op, values, values);
}

ResultShapes check(CheckOp op, const Operands&) {
  checkElementType(op.getCondition(), DType::Bool, "the condition");
  return {};
}

ResultShapes variable(VariableOp op, const Operands&) {
  if (!mlir::isa<mlir::TensorType>(op.getType())) fail("a variable must hold a tensor, but holds {}", op.getType());
  dtypeOf(op.getType());
  return {};
}

} // namespace

// Reads and opaque ops state their own shapes.
std::vector<ShapeRule> structureShapeRules() {
  return {shapeRule<constant>(), shapeRule<label>(),     shapeRule<dimensions>(), shapeRule<loop>(),
          shapeRule<branch>(),   shapeRule<composite>(), shapeRule<variable>(),   shapeRule<check>()};
}

} // namespace tensmith::hub
