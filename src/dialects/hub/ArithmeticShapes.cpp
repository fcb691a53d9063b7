// The shape rules of elementwise functions, reductions and ranges.
#include "dialects/hub/Functions.h"
#include "dialects/hub/ShapeRule.h"
#include "support/Error.h"

#include <cmath>

namespace tensmith::hub {
namespace {

constexpr unsigned kReals = kIntegers | kFloats;

void checkPlainMap(MapOp op, const FunctionInfo& info) {
  const mlir::Value last = op.getInputs().back();
  for (const mlir::Value input : op.getInputs().drop_front(info.fn == Fn::Select ? 1 : 0))
    checkSameElements(input, last, "the operands");
  switch (info.result) {
  case ResultRule::Bool: return checkElementType(op, DType::Bool, "the result");
  case ResultRule::RealPart:
    return checkElementType(op, dtypeOf(last) == DType::C64 ? DType::F32 : DType::F64, "the result");
  case ResultRule::Complex:
    return checkElementType(op, dtypeOf(last) == DType::F64 ? DType::C128 : DType::C64, "the result");
  case ResultRule::Stated: break;
  default: return checkSameElements(last, op, "the operands and the result");
  }
  if (info.fn == Fn::Cast) return checkDomain(op, info.domain, "the result");
  if (info.fn != Fn::RoundToInt) fail("{} needs a quantised type", stringifyFn(info.fn));
  checkElementType(last, DType::F32, "the operand");
  checkElementType(op, DType::I32, "the result");
}

MaybeShape map(MapOp op, const Operands& operands) {
  const FunctionInfo& info = infoOf(op.getFn());
  if (std::cmp_not_equal(op.getNumOperands(), info.arity))
    fail("{} takes {} operands, but has {}", stringifyFn(info.fn), info.arity, op.getNumOperands());
  if (info.fn == Fn::Select) checkElementType(op.getOperand(0), DType::Bool, "the condition");
  for (const mlir::Value input : op.getInputs()) checkDomain(input, info.domain, "an operand");
  if (!hasQuantizedTypes(op)) checkPlainMap(op, info);
  Shape result;
  for (const MaybeShape& shape : operands.shapes()) {
    if (!shape) return std::nullopt;
    result = broadcastShapes(result, *shape);
  }
  return result;
}

MaybeShape lookup(LookupOp op, const Operands& operands) {
  const DType type = dtypeOf(op.getInput());
  if (!isInteger(type) || sizeOf(type) > 2)
    fail("the input must hold 8- or 16-bit integers, but holds {}", nameOf(type));
  checkElementType(op.getTable(), dtypeOf(op.getResult()), "the table");
  mergeSizes(operands.shape(op.getTable(), 1, "the table")[0], int64_t{1} << (8 * sizeOf(type)),
             "the table's size and the number of input values");
  return operands.shape(op.getInput());
}

MaybeShape reduce(ReduceOp op, const Operands& operands) {
  const bool orders = op.getKind() == Reduce::Max || op.getKind() == Reduce::Min;
  checkDomain(op.getInput(), kReals | (orders ? kBools : kComplex), "the input");
  if (!hasQuantizedTypes(op)) checkSameElements(op.getInput(), op, "the input and the result");
  const ShapeRef axes = op.getAxes();
  if (std::ranges::adjacent_find(axes, std::greater_equal()) != axes.end())
    fail("the axes must be ascending and distinct, but are {}", llvm::iterator_range(axes));
  MaybeShape shape = operands.shape(op.getInput());
  if (!shape) return shape;
  for (const int64_t axis : axes) checkAxis(axis, shape->size());
  for (const int64_t axis : llvm::reverse(axes)) {
    (*shape)[axis] = 1;
    if (!op.getKeepDims()) shape->erase(shape->begin() + axis);
  }
  return shape;
}

MaybeShape argReduce(ArgReduceOp op, const Operands& operands) {
  if (op.getKind() != Reduce::Max && op.getKind() != Reduce::Min)
    fail("the kind must be Max or Min, but is {}", stringifyReduce(op.getKind()));
  checkDomain(op.getInput(), kReals | kBools, "the input");
  checkIntegers(op, "the result");
  MaybeShape shape = operands.shape(op.getInput());
  if (!shape) return shape;
  checkAxis(op.getAxis(), shape->size());
  const bool empty = (*shape)[op.getAxis()] == 0;
  shape->erase(shape->begin() + op.getAxis());
  if (empty && isStatic(*shape) && elementCount(*shape) > 0)
    fail("axis {} is empty, so it has no best position", op.getAxis());
  return shape;
}

MaybeShape cumulate(CumulateOp op, const Operands& operands) {
  if (op.getKind() != Reduce::Sum && op.getKind() != Reduce::Product)
    fail("the kind must be Sum or Product, but is {}", stringifyReduce(op.getKind()));
  checkDomain(op.getInput(), kReals | kComplex, "the input");
  checkSameElements(op.getInput(), op, "the input and the result");
  MaybeShape shape = operands.shape(op.getInput());
  if (shape) checkAxis(op.getAxis(), shape->size());
  return shape;
}

MaybeShape softmax(SoftmaxOp op, const Operands& operands) {
  checkDomain(op.getInput(), kFloats, "the input");
  if (!hasQuantizedTypes(op)) checkSameElements(op.getInput(), op, "the input and the result");
  MaybeShape shape = operands.shape(op.getInput());
  if (shape && shape->empty()) fail("the input must have an axis, but is a scalar");
  return shape;
}

/// The number of steps, as a double so that it cannot overflow. TensorFlow divides f32 bounds in f32.
double rangeLength(const Tensor& start, const Tensor& limit, const Tensor& step) {
  const double from = start.realAt(0);
  const double to = limit.realAt(0);
  const double by = step.realAt(0);
  if (by == 0 || (by > 0 ? from > to : from < to)) fail("steps of {} do not lead from {} to {}", by, from, to);
  if (start.type() == DType::F64) return std::ceil((to - from) / by);
  if (isFloat(start.type())) return std::ceil(static_cast<float>(to - from) / static_cast<float>(by));
  const __int128 distance = __int128{limit.integerAt(0)} - start.integerAt(0);
  const int64_t stride = step.integerAt(0);
  const __int128 steps = distance / stride + (distance % stride != 0 ? 1 : 0);
  return static_cast<double>(steps);
}

MaybeShape range(RangeOp op, const Operands& operands) {
  checkDomain(op, kReals, "the result");
  for (const mlir::Value bound : op->getOperands()) {
    checkElementType(bound, dtypeOf(op.getResult()), "a bound or step");
    checkOneElement(operands.shape(bound), "a bound or step");
  }
  const Tensor start = operands.value(op.getStart());
  const Tensor limit = operands.value(op.getLimit());
  const Tensor step = operands.value(op.getStep());
  if (!start || !limit || !step) return Shape{kFree};
  const double length = rangeLength(start, limit, step);
  if (std::isnan(length) || length > static_cast<double>(kMaxTensorBytes))
    fail("a range of {} elements is past the limit of {}", length, kMaxTensorBytes);
  return Shape{static_cast<int64_t>(length)};
}

} // namespace

std::vector<ShapeRule> arithmeticShapeRules() {
  return {shapeRule<map>(),      shapeRule<lookup>(),  shapeRule<reduce>(),    shapeRule<argReduce>(),
          shapeRule<cumulate>(), shapeRule<softmax>(), shapeRule<range>(0b111)};
}

} // namespace tensmith::hub
