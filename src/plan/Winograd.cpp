// Winograd's algorithm for 3x3 convolutions: transform tiles of the input, do one matrix product for each point of a
// tile, and transform back. A large image goes through the three steps a band at a time, so that it stays in the cache.
#include "plan/Families.h"
#include "plan/Formula.h"
#include "plan/Packing.h"
#include "plan/Tiling.h"
#include "reference/Evaluator.h"

namespace tensmith::plan {
namespace {

/// Each band is steps of its own to compile.
constexpr int64_t kMostBands = 256;

struct Sizes {
  int64_t batch, height, width, channels, outputs;
  /// Of the transformed inputs and weights, and of their sums.
  DType factor, sum;

  explicit Sizes(const Convolution& layer)
      : batch(layer.input.shape[0]), height(layer.window[0].output), width(layer.window[1].output),
        channels(layer.input.shape.back()), outputs(layer.filter->shape.front()), factor(layer.input.type),
        sum(layer.sum) {}

  int64_t tiles(int64_t side) const { return batch * divideUp(height, side) * divideUp(width, side); }
};

int64_t pointsOf(int64_t tile) { return (tile + 2) * (tile + 2); }

/// Weights stream in while the arithmetic goes on, though not for free.
double productCycles(const Sizes& sizes, int64_t rows, int64_t depth, const Target& target) {
  const bool pairs = isInteger(sizes.sum) && target.hasWordPairs();
  Contraction product{.sum = sizes.sum,
                      .depth = {depth, 1},
                      .product = pairs ? DotProduct::WordPairs : DotProduct::None,
                      .pack = pairs ? 2 : 1};
  const double arithmetic = chooseTile(product, rows, sizes.outputs, target) * (pairs ? 1.25 : 1);
  const double streaming = static_cast<double>(sizeOf(sizes.factor) * depth * sizes.outputs) / kStreamedBytesPerCycle;
  return std::max(arithmetic, streaming) + 0.15 * std::min(arithmetic, streaming);
}

double winogradCycles(const Sizes& sizes, int64_t tile, const Target& target) {
  const int64_t tiles = sizes.tiles(tile);
  const int64_t vectors =
      divideUp(sizes.channels * sizeOf(sizes.factor), target.vectorBytes) + divideUp(sizes.outputs, target.lanes());
  // A transform spends about three cycles on each vector of each point.
  return static_cast<double>(pointsOf(tile)) *
         (productCycles(sizes, tiles, sizes.channels, target) + static_cast<double>(3 * tiles * vectors));
}

/// Room for the transformed inputs, or the products, of one band after another.
class Points {
public:
  Points(Schedule& schedule, DType type, int64_t points, int64_t mostTiles, int64_t channels) : channels_(channels) {
    // An odd number of cache lines between points spreads a tile's points over the cache's sets.
    const int64_t line = 64 / sizeOf(type);
    buffer_ = schedule.scratch(type, {points, (divideUp(mostTiles * channels, line) | 1) * line});
  }

