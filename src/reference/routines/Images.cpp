// Resampling of images, and drawing on them. Positions are computed in f32, in TensorFlow's order of operations, since
// they are rounded.
#include "reference/Routine.h"
#include "reference/Strided.h"
#include "support/Decimal.h"

#include <numbers>

namespace tensmith::reference {
namespace {

//===--- The taps of a resized axis ---===//

class Taps {
public:
  Taps(int64_t from, int64_t to) : last_(from - 1) {
    if (from == 0 || to == 0) fail("an axis of size {} cannot be resized to {}", from, to);
    if (to > kMaxSize) fail("a resized axis of {} is past the limit of {}", to, kMaxSize);
    weigh<Row>(from + to);
  }

  void startRow() { rows_.emplace_back(); }
  /// A position outside the axis reads its edge.
  void add(int64_t position, float weight) {
    rows_.back().push_back({std::clamp<int64_t>(position, 0, last_), weight});
  }

  void normalizeRow() {
    float sum = 0;
    for (const Tap& tap : rows_.back()) sum += tap.weight;
    if (std::abs(sum) < 1000 * std::numeric_limits<float>::min()) return;
    for (Tap& tap : rows_.back()) tap.weight /= sum;
  }

  /// A short row is filled with taps of no weight on its first position.
  Tensors finish() const {
    int64_t width = 1;
    for (const auto& row : rows_) width = std::max(width, std::ssize(row));
    const Tensor positions(DType::I64, {std::ssize(rows_), width});
    const Tensor weights(DType::F32, positions.shape());
    for (const auto [index, row] : llvm::enumerate(rows_))
      for (int64_t k = 0; k < width && !row.empty(); ++k) {
        const Tap tap = k < std::ssize(row) ? row[k] : Tap{row[0].position, 0};
        positions.values<int64_t>()[index * width + k] = tap.position;
        weights.values<float>()[index * width + k] = tap.weight;
      }
    return {positions, weights};
  }

private:
  /// f32 tells no more positions apart.
  static constexpr int64_t kMaxSize = 1 << 24;

  struct Tap {
    int64_t position;
    float weight;
  };

  using Row = llvm::SmallVector<Tap, 4>;

