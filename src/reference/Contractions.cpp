// Convolutions, matrix products and pooling. Floats accumulate in f64, and integers in 64 bits.
#include "dialects/hub/Window.h"
#include "reference/Elements.h"
#include "reference/Evaluator.h"
#include "reference/Strided.h"

#include <array>

namespace tensmith::reference {
namespace {

using hub::spatial;

/// Independent partial sums let the host overlap the additions.
template <class T>
T dot(const T* x, const T* y, int64_t length) {
  T sum = 0;
  int64_t i = 0;
  if (constexpr int64_t kWays = 8; length >= kWays) {
    std::array<T, kWays> sums{};
    for (; i + kWays <= length; i += kWays)
      for (int64_t way = 0; way < kWays; ++way) sums[way] = add(sums[way], multiply(x[i + way], y[i + way]));
    for (const T part : sums) sum = add(sum, part);
  }
  for (; i < length; ++i) sum = add(sum, multiply(x[i], y[i]));
  return sum;
}

/// The input of a contraction in the wide type, less its zero point.
template <class T>
Tensor centred(const Tensor& input, int64_t zeroPoint) {
  Tensor wide = convert(input, dtypeFor<T>());
  if constexpr (std::is_integral_v<T>) {
    wide = wide.clone();
    for (T& x : wide.values<T>()) x -= zeroPoint;
  }
  return wide;
}

/// Sums in the wide type that start from the bias, or from zero.
template <class T>
Tensor startingSums(const Tensor& bias, ShapeRef shape) {
  return bias ? broadcastTo(convert(bias, dtypeFor<T>()), shape).clone() : Tensor(dtypeFor<T>(), shape);
}

/// A tap of a window that falls inside the image, as row-major positions in the kernel and in the image.
struct Tap {
  int64_t kernel, pixel;
};

std::vector<Tap> tapsAt(const hub::Window& window, ShapeRef position) {
  std::vector<Tap> taps{{0, 0}};
  for (auto [axis, at] : llvm::zip(window, position)) {
    const int64_t origin = at * axis.stride - axis.before;
    const int64_t first = origin < 0 ? divideUp(-origin, axis.dilation) : 0;
    for (const Tap outer : std::exchange(taps, {}))
      for (int64_t k = first; k < axis.kernel && origin + k * axis.dilation < axis.input; ++k)
        taps.push_back({outer.kernel * axis.kernel + k, outer.pixel * axis.input + origin + k * axis.dilation});
  }
  return taps;
}

/// Places the window at each pixel of `grid`, and calls `visit` with that pixel and the taps on the windowed image.
/// Pixels count through the whole batch.
void slide(const hub::Window& window, ShapeRef grid, llvm::function_ref<void(int64_t, llvm::ArrayRef<Tap>)> visit) {
  if (elementCount(grid) == 0) return;
  const int64_t imagePixels =
      elementCount(llvm::map_to_vector(window, [](const hub::WindowAxis& axis) { return axis.input; }));
  Shape position(grid.size() - 1, 0);
  int64_t pixel = 0;
  do {
    std::vector<Tap> taps = tapsAt(window, ShapeRef(position).drop_front());
    for (Tap& tap : taps) tap.pixel += position[0] * imagePixels;
    visit(pixel++, taps);
  } while (advance(position, grid.drop_back()));
}

/// The wide operands of a convolution or a transposed one, and the sizes of the filter.
template <class T>
struct Convolution {
  template <class Op>
  Convolution(Op op, const Evaluation& evaluation)
      : input(centred<T>(evaluation[op.getInput()], op.getInputZeroPoint())),
        filter(convert(evaluation[op.getFilter()], dtypeFor<T>())),
        sums(startingSums<T>(evaluation[op.getBias()], evaluation.shapes[0])), channels(input.shape().back()),
        outputs(filter.shape().front()), depth(filter.shape().back()), taps(elementCount(spatial(filter.shape()))) {}

  /// Adds one input pixel, times one tap of the filter, to one output pixel.
  void accumulate(int64_t inputPixel, int64_t tap, int64_t outputPixel, int64_t groups) const {
    const T* x = input.values<T>().data() + inputPixel * channels;
    const T* weights = filter.values<T>().data() + tap * depth;
    T* sum = sums.values<T>().data() + outputPixel * outputs;
    const int64_t outputsPerGroup = outputs / groups;
    for (int64_t group = 0; group < groups; ++group)
      for (int64_t o = group * outputsPerGroup; o < (group + 1) * outputsPerGroup; ++o)
        sum[o] = add(sum[o], dot(x + group * depth, weights + o * taps * depth, depth));
  }

