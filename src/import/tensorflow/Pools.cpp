// Pools, their gradients, and other ops on the patches of an image.
#include "import/Layout.h"
#include "import/tensorflow/Table.h"
#include "import/tensorflow/Windows.h"

namespace tensmith::import::flow {
namespace {

using hub::Reduce;
using mlir::Value;

/// A pool's `ksize` (which = 0) or `strides` (1). The V2 ops have them as their last inputs.
Shape poolList(Node& node, size_t which) {
  if (node.kind().ends_with("V2")) return node.knownIntegers(node.inputCount() - 2 + which);
  return node.listOption(which == 0 ? "ksize" : "strides");
}

struct Pooling {
  Pooling(Node& node, int64_t axes)
      : images(node, axes), kernel(images.spatialEntries(poolList(node, 0), "window sizes")),
        window(images.window(poolList(node, 1))) {}

  Images images;
  Shape kernel;
  hub::WindowOptions window;
};

template <int64_t Axes, Reduce Kind>
void importPool(Node& node) {
  const Pooling pooling(node, Axes);
  node.setResult(pooling.images.restore(node.pool(Kind, pooling.images.input(), pooling.kernel, pooling.window)));
}

/// It may pool groups of channels instead.
void importMaxPool(Node& node) {
  const Images images(node, 2);
  const Shape kernel = images.reordered(poolList(node, 0), "window");
  const int64_t depth = kernel.back();
  if (depth <= 1 || kernel != Shape{1, 1, 1, depth} || poolList(node, 1) != poolList(node, 0))
    return importPool<2, Reduce::Max>(node);
  const Value image = images.input();
  Sizes shape = dimensionsOf(node, image);
  shape.back() = shape.back() / depth;
  shape.emplace_back(depth);
  node.setResult(images.restore(node.reduce(Reduce::Max, reshapeTo(node, image, shape), 4, false)));
}

/// The inputs are the image's shape and the gradient.
template <int64_t Axes>
void importAvgPoolGrad(Node& node) {
  const Pooling pooling(node, Axes);
  const Value gradient = pooling.images.input(1);
  const Sizes image = pooling.images.reordered(entriesOf(node, node.integerInput(0)), "shape");
  node.setResult(
      pooling.images.restore(sumPoolGradient(node, Reduce::Mean, gradient, image, pooling.kernel, pooling.window)));
}

//===--- The places of maxima ---===//

/// What the places of an op with an arg-max leave out: the start of each image, unless they include it.
Expression imageStarts(Node& node, llvm::ArrayRef<Size> shape) {
  const Size size = node.boolOption("include_batch_in_index") ? 0 : product(shape.drop_front());
  return positionsAlong(node, shape.front(), 0, 4).cast(DType::I64) * size;
}

void importMaxPoolWithArgmax(Node& node) {
  const Pooling pooling(node, 2);
  const Value image = pooling.images.input();
  const Sizes shape = dimensionsOf(node, image);
  const Expression places(node, atMaxima(node, image, placesIn(node, shape), pooling.kernel, pooling.window));
  node.setRounded({node.pool(Reduce::Max, image, pooling.kernel, pooling.window), places - imageStarts(node, shape)});
}

/// The inputs are the image, the pool's result and the gradient.
template <int64_t Axes>
void importMaxPoolGrad(Node& node) {
  const Pooling pooling(node, Axes);
  const Value image = pooling.images.input();
  node.setResult(
      pooling.images.restore(maxPoolGradient(node, pooling.images.input(2), image, pooling.kernel, pooling.window)));
}

template <int64_t Axes>
void importMaxPoolGradGrad(Node& node) {
  const Pooling pooling(node, Axes);
  const Value image = pooling.images.input();
  node.setResult(
      pooling.images.restore(atMaxima(node, image, pooling.images.input(2), pooling.kernel, pooling.window)));
}

/// The inputs are the image, the gradient and the places.
void importMaxPoolGradWithArgmax(Node& node) {
  const Sizes shape = dimensionsOf(node, node.inputOfRank(0, 4));
  node.setResult(addAt(node, shape, node.operand(2).cast(DType::I64) + imageStarts(node, shape), node.input(1)));
}

//===--- Patches ---===//

template <int64_t Axes>
void importExtractPatches(Node& node) {
  const Images images(node, Axes);
  const Value image = images.input();
  const SlidingWindow window(node, dimensionsOf(node, image),
                             images.spatialEntries(node.listOption("ksizes"), "window sizes"),
                             images.window(node.listOption("strides"), node.listOption("rates")));
  const Value patches = window.patches(image, node.zero(node.element()));
  Sizes shape = dimensionsOf(node, patches);
  const Size channels = shape.pop_back_val();
  shape.back() = shape.back() * channels;
  node.setResult(reshapeTo(node, patches, shape));
}

/// Grey-scale dilation of input 0 by the filter of [H, W, C] in input 1.
class Dilation {
public:
  explicit Dilation(Node& node)
      : node_(node), image_(dimensionsOf(node, node.inputOfRank(0, 4))),
        filter_(dimensionsOf(node, node.inputOfRank(1, 3))),
        window_(node, image_, hub::shapeOf(node.input(1)).drop_back(),
                Images(node, 2).window(node.listOption("strides"), node.listOption("rates"))) {}

