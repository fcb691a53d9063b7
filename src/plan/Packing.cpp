#include "plan/Packing.h"

#include <cstring>

namespace tensmith::plan {
namespace {

/// Calls `visit` with an unsigned type of `bytes`.
template <class Visit>
void withWord(int64_t bytes, Visit visit) {
  switch (bytes) {
  case 1: return visit(uint8_t{});
  case 2: return visit(uint16_t{});
  case 4: return visit(uint32_t{});
  default: return visit(uint64_t{});
  }
}

template <class Word>
Word* gather(const Word* from, ShapeRef shape, ShapeRef strides, Word* to) {
  if (shape.size() == 1)
    for (int64_t i = 0; i < shape[0]; ++i) *to++ = from[i * strides[0]];
  else
    for (int64_t i = 0; i < shape[0]; ++i)
      to = gather(from + i * strides[0], shape.drop_front(), strides.drop_front(), to);
  return to;
}

/// One run of one panel. The columns of the source are `columnStride` apart.
template <class Word>
void interleave(const Word* from, int64_t columnStride, int64_t columns, int64_t depth, int64_t width, int64_t pack,
                Word* to) {
  for (int64_t first = 0; first < depth; first += pack, to += width * pack)
    for (int64_t inner = 0; inner < std::min(pack, depth - first); ++inner)
      for (int64_t column = 0; column < columns; ++column)
        to[column * pack + inner] = from[column * columnStride + first + inner];
}

/// A row for each point: its powers, over the product of its distances to the other finite points.
std::vector<std::array<float, 3>> filterTransform(const WinogradTransform& transform) {
  std::vector<double> points{0};
  for (const double abscissa : transform.abscissas()) points.insert(points.end(), {abscissa, -abscissa});
  std::vector<std::array<float, 3>> rows;
  for (const double point : points) {
    auto scale = static_cast<double>(transform.scale());
    double distances = 1;
    for (const double other : points) distances *= other == point ? 1 : point - other;
    scale /= distances;
    rows.push_back(
        {static_cast<float>(scale), static_cast<float>(scale * point), static_cast<float>(scale * point * point)});
  }
  rows.push_back({0, 0, static_cast<float>(transform.scale()) / static_cast<float>(transform.lateScale())});
  return rows;
}

void combineThree(const std::array<float, 3>& factors, const float* from, int64_t count, float* __restrict to) {
  for (int64_t i = 0; i < count; ++i)
    to[i] = factors[0] * from[i] + factors[1] * from[count + i] + factors[2] * from[2 * count + i];
}

} // namespace

Tensor densify(const Tensor& buffer, const View& view) {
  const std::byte* first = buffer.data() + view.address.offset;
  if (view.isDense())
    return Tensor::over(view.type, view.shape, {first, static_cast<size_t>(view.count() * sizeOf(view.type))},
                        std::make_shared<Tensor>(buffer));
  Tensor result(view.type, view.shape);
  withWord(sizeOf(view.type), [&]<class Word>(Word) {
    gather(reinterpret_cast<const Word*>(first), view.shape, view.strides, reinterpret_cast<Word*>(result.data()));
  });
  return result;
}

Tensor packPanels(const Tensor& weights, const Pieces& columns, int64_t lanes, int64_t pack) {
  const ShapeRef shape = weights.shape();
  const int64_t count = shape[1];
  const int64_t runs = shape[2];
  const int64_t depth = shape[3];
  Tensor result(weights.type(), {shape[0], roundUp(count, lanes) * runs * roundUp(depth, pack)});
  withWord(sizeOf(weights.type()), [&]<class Word>(Word) {
    Word* to = reinterpret_cast<Word*>(result.data());
    for (int64_t batch = 0; batch < shape[0]; ++batch)
      for (int64_t column = 0; column < count; column += columns.size) {
        const int64_t used = std::min(columns.size, count - column);
        const int64_t width = roundUp(used, lanes);
        const Word* from = reinterpret_cast<const Word*>(weights.data()) + (batch * count + column) * runs * depth;
        for (int64_t run = 0; run < runs; ++run, to += width * roundUp(depth, pack))
          interleave(from + run * depth, runs * depth, used, depth, width, pack, to);
      }
  });
  return result;
}

Tensor winogradWeights(const Tensor& filter, const WinogradTransform& transform) {
  const int64_t outputs = filter.shape().front();
  const int64_t channels = filter.shape().back();
  const std::vector<std::array<float, 3>> rows = filterTransform(transform);
  const int64_t side = std::ssize(rows);
  Tensor result(DType::F32, {side * side, outputs, channels});
  std::vector<float> line(3 * channels);
  for (int64_t output = 0; output < outputs; ++output)
    for (int64_t y = 0; y < side; ++y) {
      combineThree(rows[y], filter.values<float>().data() + output * 9 * channels, 3 * channels, line.data());
      for (int64_t x = 0; x < side; ++x)
        combineThree(rows[x], line.data(), channels,
                     result.values<float>().data() + ((y * side + x) * outputs + output) * channels);
    }
  return result;
}

Tensor shuffleTable(const Tensor& table, DType index, Architecture architecture) {
  Tensor result(table.type(), {256});
  std::byte* entries = result.data();
  for (int bits = 0; bits < 256; ++bits) entries[bits] = table.data()[isSigned(index) ? bits ^ 128 : bits];
  if (architecture != Architecture::X86) return result;
  // pshufb looks in one row of 16. An index in row r gets the exclusive or of the rows r - 7 to r.
  for (int entry = 16; entry < 256; ++entry)
    for (int back = 1; back <= std::min(7, entry / 16); ++back) entries[entry] ^= entries[entry - 16 * back];
  return result;
}

} // namespace tensmith::plan
