#include "reference/Fourier.h"

#include "dialects/hub/SearchOps.h"
#include "reference/Elements.h"
#include "reference/Routine.h"
#include "reference/Strided.h"

#include <llvm/Support/MathExtras.h>

#include <numbers>

namespace tensmith::reference {
namespace {

constexpr int64_t kMaxLength = int64_t{1} << 28;

/// exp(-2 pi i turns / length).
Complex root(int64_t turns, int64_t length) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(turns) / static_cast<double>(length));
}

/// A new complex copy of `input` in which the last axes are cut or padded with zeros to `lengths`.
Tensor fitted(const Tensor& input, ShapeRef lengths) {
  Shape shape(input.shape());
  llvm::copy(lengths, shape.end() - lengths.size());
  Shape common(shape);
  for (auto [size, given] : llvm::zip(common, input.shape())) size = std::min(size, given);
  const Tensor result(DType::C128, shape);
  copyBlock(Strided(convert(input, DType::C128)), Strided(result), common);
  return result;
}

/// In place. The inverse is the conjugate of the transform of the conjugate, over the length.
void transformAxes(const Tensor& grid, int64_t firstAxis, int64_t endAxis, bool inverse) {
  if (grid.count() == 0) return;
  const llvm::MutableArrayRef<Complex> values = grid.values<Complex>();
  for (int64_t axis = firstAxis; axis < endAxis; ++axis) {
    const int64_t length = grid.shape()[axis];
    const int64_t stride = elementCount(grid.shape().drop_front(axis + 1));
    const FourierTransform transform(length);
    if (inverse)
      for (Complex& value : values) value = std::conj(value);
    for (int64_t block = 0; block < grid.count(); block += length * stride)
      for (int64_t line = 0; line < stride; ++line) transform(&values[block + line], stride);
    if (inverse)
      for (Complex& value : values) value = std::conj(value) / static_cast<double>(length);
  }
}

Tensor realTransform(const Tensor& input, ShapeRef lengths, ShapeRef shape) {
  const int64_t last = input.rank() - 1;
  const Tensor grid = fitted(input, lengths);
  transformAxes(grid, last, last + 1, /*inverse=*/false);
  const Tensor half = fitted(grid, shape.back());
  transformAxes(half, last + 1 - std::ssize(lengths), last, /*inverse=*/false);
  return half;
}

Tensor rfft(hub::RfftOp op, const Evaluation& evaluation) {
  const std::vector<int64_t> lengths = evaluation[op.getLengths()].toIntegers();
  return convert(realTransform(evaluation[op.getInput()], lengths, evaluation.shapes[0]), DType::C64);
}

Tensors fourier(const Call& call) {
  const Tensor grid = fitted(call[0], {});
  transformAxes(grid, grid.rank() - call.integer("rank"), grid.rank(), call.flag("inverse"));
  return {grid};
}

Tensors realFourier(const Call& call) { return {realTransform(call[0], call[1].toIntegers(), call.resultShape())}; }

Tensors inverseRealFourier(const Call& call) {
  std::vector<int64_t> lengths = call[1].toIntegers();
  const int64_t last = call[0].rank() - 1;
  const int64_t length = std::exchange(lengths.back(), lengths.back() / 2 + 1);
  const Tensor half = fitted(call[0], lengths);
  transformAxes(half, last + 1 - std::ssize(lengths), last, /*inverse=*/true);
  const Tensor grid = fitted(half, length);
  const llvm::MutableArrayRef<Complex> values = grid.values<Complex>();
  for (int64_t row = 0; row < grid.count(); row += length)
    for (int64_t k = lengths.back(); k < length; ++k) values[row + k] = std::conj(values[row + length - k]);
  transformAxes(grid, last, last + 1, /*inverse=*/true);
  return {grid};
}

constexpr Definition kDefinitions[] = {
    {"Fourier", fourier},
    {"InverseRealFourier", inverseRealFourier},
    {"RealFourier", realFourier},
};

} // namespace

FourierTransform::FourierTransform(int64_t length)
    : length_(length), size_(llvm::isPowerOf2_64(length) ? length : llvm::PowerOf2Ceil(2 * length - 1)) {
  if (length > kMaxLength) fail("a transform of length {} is past the limit of {}", length, kMaxLength);
  for (int64_t k = 0; k < size_ / 2; ++k) roots_.push_back(root(k, size_));
  if (size_ == length_) return;
  filter_.resize(size_);
  for (int64_t k = 0; k < length; ++k) {
    chirp_.push_back(root(k * k % (2 * length), 2 * length));
    filter_[k] = filter_[(size_ - k) % size_] = std::conj(chirp_[k]) / static_cast<double>(size_);
  }
  butterflies(filter_.data(), 1);
}

// Bluestein: since 2 j k = j^2 + k^2 - (k - j)^2, a transform is a convolution between two products with the chirp.
void FourierTransform::operator()(Complex* signal, int64_t stride) const {
  if (size_ == length_) return butterflies(signal, stride);
  std::vector<Complex> work(size_);
  for (int64_t k = 0; k < length_; ++k) work[k] = signal[k * stride] * chirp_[k];
  butterflies(work.data(), 1);
  for (int64_t k = 0; k < size_; ++k) work[k] = std::conj(work[k] * filter_[k]);
  butterflies(work.data(), 1);
  for (int64_t k = 0; k < length_; ++k) signal[k * stride] = std::conj(work[k]) * chirp_[k];
}

void FourierTransform::butterflies(Complex* signal, int64_t stride) const {
  if (size_ == 1) return;
  const auto at = [&](int64_t index) -> Complex& { return signal[index * stride]; };
  for (int64_t index = 0; index < size_; ++index) {
    const auto mirror = static_cast<int64_t>(llvm::reverseBits<uint64_t>(index) >> (64 - llvm::Log2_64(size_)));
    if (index < mirror) std::swap(at(index), at(mirror));
  }
  for (int64_t half = 1; half < size_; half *= 2) {
    const int64_t rootStep = size_ / (2 * half);
    for (int64_t start = 0; start < size_; start += 2 * half) {
      for (int64_t k = 0; k < half; ++k) {
        const Complex odd = at(start + half + k) * roots_[k * rootStep];
        at(start + half + k) = at(start + k) - odd;
        at(start + k) += odd;
      }
    }
  }
}

std::vector<Evaluator> fourierEvaluators() { return {evaluator<rfft>()}; }
Definitions fourierRoutines() { return kDefinitions; }

} // namespace tensmith::reference
