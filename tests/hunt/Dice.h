// Random choices that depend only on a seed.
#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace tensmith::hunt {

/// It uses none of the standard distributions, whose results differ between libraries.
class Dice {
public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t bits() { return engine_(); }
  int64_t below(int64_t limit) { return static_cast<int64_t>(bits() % static_cast<uint64_t>(limit)); }
  /// Both ends included.
  int64_t between(int64_t low, int64_t high) { return low + below(high - low + 1); }
  double uniform(double low, double high) {
    return low + (high - low) * std::ldexp(static_cast<double>(bits() >> 11), -53);
  }
  bool chance(double probability) { return uniform(0, 1) < probability; }

  template <class Range>
  auto among(const Range& choices) {
    return *std::next(std::begin(choices), below(std::ssize(choices)));
  }
  template <class T>
  T oneOf(std::initializer_list<T> choices) {
    return among(choices);
  }
  template <class Range>
  Range shuffled(Range items) {
    for (int64_t last = std::ssize(items) - 1; last > 0; --last) std::swap(items[last], items[below(last + 1)]);
    return items;
  }

private:
  std::mt19937_64 engine_;
};

} // namespace tensmith::hunt