  int64_t last_;
  std::vector<Row> rows_;
};

int64_t floorOf(float x) { return static_cast<int64_t>(std::floor(x)); }
int64_t ceilOf(float x) { return static_cast<int64_t>(std::ceil(x)); }

/// Keys's cubic convolution kernel at a distance, with the slope `a` at 1.
float cubic(float x, float a) {
  if (x >= 2) return 0;
  return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
}

/// TensorFlow tabulates the kernel at steps of 1/1024. With half-pixel centres it leaves out what is past the edge.
void addCubicTaps(Taps& taps, float at, int64_t size, bool halfPixel) {
  const int64_t base = floorOf(at);
  const float fraction = std::nearbyint((at - static_cast<float>(base)) * 1024) / 1024;
  for (int64_t k = -1; k <= 2; ++k)
    if (!halfPixel || (base + k >= 0 && base + k < size))
      taps.add(base + k, cubic(std::abs(static_cast<float>(k) - fraction), halfPixel ? -0.5F : -0.75F));
  if (halfPixel) taps.normalizeRow();
}

void addAreaTaps(Taps& taps, float x, float scale) {
  const float begin = x * scale;
  const float end = (x + 1) * scale;
  for (int64_t i = floorOf(begin); i < ceilOf(end); ++i)
    taps.add(i, (std::min(static_cast<float>(i + 1), end) - std::max(static_cast<float>(i), begin)) / scale);
}

Tensors resizeTaps(const Call& call) {
  enum Method : uint8_t { kNearest, kBilinear, kBicubic, kArea };
  const auto method = static_cast<Method>(call.choice("method", {"nearest", "bilinear", "bicubic", "area"}));
  const int64_t from = call[0].integerAt(0);
  const int64_t to = call[1].integerAt(0);
  const bool aligns = call.flag("align_corners");
  const bool halfPixel = call.flag("half_pixel_centers");
  const int64_t corner = aligns && to > 1 ? 1 : 0;
  const float scale = static_cast<float>(from - corner) / static_cast<float>(to - corner);
  Taps taps(from, to);
  for (int64_t position = 0; position < to; ++position) {
    const auto x = static_cast<float>(position);
    const float centre = (halfPixel ? x + 0.5F : x) * scale;
    const float at = halfPixel ? centre - 0.5F : centre;
    taps.startRow();
    switch (method) {
    case kNearest: taps.add(floorOf(aligns ? std::round(centre) : centre), 1); break;
    case kBilinear:
      taps.add(floorOf(at), 1 - (at - std::floor(at)));
      taps.add(ceilOf(at), at - std::floor(at));
      break;
    case kBicubic: addCubicTaps(taps, at, from, halfPixel); break;
    case kArea: addAreaTaps(taps, x, scale); break;
    }
  }
  return taps.finish();
}

template <int Radius>
float lanczos(float x) {
  const float angle = std::numbers::pi_v<float> * x;
  if (x > Radius) return 0;
  return x <= 1e-3F ? 1 : Radius * std::sin(angle) * std::sin(angle / Radius) / (angle * angle);
}

/// Mitchell and Netravali's cubic with B = C = 1/3.
float mitchell(float x) {
  if (x >= 2) return 0;
  return (x < 1 ? (21 * x - 36) * x * x + 16 : ((36 - 7 * x) * x - 60) * x + 32) / 18;
}

struct Kernel {
  llvm::StringLiteral name;
  float radius;
  float (*weight)(float distance);
};

constexpr Kernel kKernels[] = {
    {"box", 1, [](float x) { return x < 0.5F ? 1 : (x == 0.5F ? 0.5F : 0); }},
    {"gaussian", 1.5F, [](float x) { return x < 1.5F ? std::exp(-2 * x * x) : 0; }},
    {"keyscubic", 2, [](float x) { return cubic(x, -0.5F); }},
    {"lanczos1", 1, lanczos<1>},
    {"lanczos3", 3, lanczos<3>},
    {"lanczos5", 5, lanczos<5>},
    {"mitchellcubic", 2, mitchell},
    {"triangle", 1, [](float x) { return std::max(1 - x, 0.0F); }},
};

Tensors kernelTaps(const Call& call) {
  const auto names = llvm::map_to_vector(kKernels, [](const Kernel& kernel) { return llvm::StringRef(kernel.name); });
  const Kernel& kernel = kKernels[call.choice("kernel_type", names)];
  const auto from = static_cast<float>(call[0].integerAt(0));
  const float step = 1 / call[2].values<float>()[0];
  if (!(step > 0 && std::isfinite(step))) fail("the scale must be positive, but is {}", decimal(call[2].realAt(0)));
  const float shift = -step * call[3].values<float>()[0];
  const float stretch = call.flag("antialias") ? std::max(step, 1.0F) : 1;
  Taps taps(call[0].integerAt(0), call[1].integerAt(0));
  for (int64_t position = 0; position < call[1].integerAt(0); ++position) {
    const float at = (static_cast<float>(position) + 0.5F) * step + shift;
    taps.startRow();
    if (!(at >= 0 && at <= from)) continue;
    const int64_t first = ceilOf(std::clamp(at - kernel.radius * stretch - 0.5F, 0.0F, from - 1));
    const int64_t last = floorOf(std::clamp(at + kernel.radius * stretch - 0.5F, 0.0F, from - 1));
    for (int64_t i = first; i <= last; ++i)
      taps.add(i, kernel.weight(std::abs((static_cast<float>(i) + 0.5F - at) * (1 / stretch))));
    taps.normalizeRow();
  }
  return taps.finish();
}

//===--- Sampling at any position ---===//

/// A batch of images, surrounded by one value.
class Canvas {
public:
  Canvas(const Tensor& images, float background)
      : height(images.shape()[1]), width(images.shape()[2]), images_(convert(images, DType::F32)) {
    weigh<float>(images.shape()[3]);
    background_.assign(images.shape()[3], background);
  }

