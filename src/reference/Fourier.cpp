// The Fourier transform of real signals, computed in double precision.
#include "dialects/hub/SearchOps.h"
#include "reference/Evaluator.h"

#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <complex>
#include <numbers>
#include <vector>

namespace tensmith::reference {
namespace {

using Complex = std::complex<double>;

/// The radix-2 transform of one length.
class Transform {
public:
  explicit Transform(int64_t length) : length_(length) {
    for (int64_t k = 0; k < length / 2; ++k)
      roots_.push_back(std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(length)));
  }

  /// Transforms the elements at `signal`, `signal + stride`, ... in place.
  void operator()(Complex* signal, int64_t stride) const {
    if (length_ == 1) return;
    const auto at = [&](int64_t index) -> Complex& { return signal[index * stride]; };
    for (int64_t index = 0; index < length_; ++index) {
      const auto mirror = static_cast<int64_t>(llvm::reverseBits<uint64_t>(index) >> (64 - llvm::Log2_64(length_)));
      if (index < mirror) std::swap(at(index), at(mirror));
    }
    for (int64_t half = 1; half < length_; half *= 2) {
      const int64_t rootStep = length_ / (2 * half);
      for (int64_t start = 0; start < length_; start += 2 * half) {
        for (int64_t k = 0; k < half; ++k) {
          const Complex odd = at(start + half + k) * roots_[k * rootStep];
          at(start + half + k) = at(start + k) - odd;
          at(start + k) += odd;
        }
      }
    }
  }

private:
  int64_t length_;
  std::vector<Complex> roots_;
};

Tensor rfft(hub::RfftOp op, const Evaluation& evaluation) {
  const Tensor input = evaluation[op.getInput()];
  const int64_t inputRows = input.shape().drop_back().back();
  const int64_t inputColumns = input.shape().back();
  const int64_t rows = evaluation[op.getLengths()].integerAt(0);
  const int64_t columns = evaluation[op.getLengths()].integerAt(1);
  const int64_t kept = columns / 2 + 1;
  Tensor result = evaluation.newResult();
  if (result.count() == 0) return result;

  const Transform alongRow(columns);
  const Transform alongColumn(rows);
  std::vector<Complex> plane;
  const float* source = input.values<float>().data();
  const llvm::MutableArrayRef<std::complex<float>> spectra = result.values<std::complex<float>>();
  for (auto* target = spectra.begin(); target != spectra.end(); source += inputRows * inputColumns) {
    plane.assign(rows * columns, 0);
    for (int64_t row = 0; row < std::min(rows, inputRows); ++row) {
      std::copy_n(source + row * inputColumns, std::min(columns, inputColumns), &plane[row * columns]);
      alongRow(&plane[row * columns], 1);
    }
    for (int64_t column = 0; column < kept; ++column) alongColumn(&plane[column], columns);
    for (int64_t row = 0; row < rows; ++row) target = std::copy_n(&plane[row * columns], kept, target);
  }
  return result;
}

} // namespace

std::vector<Evaluator> fourierEvaluators() { return {evaluator<rfft>()}; }

} // namespace tensmith::reference
