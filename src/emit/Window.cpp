// Depthwise convolution and pooling. Along the last spatial axis a tile of neighbouring outputs shares its inputs, and
// the tiles that reach into the padding have code of their own. The other axes loop over just the taps in the image.
#include "emit/Arithmetic.h"
#include "emit/Functions.h"
#include "emit/Loops.h"

namespace tensmith::emit {
namespace {

class Row {
public:
  /// `at` has the batch and every spatial coordinate but the last.
  Row(const Evaluator& body, const plan::Window& kernel, Indices at)
      : body_(body), code_(body.code), kernel_(kernel), slide_(kernel.slides.back()), at_(std::move(at)),
        channels_(body.kernel.domain.back()), input_(body.pointer(kernel.input, at_.front())) {
    for (size_t axis = 1; axis < at_.size(); ++axis) {
      const plan::Slide& slide = kernel.slides[axis - 1];
      const Index origin = at_[axis] * slide.stride + -slide.before;
      input_ = input_ + origin * body.stride(kernel.input, static_cast<int64_t>(axis));
      const int64_t reach =
          (body.kernel.domain[axis] - 1) * slide.stride + (slide.kernel - 1) * slide.dilation - slide.before;
      taps_.push_back({slide.before > 0 ? tapsWithin(origin * -1, slide) : 0,
                       reach >= slide.input ? tapsWithin(origin * -1 + slide.input, slide) : slide.kernel});
    }
  }

  void emit() {
    const int64_t width = body_.kernel.domain[at_.size()];
    const int64_t pixels = kernel_.pixels;
    const auto isInterior = [&](int64_t x) {
      return x + pixels <= width && isInside(x, 0) && isInside(x + pixels - 1, slide_.kernel - 1);
    };
    for (int64_t x = 0; x < width;) {
      int64_t run = 0;
      while (isInterior(x + run * pixels)) ++run;
      code_.loop(0, std::max<int64_t>(run, 1), [&](const Index& tile) {
        forPieces(code_, channels_, kernel_.vectors * kernel_.lanes, nullptr, [&](const Index& channel, int64_t count) {
          emitTile(tile * pixels + x, std::min(pixels, width - x), channel, count);
        });
      });
      x += std::max<int64_t>(run, 1) * pixels;
    }
  }

private:
  /// How many taps lie less than `distance` from the window's origin.
  Index tapsWithin(const Index& distance, const plan::Slide& slide) const {
    const Value reach = clamp(code_.valueOf(distance), 0, static_cast<double>(slide.kernel * slide.dilation));
    return divide(Index(reach) + (slide.dilation - 1), slide.dilation).first;
  }

  int64_t positionOf(int64_t x, int64_t tap) const { return x * slide_.stride + tap * slide_.dilation - slide_.before; }
  bool isInside(int64_t x, int64_t tap) const { return positionOf(x, tap) >= 0 && positionOf(x, tap) < slide_.input; }

  Indices pointAt(const Index& x, const Index& channel) const {
    Indices point = at_;
    point.append({x, channel});
    return point;
  }

  /// In a loop over tiles, the constant part of `x` is the first one, whose taps are all inside like the others'.
  void emitTile(const Index& x, int64_t pixels, const Index& channel, int64_t count) {
    // The sums are [pixel][vector].
    Values starts;
    for (int64_t first = 0; first < count; first += kernel_.lanes) {
      const int64_t lanes = std::min(kernel_.lanes, count - first);
      starts.push_back(kernel_.bias >= 0
                           ? body_.startingSum(kernel_.bias, kernel_.sum, pointAt(x, channel + first), lanes)
                           : identityOf(code_, kernel_.combine, kernel_.sum, lanes));
    }
    Values sums;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) sums.append(starts);
    const auto pixelAxis = static_cast<int64_t>(at_.size());
    const Pointer input =
        input_ + Index(x.variable) * (slide_.stride * body_.stride(kernel_.input, pixelAxis)) + channel;
    const Pointer weights = kernel_.weights >= 0 ? body_.pointer(kernel_.weights) + channel : Pointer();
    sums = addTaps(0, input, weights, std::move(sums), x.constant, pixels);
    for (int64_t pixel = 0; pixel < pixels; ++pixel)
      body_.finish(llvm::ArrayRef(sums).slice(pixel * starts.size(), starts.size()), pointAt(x + pixel, channel),
                   count);
  }

  Values addTaps(size_t axis, const Pointer& input, const Pointer& weights, Values sums, int64_t x, int64_t pixels) {
    if (axis == taps_.size()) {
      for (int64_t vector = 0; vector < std::ssize(sums) / pixels; ++vector)
        addLine(input, weights, sums, x, pixels, vector);
      return sums;
    }
    int64_t weightStride = weights.code != nullptr ? channels_ : 0;
    for (const plan::Slide& inner : llvm::drop_begin(kernel_.slides, axis + 1)) weightStride *= inner.kernel;
    const int64_t inputStride =
        kernel_.slides[axis].dilation * body_.stride(kernel_.input, static_cast<int64_t>(axis) + 1);
    return code_.loop(taps_[axis].begin, taps_[axis].end, std::move(sums), [&](const Index& tap, Values partial) {
      return addTaps(axis + 1, input + tap * inputStride, weights + tap * weightStride, std::move(partial), x, pixels);
    });
  }

  /// Loads each input of one line once, and adds it to every output that it belongs to.
  void addLine(const Pointer& input, const Pointer& weights, Values& sums, int64_t x, int64_t pixels, int64_t vector) {
    const int64_t vectors = std::ssize(sums) / pixels;
    const int64_t lanes = sums[vector].lanes;
    const auto load = [&](const Pointer& start) {
      return code_.convert((start + vector * kernel_.lanes).load(lanes), kernel_.sum);
    };
    std::map<int64_t, llvm::SmallVector<std::pair<int64_t, int64_t>>> uses;
    for (int64_t pixel = 0; pixel < pixels; ++pixel)
      for (int64_t tap = 0; tap < slide_.kernel; ++tap)
        if (isInside(x + pixel, tap)) uses[positionOf(x + pixel, tap)].emplace_back(pixel, tap);
    Values factors(slide_.kernel);
    for (const auto& [position, users] : uses) {
      Value value = load(input + position * body_.stride(kernel_.input, static_cast<int64_t>(at_.size())));
      if (kernel_.inputZeroPoint != 0) value = subtract(value, static_cast<double>(kernel_.inputZeroPoint));
      for (const auto& [pixel, tap] : users) {
        Value& sum = sums[pixel * vectors + vector];
        if (weights.code != nullptr && !factors[tap]) factors[tap] = load(weights + tap * channels_);
        sum = factors[tap] ? multiplyAdd(value, factors[tap], sum) : apply(kernel_.combine, kernel_.sum, {sum, value});
      }
    }
  }

  const Evaluator& body_;
  Code& code_;
  const plan::Window& kernel_;
  const plan::Slide& slide_;
  Indices at_;
  int64_t channels_;
  /// The window's origin on the outer axes, which may lie in the padding, and the taps that do not.
  Pointer input_;
  llvm::SmallVector<Items, 2> taps_;
};

} // namespace

void emitKernel(const Evaluator& body, const plan::Window& window, const Items& items) {
  body.code.loop(items.begin, items.end, [&](const Index& item) {
    Row(body, window, delinearize(item, ShapeRef(body.kernel.domain).drop_back(2))).emit();
  });
}

} // namespace tensmith::emit
