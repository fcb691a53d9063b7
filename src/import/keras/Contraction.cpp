// Dense layers, embeddings and convolutions.
#include "import/Einsum.h"
#include "import/Layers.h"
#include "import/keras/Formulas.h"
#include "import/keras/Table.h"

namespace tensmith::import::layers {
namespace {

using hub::Fn;
using mlir::Value;

void importDense(Node& node) {
  const int64_t units = node.intOption("units");
  const Value kernel = node.weight("kernel", Shape{kFree, units});
  node.setResult(activate(node, node.affine(node.floatInput(), kernel, node.weight("bias", Shape{units}))));
}

void importEinsumDense(Node& node) {
  const Value product = einsum(node, node.option("equation").text(), {node.floatInput(), node.weight("kernel")});
  node.setResult(activate(node, node.plus(product, node.weight("bias"))));
}

Value embeddings(Node& node) {
  return node.weight("embeddings", Shape{node.intOption("input_dim"), node.intOption("output_dim")});
}

/// In Keras 3 a negative index counts from the end.
void importEmbedding(Node& node) {
  const Value given = node.input();
  Value indices = node.cast(given, hub::dtypeOf(given) == DType::I64 ? DType::I64 : DType::I32);
  if (!node.isKeras2()) {
    const Value wrapped = node.apply(Fn::Add, indices, node.floatOption("input_dim"));
    indices = node.map(Fn::Select, {node.apply(Fn::Less, indices, 0), wrapped, indices});
  }
  node.setResult(gather(node, embeddings(node), indices),
                 node.option("mask_zero").flag() ? node.apply(Fn::NotEqual, given, 0) : Value());
}

void importReversibleEmbedding(Node& node) {
  if (!node.argument(1, {"reverse"}).flag()) return importEmbedding(node);
  const Value own = node.weight("reverse_embeddings", Shape{kFree, kFree});
  Value logits = own ? node.affine(node.floatInput(), own, {}) : node.dense(node.floatInput(), embeddings(node), {});
  if (const double cap = node.floatOption("logit_soft_cap", 0); cap != 0)
    logits = node.apply(Fn::Mul, node.map(Fn::Tanh, node.apply(Fn::Div, logits, cap)), cap);
  node.setResult(logits);
}

//===--- Convolutions ---===//

/// What the kinds of convolution share, as layers and as ops.
class Convolution {
public:
  explicit Convolution(Node& node) : node_(node) {
    const int64_t rank = node.layer().spatialRank();
    input = node.floatInput(rank == 0 ? std::nullopt : std::optional(rank + 2));
    if (hub::rankOf(input) < 3) fail("its input needs 3 axes or more, but has {}", hub::rankOf(input));
    if (node.isChannelsFirst()) input = channelsLast(node, input);
    kernel = operand(1, "kernel");
    size = hub::shapeOf(kernel).drop_back(2);
    if (!node.layer().isOp() && size != ShapeRef(node.tupleOption("kernel_size", rank)))
      fail("its kernel of {} does not have the stated kernel_size", toString(hub::shapeOf(kernel)));
    window = convolutionWindow(node, size);
  }

  /// A weight of the layer, or an argument of the op.
  Value operand(size_t position, const char* name) const {
    const Value value = node_.layer().isOp()
                            ? node_.cast(node_.tensorOf(node_.argument(position, {name})), hub::dtypeOf(input))
                            : node_.weight(name);
    if (hub::rankOf(value) != hub::rankOf(input) || !hub::hasStaticShape(value))
      fail("its {} of {} does not fit an input of {}", name, toString(hub::shapeOf(value)),
           toString(hub::shapeOf(input)));
    return value;
  }

  Value bias() const { return node_.weight("bias", Shape{kFree}); }

  /// The kernel is [size..., C, multiplier].
  Value depthwise(Value bias) const {
    const int64_t channels = hub::shapeOf(kernel).end()[-2];
    Shape shape(size);
    shape.append({1, channels * hub::shapeOf(kernel).back()});
    return node_.conv(input, toFilter(node_, node_.reshape(kernel, shape)), bias, window, channels);
  }

