// Convolutions and matrix products.
#include "dialects/hub/Constants.h"
#include "import/Sizes.h"
#include "import/tflite/Table.h"
#include "reference/Interpreter.h"

namespace tensmith::import::lite {
namespace {

using mlir::Value;

/// Whether the op has the dynamic-range form, which quantises its float input at run time.
bool isDynamicRange(Value input, Value weights) { return isFloat(hub::dtypeOf(input)) && hub::isQuantized(weights); }

/// Old dynamic-range files keep their signed weights in tensors of uint8.
Value weightsInput(Node& node, size_t index, Value input) {
  const Value weights = node.input(index);
  auto type = mlir::dyn_cast<mlir::quant::UniformQuantizedType>(hub::elementTypeOf(weights));
  if (!isDynamicRange(input, weights) || !type || hub::dtypeOf(weights) != DType::U8) return weights;
  const Tensor bytes = node.knownInput(index);
  return node.constant(bytes.reinterpreted(DType::I8, bytes.shape()),
                       mlir::quant::UniformQuantizedType::get(mlir::quant::QuantizationFlags::Signed,
                                                              type.getStorageType(), type.getExpressedType(),
                                                              type.getScale(), 0, INT8_MIN, INT8_MAX));
}

/// Constant weights stay constant, since lowering quantised arithmetic reads them.
Value transposeWeights(Node& node, Value weights, ShapeRef permutation) {
  const Value moved = node.transpose(weights, permutation);
  if (!hub::isQuantized(weights) || !hub::isConstant(weights)) return moved;
  const Tensor folded = reference::evaluate(moved.getDefiningOp(), hub::constantOf(weights)).front();
  const mlir::Type element = hub::elementTypeOf(moved);
  moved.getDefiningOp()->erase();
  return node.constant(folded, element);
}

/// TFLite asks only that a bias has the right number of elements.
Value biasInput(Node& node, size_t index) {
  const Value bias = node.optionalInput(index);
  return !bias || hub::rankOf(bias) == 1 ? bias : foldKnown(node, node.reshape(bias, kFree));
}

bool scalesDiffer(Value weights) {
  auto type = mlir::dyn_cast<mlir::quant::UniformQuantizedPerAxisType>(hub::elementTypeOf(weights));
  return type && !llvm::all_equal(type.getScales());
}

/// `filter` is [O, kernel..., C / groups].
void convolve(Node& node, Value filter, llvm::StringRef axes, bool depthwise) {
  const Value input = node.inputOfRank(0, std::ssize(axes) + 2);
  const int64_t channels = hub::shapeOf(input).back();
  const int64_t perGroup = hub::shapeOf(filter).back();
  int64_t groups = 1;
  if (channels != kFree && perGroup > 0 && channels % perGroup == 0) groups = std::max<int64_t>(channels / perGroup, 1);
  if (channels == kFree && depthwise)
    groups = hub::shapeOf(filter).front() / std::max<int64_t>(node.intOption("depth_multiplier"), 1);
  const Value result = node.conv(input, filter, biasInput(node, 2), node.window(axes), groups, node.element());
  result.getDefiningOp<hub::ConvOp>().setAsymmetric(isDynamicRange(input, filter) &&
                                                    (depthwise || groups > 1 || scalesDiffer(filter)));
  node.setResult(node.activate(result));
}

void importConv(Node& node) {
  node.inputOfRank(1, 4);
  convolve(node, weightsInput(node, 1, node.input(0)), "hw", false);
}

/// The filter is [1, H, W, O].
void importDepthwiseConv(Node& node) {
  const Value filter = node.inputOfRank(1, 4);
  if (hub::shapeOf(filter).front() != 1 || !hub::hasStaticShape(filter))
    fail("the filter must have a fixed shape that starts with 1, but has {}", toString(hub::shapeOf(filter)));
  convolve(node, transposeWeights(node, filter, {3, 1, 2, 0}), "hw", true);
}

/// The filter is [D, H, W, C, O].
void importConv3d(Node& node) {
  convolve(node, transposeWeights(node, node.inputOfRank(1, 5), {4, 0, 1, 2, 3}), "dhw", false);
}

Value convolveTransposed(Node& node, Value input, Value filter, Value bias, llvm::ArrayRef<Size> size,
                         const hub::WindowOptions& window) {
  return node.make<hub::ConvTransposeOp>(node.element(), input, filter, toVector(node, size), bias, window.strides,
                                         window.dilations, window.padding, window.pads);
}

/// The inputs are the shape of the result, the filter, the input and the bias.
void importTransposed(Node& node, Value filter, llvm::StringRef axes) {
  const Value input = node.inputOfRank(2, std::ssize(axes) + 2);
  const Sizes shape = entriesOf(node, node.integerInput(0));
  if (shape.size() != axes.size() + 2)
    fail("the output shape must have {} entries, but has {}", axes.size() + 2, shape.size());
  const llvm::ArrayRef<Size> size = llvm::ArrayRef(shape).drop_front().drop_back();
  node.setResult(node.activate(convolveTransposed(node, input, filter, biasInput(node, 3), size, node.window(axes))));
}

void importTransposeConv(Node& node) { importTransposed(node, node.inputOfRank(1, 4), "hw"); }

/// The filter is [D, H, W, O, C].
void importConv3dTranspose(Node& node) {
  importTransposed(node, transposeWeights(node, node.inputOfRank(1, 5), {3, 0, 1, 2, 4}), "dhw");
}

/// MediaPipe's op. Its options are the padding and the strides along the width and the height.
void importTransposeConvWithBias(Node& node) {
  const Shape words = node.customWords(3);
  const hub::WindowOptions window{.strides = {words[2], words[1]}, .padding = paddingOfWord(words[0])};
  const Value input = node.inputOfRank(0, 4);
  const Value filter = node.inputOfRank(1, 4);
  const mlir::TensorType declared = node.declaredType();
  const Sizes from = dimensionsOf(node, input);
  const Sizes kernel = dimensionsOf(node, filter);
  Sizes size;
  for (const int axis : {1, 2}) {
    const Size stride = window.strides[axis - 1];
    if (from[axis].known() && declared.getRank() == 4 && !declared.isDynamicDim(axis))
      size.emplace_back(declared.getDimSize(axis));
    else
      size.push_back(window.padding == hub::Padding::Same ? from[axis] * stride
                                                          : (from[axis] - 1) * stride + kernel[axis]);
  }
  node.setResult(convolveTransposed(node, input, filter, biasInput(node, 2), size, window));
}

void importFullyConnected(Node& node) {
  if (node.textOption("weights_format") != "DEFAULT") unsupported("its weights are shuffled");
  node.inputOfRank(1, 2);
  Value input = node.input(0);
  const Value weights = weightsInput(node, 1, input);
  const Size depth = dimensionsOf(node, weights)[1];
  const ShapeRef shape = hub::shapeOf(input);
  if (!node.boolOption("keep_num_dims") && (shape.size() != 2 || shape[1] != depth.number()))
    input = reshapeTo(node, input, {-1, depth});
  const Value result = node.dense(input, weights, biasInput(node, 2), node.element());
  result.getDefiningOp<hub::DenseOp>().setAsymmetric(isDynamicRange(input, weights) &&
                                                     node.boolOption("asymmetric_quantize_inputs"));
  node.setResult(node.activate(result));
}

void importBatchMatmul(Node& node) {
  const auto operand = [&](size_t index, llvm::StringRef adjoint) {
    const Value input = node.input(index);
    if (!node.boolOption(adjoint) || hub::rankOf(input) < 2) return input;
    Shape order = llvm::to_vector<6>(llvm::seq(hub::rankOf(input)));
    std::swap(order.end()[-2], order.back());
    return transposeWeights(node, input, order);
  };
  const Value lhs = operand(0, "adj_x");
  const Value rhs = operand(1, "adj_y");
  const Value result = node.matmul(lhs, rhs, node.element());
  result.getDefiningOp<hub::MatmulOp>().setAsymmetric(isDynamicRange(lhs, rhs) &&
                                                      node.boolOption("asymmetric_quantize_inputs"));
  node.setResult(result);
}

constexpr OpRow kRows[] = {
    {"BATCH_MATMUL", importBatchMatmul},
    {"CONV_2D", importConv},
    {"CONV_3D", importConv3d},
    {"CONV_3D_TRANSPOSE", importConv3dTranspose},
    {"Convolution2DTransposeBias", importTransposeConvWithBias},
    {"DEPTHWISE_CONV_2D", importDepthwiseConv},
    {"FULLY_CONNECTED", importFullyConnected},
    {"TRANSPOSE_CONV", importTransposeConv},
};

} // namespace

Family contractionOps() { return kRows; }

} // namespace tensmith::import::lite
