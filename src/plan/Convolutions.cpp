// Chooses the algorithm of a convolution, and the tile of a depthwise one or a pool.
#include "plan/Families.h"
#include "plan/Tiling.h"
#include "reference/Evaluator.h"

namespace tensmith::plan {
namespace {

/// The taps along the last spatial axis are unrolled up to this many, and so are the outputs that reach into padding.
constexpr int64_t kMostUnrolledTaps = 11;
constexpr int64_t kMostBorderPixels = 8;

void scheduleDirect(Schedule& schedule, Draft draft, const Convolution& layer) {
  const int64_t last = draft.rank() - 1;
  View input = layer.input;
  for (auto [index, axis] : llvm::enumerate(layer.window)) {
    const auto position = static_cast<int64_t>(index) + 1;
    input = input.withAxis(input.rank() - 1, axis.kernel, input.strides[position] * axis.dilation)
                .sliced(position, 0, axis.output, axis.stride);
  }
  // Groups are a batch axis.
  const int64_t columns = draft.kernel.domain[last] / layer.groups;
  draft.split(last, columns);
  draft.moveAxis(last, 0);
  const int64_t channels = input.rank() - 1;
  Factors factors{.input = input.split(channels, layer.filter->shape.back()).withAxisMoved(channels, 0),
                  .weights = layer.filter->split(0, columns),
                  .batchAxes = 1,
                  .sum = layer.sum,
                  .inputZeroPoint = layer.inputZeroPoint};
  if (layer.bias) {
    factors.bias = layer.bias->split(0, columns);
    while (factors.bias->rank() < draft.rank()) factors.bias = factors.bias->withAxis(1);
  }
  scheduleContraction(schedule, std::move(draft), std::move(factors));
}

/// [tap...][channel], in the type of the sum unless they are to stay narrow.
View depthwiseWeights(Schedule& schedule, const View& filter, DType sum) {
  const View byTap = filter.withoutAxis(filter.rank() - 1).withAxisMoved(0, filter.rank() - 2);
  if (!schedule.isConstant(filter) || schedule.target().keepsBytes()) return scheduleDenseCopy(schedule, byTap);
  return schedule.derived(byTap, nameOf(sum).str(), [&] { return reference::convert(schedule.contentOf(byTap), sum); });
}

void chooseWindowTile(Window& kernel, int64_t width, int64_t channels, const Target& target) {
  const Slide& slide = kernel.slides.back();
  // Two vectors are a cache line on AVX2, and narrow to one register.
  kernel.vectors = std::min<int64_t>(divideUp(channels, kernel.lanes), width == 1 ? 4 : 2);
  const int64_t spare =
      (kernel.weights >= 0 ? slide.kernel : 1) + (target.fusedMultiplyAdd && slide.kernel > 3 ? 1 : 2);
  const int64_t most = std::clamp<int64_t>((target.vectorRegisters - spare) / kernel.vectors, 1, 8);
  const auto cycles = [&](int64_t pixels) {
    const int64_t loads = std::min((pixels - 1) * slide.stride + slide.kernel, pixels * slide.kernel) + slide.kernel;
    return std::max({kernel.vectors * pixels * slide.kernel, kernel.vectors * loads, 8 * slide.kernel}) + 4;
  };
  int64_t best = std::numeric_limits<int64_t>::max();
  for (int64_t pixels = 1; pixels <= std::min(most, width); ++pixels) {
    const int64_t total = width / pixels * cycles(pixels) + (width % pixels > 0 ? cycles(width % pixels) : 0);
    if (total > best) continue;
    best = total;
    kernel.pixels = pixels;
  }
}

void scheduleWindow(Schedule& schedule, Draft draft, const Convolution& layer) {
  Window kernel{.combine = layer.combine,
                .sum = layer.sum,
                .inputZeroPoint = layer.inputZeroPoint,
                .lanes = sumLanes(schedule.target(), layer.sum)};
  kernel.lanes = std::min(kernel.lanes, schedule.target().lanes() * 2);
  kernel.input = draft.add(layer.input.address, layer.input.type, layer.input.strides);
  if (layer.filter) {
    const View weights = depthwiseWeights(schedule, *layer.filter, layer.sum);
    kernel.weights = draft.add(View{weights.address, weights.type, {weights.shape.back()}, {1}});
  }
  if (layer.bias) kernel.bias = draft.add(*layer.bias);
  int64_t taps = 1;
  for (const hub::WindowAxis& axis : layer.window) {
    kernel.slides.push_back({axis.input, axis.kernel, axis.stride, axis.dilation, axis.before});
    taps *= axis.kernel;
  }
  const auto unrolls = [&](const hub::WindowAxis& axis) {
    return !schedule.target().compact && axis.kernel <= kMostUnrolledTaps &&
           std::max(axis.before, axis.after) <= kMostBorderPixels * axis.stride;
  };
  if (layer.window.empty() || !unrolls(layer.window.back())) {
    draft.insertAxis(draft.rank() - 1);
    kernel.slides.push_back({1, 1, 1, 1, 0});
  }
  const ShapeRef domain = draft.kernel.domain;
  chooseWindowTile(kernel, domain[domain.size() - 2], domain.back(), schedule.target());
  draft.kernel.items = elementCount(domain.drop_back(2));
  const int64_t cycles = elementCount(domain) * (taps + std::ssize(draft.kernel.expression)) / (2 * kernel.lanes);
  draft.kernel.family = kernel;
  schedule.append(std::move(draft), cycles);
}

} // namespace

void scheduleConvolution(Schedule& schedule, Draft draft, Convolution convolution) {
  convolution.input = withContiguousRows(schedule, convolution.input);
  const int64_t channels = convolution.input.shape.back();
  if (!convolution.filter || (channels > 1 && convolution.groups == channels && draft.kernel.domain.back() == channels))
    return scheduleWindow(schedule, std::move(draft), convolution);
  if (const int64_t tile = winogradTile(schedule, convolution))
    return scheduleWinograd(schedule, draft, convolution, tile);
  scheduleDirect(schedule, std::move(draft), convolution);
}

} // namespace tensmith::plan
