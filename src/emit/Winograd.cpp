// The input and output transforms of Winograd's convolution, a vector of channels at a time. Each is a transform of
// the columns into a small buffer, and then of that buffer's rows.
//
// The points are 0, then a and -a for each abscissa a, then infinity. With M the polynomial that is zero at all finite
// points, the input transform for a point p has the coefficients of M(x) / (x - p), and that for infinity those of M.
// The output transform evaluates at the points: output j is the sum of p^j times the product at p.
#include "emit/Arithmetic.h"
#include "emit/Loops.h"

namespace tensmith::emit {
namespace {

using Abscissas = llvm::ArrayRef<double>;

Value addScaled(const Value& sum, const Value& value, double factor) {
  if (std::abs(std::abs(factor) - 1) > 1e-12) return multiplyAdd(value, factor, sum);
  return factor > 0 ? add(sum, value) : subtract(sum, value);
}

/// Multiplies out the factors x^2 - a^2 for each abscissa but `skipped`, with values[first + k] standing for x^k.
Value evenPolynomial(const Values& values, size_t first, Abscissas abscissas, double skipped = 0) {
  llvm::SmallVector<double> coefficients{1};
  for (const double abscissa : abscissas) {
    if (abscissa == skipped) continue;
    coefficients.push_back(0);
    for (size_t power = coefficients.size() - 1; power > 0; --power)
      coefficients[power] -= abscissa * abscissa * coefficients[power - 1];
  }
  size_t position = first + 2 * (coefficients.size() - 1);
  Value sum = values[position];
  for (const double coefficient : llvm::drop_begin(coefficients))
    sum = addScaled(sum, values[position -= 2], coefficient);
  return sum;
}

Values toPoints(const Values& pixels, Abscissas abscissas) {
  Values points{evenPolynomial(pixels, 0, abscissas)};
  for (const double abscissa : abscissas) {
    const Value even = evenPolynomial(pixels, 2, abscissas, abscissa);
    const Value odd = evenPolynomial(pixels, 1, abscissas, abscissa);
    points.append({addScaled(even, odd, abscissa), addScaled(even, odd, -abscissa)});
  }
  points.push_back(evenPolynomial(pixels, 1, abscissas));
  return points;
}

Values toPixels(const Values& points, const plan::WinogradTransform& kernel) {
  const llvm::SmallVector<double, 2> abscissas = kernel.abscissas();
  Values pixels(points.size() - 2);
  pixels.front() = points.front();
  pixels.back() = multiply(points.back(), static_cast<double>(kernel.lateScale()));
  for (auto [index, abscissa] : llvm::enumerate(abscissas)) {
    const std::array<Value, 2> byParity{add(points[2 * index + 1], points[2 * index + 2]),
                                        subtract(points[2 * index + 1], points[2 * index + 2])};
    for (auto [power, pixel] : llvm::enumerate(pixels)) {
      const double factor = std::pow(abscissa, power);
      pixel = pixel ? addScaled(pixel, byParity[power % 2], factor) : multiply(byParity[power % 2], factor);
    }
  }
  return pixels;
}

/// The quotient of a multiple of `divisor` that may have wrapped. It loses a high bit for each factor of two.
Value divideExactly(const Value& multiple, uint32_t divisor) {
  const int twos = std::countr_zero(divisor);
  const llvm::APInt inverse = llvm::APInt(32, divisor >> twos).multiplicativeInverse();
  return shiftRight(multiply(multiple, static_cast<double>(inverse.getSExtValue())), twos);
}

Values loadEach(const Pointer& start, int64_t count, int64_t stride, int64_t lanes) {
  Values values;
  for (int64_t index = 0; index < count; ++index) values.push_back((start + index * stride).load(lanes));
  return values;
}

void storeEach(const Pointer& start, int64_t stride, const Values& values) {
  for (int64_t index = 0; index < std::ssize(values); ++index) (start + index * stride).store(values[index]);
}

struct Transform {
  const Evaluator& body;
  const plan::WinogradTransform& kernel;
  int64_t side = kernel.tile + 2;
  /// A whole cache line of each point at a time, since the points lie far apart.
  DType type = body.kernel.operands[kernel.points].type;
  int64_t lanes = 64 / sizeOf(type);
  llvm::SmallVector<double, 2> abscissas = kernel.abscissas();
  /// [row][column][lane]
  Pointer buffer = body.code.stack(type, side * side * lanes);

  void forward(const Indices& corner, const Pointer& points, int64_t count) const {
    const Pointer input = body.pointer(kernel.input, corner);
    body.code.loop(0, side, [&](const Index& x) {
      const Values column =
          loadEach(input + x * body.stride(kernel.input, 2), side, body.stride(kernel.input, 1), count);
      storeEach(buffer + x * lanes, side * lanes, toPoints(column, abscissas));
    });
    body.code.loop(0, side, [&](const Index& y) {
      const Values row = loadEach(buffer + y * (side * lanes), side, lanes, count);
      storeEach(points + y * (side * kernel.pointStride), kernel.pointStride, toPoints(row, abscissas));
    });
  }

  /// The rows before `firstRow` belong to the tile above, which may be another thread's.
  void back(const Indices& corner, const Pointer& points, int64_t count, const Index& firstRow) const {
    body.code.loop(0, side, [&](const Index& x) {
      const Values column = loadEach(points + x * kernel.pointStride, side, side * kernel.pointStride, count);
      storeEach(buffer + x * lanes, side * lanes, toPixels(column, kernel));
    });
    body.code.loop(firstRow, kernel.tile, [&](const Index& y) {
      const Values row = loadEach(buffer + y * (side * lanes), side, lanes, count);
      Values pixels = toPixels(row, kernel);
      if (kernel.integer)
        for (Value& pixel : pixels)
          pixel = divideExactly(pixel, static_cast<uint32_t>(kernel.scale() * kernel.scale()));
      const Value bias = kernel.bias >= 0 ? body.startingSum(kernel.bias, points.type, corner, count) : Value();
      for (int64_t x = 0; x < kernel.tile; ++x)
        body.finish(bias ? add(pixels[x], bias) : pixels[x], {corner[0], corner[1] + y, corner[2] + x, corner[3]},
                    count);
    });
  }
};

} // namespace

void emitKernel(const Evaluator& body, const plan::WinogradTransform& kernel, const Items& items) {
  Code& code = body.code;
  const ShapeRef domain = body.kernel.domain;
  const int64_t across = divideUp(domain[2], kernel.tile);
  const auto cornerOf = [&](const Index& tile, int64_t length) -> Index {
    if (length % kernel.tile == 0) return tile * kernel.tile;
    return atMost(code.valueOf(tile * kernel.tile), static_cast<double>(length - kernel.tile));
  };
  const Transform transform{body, kernel};
  code.loop(items.begin, items.end, [&](const Index& item) {
    const Indices line = delinearize(item, {domain[0], divideUp(domain[1], kernel.tile)});
    const Index top = cornerOf(line[1], domain[1]);
    const Index firstRow = domain[1] % kernel.tile == 0 ? 0 : line[1] * kernel.tile + top * -1;
    code.loop(0, across, [&](const Index& tile) {
      const Index left = cornerOf(tile, domain[2]);
      forPieces(code, domain[3], transform.lanes, nullptr, [&](const Index& channel, int64_t count) {
        const Pointer points = body.pointer(kernel.points) + (item * across + tile) * domain[3] + channel;
        if (kernel.input >= 0)
          transform.forward({line[0], top, left, channel}, points, count);
        else
          transform.back({line[0], top, left, channel}, points, count, firstRow);
      });
    });
  });
}

} // namespace tensmith::emit
