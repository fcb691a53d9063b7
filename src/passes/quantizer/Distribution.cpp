#include "passes/quantizer/Distribution.h"

#include <bit>
#include <cmath>

namespace tensmith::passes {
namespace {

/// A bin is known by the sign, the exponent and five bits of the mantissa.
constexpr int kDroppedBits = 18;
constexpr size_t kBins = size_t{1} << (32 - kDroppedBits);
constexpr int64_t kLeastRowsForMeans = 8;

size_t binOf(float value) { return std::bit_cast<uint32_t>(value) >> kDroppedBits; }

double middleOf(size_t bin) {
  return std::bit_cast<float>(static_cast<uint32_t>(bin << kDroppedBits) | 1U << (kDroppedBits - 1));
}

/// A place for one end of the range, and the squared error of the values beyond it.
struct Cut {
  double end, loss;
};

/// `bins` run from the outside in. An end moves at most three quarters of the way to zero.
template <class Bins>
std::vector<Cut> cutsOf(Bins&& bins, double extreme) {
  constexpr int kSteps = 64;
  std::vector<Cut> cuts;
  for (int step = kSteps; step >= kSteps / 4; --step) {
    Cut cut{extreme * step / kSteps, 0};
    for (const auto& [value, count] : bins) {
      if ((value - cut.end) * extreme <= 0) break;
      cut.loss += count * (value - cut.end) * (value - cut.end);
    }
    cuts.push_back(cut);
  }
  return cuts;
}

} // namespace

void Distribution::add(const Tensor& tensor) {
  if (tensor.count() == 0) return;
  const int64_t width = tensor.rank() == 0 ? 1 : tensor.shape().back();
  widthVaries_ |= rows_ > 0 && width != std::ssize(sums_);
  sums_.resize(width);
  counts_.resize(kBins);
  rows_ += tensor.count() / width;

  float low = 0;
  float high = 0;
  uint64_t* const counts = counts_.data();
  double* const sums = sums_.data();
  const float* const end = tensor.values<float>().end();
  for (const float* row = tensor.values<float>().begin(); row != end; row += width)
    for (int64_t channel = 0; channel < width; ++channel) {
      const float value = row[channel];
      low = value < low ? value : low;
      high = value > high ? value : high;
      sums[channel] += value;
      ++counts[__builtin_bit_cast(uint32_t, value) >> kDroppedBits];
    }
  finite_ &= llvm::all_of(sums_, [](double sum) { return std::isfinite(sum); });
  addExtremes({low, high});
}

void Distribution::addExtremes(Interval extremes) {
  seen_ = true;
  finite_ &= std::isfinite(extremes.width());
  extremes_ = extremes_.hull(extremes);
}

std::vector<double> Distribution::channelMeans() const {
  if (widthVaries_ || rows_ < kLeastRowsForMeans) return {};
  std::vector<double> means = sums_;
  for (double& mean : means) mean /= static_cast<double>(rows_);
  return means;
}

std::vector<Distribution::Bin> Distribution::bins() const {
  std::vector<Bin> bins;
  for (size_t bin = 0; bin < counts_.size(); ++bin) {
    if (counts_[bin] == 0 || bin % (kBins / 2) == 0) continue;
    double value = middleOf(bin);
    for (const double extreme : {extremes_.low, extremes_.high})
      if (binOf(static_cast<float>(extreme)) == bin) value = extreme;
    bins.push_back({value, static_cast<double>(counts_[bin])});
  }
  return bins;
}

Interval leastErrorInterval(std::vector<Distribution::Bin> bins, Interval whole, int64_t steps) {
  llvm::sort(bins, [](const auto& a, const auto& b) { return a.value < b.value; });
  double count = 0;
  for (const Distribution::Bin& bin : bins) count += bin.count;
  const std::vector<Cut> highs = cutsOf(llvm::reverse(bins), whole.high);
  Interval best = whole;
  double least = HUGE_VAL;
  for (const Cut& low : cutsOf(bins, whole.low))
    for (const Cut& high : highs) {
      const double step = (high.end - low.end) / static_cast<double>(steps);
      if (const double error = count * step * step / 12 + low.loss + high.loss; error < least) {
        least = error;
        best = {low.end, high.end};
      }
    }
  return best;
}

} // namespace tensmith::passes
