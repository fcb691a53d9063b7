// What a case must give: the interpreter's results on its module as it was generated.
//
// There is no fixed tolerance. Where an element differs, the interpreter runs again with every inexact op disturbed by
// its own error bound, and the element may differ by twice as much as those runs do. That follows the conditioning of
// the model through cancellation, comparisons and quantisation, and is zero wherever only exact ops lead.
#pragma once

#include "hunt/Roundoff.h"

namespace tensmith::hunt {

/// A rounding that tips a comparison does so in about a quarter of the disturbed runs. A few runs show that a
/// difference is suspect, and it takes many, which cover several such roundings at once, to call it a fault.
inline constexpr int kFewSamples = 10, kManySamples = 200;

class Oracle {
public:
  Oracle(const Case& subject, Arithmetic arithmetic);

  const Runs& outputs() const { return outputs_; }
  /// After at least one disturbed run.
  const Roundoff& roundoff();
  /// The first difference that so many disturbed runs do not explain; empty if there is none.
  std::string faultIn(const Runs& found, int mostSamples);

  /// The elements that were compared: equal ones, those that were allowed up to a thousandth of their tensor's largest
  /// value, and those that were allowed more.
  int64_t equal = 0, close = 0, loose = 0;

private:
  /// For each element of an output, the furthest that a disturbed run has strayed.
  struct Spread {
    std::vector<double> distances;
    bool shapeVaries = false;
  };

  void sample();
  std::string faultIn(const Tensor& found, const Tensor& wanted, const Spread& spread, int mostSamples);

  Roundoff roundoff_;
  Specialized program_;
  Runs outputs_;
  std::vector<std::vector<Spread>> spreads_;
  int samples_ = 0;
};

/// The first element that differs at all, but for the bits of a NaN; empty if there is none.
std::string differenceBetween(const Runs& found, const Runs& wanted);

} // namespace tensmith::hunt
