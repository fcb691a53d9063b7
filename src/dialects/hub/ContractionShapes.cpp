// The shape rules of convolutions, matrix products, pooling and resizing.
#include "dialects/hub/Functions.h"
#include "dialects/hub/ShapeRule.h"
#include "dialects/hub/Window.h"
#include "support/Error.h"

namespace tensmith::hub {
namespace {

/// The input and the weights are the first two operands of every contraction.
void checkContractionTypes(mlir::Operation* op, mlir::Value bias = {}) {
  const mlir::Value input = op->getOperand(0);
  const mlir::Value result = op->getResult(0);
  checkDomain(input, kIntegers | kFloats | kComplex, "the input");
  if (hasQuantizedTypes(op)) return;
  if (bias) checkSameElements(bias, result, "the bias and the result");
  if (isInteger(dtypeOf(input))) {
    checkIntegers(op->getOperand(1), "the weights of an integer input");
    if (dtypeOf(result) != DType::I64) checkElementType(result, DType::I32, "the result of an integer input");
  } else {
    checkSameElements(input, op->getOperand(1), "the input and the weights");
    checkSameElements(input, result, "the input and the result");
  }
}

int64_t withBias(int64_t channels, mlir::Value bias, const Operands& operands) {
  if (!bias) return channels;
  return mergeSizes(channels, operands.shape(bias, 1, "the bias")[0],
                    "the output channels of the weights and the bias");
}

/// The rank of a convolution's input and filter, if either tells it.
std::optional<int64_t> convolutionRank(mlir::Operation* op, const Operands& operands) {
  for (const mlir::Value operand : op->getOperands().take_front(2))
    if (const MaybeShape shape = operands.shape(operand)) {
      if (shape->size() < 3)
        fail("the input and the filter need a spatial axis, but one has the shape {}", toString(*shape));
      return std::ssize(*shape);
    }
  return std::nullopt;
}

void checkInputChannels(int64_t filter, int64_t groups, int64_t input) {
  if (filter != kFree && input != kFree && (input % groups != 0 || input / groups != filter))
    fail("the filter expects {} input channels, but the input has {}", filter * groups, input);
}

Shape windowedShape(int64_t batch, const Window& window, int64_t channels) {
  Shape shape{batch};
  for (const WindowAxis& axis : window) shape.push_back(axis.output);
  shape.push_back(channels);
  return shape;
}

Shape imageOfSize(int64_t batch, Shape size, int64_t channels) {
  for (const int64_t entry : size)
    if (entry != kFree && (entry < 0 || entry > std::numeric_limits<int32_t>::max()))
      fail("a size must be from 0 to {}, but is {}", std::numeric_limits<int32_t>::max(), entry);
  size.insert(size.begin(), batch);
  size.push_back(channels);
  return size;
}

MaybeShape conv(ConvOp op, const Operands& operands) {
  checkContractionTypes(op, op.getBias());
  const std::optional<int64_t> rank = convolutionRank(op, operands);
  if (!rank) return std::nullopt;
  const Shape input = operands.shape(op.getInput(), *rank, "the input");
  const Shape filter = operands.shape(op.getFilter(), *rank, "the filter");
  const int64_t channels = withBias(filter[0], op.getBias(), operands);
  const int64_t groups = op.getGroups();
  if (groups < 1 || (channels != kFree && channels % groups != 0))
    fail("{} output channels do not make {} groups", toString(channels), groups);
  checkInputChannels(filter.back(), groups, input.back());
  return windowedShape(input[0], resolveWindow(spatial(input), spatial(filter), windowOptionsOf(op)), channels);
}

MaybeShape convTranspose(ConvTransposeOp op, const Operands& operands) {
  checkContractionTypes(op, op.getBias());
  const std::optional<int64_t> rank = convolutionRank(op, operands);
  if (!rank) return std::nullopt;
  const Shape input = operands.shape(op.getInput(), *rank, "the input");
  const Shape filter = operands.shape(op.getFilter(), *rank, "the filter");
  checkInputChannels(filter.back(), 1, input.back());
  Shape result = imageOfSize(input[0], operands.entries(op.getSize(), *rank - 2, "the size"),
                             withBias(filter[0], op.getBias(), operands));
  resolveWindow(spatial(result), spatial(filter), windowOptionsOf(op));
  return result;
}

MaybeShape dense(DenseOp op, const Operands& operands) {
  checkContractionTypes(op, op.getBias());
  const Shape weights = operands.shape(op.getWeights(), 2, "the weights");
  MaybeShape shape = operands.shape(op.getInput());
  if (!shape) return shape;
  if (shape->empty()) fail("the input must have an axis, but is a scalar");
  mergeSizes(shape->back(), weights[1], "the depths of the input and the weights");
  shape->back() = withBias(weights[0], op.getBias(), operands);
  return shape;
}

MaybeShape matmul(MatmulOp op, const Operands& operands) {
  checkContractionTypes(op);
  const MaybeShape lhs = operands.shape(op.getLhs());
  const MaybeShape rhs = operands.shape(op.getRhs());
  if (!lhs || !rhs) return std::nullopt;
  if (lhs->size() < 2 || rhs->size() < 2)
    fail("both operands need two axes, but have the shapes {} and {}", toString(*lhs), toString(*rhs));
  mergeSizes(lhs->back(), rhs->end()[-2], "the depths of the two operands");
  Shape result = broadcastShapes(ShapeRef(*lhs).drop_back(2), ShapeRef(*rhs).drop_back(2));
  result.append({lhs->end()[-2], rhs->back()});
  return result;
}

MaybeShape pool(PoolOp op, const Operands& operands) {
  const Reduce kind = op.getKind();
  if (kind == Reduce::Product || kind == Reduce::Min)
    fail("the kind must be Max, Sum or Mean, but is {}", stringifyReduce(kind));
  checkDomain(op.getInput(), kind == Reduce::Mean ? kFloats : kFloats | kIntegers, "the input");
  if (kind == Reduce::Sum && isInteger(dtypeOf(op.getInput())) && !isQuantized(op.getInput()))
    checkIntegers(op, "the result");
  else
    checkSameElements(op.getInput(), op, "the input and the result");
  if (!isStatic(op.getWindow())) fail("the window's sizes must be positive, but one is {}", kFree);
  const Shape input = operands.shape(op.getInput(), std::ssize(op.getWindow()) + 2, "the input");
  return windowedShape(input[0], resolveWindow(spatial(input), op.getWindow(), windowOptionsOf(op)), input.back());
}

MaybeShape resize(ResizeOp op, const Operands& operands) {
  if (op.getSampling() == Sampling::Bilinear) checkDomain(op.getInput(), kIntegers | kFloats, "the input");
  checkSameElements(op.getInput(), op, "the input and the result");
  const Shape input = operands.shape(op.getInput(), 4, "the input");
  Shape result = imageOfSize(input[0], operands.entries(op.getSize(), 2, "the size"), input[3]);
  if (llvm::is_contained(spatial(input), 0) || llvm::is_contained(spatial(result), 0))
    fail("cannot resize {} to {}: one is empty", toString(spatial(input)), toString(spatial(result)));
  return result;
}

} // namespace

std::vector<ShapeRule> contractionShapeRules() {
  return {shapeRule<conv>(), shapeRule<convTranspose>(0b100), shapeRule<dense>(), shapeRule<matmul>(),
          shapeRule<pool>(), shapeRule<resize>(0b10)};
}

} // namespace tensmith::hub
