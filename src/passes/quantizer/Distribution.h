// What calibration learns of a tensor's values, and the range that represents them best.
#pragma once

#include "passes/quantizer/Recipe.h"
#include "support/Tensor.h"

namespace tensmith::passes {

class Distribution {
public:
  /// Takes in the elements of an f32 tensor.
  void add(const Tensor& tensor);
  /// For values of which nothing else is known.
  void addExtremes(Interval extremes);

  bool empty() const { return !seen_; }
  bool isFinite() const { return finite_; }
  /// Always includes zero.
  Interval extremes() const { return extremes_; }
  /// The mean at each position of the last axis; empty if too few rows were seen to tell.
  std::vector<double> channelMeans() const;

  struct Bin {
    double value, count;
  };
  /// A histogram of the values other than zero, with the two extremes exact. Empty if only those are known.
  std::vector<Bin> bins() const;

private:
  bool seen_ = false;
  bool finite_ = true;
  Interval extremes_;
  /// By the leading bits of a float, so that the bins need no range in advance and are 3% wide.
  std::vector<uint64_t> counts_;
  std::vector<double> sums_;
  int64_t rows_ = 0;
  bool widthVaries_ = false;
};

/// The part of `whole` that gives the least squared error when it is cut into `steps`: what clipping loses in the
/// tails, against what rounding loses everywhere else.
Interval leastErrorInterval(std::vector<Distribution::Bin> bins, Interval whole, int64_t steps);

} // namespace tensmith::passes
