// The ops that pick boxes in object detectors.
#include "dialects/hub/SearchOps.h"
#include "import/Sizes.h"
#include "import/tflite/Table.h"

namespace tensmith::import::lite {
namespace {

using hub::Fn;
using mlir::Value;

/// V5 has one more input, sigma, and one more result, the scores.
template <bool Soft>
void importSuppression(Node& node) {
  const auto scalar = [&](size_t index) { return node.reshape(foldKnown(node, node.input(index)), {}); };
  const mlir::Type i32 = node.type(DType::I32);
  auto op = node.makeAll<hub::SuppressOp>({i32, node.type(DType::F32), i32}, node.input(0), node.input(1), scalar(2),
                                          scalar(3), scalar(4), Soft ? scalar(5) : node.real(0));
  node.setResults(Soft ? Values(op.getResults()) : Values{op.getPositions(), op.getCount()});
}

/// The columns from `first` up to `last` of [boxes, columns] or [1, boxes, columns], as a matrix of floats.
Value realColumns(Node& node, Value input, int64_t first, const Size& last) {
  const Sizes shape = dimensionsOf(node, input);
  const Value matrix = reshapeTo(node, input, llvm::ArrayRef(shape).take_back(2));
  const Value columns = sliceAlong(node, matrix, 1, first, last);
  return hub::isQuantized(input) ? node.map(Fn::Dequantize, columns, node.type(DType::F32)) : columns;
}

/// Offsets and anchors are (y, x, height, width); an offset moves the centre in units of the anchor's size, and scales
/// the size by its exponential. The result holds corners.
Value decodeBoxes(Node& node, Value offsets, Value anchors) {
  const auto centre = [&](Value boxes) { return node.sliceAxis(boxes, 1, 0, 2); };
  const auto extent = [&](Value boxes) { return node.sliceAxis(boxes, 1, 2, 4); };
  const Tensor scales = Tensor::ofReals(DType::F32, 4,
                                        {node.floatOption("y_scale"), node.floatOption("x_scale"),
                                         node.floatOption("h_scale"), node.floatOption("w_scale")});
  const Value scaled = node.map(Fn::Div, {offsets, node.constant(scales)});
  const Value middle = node.map(Fn::Add, {node.map(Fn::Mul, {centre(scaled), extent(anchors)}), centre(anchors)});
  const Value half =
      node.map(Fn::Mul, {node.map(Fn::Exp, extent(scaled)), node.map(Fn::Mul, {extent(anchors), node.real(0.5)})});
  return node.concat({node.map(Fn::Sub, {middle, half}), node.map(Fn::Add, {middle, half})}, 1);
}

Values detect(Node& node, Value encodings, Value scores, Value anchors) {
  const int64_t classes = node.intOption("num_classes");
  const int64_t columns = hub::shapeOf(scores).back();
  if (columns == kFree) unsupported("the number of its scores is not fixed");
  if (classes != columns && classes != columns - 1)
    fail("{} classes need as many scores, or one more for the background, but there are {}", classes, columns);
  // Further columns of the encodings are key points.
  const Value boxes = decodeBoxes(node, realColumns(node, encodings, 0, 4), realColumns(node, anchors, 0, 4));
  const mlir::IntegerAttr perClass = node.boolOption("use_regular_nms", false)
                                         ? node.ir.getI64IntegerAttr(node.intOption("detections_per_class", 100))
                                         : nullptr;
  const auto threshold = [&](llvm::StringRef name) {
    return llvm::APFloat(static_cast<float>(node.floatOption(name)));
  };
  const mlir::Type f32 = node.type(DType::F32);
  auto found =
      node.makeAll<hub::DetectOp>({f32, f32, f32, f32}, boxes, realColumns(node, scores, columns - classes, columns),
                                  node.intOption("max_detections"), node.intOption("max_classes_per_detection"),
                                  perClass, threshold("nms_iou_threshold"), threshold("nms_score_threshold"));
  return llvm::map_to_vector(found.getResults(), [&](Value result) { return insertAxes(node, result, 0); });
}

void importPostProcess(Node& node) {
  const Values inputs{node.inputOfRank(0, 3), node.inputOfRank(1, 3), node.inputOfRank(2, 2)};
  for (const Value input : llvm::ArrayRef(inputs).take_front(2))
    if (const int64_t batch = hub::shapeOf(input).front(); batch != 1 && batch != kFree)
      fail("the batch must be 1, not {}", batch);
  for (const Value boxes : {inputs[0], inputs[2]})
    if (const int64_t columns = hub::shapeOf(boxes).back(); columns != kFree && columns < 4)
      fail("a box has 4 coordinates, not {}", columns);
  node.setResults(node.composite(inputs, [&](mlir::ValueRange in) { return detect(node, in[0], in[1], in[2]); }));
}

constexpr OpRow kRows[] = {
    {"NON_MAX_SUPPRESSION_V4", importSuppression<false>},
    {"NON_MAX_SUPPRESSION_V5", importSuppression<true>},
    {"TFLite_Detection_PostProcess", importPostProcess},
};

} // namespace

Family detectionOps() { return kRows; }

} // namespace tensmith::import::lite
