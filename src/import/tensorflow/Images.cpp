// Ops on images: resizing, colours, and the choice of boxes.
#include "import/Layers.h"
#include "import/tensorflow/Ragged.h"

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using hub::Reduce;
using llvm::StringRef;
using mlir::Value;

//===--- Resizing ---===//

template <hub::Sampling Kind>
void importResize(Node& node) {
  const Value images = node.cast(node.input(), node.resultType());
  node.setResult(node.make<hub::ResizeOp>(node.element(), images, node.sizeInput(1), Kind,
                                          node.boolOption("align_corners"), node.boolOption("half_pixel_centers")));
}

Sizes heightAndWidth(Node& node, size_t input) {
  const Sizes size = entriesOf(node, node.integerInput(input));
  if (size.size() != 2) fail("its size must be a height and a width, but has {} entries", size.size());
  return size;
}

/// The [to, taps] positions that each position of a resized axis reads, and their weights. They fold once the sizes
/// are known, which leaves gathers, products and sums.
Values tapsBy(Node& node, StringRef method, const Size& from, const Size& to) {
  llvm::SmallVector<mlir::NamedAttribute> options = hub::routineOptionsAmong("ResizeTaps", node.options());
  options.emplace_back("method", node.ir.getStringAttr(method));
  return hub::callRoutine(node, "ResizeTaps", {from.vector(node), to.vector(node)}, options);
}

/// Resizes the height and then the width.
void resample(Node& node, llvm::function_ref<Values(int64_t axis, const Size& from, const Size& to)> tapsOf) {
  Value images = node.cast(node.inputOfRank(0, 4), DType::F32);
  const Sizes size = heightAndWidth(node, 1);
  for (const int64_t axis : {1, 2}) {
    const Values taps = tapsOf(axis, dimensionsOf(node, images)[axis], size[axis - 1]);
    images = resampleAlong(node, images, axis, taps[0], taps[1]);
  }
  node.setResult(images);
}

/// "bicubic" for ResizeBicubic or ResizeBicubicGrad.
std::string methodOf(const Node& node) {
  StringRef name = node.kind().drop_front(std::strlen("Resize"));
  name.consume_back("Grad");
  name.consume_back("Neighbor");
  return name.lower();
}

void importResizeByTaps(Node& node) {
  resample(node, [&](int64_t, const Size& from, const Size& to) { return tapsBy(node, methodOf(node), from, to); });
}

void importScaleAndTranslate(Node& node) {
  resample(node, [&](int64_t axis, const Size& from, const Size& to) {
    const auto entry = [&](size_t input) { return gather(node, node.inputOfRank(input, 1), node.integer(axis - 1)); };
    return callWithOptions(node, "KernelTaps", {from.vector(node), to.vector(node), entry(2), entry(3)});
  });
}

/// The second input is the original image, or its size.
void importResizeGradient(Node& node) {
  node.inputOfRank(0, 4);
  Value gradient = node.operand();
  const Sizes size = isInteger(hub::dtypeOf(node.input(1)))
                         ? heightAndWidth(node, 1)
                         : Sizes(llvm::ArrayRef(dimensionsOf(node, node.inputOfRank(1, 4))).slice(1, 2));
  for (const int64_t axis : {1, 2}) {
    const Value rows = moveAxis(node, gradient, axis, 0);
    Sizes shape = dimensionsOf(node, rows);
    const Values taps = tapsBy(node, methodOf(node), size[axis - 1], shape[0]);
    const Expression weights = Expression(node, insertAxes(node, taps[1], 2, 3)).cast(hub::dtypeOf(rows));
    shape[0] = size[axis - 1];
    const Value sums = scatter(node, broadcastTo(node, node.scalarLike(rows, 0), shape), insertAxes(node, taps[0], 2),
                               weights * Expression(node, insertAxes(node, rows, 1)), Reduce::Sum);
    gradient = moveAxis(node, sums, 0, axis);
  }
  node.setRounded(gradient);
}

void importProjectiveTransform(Node& node) {
  Values operands = node.inputs();
  if (operands.size() == 3) operands.push_back(node.real(0));
  importAsRoutine(node, "ImageProjectiveTransformV3", operands);
}

//===--- Colours ---===//

/// Each keeps a last axis of size 1.
std::array<Expression, 3> channelsOf(Node& node) {
  const Value pixels = node.operand();
  const int64_t last = hub::rankOf(pixels) - 1;
  if (last < 0 || (hub::shapeOf(pixels)[last] != 3 && hub::shapeOf(pixels)[last] != kFree))
    fail("a pixel must have 3 channels, but the images have the shape {}", toString(hub::shapeOf(pixels)));
  const Values parts = split(node, pixels, last, {1, 1, 1});
  return {Expression(node, parts[0]), Expression(node, parts[1]), Expression(node, parts[2])};
}

void setChannels(Node& node, mlir::ValueRange channels) {
  node.setRounded(node.concat(channels, hub::rankOf(channels[0]) - 1));
}

struct Colour {
  /// A fraction of the circle; the brightest channel; and how far the darkest lies below that.
  Expression hue, value, chroma;