  /// The activation sees the layer's own layout, which matters to a softmax.
  void finish(Value result) const {
    node_.setResult(activate(node_, node_.isChannelsFirst() ? channelsFirst(node_, result) : result));
  }

  Value input, kernel;
  ShapeRef size;
  hub::WindowOptions window;

private:
  Node& node_;
};

void importConv(Node& node) {
  const Convolution layer(node);
  // The op has no option for its groups.
  const int64_t channels = hub::shapeOf(layer.input).back();
  const int64_t perGroup = hub::shapeOf(layer.kernel).end()[-2];
  const int64_t implied = node.layer().isOp() && perGroup > 0 ? std::max<int64_t>(channels / perGroup, 1) : 1;
  layer.finish(node.conv(layer.input, toFilter(node, layer.kernel), layer.bias(), layer.window,
                         node.intOption("groups", implied)));
}

void importDepthwise(Node& node) {
  const Convolution layer(node);
  layer.finish(layer.depthwise(layer.bias()));
}

void importSeparable(Node& node) {
  const Convolution layer(node);
  const Value filter = toFilter(node, layer.operand(2, "pointwise_kernel"));
  const Shape ones(layer.size.size(), 1);
  layer.finish(node.conv(layer.depthwise({}), filter, layer.bias(), {.strides = ones, .dilations = ones}));
}

/// The kernel is [size..., O, C].
void importTransposed(Node& node) {
  const Convolution layer(node);
  const hub::WindowOptions& window = layer.window;
  const Object& given = node.option("output_padding");
  const Sizes from = dimensionsOf(node, layer.input);
  Sizes sizes;
  for (auto [axis, taps, stride, dilation] : llvm::enumerate(layer.size, window.strides, window.dilations)) {
    const int64_t span = (taps - 1) * dilation + 1;
    const bool same = window.padding == hub::Padding::Same;
    int64_t last = same ? stride : std::max(span, stride);
    if (!given.isNone()) last = (same ? span % 2 : span) + smallInteger(given.isList() ? given.at(axis) : given);
    sizes.push_back((from[axis + 1] - 1) * stride + last);
  }
  const Value filter = moveAxis(node, layer.kernel, std::ssize(layer.size), 0);
  layer.finish(node.make<hub::ConvTransposeOp>(hub::elementTypeOf(layer.input), layer.input, filter,
                                               toVector(node, sizes), layer.bias(), window.strides, window.dilations,
                                               window.padding, window.pads));
}

constexpr LayerRow kRows[] = {
    {"ConvND ops.Conv", importConv},
    {"ConvNDTranspose ops.ConvTranspose", importTransposed},
    {"Dense", importDense, Masks::Pass},
    {"DepthwiseConvND ops.DepthwiseConv", importDepthwise},
    {"EinsumDense", importEinsumDense},
    {"Embedding", importEmbedding},
    {"ReversibleEmbedding", importReversibleEmbedding},
    {"SeparableConvND ops.SeparableConv", importSeparable},
};

} // namespace

hub::WindowOptions convolutionWindow(Node& node, ShapeRef kernel) {
  const int64_t rank = std::ssize(kernel);
  hub::WindowOptions window{node.tupleOption("strides", rank, 1), node.tupleOption("dilation_rate", rank, 1)};
  const std::string padding = node.option("padding").textOr("valid").lower();
  if (padding == "same")
    window.padding = hub::Padding::Same;
  else if (padding == "causal" && rank == 1)
    window.pads = {(kernel[0] - 1) * window.dilations[0], 0};
  else if (padding != "valid")
    node.option("padding").reject("'valid' or 'same'");
  return window;
}

Value toFilter(Node& node, Value kernel) { return moveAxis(node, kernel, hub::rankOf(kernel) - 1, 0); }

Family contractionLayers() { return kRows; }

} // namespace tensmith::import::layers