  /// [point, tile, channel]
  View of(int64_t tiles) const { return buffer_.sliced(1, 0, tiles * channels_).split(1, channels_); }

private:
  int64_t channels_;
  View buffer_;
};

/// Some rows of some images of the output.
struct Band {
  int64_t image, images, top, height, tiles;
};

void scheduleTransform(Schedule& schedule, Draft draft, WinogradTransform transform, const View& points) {
  transform.points = draft.add(points.address, points.type, {0, 0, 0, 1});
  transform.pointStride = points.strides[0];
  transform.integer = isInteger(points.type);
  draft.kernel.items = draft.kernel.domain[0] * divideUp(draft.kernel.domain[1], transform.tile);
  draft.kernel.family = transform;
  schedule.append(std::move(draft), 4 * points.count() / schedule.target().lanes());
}

/// `output` is the band's part of the convolution's draft, and `input` what that reads.
void scheduleBand(Schedule& schedule, Draft output, const View& input, const View& weights,
                  const std::optional<View>& bias, int64_t tile, const View& before, const View& after) {
  const Shape domain = output.kernel.domain;
  Draft forward({domain[0], domain[1], domain[2], input.shape.back()});
  const WinogradTransform transform{.input = forward.add(input.address, input.type, input.strides), .tile = tile};
  scheduleTransform(schedule, std::move(forward), transform, before);

  Draft product(after.shape);
  Formula formula(schedule, product);
  formula.store(formula.result(after.type), after);
  product.kernel.expression = formula.finish();
  product.step.operations = std::exchange(output.step.operations, 0);
  scheduleContraction(schedule, std::move(product),
                      {.input = before, .weights = weights, .batchAxes = 1, .sum = after.type, .banded = true});

  const WinogradTransform back{.bias = bias ? output.add(*bias) : -1, .tile = tile};
  scheduleTransform(schedule, std::move(output), back, after);
}

/// How many tiles go through together. Weights that do not fit the cache are fetched again for each band, so then the
/// bands are larger.
int64_t tilesPerBand(const Schedule& schedule, const Sizes& sizes, int64_t tile) {
  if (!schedule.settings.allows(Optimization::Bands)) return kMaxTensorBytes;
  const int64_t cache = schedule.target().level2Bytes;
  const int64_t tileBytes = pointsOf(tile) * (sizeOf(sizes.factor) * sizes.channels + 4 * sizes.outputs);
  const bool cached = sizeOf(sizes.factor) * pointsOf(tile) * sizes.channels * sizes.outputs <= cache / 2;
  return std::max<int64_t>(cache / 2 / tileBytes, cached ? 12 : 32);
}

std::vector<Band> bandsOf(const Sizes& sizes, int64_t tile, int64_t mostTiles) {
  const int64_t down = divideUp(sizes.height, tile);
  const int64_t across = divideUp(sizes.width, tile);
  const int64_t bandRows = std::max<int64_t>(mostTiles / across, 1);
  const int64_t images = std::clamp<int64_t>(bandRows / down, 1, sizes.batch);
  const int64_t bandHeight = Pieces::balanced(down, bandRows).size * tile;
  std::vector<Band> bands;
  for (int64_t image = 0; image < sizes.batch; image += images)
    for (int64_t top = 0; top < sizes.height; top += bands.back().height) {
      // A rest of less than a tile goes with the last band.
      const int64_t height = sizes.height - top < bandHeight + tile ? sizes.height - top : bandHeight;
      const int64_t count = std::min(images, sizes.batch - image);
      bands.push_back({image, count, top, height, count * divideUp(height, tile) * across});
    }
  return bands;
}

} // namespace

int64_t winogradTile(Schedule& schedule, const Convolution& convolution) {
  const auto suits = [](const hub::WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!schedule.settings.allows(Optimization::Winograd) || convolution.groups != 1 || convolution.window.size() != 2 ||
      !llvm::all_of(convolution.window, suits) || !schedule.isConstant(*convolution.filter))
    return 0;
  const Sizes sizes(convolution);
  const Target& target = schedule.target();
  if (target.keepsBytes() || std::min(sizes.channels, sizes.outputs) < target.lanes()) return 0;
  const std::optional<Layout> earlier = schedule.earlierLayout(*convolution.filter, 0);
  double best = 0.9 * productCycles(sizes, sizes.batch * sizes.height * sizes.width, 9 * sizes.channels, target);
  int64_t chosen = 0;
  for (const int64_t tile : {2, 4}) {
    if (std::min({sizes.height, sizes.width, sizes.sum == DType::F32 ? tile : convolution.largestExactTile}) < tile)
      continue;
    const double cycles = winogradCycles(sizes, tile, target);
    if (earlier ? tile == earlier->width : cycles < best) best = cycles, chosen = tile;
  }
  schedule.noteLayout(*convolution.filter, 0, {chosen, sizes.factor});
  return chosen;
}

void scheduleWinograd(Schedule& schedule, const Draft& draft, const Convolution& convolution, int64_t tile) {
  const Sizes sizes(convolution);
  const View weights = schedule.derived(*convolution.filter, "winograd " + std::to_string(tile), [&] {
    // Whole numbers of this size are exact in floats.
    const Tensor filter = reference::convert(schedule.contentOf(*convolution.filter), DType::F32);
    return reference::convert(winogradWeights(filter, {.tile = tile, .integer = isInteger(sizes.sum)}), sizes.factor);
  });
  // Where there are tiles enough, each thread does whole bands, and nothing moves between cores.
  const int64_t threads = schedule.settings.threads;
  const int64_t tiles = sizes.tiles(tile);
  const int64_t mostTiles = std::max(tilesPerBand(schedule, sizes, tile), tiles / kMostBands);
  const int64_t evenShare = divideUp(tiles, roundUp(divideUp(tiles, mostTiles), threads));
  std::vector<Band> bands = bandsOf(sizes, tile, roundUp(evenShare, divideUp(sizes.width, tile)));
  const bool forks = threads > 1 && std::ssize(bands) >= threads && tiles >= 24 * threads && draft.step.faults.empty();
  if (!forks) bands = bandsOf(sizes, tile, mostTiles);

  const int64_t branches = forks ? threads : 1;
  const int64_t largest = std::ranges::max(bands, {}, &Band::tiles).tiles;
  for (int64_t branch = 0; branch < branches; ++branch) {
    if (forks) schedule.append(branch == 0 ? Step::Kind::Fork : Step::Kind::Branch);
    const Points before(schedule, sizes.factor, pointsOf(tile), largest, sizes.channels);
    const Points after(schedule, sizes.sum, pointsOf(tile), largest, sizes.outputs);
    for (int64_t index = std::ssize(bands) * branch / branches; index < std::ssize(bands) * (branch + 1) / branches;
         ++index) {
      const Band& band = bands[index];
      Draft part = draft;
      part.narrow(0, band.image, band.images);
      part.narrow(1, band.top, band.height);
      part.step.operations = draft.step.operations / (sizes.batch * sizes.height) * band.images * band.height;
      const View input = convolution.input.sliced(0, band.image, band.images).sliced(1, band.top, band.height + 2);
      scheduleBand(schedule, std::move(part), input, weights, convolution.bias, tile, before.of(band.tiles),
                   after.of(band.tiles));
    }
  }
  if (forks) schedule.append(Step::Kind::Join);
}

} // namespace tensmith::plan
