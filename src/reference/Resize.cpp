// Image resampling, with the arithmetic of TFLite's reference kernels: int8 and int16 interpolate in fixed point, and
// other types in f32, in this order of operations.
#include "dialects/hub/Sampler.h"
#include "reference/Evaluator.h"
#include "reference/Strided.h"

namespace tensmith::reference {
namespace {

using hub::Neighbours;
using hub::Sampler;

constexpr int64_t kOne = Sampler::kOne;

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
