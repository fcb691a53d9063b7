#include "passes/quantizer/Grid.h"

#include "dialects/hub/Types.h"

#include <cmath>

namespace tensmith::passes {
namespace {

constexpr int kLargestWeight = 127;
/// Products of two scales stay far from the denormals of f32.
constexpr double kLeastScale = 1e-15;

using Row = llvm::ArrayRef<float>;

/// Rounds ties to even without a call to libm. `x` must be below 2^22.
[[gnu::always_inline]] inline float nearest(float x) {
  constexpr float kShift = 0x1.8p23F;
  return (x + kShift) - kShift;
}

float largestIn(Row row) {
  float largest = 0;
  for (const float weight : row) largest = __builtin_fabsf(weight) > largest ? __builtin_fabsf(weight) : largest;
  return largest;
}

/// The step of which all weights are multiples, if the largest is at most 127 of them.
std::optional<float> ownStep(Row row, float largest) {
  for (int levels = kLargestWeight; levels > kLargestWeight / 2; --levels) {
    const float inverse = static_cast<float>(levels) / largest;
    const auto fits = [&](float weight) { return std::abs(weight * inverse - nearest(weight * inverse)) < 1e-3F; };
    if (llvm::all_of(row, fits)) return largest / static_cast<float>(levels);
  }
  return std::nullopt;
}

/// The rounding errors of n weights vary with the scale by about 1 / sqrt(n) of their sum, so for a short row some
/// slightly coarser scale is much better than the finest: for a 3x3 filter it halves the squared error.
float bestStep(Row row, float largest) {
  constexpr size_t kLongestRow = 256;
  constexpr int kCandidates = 24;
  float best = largest / kLargestWeight;
  if (row.size() > kLongestRow) return best;
  float least = HUGE_VALF;
  for (int candidate = 0; candidate < kCandidates; ++candidate) {
    const float levels = kLargestWeight + 0.4F - 0.37F * static_cast<float>(candidate);
    const float inverse = levels / largest;
    float error = 0;
    for (const float weight : row) {
      const float rest = weight * inverse - nearest(weight * inverse);
      error += rest * rest;
    }
    if (error / (levels * levels) < least) {
      least = error / (levels * levels);
      best = largest / levels;
    }
  }
  return best;
}

} // namespace

Grid Grid::covering(Interval interval, DType type, bool symmetric) {
  interval = interval.hull({});
  // A tensor of zeros still sets the precision of its neighbours' biases and rescales.
  if (interval.width() < kLeastScale) interval = {0, 1};
  const auto low = static_cast<double>(minimumOf(type));
  const auto high = static_cast<double>(maximumOf(type));
  if (symmetric || type == DType::I16)
    return {static_cast<float>(std::max(-interval.low, interval.high) / high), 0, type};
  const double scale = interval.width() / (high - low);
  return {static_cast<float>(scale), std::llround(low - interval.low / scale), type};
}

Interval Grid::span() const {
  return {scale * static_cast<double>(minimumOf(type) - zeroPoint),
          scale * static_cast<double>(maximumOf(type) - zeroPoint)};
}

mlir::Type Grid::elementType(mlir::MLIRContext* context) const {
  return mlir::quant::UniformQuantizedType::get(
      isSigned(type) ? mlir::quant::QuantizationFlags::Signed : 0, mlir::IntegerType::get(context, 8 * sizeOf(type)),
      mlir::Float32Type::get(context), scale, zeroPoint, minimumOf(type), maximumOf(type));
}

Tensor Grid::store(const Tensor& reals) const {
  const Interval bounds = span();
  std::vector<int64_t> levels;
  levels.reserve(reals.count());
  for (const float real : reals.values<float>())
    levels.push_back(std::llround((std::isnan(real) ? 0 : bounds.hold(real)) / scale) + zeroPoint);
  return Tensor::ofIntegers(type, reals.shape(), levels);
}

std::optional<Interval> extremesOf(const Tensor& reals) {
  float low = 0;
  float high = 0;
  bool finite = true;
  for (const float real : reals.values<float>()) {
    low = real < low ? real : low;
    high = real > high ? real : high;
    finite &= __builtin_isfinite(real) != 0;
  }
  return finite ? std::optional(Interval{low, high}) : std::nullopt;
}

RoundedWeights RoundedWeights::of(const Tensor& reals, bool perChannel, bool search,
                                  llvm::ArrayRef<double> leastScales) {
  const int64_t rows = perChannel ? reals.shape().front() : 1;
  const int64_t length = reals.count() / rows;
  RoundedWeights result{Tensor(DType::I8, reals.shape())};
  int8_t* stored = result.stored.values<int8_t>().data();
  for (int64_t index = 0; index < rows; ++index) {
    const Row row = Row(reals.values<float>()).slice(index * length, length);
    const float largest = largestIn(row);
    // Any scale suits a row of zeros, and a usual one keeps its bias precise.
    float scale = 0x1p-14F;
    if (largest >= kLargestWeight * kLeastScale) {
      const std::optional<float> own = ownStep(row, largest);
      scale = own.value_or(search && !own ? bestStep(row, largest) : largest / kLargestWeight);
    }
    for (const double least : perChannel && !leastScales.empty() ? leastScales.slice(index, 1) : leastScales)
      scale = std::max(scale, static_cast<float>(least));
    result.scales.push_back(scale);
    const float inverse = 1 / scale;
    for (const float weight : row) *stored++ = static_cast<int8_t>(nearest(weight * inverse));
  }
  return result;
}

mlir::Value RoundedWeights::build(hub::Builder& builder) const {
  return builder.constant(stored, symmetricType(builder.ir.getContext(), DType::I8, scales));
}

mlir::Type symmetricType(mlir::MLIRContext* context, DType type, llvm::ArrayRef<double> scales) {
  if (scales.size() == 1) return Grid{static_cast<float>(scales[0]), 0, type}.elementType(context);
  return mlir::quant::UniformQuantizedPerAxisType::get(
      mlir::quant::QuantizationFlags::Signed, hub::typeFor(type, context), mlir::Float32Type::get(context), scales,
      std::vector<int64_t>(scales.size(), 0), 0, minimumOf(type), maximumOf(type));
}

} // namespace tensmith::passes
