// Pooling, resizing, and normalisation over neighbouring channels.
#include "import/Sizes.h"
#include "import/tflite/Table.h"

namespace tensmith::import::lite {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

Value pooled(Node& node, Reduce kind, Value input) {
  return node.pool(kind, input, {node.intOption("filter_height"), node.intOption("filter_width")}, node.window());
}

/// TFLite pools the stored integers, and clamps them by the output's scale.
template <Reduce Kind>
void importPool(Node& node) {
  node.setResult(node.activate(node.retype(pooled(node, Kind, node.input()), node.element(), "the input")));
}

void importL2Pool(Node& node) {
  node.setResult(node.realComposite([&](mlir::ValueRange inputs) {
    return node.activate(node.map(Fn::Sqrt, pooled(node, Reduce::Mean, node.map(Fn::Square, inputs[0]))));
  }));
}

template <hub::Sampling Kind>
void importResize(Node& node) {
  node.setResult(node.make<hub::ResizeOp>(hub::elementTypeOf(node.input()), node.input(), node.sizeInput(1), Kind,
                                          node.boolOption("align_corners"), node.boolOption("half_pixel_centers")));
}

/// x * (bias + alpha * s) ^ -beta, where s sums the squares within `radius` channels.
void importLocalResponseNormalization(Node& node) {
  constexpr int64_t kMaxRadius = 1024;
  const int64_t channels = hub::shapeOf(node.inputOfRank(0, 4)).back();
  int64_t radius = node.intOption("radius");
  if (radius < 0) fail("its radius {} is negative", radius);
  if (channels != kFree) radius = std::min(radius, channels);
  if (radius > kMaxRadius) unsupported("its radius {} is past the limit of {}", radius, kMaxRadius);
  node.setResult(node.realComposite([&](mlir::ValueRange inputs) {
    const Value squares = node.pad(node.map(Fn::Square, inputs[0]), {0, 0, 0, 0, 0, 0, radius, radius});
    Value sum = node.sliceAxis(squares, 3, 2 * radius, kPastEnd);
    for (int64_t first = 0; first < 2 * radius; ++first)
      sum = node.map(Fn::Add, {sum, node.sliceAxis(squares, 3, first, first - 2 * radius)});
    const Value scaled = node.map(Fn::Mul, {sum, node.real(node.floatOption("alpha"))});
    const Value base = node.map(Fn::Add, {scaled, node.real(node.floatOption("bias"))});
    return node.map(Fn::Mul, {inputs[0], node.map(Fn::Pow, {base, node.real(-node.floatOption("beta"))})});
  }));
}

constexpr OpRow kRows[] = {
    {"AVERAGE_POOL_2D", importPool<Reduce::Mean>},
    {"L2_POOL_2D", importL2Pool},
    {"LOCAL_RESPONSE_NORMALIZATION", importLocalResponseNormalization},
    {"MAX_POOL_2D", importPool<Reduce::Max>},
    {"RESIZE_BILINEAR", importResize<hub::Sampling::Bilinear>},
    {"RESIZE_NEAREST_NEIGHBOR", importResize<hub::Sampling::Nearest>},
};

} // namespace

Family windowOps() { return kRows; }

} // namespace tensmith::import::lite
