// Matrix products, convolutions and their gradients. A filter is [kernel..., C / groups, O], and a depthwise one
// [kernel..., C, O / C].
#include "import/Einsum.h"
#include "import/Layout.h"
#include "import/tensorflow/Table.h"
#include "import/tensorflow/Windows.h"

namespace tensmith::import::flow {
namespace {

using mlir::Value;

//===--- Products ---===//

void importMatMul(Node& node) {
  const auto operand = [&](size_t index, llvm::StringRef flag) {
    const Value matrix = node.cast(node.inputOfRank(index, 2), node.resultType());
    return node.boolOption(flag) ? transposeMatrices(node, matrix) : matrix;
  };
  const Value lhs = operand(0, "transpose_a");
  node.setResult(multiplyMatrices(node, lhs, operand(1, "transpose_b")));
}

void importBatchMatMul(Node& node) {
  const auto operand = [&](size_t index, llvm::StringRef flag) {
    const Expression matrices = Expression(node, node.input(index)).cast(node.resultType());
    return node.boolOption(flag) ? transposeMatrices(node, matrices.conjugate()) : matrices;
  };
  const Value lhs = operand(0, "adj_x");
  node.setResult(multiplyMatrices(node, lhs, operand(1, "adj_y")));
}

void importEinsum(Node& node) { node.setResult(einsum(node, node.textOption("equation"), node.inputs())); }

//===--- Convolutions ---===//

enum class Kind : uint8_t { Plain, Depthwise };

/// The sizes of a filter.
struct Filter {
  /// `channels` are those of the image.
  Filter(llvm::ArrayRef<Size> shape, Kind kind, const Size& channels)
      : kernel(shape.drop_back(2)), inputs(shape.end()[-2]), outputs(shape.back()),
        isDepthwise(kind == Kind::Depthwise) {
    if (isDepthwise) {
      groups = (inputs.known() ? inputs : channels).number();
      if (groups == kFree) unsupported("the number of its channels is not fixed");
      outputs = outputs * std::exchange(inputs, 1);
    } else if (channels.known() && inputs.number() > 0) {
      groups = std::max<int64_t>(channels.number() / inputs.number(), 1);
    }
  }

  Value inHubLayout(Node& node, Value weights) const {
    Sizes shape = kernel;
    shape.append({inputs, outputs});
    return moveAxis(node, isDepthwise ? reshapeTo(node, weights, shape) : weights, std::ssize(kernel) + 1, 0);
  }
  Shape window() const { return llvm::map_to_vector<6>(kernel, std::mem_fn(&Size::number)); }

  Sizes kernel;
  /// The channels that one group reads, and those that all write.
  Size inputs, outputs;
  bool isDepthwise;
  int64_t groups = 1;
};

Value convolve(Node& node, Value image, Value weights, Kind kind, const hub::WindowOptions& window) {
  const Filter filter(dimensionsOf(node, weights), kind, dimensionsOf(node, image).back());
  return node.conv(image, filter.inHubLayout(node, weights), {}, window, filter.groups);
}

template <int64_t Axes, Kind Form = Kind::Plain>
void importConv(Node& node) {
  const Images images(node, Axes);
  node.setResult(images.restore(convolve(node, images.input(), node.inputOfRank(1, Axes + 2), Form, images.window())));
}

/// The newest op, whose filter tells the number of spatial axes.
void importAnyConv(Node& node) {
  if (node.intOption("batch_dims") != 1) unsupported("it has {} batch axes", node.intOption("batch_dims"));
  switch (const int64_t axes = hub::rankOf(node.input(1)) - 2) {
  case 1: return importConv<1>(node);
  case 2: return importConv<2>(node);
  case 3: return importConv<3>(node);
  default: fail("it must have from 1 to 3 spatial axes, but has {}", axes);
  }
}

/// What TensorFlow's graph transforms make of a bilinear resize, a mirror padding and a convolution.
void importFusedPadConv(Node& node) {
  const bool resizes = node.inputCount() == 4;
  const mlir::Type element = node.element();
  Value image = node.inputOfRank(0, 4);
  if (resizes)
    image = node.make<hub::ResizeOp>(element, image, node.sizeInput(1), hub::Sampling::Bilinear,
                                     node.boolOption("resize_align_corners"), false);
  image = node.make<hub::PadOp>(element, image, node.sizeInput(resizes ? 2 : 1), Value(),
                                node.textOption("mode") == "REFLECT" ? hub::PadMode::Reflect : hub::PadMode::Symmetric);
  node.setResult(convolve(node, image, node.inputOfRank(resizes ? 3 : 2, 4), Kind::Plain, Images(node, 2).window()));
}

/// The inputs are the image's shape, the filter and the gradient.
template <int64_t Axes, Kind Form = Kind::Plain>
void importInputGradient(Node& node) {
  const Images images(node, Axes);
  const hub::WindowOptions window = images.window();
  const Value gradient = images.input(2);
  const Value weights = node.inputOfRank(1, Axes + 2);
  const Sizes filterShape = dimensionsOf(node, weights);
  Sizes image = entriesOf(node, node.integerInput(0));
  if (image.size() == Axes) {
    image.insert(image.begin(), 1);
    image.push_back(filterShape[Axes]);
  } else {
    image = images.reordered(image, "shape");
  }
  const Filter filter(filterShape, Form, image.back());
  node.setResult(images.restore(
      convInputGradient(node, gradient, filter.inHubLayout(node, weights), image, window, filter.groups)));
}

/// The inputs are the image, the filter's shape and the gradient.
template <int64_t Axes, Kind Form = Kind::Plain>
void importFilterGradient(Node& node) {
  const Images images(node, Axes);
  const Value image = images.input(0);
  const Sizes sizes = dimensionsOf(node, image);
  const Sizes shape = entriesOf(node, node.integerInput(1));
  if (shape.size() != Axes + 2) fail("its filter's shape must have {} entries, but has {}", Axes + 2, shape.size());
  const Filter filter(shape, Form, sizes.back());
  const Value gradient =
      convFilterGradient(node, images.input(2), image, filter.window(), images.window(), filter.groups);
  node.setResult(reshapeTo(node, moveAxis(node, gradient, 0, Axes + 1), shape));
}

constexpr OpRow kRows[] = {
    {"BatchMatMul", importBatchMatMul},
    {"BatchMatMulV2", importBatchMatMul},
    {"BatchMatMulV3", importBatchMatMul},
    {"Conv", importAnyConv},
    {"Conv2D", importConv<2>},
    {"Conv2DBackpropFilter", importFilterGradient<2>},
    {"Conv2DBackpropInput", importInputGradient<2>},
    {"Conv3D", importConv<3>},
    {"Conv3DBackpropFilterV2", importFilterGradient<3>},
    {"Conv3DBackpropInputV2", importInputGradient<3>},
    {"DepthwiseConv2dNative", importConv<2, Kind::Depthwise>},
    {"DepthwiseConv2dNativeBackpropFilter", importFilterGradient<2, Kind::Depthwise>},
    {"DepthwiseConv2dNativeBackpropInput", importInputGradient<2, Kind::Depthwise>},
    {"Einsum", importEinsum},
    {"FusedPadConv2D", importFusedPadConv},
    {"FusedResizeAndPadConv2D", importFusedPadConv},
    {"MatMul", importMatMul},
    {"SparseMatMul", importMatMul},
};

} // namespace

Family contractionOps() { return kRows; }

} // namespace tensmith::import::flow
