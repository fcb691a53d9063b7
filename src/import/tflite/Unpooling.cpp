// MediaPipe's max pooling that remembers where each maximum was, and the op that puts values back there. A place is a
// float: the row-major position within the window, plus 0.1.
#include "import/Sizes.h"
#include "import/tflite/Table.h"

#include <cfloat>

namespace tensmith::import::lite {
namespace {

using hub::Fn;
using mlir::Value;

constexpr int64_t kMaxTaps = 256;

/// TFLite's struct of pooling options, in which widths come before heights.
struct Pooling {
  explicit Pooling(Node& node) {
    const Shape words = node.customWords(6);
    window = {.strides = {words[2], words[1]}, .padding = paddingOfWord(words[0])};
    kernel = {words[4], words[3]};
    activation = words[5];
    if (kernel[0] < 1 || kernel[1] < 1) fail("its window must not be empty, but is {}", toString(kernel));
    if (taps() > kMaxTaps) unsupported("its window of {} is past the limit of {} taps", toString(kernel), kMaxTaps);
  }

  int64_t taps() const { return kernel[0] * kernel[1]; }

  hub::WindowOptions window;
  Shape kernel;
  int64_t activation;
};

Value imageInput(Node& node, size_t index) {
  const Value image = node.inputOfRank(index, 4);
  if (hub::dtypeOf(image) != DType::F32) fail("input {} must hold float32, not {}", index, nameOf(hub::dtypeOf(image)));
  if (!isStatic(hub::shapeOf(image).drop_front())) unsupported("only the batch of its input may be free");
  return image;
}

Value activate(Node& node, Value value, int64_t activation) {
  switch (activation) {
  case 1: return node.clamp(value, 0, HUGE_VAL);
  case 2: return node.clamp(value, -1, 1);
  case 3: return node.clamp(value, 0, 6);
  default: return value;
  }
}

/// Each tap is a strided view of the padded image, so that all of it is one elementwise expression.
Values poolWithPlaces(Node& node, Value image, const Pooling& pooling) {
  const hub::Window window = hub::resolveWindow(hub::spatial(hub::shapeOf(image)), pooling.kernel, pooling.window);
  const hub::WindowAxis rows = window[0], columns = window[1];
  Value best = node.real(-FLT_MAX);
  Value place = node.real(0.1F);
  const Value padded = node.pad(image, {0, 0, rows.before, rows.after, columns.before, columns.after, 0, 0}, best);
  const auto span = [](const hub::WindowAxis& axis) {
    return std::max<int64_t>((axis.output - 1) * axis.stride + 1, 0);
  };
  for (int64_t tap = 0; tap < pooling.taps(); ++tap) {
    const int64_t y = tap / columns.kernel, x = tap % columns.kernel;
    const Value value = node.slice(padded, {0, y, x, 0}, {kPastEnd, y + span(rows), x + span(columns), kPastEnd},
                                   {1, rows.stride, columns.stride, 1});
    const Value better = node.map(Fn::Greater, {value, best});
    best = node.map(Fn::Select, {better, value, best});
    place = node.map(Fn::Select, {better, node.real(static_cast<float>(tap) + 0.1F), place});
  }
  return {activate(node, best, pooling.activation), place};
}

/// The result is one window for each value, whatever the strides. A place outside the window is an error.
Value unpool(Node& node, Value values, Value places, const Pooling& pooling) {
  const ShapeRef shape = hub::shapeOf(values);
  const Sizes size{dimensionsOf(node, values)[0], shape[1] * pooling.kernel[0], shape[2] * pooling.kernel[1], shape[3]};
  const Shape extent{size[1].number(), size[2].number(), size[3].number()};
  if (elementCount(extent) > INT32_MAX)
    unsupported("an image of {} is past the limit of 2^31 values", toString(extent));
  for (const auto [stride, kernel] : llvm::zip(pooling.window.strides, pooling.kernel))
    if (stride < 1 || stride > kernel) fail("its strides must be from 1 to the window's {}, not {}", kernel, stride);
  const Shape steps = denseStrides(extent);
  const Tensor offsets(DType::I64, pooling.taps());
  for (auto [tap, offset] : llvm::enumerate(offsets.values<int64_t>()))
    offset = static_cast<int64_t>(tap) / pooling.kernel[1] * steps[0] +
             static_cast<int64_t>(tap) % pooling.kernel[1] * steps[1];
  Value target =
      node.make<hub::GatherOp>(node.type(DType::I64), node.constant(offsets), node.cast(places, DType::I32), 0);
  const Shape moves{elementCount(extent), pooling.window.strides[0] * steps[0], pooling.window.strides[1] * steps[1],
                    1};
  for (const auto [axis, count] : llvm::enumerate(dimensionsOf(node, values))) {
    const Value positions = iota(node, count, DType::I64, static_cast<int64_t>(axis), 4);
    target = node.map(Fn::Add, {target, node.map(Fn::Mul, {positions, node.integer(moves[axis], DType::I64)})});
  }
  const Value zeros = broadcastTo(node, node.real(0), product(size));
  const Value flat =
      node.make<hub::ScatterNdOp>(node.type(DType::F32), zeros, insertAxes(node, target, 4), values, nullptr);
  return reshapeTo(node, flat, size);
}

void importPoolWithPlaces(Node& node) {
  const Pooling pooling(node);
  node.setResults(poolWithPlaces(node, imageInput(node, 0), pooling));
}

void importUnpool(Node& node) {
  const Pooling pooling(node);
  const Value values = imageInput(node, 0);
  node.setResult(unpool(node, values, imageInput(node, 1), pooling));
}

constexpr OpRow kRows[] = {
    {"MaxPoolingWithArgmax2D", importPoolWithPlaces},
    {"MaxUnpooling2D", importUnpool},
};

} // namespace

Family unpoolingOps() { return kRows; }

} // namespace tensmith::import::lite