  Tensor input, filter, sums;
  int64_t channels, outputs, depth, taps;
};

Tensor conv(hub::ConvOp op, const Evaluation& evaluation) {
  const int64_t groups = op.getGroups();
  return visitWide(evaluation.resultType(), [&]<class T>() {
    const Convolution<T> layer(op, evaluation);
    const hub::Window window =
        resolveWindow(spatial(layer.input.shape()), spatial(layer.filter.shape()), windowOptionsOf(op));
    slide(window, layer.sums.shape(), [&](int64_t pixel, llvm::ArrayRef<Tap> taps) {
      for (const Tap tap : taps) layer.accumulate(tap.pixel, tap.kernel, pixel, groups);
    });
    return convert(layer.sums, evaluation.resultType());
  });
}

Tensor convTranspose(hub::ConvTransposeOp op, const Evaluation& evaluation) {
  return visitWide(evaluation.resultType(), [&]<class T>() {
    const Convolution<T> layer(op, evaluation);
    const hub::Window window =
        resolveWindow(spatial(layer.sums.shape()), spatial(layer.filter.shape()), windowOptionsOf(op));
    slide(window, layer.input.shape(), [&](int64_t pixel, llvm::ArrayRef<Tap> taps) {
      for (const Tap tap : taps) layer.accumulate(pixel, tap.kernel, tap.pixel, 1);
    });
    return convert(layer.sums, evaluation.resultType());
  });
}

/// Adds [batches, rows, depth] times the transpose of [batches, columns, depth] to `sums`. The weights are widened a
/// row at a time, since they can be most of a model.
template <class T>
void addProducts(const Tensor& input, const Tensor& weights, const Tensor& sums, int64_t batches) {
  if (sums.count() == 0) return;
  const int64_t depth = input.shape().back();
  const int64_t columns = sums.shape().back();
  const int64_t rows = sums.count() / columns / batches;
  const T* x = input.values<T>().data();
  T* sum = sums.values<T>().data();
  for (int64_t batch = 0; batch < batches; ++batch)
    for (int64_t column = 0; column < columns; ++column) {
      const Tensor wide = convert(runOf(weights, (batch * columns + column) * depth, depth), dtypeFor<T>());
      const T* y = wide.values<T>().data();
      for (int64_t row = batch * rows; row < (batch + 1) * rows; ++row)
        sum[row * columns + column] = add(sum[row * columns + column], dot(x + row * depth, y, depth));
    }
}

Tensor dense(hub::DenseOp op, const Evaluation& evaluation) {
  return visitWide(evaluation.resultType(), [&]<class T>() {
    const Tensor sums = startingSums<T>(evaluation[op.getBias()], evaluation.shapes[0]);
    addProducts<T>(centred<T>(evaluation[op.getInput()], op.getInputZeroPoint()), evaluation[op.getWeights()], sums, 1);
    return convert(sums, evaluation.resultType());
  });
}

Tensor matmul(hub::MatmulOp op, const Evaluation& evaluation) {
  const ShapeRef batch = ShapeRef(evaluation.shapes[0]).drop_back(2);
  const auto batched = [&](const Tensor& matrices) {
    Shape shape(batch);
    llvm::append_range(shape, matrices.shape().take_back(2));
    return broadcastTo(matrices, shape);
  };
  const Tensor rhs = evaluation[op.getRhs()];
  return visitWide(evaluation.resultType(), [&]<class T>() {
    const Tensor sums(dtypeFor<T>(), evaluation.shapes[0]);
    addProducts<T>(centred<T>(batched(evaluation[op.getLhs()]), op.getInputZeroPoint()),
                   batched(withAxesLast(rhs, rhs.rank() - 2)), sums, elementCount(batch));
    return convert(sums, evaluation.resultType());
  });
}

Tensor pool(hub::PoolOp op, const Evaluation& evaluation) {
  const Tensor input = evaluation[op.getInput()];
  const hub::Window window = resolveWindow(spatial(input.shape()), op.getWindow(), windowOptionsOf(op));
  const int64_t channels = input.shape().back();
  const hub::Reduce kind = op.getKind();
  return visitWide(input.type(), [&]<class T>() {
    const Tensor wide = convert(input, dtypeFor<T>());
    const Tensor result(dtypeFor<T>(), evaluation.shapes[0]);
    const T* x = wide.values<T>().data();
    T* y = result.values<T>().data();
    const T start = identity<T>(kind, input.type());
    slide(window, result.shape(), [&](int64_t pixel, llvm::ArrayRef<Tap> taps) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        T total = start;
        for (const Tap tap : taps) total = combine(kind, total, x[tap.pixel * channels + channel]);
        y[pixel * channels + channel] = kind == hub::Reduce::Mean ? mean(total, std::ssize(taps)) : total;
      }
    });
    return convert(result, evaluation.resultType());
  });
}

} // namespace

std::vector<Evaluator> contractionEvaluators() {
  return {evaluator<conv>(), evaluator<convTranspose>(), evaluator<dense>(), evaluator<matmul>(), evaluator<pool>()};
}

} // namespace tensmith::reference
