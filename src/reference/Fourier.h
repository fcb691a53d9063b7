// The discrete Fourier transform of any length, in double precision.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

namespace tensmith::reference {

class FourierTransform {
public:
  explicit FourierTransform(int64_t length);

  /// Transforms the elements at `signal`, `signal + stride`, ... in place.
  void operator()(std::complex<double>* signal, int64_t stride = 1) const;

private:
  void butterflies(std::complex<double>* signal, int64_t stride) const;

  int64_t length_;
  /// The power of 2 at which the butterflies work, and its roots of unity.
  int64_t size_;
  std::vector<std::complex<double>> roots_;
  /// For other lengths: exp(-pi i k^2 / length), and the transform of its conjugate.
  std::vector<std::complex<double>> chirp_, filter_;
};

} // namespace tensmith::reference
