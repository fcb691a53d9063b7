// The shape rules of the ops in SearchOps.td.
#include "dialects/hub/Functions.h"
#include "dialects/hub/SearchOps.h"
#include "dialects/hub/ShapeRule.h"
#include "support/Error.h"

#include <llvm/Support/MathExtras.h>

namespace tensmith::hub {
namespace {

void checkReals(mlir::Value value) { checkDomain(value, kBools | kIntegers | kFloats, "the input"); }

/// An operand that holds one count; kFree if it is not known.
int64_t countIn(const Operands& operands, mlir::Value value, llvm::StringRef role) {
  const int64_t count = operands.entries(value, 1, role).front();
  if (count != kFree && count < 0) fail("{} must not be negative, but is {}", role, count);
  return count;
}

/// The first axis of the scores runs over the boxes.
void checkBoxes(const Operands& operands, mlir::Value boxes, mlir::Value scores, int64_t scoresRank) {
  checkElementType(boxes, DType::F32, "the boxes");
  checkElementType(scores, DType::F32, "the scores");
  const Shape shape = operands.shape(boxes, 2, "the boxes");
  if (shape[1] != kFree && shape[1] != 4) fail("a box has 4 coordinates, not {}", shape[1]);
  mergeSizes(shape[0], operands.shape(scores, scoresRank, "the scores")[0], "the numbers of boxes and of scores");
}

template <class Op>
void checkStream(Op op, const Operands& operands) {
  if (op.getSeeds().size() != 2) fail("a random stream has 2 seeds, not {}", op.getSeeds().size());
  checkElementType(op.getPosition(), DType::I64, "the position");
  checkElementType(op.getNextPosition(), DType::I64, "the next position");
  operands.shape(op.getPosition(), 0, "the position");
}

MaybeShape whereShape(WhereOp op, const Operands& operands) {
  checkReals(op.getInput());
  checkIntegers(op.getResult(), "the result");
  const MaybeShape input = operands.shape(op.getInput());
  return Shape{kFree, input ? std::ssize(*input) : kFree};
}

ResultShapes uniqueShapes(UniqueOp op, const Operands& operands) {
  checkReals(op.getInput());
  checkSameElements(op.getInput(), op.getValues(), "the input and the values");
  checkIntegers(op.getPositions(), "the positions");
  return {Shape{kFree}, operands.shape(op.getInput(), 1, "the input")};
}

ResultShapes topKShapes(TopKOp op, const Operands& operands) {
  checkReals(op.getInput());
  checkSameElements(op.getInput(), op.getValues(), "the input and the values");
  checkIntegers(op.getPositions(), "the positions");
  const int64_t k = countIn(operands, op.getK(), "k");
  MaybeShape shape = operands.shape(op.getInput());
  if (!shape) return {shape, shape};
  if (shape->empty()) fail("the input needs an axis to search, but is a scalar");
  if (shape->back() != kFree && k > shape->back())
    fail("k is {}, but the last axis has only {} elements", k, shape->back());
  shape->back() = k;
  return {shape, shape};
}

MaybeShape sortShape(SortOp op, const Operands& operands) {
  if (dtypeOf(op.getInput()) != DType::String) checkReals(op.getInput());
  checkIntegers(op.getResult(), "the result");
  return operands.shape(op.getInput(), 1, "the input");
}

MaybeShape findShape(FindOp op, const Operands& operands) {
  if (dtypeOf(op.getKeys()) != DType::String) checkIntegers(op.getKeys(), "the keys");
  checkSameElements(op.getKeys(), op.getQueries(), "the keys and the queries");
  checkElementType(op.getResult(), DType::I32, "the result");
  operands.shape(op.getKeys(), 1, "the keys");
  return operands.shape(op.getQueries());
}

ResultShapes suppressShapes(SuppressOp op, const Operands& operands) {
  checkBoxes(operands, op.getBoxes(), op.getScores(), 1);
  for (const mlir::Value parameter : {op.getIouThreshold(), op.getScoreThreshold(), op.getSigma()}) {
    checkElementType(parameter, DType::F32, "a threshold");
    operands.shape(parameter, 0, "a threshold");
  }
  checkElementType(op.getPositions(), DType::I32, "the positions");
  checkElementType(op.getKeptScores(), DType::F32, "the kept scores");
  checkElementType(op.getCount(), DType::I32, "the count");
  const Shape kept{countIn(operands, op.getLimit(), "the number of boxes to keep")};
  return {kept, kept, Shape()};
}

ResultShapes detectShapes(DetectOp op, const Operands& operands) {
  checkBoxes(operands, op.getBoxes(), op.getScores(), 2);
  for (const mlir::Value result : op.getResults()) checkElementType(result, DType::F32, "a result");
  if (operands.shape(op.getScores(), 2, "the scores")[1] == 0) fail("there are no classes");
  if (op.getClassesPerBox() < 1) fail("the classes for each box must be at least 1, not {}", op.getClassesPerBox());
  if (op.getPerClass().value_or(1) < 1) fail("the boxes for each class must be at least 1, not {}", *op.getPerClass());
  const float overlap = op.getIouThreshold().convertToFloat();
  if (!(overlap > 0 && overlap <= 1)) fail("the overlap threshold must be above 0 and at most 1, not {}", overlap);
  if (op.getLimit() < 0) fail("the number of detections must not be negative, but is {}", op.getLimit());
  const int64_t rows = elementCount({op.getLimit(), op.getClassesPerBox()});
  return {Shape{rows, 4}, Shape{rows}, Shape{rows}, Shape()};
}

MaybeShape rfftShape(RfftOp op, const Operands& operands) {
  checkElementType(op.getInput(), DType::F32, "the input");
  checkElementType(op.getResult(), DType::C64, "the result");
  const Shape lengths = operands.entries(op.getLengths(), 2, "the lengths");
  for (const int64_t length : lengths)
    if (length != kFree && (length < 1 || !llvm::isPowerOf2_64(length)))
      fail("the length of a transform must be a power of 2, not {}", length);
  MaybeShape shape = operands.shape(op.getInput());
  if (!shape) return shape;
  if (shape->size() < 2) fail("the input needs at least 2 axes, but has {}", shape->size());
  shape->end()[-2] = lengths[0];
  shape->back() = lengths[1] == kFree ? kFree : lengths[1] / 2 + 1;
  return shape;
}

ResultShapes randomShapes(RandomOp op, const Operands& operands) {
  checkStream(op, operands);
  checkElementType(op.getSamples(), DType::F32, "the samples");
  const MaybeShape shape = operands.entries(op.getShape(), "the shape");
  for (const int64_t size : shape.value_or(Shape()))
    if (size != kFree && size < 0) fail("a size must not be negative, but is {}", size);
  return {shape, Shape()};
}

ResultShapes multinomialShapes(MultinomialOp op, const Operands& operands) {
  checkStream(op, operands);
  checkElementType(op.getLogits(), DType::F32, "the logits");
  checkIntegers(op.getSamples(), "the samples");
  const Shape logits = operands.shape(op.getLogits(), 2, "the logits");
  if (logits[1] == 0) fail("there are no classes to draw from");
  return {Shape{logits[0], countIn(operands, op.getCount(), "the number of samples")}, Shape()};
}

} // namespace

std::vector<ShapeRule> searchShapeRules() {
  return {shapeRule<whereShape>(),       shapeRule<uniqueShapes>(),
          shapeRule<topKShapes>(0b10),   shapeRule<sortShape>(),
          shapeRule<findShape>(),        shapeRule<suppressShapes>(0b100),
          shapeRule<detectShapes>(),     shapeRule<rfftShape>(0b10),
          shapeRule<randomShapes>(0b10), shapeRule<multinomialShapes>(0b100)};
}

} // namespace tensmith::hub