  /// The patches plus the filter; the least number outside the image.
  Expression sums() const {
    const Expression patches(node_, window_.patches(node_.input(0), node_.zero(node_.element())));
    const Value everywhere = broadcastTo(node_, node_.integer(1, DType::Bool), {1, image_[1], image_[2], 1});
    const Expression inside(node_, window_.patches(everywhere, node_.integer(0, DType::Bool)));
    const Expression sums = patches + Expression(node_, byTap(node_.input(1)));
    return isFloat(sums.type()) ? select(inside, sums, -HUGE_VAL) : select(inside, sums, minimumOf(sums.type()));
  }

  Value byInput() const {
    const Value places = window_.patches(placesIn(node_, image_), node_.integer(0, DType::I64));
    return addAt(node_, image_, atBestTap(node_, sums(), places), node_.input(2));
  }

  Value byFilter() const {
    const Value scores = sums();
    const Value places = broadcastLike(node_, byTap(placesIn(node_, filter_)), scores);
    return addAt(node_, filter_, atBestTap(node_, scores, places), node_.input(2));
  }

private:
  Value byTap(Value filter) const { return reshapeTo(node_, filter, {filter_[0] * filter_[1], filter_[2]}); }

  Node& node_;
  Sizes image_, filter_;
  SlidingWindow window_;
};

void importDilation(Node& node) { node.setResult(Dilation(node).sums().reduce(Reduce::Max, 3)); }
void importDilationInputGradient(Node& node) { node.setResult(Dilation(node).byInput()); }
void importDilationFilterGradient(Node& node) { node.setResult(Dilation(node).byFilter()); }

constexpr OpRow kRows[] = {
    {"AvgPool", importPool<2, Reduce::Mean>},
    {"AvgPool3D", importPool<3, Reduce::Mean>},
    {"AvgPool3DGrad", importAvgPoolGrad<3>},
    {"AvgPoolGrad", importAvgPoolGrad<2>},
    {"Dilation2D", importDilation},
    {"Dilation2DBackpropFilter", importDilationFilterGradient},
    {"Dilation2DBackpropInput", importDilationInputGradient},
    {"ExtractImagePatches", importExtractPatches<2>},
    {"ExtractVolumePatches", importExtractPatches<3>},
    {"MaxPool", importMaxPool},
    {"MaxPool3D", importPool<3, Reduce::Max>},
    {"MaxPool3DGrad", importMaxPoolGrad<3>},
    {"MaxPool3DGradGrad", importMaxPoolGradGrad<3>},
    {"MaxPoolGrad", importMaxPoolGrad<2>},
    {"MaxPoolGradGrad", importMaxPoolGradGrad<2>},
    {"MaxPoolGradGradV2", importMaxPoolGradGrad<2>},
    {"MaxPoolGradV2", importMaxPoolGrad<2>},
    {"MaxPoolGradWithArgmax", importMaxPoolGradWithArgmax},
    {"MaxPoolV2", importMaxPool},
    {"MaxPoolWithArgmax", importMaxPoolWithArgmax},
};

} // namespace

Family poolOps() { return kRows; }

} // namespace tensmith::import::flow
