// Element types as C++ types, and the few wide types through which sums and products are computed.
#pragma once

#include "dialects/hub/Dialect.h"
#include "support/Error.h"

#include <cmath>
#include <complex>
#include <limits>

namespace tensmith::reference {

using Complex = std::complex<double>;

/// Calls `visit.operator()<T>()` with a type that holds every value of `type`: int64_t, uint64_t, double or Complex.
template <class Visit>
auto visitWide(DType type, Visit visit) {
  if (isFloat(type)) return visit.template operator()<double>();
  if (isComplex(type)) return visit.template operator()<Complex>();
  if (type == DType::U64) return visit.template operator()<uint64_t>();
  return visit.template operator()<int64_t>();
}

/// Integers wrap.
template <class T>
T add(T x, T y) {
  if constexpr (std::is_integral_v<T>) return static_cast<T>(static_cast<uint64_t>(x) + static_cast<uint64_t>(y));
  return x + y;
}

template <class T>
T multiply(T x, T y) {
  if constexpr (std::is_integral_v<T>) return static_cast<T>(static_cast<uint64_t>(x) * static_cast<uint64_t>(y));
  return x * y;
}

/// NaN if either is.
template <class T>
T maximum(T x, T y) {
  return x > y || std::isnan(x) ? x : y;
}

template <class T>
T minimum(T x, T y) {
  return x < y || std::isnan(x) ? x : y;
}

/// One step of a reduction. A Mean is a Sum until it is divided.
template <class T>
T combine(hub::Reduce kind, T x, T y) {
  if constexpr (!std::is_same_v<T, Complex>) {
    if (kind == hub::Reduce::Max) return maximum(x, y);
    if (kind == hub::Reduce::Min) return minimum(x, y);
  }
  return kind == hub::Reduce::Product ? multiply(x, y) : add(x, y);
}

/// The reduction of no elements of `type`, in its wide type.
template <class T>
T identity(hub::Reduce kind, DType type) {
  const bool lowest = kind == hub::Reduce::Max;
  if (!lowest && kind != hub::Reduce::Min) return kind == hub::Reduce::Product ? 1 : 0;
  if constexpr (std::is_same_v<T, int64_t>)
    return lowest ? minimumOf(type) : maximumOf(type);
  else if constexpr (std::is_same_v<T, uint64_t>)
    return lowest ? 0 : std::numeric_limits<T>::max();
  else
    return (lowest ? -1 : 1) * std::numeric_limits<double>::infinity();
}

/// Integers truncate, and their mean of nothing is 0.
template <class T>
T mean(T sum, int64_t count) {
  if constexpr (std::is_integral_v<T>)
    return count == 0 ? 0 : sum / static_cast<T>(count);
  else
    return sum / static_cast<double>(count);
}

} // namespace tensmith::reference
