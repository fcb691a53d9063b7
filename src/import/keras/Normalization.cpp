// Normalisations, and the layers that scale and shift by constants.
#include "import/General.h"
#include "import/Layers.h"
#include "import/keras/Formulas.h"
#include "import/keras/Importer.h"
#include "import/keras/Table.h"

namespace tensmith::import::layers {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

/// keras.config.epsilon(), which a file does not record.
constexpr double kEpsilon = 1e-7;

Shape axesOf(Node& node, Value input) {
  return Node::axesIn(node.option("axis").isNone() ? Object::ofInteger(-1) : node.option("axis"), hub::rankOf(input));
}

/// A weight of the layer, or an argument of the op; null if there is none.
Value term(Node& node, Value input, size_t position, const char* slot, llvm::ArrayRef<llvm::StringRef> names) {
  if (!node.layer().isOp()) return node.weight(slot);
  const Object& given = node.argument(position, names);
  return given.isNone() ? Value() : node.cast(node.tensorOf(given), hub::dtypeOf(input));
}

/// `values`, which has an entry for each position along `axes`, in a shape that broadcasts with the input.
Value spread(Node& node, Value values, Value input, ShapeRef axes) {
  if (!values || hub::rankOf(values) == hub::rankOf(input) || hub::rankOf(values) == 0) return values;
  if (hub::rankOf(values) > std::ssize(axes))
    fail("a weight of {} does not fit {} axes", toString(hub::shapeOf(values)), axes.size());
  axes = axes.take_back(hub::rankOf(values));
  Sizes shape(hub::rankOf(input) - axes.front(), 1);
  for (auto [axis, size] : llvm::zip(axes, dimensionsOf(node, values))) shape[axis - axes.front()] = size;
  return reshapeTo(node, values, shape);
}

Value overDeviation(Node& node, Value values, Value variance) {
  const double epsilon = node.floatOption("epsilon", kEpsilon);
  return node.times(values, node.map(Fn::Rsqrt, node.apply(Fn::Add, variance, epsilon)));
}

Value standardize(Node& node, Value input, ShapeRef axes) {
  const Moments moments = momentsOf(node, input, axes);
  return overDeviation(node, moments.centred, moments.variance);
}

void scaleAndShift(Node& node, Value values, ShapeRef axes) {
  const Value scaled = node.times(values, spread(node, term(node, values, 1, "gamma", {"gamma"}), values, axes));
  node.setResult(node.plus(scaled, spread(node, term(node, values, 2, "beta", {"beta"}), values, axes)));
}

void importBatchNormalization(Node& node) {
  const Value input = node.floatInput();
  const Shape axes = axesOf(node, input);
  if (!node.layer().isOp() && node.importer().isTraining() && node.option("trainable").flag(true)) {
    if (node.flow().mask || node.option("renorm").flag()) unsupported("it is in training, with a mask or renorm");
    return scaleAndShift(node, standardize(node, input, otherAxes(axes, hub::rankOf(input))), axes);
  }
  const BatchNormalization terms{term(node, input, 4, "gamma", {"scale"}), term(node, input, 3, "beta", {"offset"}),
                                 term(node, input, 1, "moving_mean", {"mean"}),
                                 term(node, input, 2, "moving_variance", {"variance"}), node.floatOption("epsilon")};
  if (!terms.mean || !terms.variance) fail("it has no mean and variance");
  if (axes.size() == 1) return node.setResult(normalizeBatch(node, input, axes[0], terms));
  // With several axes, Keras 2 gives the weights the input's rank.
  scaleAndShift(node, overDeviation(node, node.map(Fn::Sub, {input, terms.mean}), terms.variance), axes);
}

/// With `rms_scaling` the mean stays in the input, though not in the variance.
void importLayerNormalization(Node& node) {
  const Value input = node.floatInput();
  const Shape axes = axesOf(node, input);
  const Moments moments = momentsOf(node, input, axes);
  const Value values = node.option("rms_scaling").flag() ? input : moments.centred;
  scaleAndShift(node, overDeviation(node, values, moments.variance), axes);
}

void importRmsNormalization(Node& node) {
  const Value input = node.floatInput();
  const Value power = node.reduce(Reduce::Mean, node.map(Fn::Square, input), axesOf(node, input), true);
  node.setResult(node.times(overDeviation(node, input, power), term(node, input, 1, "scale", {"scale"})));
}

void importGroupNormalization(Node& node) {
  const Value input = node.floatInput();
  if (node.isKeras2() && node.flow().mask) unsupported("it has a mask");
  const int64_t axis = normalizeAxis(node.intOption("axis", -1), hub::rankOf(input));
  const int64_t channels = hub::shapeOf(input)[axis];
  const int64_t groups = node.intOption("groups") == -1 ? channels : node.intOption("groups");
  if (groups < 1 || channels < groups || channels % groups != 0)
    fail("axis {} of its input of {} cannot be split into {} groups", axis, toString(hub::shapeOf(input)),
         node.intOption("groups"));
  const Sizes whole = dimensionsOf(node, input);
  Sizes shape = whole;
  shape[axis] = channels / groups;
  shape.insert(shape.begin() + axis, groups);
  const Value grouped = reshapeTo(node, input, shape);
  scaleAndShift(node, reshapeTo(node, standardize(node, grouped, otherAxes({0, axis}, hub::rankOf(grouped))), whole),
                axis);
}

void importUnitNormalization(Node& node) {
  const Value input = node.floatInput();
  node.setResult(toUnitLength(node, input, axesOf(node, input), node.isKeras2() ? 1e-6 : 1e-12));
}

void importL2Normalize(Node& node) {
  const Value input = node.floatInput();
  const Shape axes = Node::axesIn(node.option({"axis", "dim"}), hub::rankOf(input));
  node.setResult(toUnitLength(node, input, axes, std::sqrt(node.floatOption("epsilon", 1e-12))));
}

void importNormalize(Node& node) {
  const Value input = node.floatInput();
  const Shape axes = Node::axesIn(node.option("axis"), hub::rankOf(input));
  const double order = node.floatOption("order", 2);
  const double least = node.floatOption("epsilon", kEpsilon);
  if (order == 2) return node.setResult(toUnitLength(node, input, axes, least));
  const Value sum = node.reduce(Reduce::Sum, node.apply(Fn::Pow, node.map(Fn::Abs, input), order), axes, true);
  node.setResult(node.map(Fn::Div, {input, node.clamp(node.apply(Fn::Pow, sum, 1 / order), least, HUGE_VAL)}));
}

/// The statistics are weights if they were adapted, and options if they were given.
void importNormalization(Node& node) {
  const Value input = node.floatInput();
  const Shape axes = node.option("axis").isNone() ? Shape() : axesOf(node, input);
  const auto statistic = [&](const char* name) {
    const Object& given = node.option(name);
    const Value values = node.option("mean").isNone() ? node.weight(name) : node.tensorOf(given, hub::dtypeOf(input));
    return elementCount(hub::shapeOf(values)) == 1 ? node.reshape(values, {}) : spread(node, values, input, axes);
  };
  const Value mean = statistic("mean");
  const Value deviation = node.clamp(node.map(Fn::Sqrt, statistic("variance")), kEpsilon, HUGE_VAL);
  node.setResult(node.option("invert").flag() ? node.plus(node.times(input, deviation), mean)
                                              : node.map(Fn::Div, {node.map(Fn::Sub, {input, mean}), deviation}));
}

/// Under Keras's global channels-first setting, which the file does not record, a vector of scales lies along the
/// channels. That is so where it does not fit the last axis.
void importRescaling(Node& node) {
  const Value input = node.floatInput();
  const ShapeRef shape = hub::shapeOf(input);
  Value scale = node.tensorOf(node.option("scale"), hub::dtypeOf(input));
  if (hub::rankOf(scale) == 1 && shape.size() >= 3 && hub::shapeOf(scale)[0] == shape.end()[-3] &&
      shape.back() != shape.end()[-3])
    scale = insertAxes(node, scale, 1, 2);
  node.setResult(node.plus(node.times(input, scale), node.tensorOf(node.option("offset"), hub::dtypeOf(input))));
}

/// ConvNeXt's.
void importLayerScale(Node& node) {
  if (node.option("init_values").isNone() || node.option("projection_dim").isNone())
    unsupported("it is a custom layer");
  node.setResult(node.times(node.floatInput(), node.weight("gamma")));
}

constexpr LayerRow kRows[] = {
    {"BatchNormalization BatchNormalizationV1 SyncBatchNormalization", importBatchNormalization, Masks::Pass},
    {"GroupNormalization", importGroupNormalization, Masks::Pass},
    {"LayerNormalization", importLayerNormalization, Masks::Pass},
    {"LayerScale", importLayerScale},
    {"Normalization", importNormalization, Masks::PassInKeras3},
    {"RMSNormalization ops.RMSNorm", importRmsNormalization},
    {"Rescaling", importRescaling, Masks::PassInKeras3},
    {"UnitNormalization", importUnitNormalization, Masks::Pass},
    {"ops.BatchNorm", importBatchNormalization},
    {"ops.LayerNorm", importLayerNormalization},
    {"ops.Normalize", importNormalize},
    {"tf.math.l2_normalize", importL2Normalize},
};

} // namespace

Moments momentsOf(Node& node, Value input, ShapeRef axes) {
  const Value mean = node.reduce(Reduce::Mean, input, axes, true);
  const Value variance = node.reduce(Reduce::Mean, node.map(Fn::SquaredDifference, {input, mean}), axes, true);
  return {mean, node.map(Fn::Sub, {input, mean}), variance};
}

Value toUnitLength(Node& node, Value input, ShapeRef axes, double least) {
  const Value squares = node.reduce(Reduce::Sum, node.map(Fn::Square, input), axes, true);
  return node.times(input, node.map(Fn::Rsqrt, node.clamp(squares, least * least, HUGE_VAL)));
}

Family normalizationLayers() { return kRows; }

} // namespace tensmith::import::layers