  /// Each writes the channels of a pixel, and returns their end.
  float* blank(float* target) const { return llvm::copy(background_, target); }
  float* nearest(int64_t image, float y, float x, float* target) const {
    return std::copy_n(pixel(image, std::round(y), std::round(x)), background_.size(), target);
  }
  float* bilinear(int64_t image, float y, float x, float* target) const {
    const float top = std::floor(y);
    const float left = std::floor(x);
    const float* corners[] = {pixel(image, top, left), pixel(image, top, std::ceil(x)),
                              pixel(image, std::ceil(y), left), pixel(image, std::ceil(y), std::ceil(x))};
    for (size_t channel = 0; channel < background_.size(); ++channel) {
      const float upper = corners[0][channel] + (corners[1][channel] - corners[0][channel]) * (x - left);
      const float lower = corners[2][channel] + (corners[3][channel] - corners[2][channel]) * (x - left);
      *target++ = upper + (lower - upper) * (y - top);
    }
    return target;
  }
  bool contains(float y, float x) const { return y >= 0 && y <= height - 1.0 && x >= 0 && x <= width - 1.0; }

  const int64_t height, width;

private:
  const float* pixel(int64_t image, float y, float x) const {
    if (!contains(y, x)) return background_.data();
    return images_.values<float>().data() + ((image * height + floorOf(y)) * width + floorOf(x)) * background_.size();
  }