  static Colour fromRgb(Node& node) {
    const auto [red, green, blue] = channelsOf(node);
    const Expression value = maximum(red, maximum(green, blue));
    const Expression chroma = value - minimum(red, minimum(green, blue));
    const Expression sixth = 1 / chroma * (1.0 / 6);
    const Expression turn =
        select(equal(red, value), sixth * (green - blue),
               select(equal(green, value), sixth * (blue - red) + 2.0 / 6, sixth * (red - green) + 4.0 / 6));
    return {select(chroma > 0, select(turn < 0, turn + 1, turn), 0), value, chroma};
  }

  Expression saturation() const { return select(value > 0, chroma / value, 0); }

  Values rgb() const {
    const auto distance = [&](int sixths) { return (hue * 6 - sixths).map(Fn::Abs); };
    const auto channel = [&](const Expression& share) { return value - chroma + chroma * clamp(share, 0, 1); };
    return {channel(distance(3) - 1), channel(2 - distance(2)), channel(2 - distance(4))};
  }
};

void importRgbToHsv(Node& node) {
  const Colour colour = Colour::fromRgb(node);
  setChannels(node, {colour.hue, colour.saturation(), colour.value});
}

void importHsvToRgb(Node& node) {
  const auto [hue, saturation, value] = channelsOf(node);
  setChannels(node, Colour{hue, value, saturation * value}.rgb());
}

Expression factorOf(Node& node, const Expression& like) {
  return Expression(node, node.scalarInput(1)).cast(like.type());
}

void importAdjustHue(Node& node) {
  Colour colour = Colour::fromRgb(node);
  const Expression turned = colour.hue + factorOf(node, colour.hue);
  colour.hue = turned - turned.map(Fn::Floor);
  setChannels(node, colour.rgb());
}

void importAdjustSaturation(Node& node) {
  Colour colour = Colour::fromRgb(node);
  colour.chroma = clamp(colour.saturation() * factorOf(node, colour.hue), 0, 1) * colour.value;
  setChannels(node, colour.rgb());
}

void importAdjustContrast(Node& node) {
  const Expression images = node.operand();
  const int64_t rank = hub::rankOf(images);
  if (rank < 3) fail("images must have at least 3 axes, but have {}", rank);
  const Expression mean = images.reduce(Reduce::Mean, {rank - 3, rank - 2}, /*keepDims=*/true);
  node.setRounded((images - mean) * factorOf(node, images) + mean);
}

//===--- Boxes ---===//

/// Each version has one more parameter as an input. Only the fifth gives scores.
void importSuppression(Node& node) {
  Values operands = node.inputs();
  if (operands.size() == 3) operands.push_back(node.real(node.floatOption("iou_threshold")));
  if (operands.size() == 4) operands.push_back(node.real(-HUGE_VAL));
  if (operands.size() == 5) operands.push_back(node.real(0));
  for (Value& parameter : llvm::drop_begin(operands, 3)) parameter = node.cast(parameter, hub::dtypeOf(operands[0]));
  Values results = callWithOptions(node, "NonMaxSuppressionV5", operands);
  if (node.resultCount() < 3) results.erase(results.begin() + 1);
  node.setResults(llvm::ArrayRef(results).take_front(node.resultCount()));
}

void importDrawBoxes(Node& node) {
  const Value colors = node.inputCount() > 2 ? node.input(2) : node.constant(Tensor(DType::F32, {0, 4}));
  importAsRoutine(node, "DrawBoundingBoxesV2", {node.input(0), node.input(1), colors});
}

constexpr OpRow kRows[] = {
    {"AdjustContrastv2", importAdjustContrast},
    {"AdjustHue", importAdjustHue},
    {"AdjustSaturation", importAdjustSaturation},
    {"CombinedNonMaxSuppression", importRoutine},
    {"CropAndResize", importRoutine},
    {"DrawBoundingBoxes", importDrawBoxes},
    {"DrawBoundingBoxesV2", importDrawBoxes},
    {"HSVToRGB", importHsvToRgb},
    {"ImageProjectiveTransformV2", importProjectiveTransform},
    {"ImageProjectiveTransformV3", importProjectiveTransform},
    {"NonMaxSuppression", importSuppression},
    {"NonMaxSuppressionV2", importSuppression},
    {"NonMaxSuppressionV3", importSuppression},
    {"NonMaxSuppressionV4", importSuppression},
    {"NonMaxSuppressionV5", importSuppression},
    {"NonMaxSuppressionWithOverlaps", importRoutine},
    {"RGBToHSV", importRgbToHsv},
    {"ResizeArea", importResizeByTaps},
    {"ResizeBicubic", importResizeByTaps},
    {"ResizeBicubicGrad", importResizeGradient},
    {"ResizeBilinear", importResize<hub::Sampling::Bilinear>},
    {"ResizeBilinearGrad", importResizeGradient},
    {"ResizeNearestNeighbor", importResize<hub::Sampling::Nearest>},
    {"ResizeNearestNeighborGrad", importResizeGradient},
    {"ScaleAndTranslate", importScaleAndTranslate},
};

} // namespace

Family imageOps() { return kRows; }

} // namespace tensmith::import::flow
