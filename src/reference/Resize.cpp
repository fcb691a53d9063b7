// Image resampling, with the arithmetic of TFLite's reference kernels: int8 and int16 interpolate in fixed point, and
// other types in f32, in this order of operations.
#include "reference/Evaluator.h"
#include "reference/Strided.h"

#include <cmath>

namespace tensmith::reference {
namespace {

/// An output position lies `fraction` of the way from input position `low` to `high`. At an edge the two are equal, and
/// the fraction may be negative.
template <class Fraction>
struct Neighbours {
  int64_t low, high;
  Fraction fraction;
};

/// 1.0 in the fixed-point form.
constexpr int64_t kOne = 1 << 10;

/// Where the positions of one output axis fall in the input.
class Sampler {
public:
  Sampler(hub::ResizeOp op, int64_t input, int64_t output)
      : alignCorners_(op.getAlignCorners()), halfPixel_(op.getHalfPixelCenters()), last_(input - 1),
        from_(alignCorners_ && output > 1 ? input - 1 : input), to_(alignCorners_ && output > 1 ? output - 1 : output) {
  }

  int64_t nearest(int64_t position) const {
    const float at = (static_cast<float>(position) + (halfPixel_ ? 0.5F : 0.0F)) * scale();
    return inside(static_cast<int64_t>(alignCorners_ ? std::round(at) : std::floor(at)));
  }

  Neighbours<float> inFloat(int64_t position) const {
    const auto x = static_cast<float>(position);
    const float at = halfPixel_ ? (x + 0.5F) * scale() - 0.5F : x * scale();
    const int64_t low = inside(static_cast<int64_t>(std::floor(at)));
    return {low, inside(static_cast<int64_t>(std::ceil(at))), at - static_cast<float>(low)};
  }

  Neighbours<int64_t> inFixedPoint(int64_t position) const {
    const int64_t step = (kOne * from_ + to_ / 2) / to_;
    const int64_t at = position * step + (halfPixel_ ? step / 2 - kOne / 2 : 0);
    const int64_t low = inside(at / kOne);
    return {low, inside((at + kOne - 1) / kOne), at - low * kOne};
  }

private:
  float scale() const { return static_cast<float>(from_) / static_cast<float>(to_); }
  int64_t inside(int64_t position) const { return std::clamp<int64_t>(position, 0, last_); }

  bool alignCorners_, halfPixel_;
  int64_t last_, from_, to_;
};

/// The weighted sum of four neighbours, whose weights add up to `one` squared.
template <class T, class Fraction>
Tensor interpolate(const Tensor& image, ShapeRef shape, Fraction one,
                   Neighbours<Fraction> (Sampler::*locate)(int64_t) const, const Sampler& rows,
                   const Sampler& columns) {
  const Tensor wide = convert(image, dtypeFor<T>());
  const Shape strides = denseStrides(image.shape());
  Tensor result(dtypeFor<T>(), shape);
  T* output = result.values<T>().data();
  for (int64_t batch = 0; batch < shape[0]; ++batch)
    for (int64_t row = 0; row < shape[1]; ++row)
      for (int64_t column = 0; column < shape[2]; ++column) {
        const Neighbours<Fraction> y = (rows.*locate)(row);
        const Neighbours<Fraction> x = (columns.*locate)(column);
        const T* top = wide.values<T>().data() + batch * strides[0] + y.low * strides[1];
        const T* bottom = top + (y.high - y.low) * strides[1];
        for (int64_t channel = 0; channel < shape[3]; ++channel) {
          const int64_t left = x.low * strides[2] + channel;
          const int64_t right = x.high * strides[2] + channel;
          *output++ = top[left] * (one - y.fraction) * (one - x.fraction) + //
                      bottom[left] * y.fraction * (one - x.fraction) +      //
                      top[right] * (one - y.fraction) * x.fraction +        //
                      bottom[right] * y.fraction * x.fraction;
        }
      }
  return result;
}

Tensor bilinear(const Tensor& image, ShapeRef shape, const Sampler& rows, const Sampler& columns) {
  if (image.type() == DType::F64) return interpolate<double>(image, shape, 1.0F, &Sampler::inFloat, rows, columns);
  if (image.type() == DType::I8 || image.type() == DType::I16) {
    const Tensor sums = interpolate<int64_t>(image, shape, kOne, &Sampler::inFixedPoint, rows, columns);
    // Ties round away from zero.
    for (int64_t& sum : sums.values<int64_t>()) sum = (sum + (sum > 0 ? 1 : -1) * kOne * kOne / 2) / (kOne * kOne);
    return convert(sums, image.type());
  }
  const Tensor sums = interpolate<float>(image, shape, 1.0F, &Sampler::inFloat, rows, columns);
  // Other integers add a half, and then truncate.
  if (isInteger(image.type()))
    for (float& sum : sums.values<float>()) sum += 0.5F;
  return convert(sums, image.type());
}

Tensor nearest(const Tensor& image, ShapeRef shape, const Sampler& rows, const Sampler& columns) {
  const Shape strides = denseStrides(image.shape());
  Tensor result(image.type(), shape);
  int64_t at = 0;
  for (int64_t batch = 0; batch < shape[0]; ++batch)
    for (int64_t row = 0; row < shape[1]; ++row)
      for (int64_t column = 0; column < shape[2]; ++column, at += shape[3])
        copyRun(image, batch * strides[0] + rows.nearest(row) * strides[1] + columns.nearest(column) * strides[2],
                result, at, shape[3]);
  return result;
}

Tensor resize(hub::ResizeOp op, const Evaluation& evaluation) {
  const Tensor image = evaluation[op.getInput()];
  const ShapeRef shape = evaluation.shapes[0];
  const Sampler rows(op, image.shape()[1], shape[1]);
  const Sampler columns(op, image.shape()[2], shape[2]);
  return (op.getSampling() == hub::Sampling::Nearest ? nearest : bilinear)(image, shape, rows, columns);
}

} // namespace

std::vector<Evaluator> resizeEvaluators() { return {evaluator<resize>()}; }

} // namespace tensmith::reference