  Tensor images_;
  std::vector<float> background_;
};

/// Where sample `index` of `count` lies, between two fractions of an axis of `size`.
float cropPosition(float begin, float end, int64_t size, int64_t index, int64_t count) {
  const auto last = static_cast<float>(size - 1);
  if (count == 1) return 0.5F * (begin + end) * last;
  return begin * last + static_cast<float>(index) * ((end - begin) * last / static_cast<float>(count - 1));
}

Tensors cropAndResize(const Call& call) {
  const Canvas canvas(call[0], static_cast<float>(call.real("extrapolation_value")));
  const auto sample = call.choice("method", {"bilinear", "nearest"}) == 0 ? &Canvas::bilinear : &Canvas::nearest;
  const ShapeRef shape = call.resultShape();
  const Tensor result = call.newResult();
  float* next = result.values<float>().data();
  for (int64_t index = 0; index < shape[0] && result.count() > 0; ++index) {
    const float* box = &call[1].values<float>()[4 * index];
    const int64_t image = call[2].integerAt(index);
    if (image < 0 || image >= call[0].shape()[0])
      fail("box {} is in image {}, but there are {} images", index, image, call[0].shape()[0]);
    for (int64_t row = 0; row < shape[1]; ++row)
      for (int64_t column = 0; column < shape[2]; ++column) {
        const float y = cropPosition(box[0], box[2], canvas.height, row, shape[1]);
        const float x = cropPosition(box[1], box[3], canvas.width, column, shape[2]);
        next = canvas.contains(y, x) ? (canvas.*sample)(image, y, x, next) : canvas.blank(next);
      }
  }
  return {result};
}

enum class Fill : uint8_t { Constant, Nearest, Reflect, Wrap };

/// The position inside an axis that stands for any position.
float foldPosition(float at, int64_t length, Fill fill) {
  const auto size = static_cast<float>(length);
  if (fill == Fill::Constant) return at;
  if (length <= 1) return 0;
  if (fill == Fill::Reflect && at < 0) {
    at += 2 * size * std::trunc(-at / (2 * size));
    at = at < -size ? at + 2 * size : -at - 1;
  } else if (fill == Fill::Reflect && at > size - 1) {
    at -= 2 * size * std::trunc(at / (2 * size));
    if (at >= size) at = 2 * size - at - 1;
  } else if (fill == Fill::Wrap && (at < 0 || at > size - 1)) {
    // TensorFlow counts the turns as if the period were one less.
    at -= size * (std::trunc(at / (size - 1)) - (at < 0 ? 1 : 0));
  }
  return std::clamp(at, 0.0F, size - 1);
}

Tensors projectiveTransform(const Call& call) {
  const Canvas canvas(call[0], call[3].values<float>()[0]);
  const auto sample = call.choice("interpolation", {"BILINEAR", "NEAREST"}) == 0 ? &Canvas::bilinear : &Canvas::nearest;
  const auto fill = static_cast<Fill>(call.choice("fill_mode", {"CONSTANT", "NEAREST", "REFLECT", "WRAP"}));
  const ShapeRef shape = call.resultShape();
  const int64_t transforms = call[1].shape()[0];
  if (transforms != 1 && transforms != shape[0]) fail("there are {} transforms for {} images", transforms, shape[0]);
  const Tensor result(DType::F32, shape);
  float* next = result.values<float>().data();
  for (int64_t image = 0; image < shape[0] && result.count() > 0; ++image) {
    const float* t = &call[1].values<float>()[8 * (image % transforms)];
    for (int64_t row = 0; row < shape[1]; ++row)
      for (int64_t column = 0; column < shape[2]; ++column) {
        const auto u = static_cast<float>(column);
        const auto v = static_cast<float>(row);
        const float depth = t[6] * u + t[7] * v + 1;
        const float x = foldPosition((t[0] * u + t[1] * v + t[2]) / depth, canvas.width, fill);
        const float y = foldPosition((t[3] * u + t[4] * v + t[5]) / depth, canvas.height, fill);
        next = depth == 0 ? canvas.blank(next) : (canvas.*sample)(image, y, x, next);
      }
  }
  return {result};
}

//===--- Drawing ---===//

/// Rows of RGBA, for a call that gives no colours. Those of a grey image are white.
Tensor defaultColors(int64_t channels) {
  if (channels == 1) return Tensor::of<float>({1, 1}, 1.0F);
  return Tensor::of<float>({10, 4}, {1,   1,   0, 1, 0,   0, 1, 1, 1, 0, 0,   1, 0, 1, 0, 1, 0.5, 0, 0.5, 1,
                                     0.5, 0.5, 0, 1, 0.5, 0, 0, 1, 0, 0, 0.5, 1, 0, 1, 1, 1, 1,   0, 1,   1});
}

/// The boxes take the colours in turn.
Tensors drawBoxes(const Call& call) {
  const ShapeRef shape = call[0].shape();
  const Tensor colors = call[2].count() == 0 ? defaultColors(shape[3]) : call[2];
  if (colors.shape()[1] < shape[3])
    fail("the images have {} channels, but the colours {}", shape[3], colors.shape()[1]);
  const Tensor result = convert(call[0], DType::F32).clone();
  const int64_t boxes = call[1].shape()[1];
  for (int64_t index = 0; index < shape[0] * boxes && result.count() > 0; ++index) {
    const auto edge = [&](int64_t side) {
      const float at = call[1].values<float>()[4 * index + side] * static_cast<float>(shape[1 + side % 2] - 1);
      return static_cast<int64_t>(std::fmin(std::fmax(at, -1.0), shape[1 + side % 2]));
    };
    const int64_t top = edge(0), left = edge(1), bottom = edge(2), right = edge(3);
    for (int64_t y = std::max<int64_t>(top, 0); y <= std::min(bottom, shape[1] - 1); ++y)
      for (int64_t x = std::max<int64_t>(left, 0); x <= std::min(right, shape[2] - 1); ++x)
        if (y == top || y == bottom || x == left || x == right)
          copyRun(colors, index % boxes % colors.shape()[0] * colors.shape()[1], result,
                  ((index / boxes * shape[1] + y) * shape[2] + x) * shape[3], shape[3]);
  }
  return {result};
}

constexpr Definition kDefinitions[] = {
    {"CropAndResize", cropAndResize},
    {"DrawBoundingBoxesV2", drawBoxes},
    {"ImageProjectiveTransformV3", projectiveTransform},
    {"KernelTaps", kernelTaps},
    {"ResizeTaps", resizeTaps},
};

} // namespace

Definitions imageRoutines() { return kDefinitions; }

} // namespace tensmith::reference
