// Pooling, resizing, and normalisation over neighbouring channels.
#include "import/Layers.h"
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

void importLocalResponseNormalization(Node& node) {
  node.inputOfRank(0, 4);
  const ResponseNormalization options{node.intOption("radius"), node.floatOption("bias"), node.floatOption("alpha"),
                                      node.floatOption("beta")};
  node.setResult(
      node.realComposite([&](mlir::ValueRange inputs) { return normalizeResponse(node, inputs[0], options); }));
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
