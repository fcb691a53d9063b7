#include "passes/Fourier.h"

#include "dialects/hub/Builder.h"
#include "dialects/hub/Constants.h"
#include "dialects/hub/SearchOps.h"
#include "dialects/hub/Types.h"

#include <cmath>
#include <numbers>

namespace tensmith::passes {
namespace {

using hub::Fn;
using mlir::Value;

/// Up to this length, a transform is one product.
constexpr int64_t kMaxDirect = 128;
constexpr int64_t kMaxColumns = 8192;
constexpr int64_t kMaxRows = 512;

/// The real (part 0) or imaginary (part 1) part of z * exp(-2 pi i turns / length), where z is 1 (from 0) or i (from
/// 1).
float rotation(int64_t part, int64_t from, int64_t turns, int64_t length) {
  // In quarters of a turn, the imaginary part is the real one a quarter later, and i starts a quarter earlier.
  const int64_t quarters = 4 * (turns % length) + (part - from) * length;
  // The zeros are exact.
  if (std::abs(quarters) % (2 * length) == length) return 0;
  return static_cast<float>(
      std::cos(std::numbers::pi / 2 * static_cast<double>(quarters) / static_cast<double>(length)));
}

class Expansion : hub::Builder {
public:
  using Builder::Builder;

  /// [2, planes, rows, columns / 2 + 1]: the real parts, and then the imaginary ones.
  Value transform(Value input, int64_t rows, int64_t columns) {
    const ShapeRef shape = hub::shapeOf(input);
    const int64_t planes = elementCount(shape.drop_back(2));
    Value signal = slice(reshape(input, {planes, shape.end()[-2], shape.back()}), {0, 0, 0}, {planes, rows, columns});
    signal = pad(signal, {0, 0, 0, rows - hub::shapeOf(signal)[1], 0, columns - hub::shapeOf(signal)[2]});
    signal = reshape(signal, {planes * rows, columns});
    const Value spectra = columns <= kMaxDirect ? direct(signal) : factored(signal);
    const Value grid = reshape(spectra, {2, planes, rows, columns / 2 + 1});
    return rows == 1 ? grid : alongColumns(grid);
  }

  /// Gives the users of `complex` its `parts`, which have one more axis in front. Code for complex tensors is not
  /// compiled, so functions that return to real numbers read the parts themselves.
  void replace(Value complex, Value parts) {
    const Shape shape(hub::shapeOf(complex));
    const Value re = reshape(sliceAxis(parts, 0, 0, 1), shape);
    const Value im = reshape(sliceAxis(parts, 0, 1, 2), shape);
    for (mlir::Operation* user : llvm::to_vector(complex.getUsers())) {
      if (auto view = mlir::dyn_cast<hub::ReshapeOp>(user); view && hub::hasStaticShape(view)) replace(view, parts);
      auto function = mlir::dyn_cast<hub::MapOp>(user);
      if (!function) continue;
      if (function.getFn() == Fn::Real) function.replaceAllUsesWith(re);
      if (function.getFn() == Fn::Imag) function.replaceAllUsesWith(im);
      if (function.getFn() == Fn::Magnitude)
        function.replaceAllUsesWith(map(Fn::Sqrt, map(Fn::Add, {map(Fn::Square, re), map(Fn::Square, im)})));
    }
    const Value pairs = transpose(reshape(parts, {2, elementCount(shape)}), {1, 0});
    complex.replaceAllUsesWith(reshape(bitcast(pairs, type(DType::C64)), shape));
  }

private:
  /// A constant whose elements are `entry` of their coordinates.
  Value tabulate(ShapeRef shape, llvm::function_ref<float(ShapeRef)> entry) {
    const Tensor table(DType::F32, shape);
    const Shape strides = denseStrides(shape);
    Shape at(shape.size());
    for (auto [index, value] : llvm::enumerate(table.values<float>())) {
      for (auto [position, stride, size] : llvm::zip(at, strides, shape))
        position = static_cast<int64_t>(index) / stride % size;
      value = entry(at);
    }
    return constant(table);
  }

  /// From [signals, length] to [signals, 2, frequencies].
  Value realTransform(Value signal, int64_t frequencies) {
    const int64_t length = hub::shapeOf(signal)[1];
    const Value matrix =
        tabulate({2, frequencies, length}, [&](ShapeRef at) { return rotation(at[0], 0, at[1] * at[2], length); });
    return reshape(dense(signal, reshape(matrix, {2 * frequencies, length}), {}), {kFree, 2, frequencies});
  }

  Value direct(Value signal) { return transpose(realTransform(signal, hub::shapeOf(signal)[1] / 2 + 1), {1, 0, 2}); }

  // With N = P Q, n = Q p + q and k = a + P b, X[k] = sum over q of W_N^(q k) * (sum over p of x[n] W_P^(p a)): Q real
  // transforms of length P, and then one matrix for each a. That is 2 N (P + Q) multiplications in place of N^2.
  Value factored(Value signal) {
    const int64_t signals = hub::shapeOf(signal)[0];
    const int64_t n = hub::shapeOf(signal)[1];
    const int64_t p = int64_t{1} << (llvm::Log2_64(n) / 2);
    const int64_t q = n / p;
    const int64_t blocks = q / 2 + 1;
    const Value strided = reshape(transpose(reshape(signal, {signals, p, q}), {0, 2, 1}), {signals * q, p});
    const Value inner = transpose(reshape(realTransform(strided, p), {signals, q, 2, p}), {3, 0, 1, 2});
    const Value matrices = tabulate(
        {p, q, 2, 2, blocks}, [&](ShapeRef at) { return rotation(at[3], at[2], at[1] * (at[0] + p * at[4]), n); });
    const Value outer = matmul(reshape(inner, {p, signals, 2 * q}), reshape(matrices, {p, 2 * q, 2 * blocks}));
    const Value ordered = transpose(reshape(outer, {p, signals, 2, blocks}), {2, 1, 3, 0});
    return sliceAxis(reshape(ordered, {2, signals, blocks * p}), 2, 0, n / 2 + 1);
  }

  /// The complex transform along axis 2 of [2, planes, rows, columns].
  Value alongColumns(Value grid) {
    const Shape shape(hub::shapeOf(grid));
    const int64_t rows = shape[2];
    const Value matrix =
        tabulate({2, rows, 2, rows}, [&](ShapeRef at) { return rotation(at[0], at[2], at[1] * at[3], rows); });
    const Value columns = reshape(transpose(grid, {1, 3, 0, 2}), {kFree, 2 * rows});
    const Value product = dense(columns, reshape(matrix, {2 * rows, 2 * rows}), {});
    return transpose(reshape(product, {shape[1], shape[3], 2, rows}), {2, 0, 3, 1});
  }
};

} // namespace

void expandFourier(mlir::ModuleOp module, const Options& /*options*/) {
  module.walk([](hub::RfftOp op) {
    const Tensor lengths = hub::constantOf(op.getLengths());
    if (!lengths || !hub::hasStaticShape(op.getInput()) || !hub::hasStaticShape(op)) return;
    const int64_t rows = lengths.integerAt(0);
    const int64_t columns = lengths.integerAt(1);
    if (rows > kMaxRows || columns > kMaxColumns || elementCount(hub::shapeOf(op.getInput())) == 0) return;
    Expansion expansion(op);
    expansion.replace(op, expansion.transform(op.getInput(), rows, columns));
  });
}

} // namespace tensmith::passes
