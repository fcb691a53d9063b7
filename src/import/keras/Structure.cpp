// Layers that compute nothing themselves: nested models, wrappers, changes of shape, and what acts only in training.
#include "import/Gradients.h"
#include "import/Layers.h"
#include "import/keras/Formulas.h"
#include "import/keras/Importer.h"
#include "import/keras/Table.h"

namespace tensmith::import::layers {
namespace {

using hub::Fn;
using mlir::Value;

/// The input, which must have a batch.
Value batchInput(Node& node) {
  const Value input = node.input();
  if (hub::rankOf(input) == 0) fail("its input must have a batch, but is a scalar");
  return input;
}

//===--- Models and wrappers ---===//

/// A model converts what it is given to the types of its inputs.
void importInput(Node& node) {
  node.results = node.inputs();
  if (node.layer().policy().starts_with("mixed")) return;
  const DType type = dtypeNamed(node.layer().policy());
  for (Flow& flow : node.results) {
    flow.value = node.cast(flow.value, isHalf(type) ? DType::F32 : type);
    flow.half = isHalf(type) ? std::optional(type) : std::nullopt;
  }
}

/// A dictionary of tensors may also feed a list of inputs, by their names.
void importModel(Node& node) {
  Flows inputs = node.inputs();
  const Object& given = node.argument(0, {"inputs"});
  const std::optional<keras::Graph>& graph = node.layer().graph;
  if (graph && given.isDictionary() && !graph->inputs.isDictionary()) {
    inputs.clear();
    for (const keras::Layer* input : inputLayersOf(*graph)) inputs.push_back(node.flowOf(given.require(input->name)));
  }
  node.results = node.importer().runModel(node.layer(), inputs);
}

/// Its layer's kernel was normalised in training, and is stored so.
void importSpectralNormalization(Node& node) {
  node.results = node.importer().callInner(*node.layer().layers[0], node.inputs());
}

void importTimeDistributed(Node& node) {
  const Flow first = node.inputs().front();
  Flows steps = node.inputs();
  for (Flow& flow : steps) {
    flow.value = foldTime(node, flow.value);
    flow.mask = flow.mask && hub::rankOf(flow.mask) > 2 ? foldTime(node, flow.mask) : Value();
  }
  node.results = node.importer().callInner(*node.layer().layers[0], steps);
  for (Flow& flow : node.results) {
    flow.value = unfoldTime(node, flow.value, first.value);
    if (node.isKeras2() && flow.mask)
      flow.mask = unfoldTime(node, flow.mask, first.value);
    else
      flow.mask = node.since(kSequencesDropMasks) ? Value() : first.mask;
    // Keras 2 keeps a step if any part of it counts.
    if (node.isKeras2() && flow.mask == first.mask && first.mask && hub::rankOf(first.mask) > 2)
      flow.mask = node.reduce(hub::Reduce::Max, first.mask,
                              llvm::to_vector(llvm::seq<int64_t>(2, hub::rankOf(first.mask))), false);
  }
}

//===--- Shapes ---===//

void importFlatten(Node& node) {
  Value input = batchInput(node);
  if (node.isChannelsFirst() && hub::rankOf(input) > 1) input = channelsLast(node, input);
  const Sizes shape = dimensionsOf(node, input);
  node.setResult(reshapeTo(node, input, {shape[0], product(llvm::ArrayRef(shape).drop_front())}));
}

/// The size that is left open is worked out for one sample, so that it is known even where the batch is not.
void importReshape(Node& node) {
  const Value input = batchInput(node);
  const Sizes from = dimensionsOf(node, input);
  Sizes shape = node.sizesOf(node.option("target_shape"));
  if (Size* open = llvm::find_if(shape, [](const Size& size) { return size.number() == -1; }); open != shape.end()) {
    *open = 1;
    *open = product(llvm::ArrayRef(from).drop_front()) / product(shape);
  }
  shape.insert(shape.begin(), from[0]);
  node.setResult(reshapeTo(node, input, shape));
}

void importPermute(Node& node) {
  Shape order = smallIntegers(node.option("dims"));
  order.insert(order.begin(), 0);
  node.setResult(node.transpose(node.input(), order));
}

void importRepeatVector(Node& node) {
  node.setResult(repeatAlong(node, insertAxes(node, batchInput(node), 1), 1, node.intOption("n")));
}

//===--- Masks and identities ---===//

/// A step is hidden, and becomes zeros, if all of its features have the mask's value.
void importMasking(Node& node) {
  const Value input = batchInput(node);
  const int64_t last = hub::rankOf(input) - 1;
  const Value differs = node.apply(Fn::NotEqual, input, node.floatOption("mask_value", 0));
  const Value mask = node.reduce(hub::Reduce::Max, differs, last, false);
  node.setResult(node.where(insertAxes(node, mask, last), input, 0), mask);
}

void importIdentity(Node& node) { node.setResults(llvm::map_to_vector(node.inputs(), std::mem_fn(&Flow::value))); }
void importStopGradient(Node& node) { node.setResult(stopGradient(node, node.input())); }
void importAugmentation(Node& node) { node.setResult(node.floatInput()); }

/// ConvNeXt's.
void importStochasticDepth(Node& node) {
  if (node.option("drop_path_rate").isNone()) unsupported("it is a custom layer");
  node.setResult(node.input());
}

constexpr LayerRow kRows[] = {
    {"ActivityRegularization AlphaDropout Dropout GaussianDropout GaussianNoise SpatialDropoutND", importIdentity,
     Masks::Pass},
    {"AddLoss AddMetric ops.Copy tf.identity", importIdentity},
    {"ops.StopGradient tf.stop_gradient", importStopGradient},
    {"AugMix CutMix Equalization MixUp RandAugment RandomBrightness RandomColorDegeneration "
     "RandomColorJitter RandomContrast RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur "
     "RandomGrayscale RandomHeight RandomHue RandomInvert RandomPerspective RandomPosterization RandomRotation "
     "RandomSaturation RandomSharpness RandomShear RandomTranslation RandomWidth RandomZoom Solarization",
     importAugmentation},
    {"Flatten", importFlatten},
    {"Functional Pipeline Sequential", importModel, Masks::Own, true},
    {"Identity", importIdentity, Masks::PassInKeras3},
    {"InputLayer", importInput, Masks::Own, true},
    {"Masking", importMasking},
    {"Permute", importPermute},
    {"RepeatVector", importRepeatVector},
    {"Reshape", importReshape},
    {"SpectralNormalization", importSpectralNormalization, Masks::Own, true},
    {"StochasticDepth", importStochasticDepth},
    {"TimeDistributed", importTimeDistributed, Masks::Own, true},
};

} // namespace

Value repeatAlong(Node& node, Value input, int64_t axis, int64_t count) {
  if (count < 0) fail("it cannot repeat {} times", count);
  if (count == 1) return input;
  Sizes shape = dimensionsOf(node, input);
  Sizes spread = shape;
  spread.insert(spread.begin() + axis + 1, count);
  shape[axis] = shape[axis] * count;
  return reshapeTo(node, broadcastTo(node, insertAxes(node, input, axis + 1), spread), shape);
}

Value foldTime(Node& node, Value sequence) {
  Sizes shape = dimensionsOf(node, sequence);
  if (shape.size() < 2) fail("its input must have a batch and a time, but is {}", toString(hub::shapeOf(sequence)));
  shape[1] = shape[0] * shape[1];
  return reshapeTo(node, sequence, llvm::ArrayRef(shape).drop_front());
}

Value unfoldTime(Node& node, Value steps, Value like) {
  if (hub::rankOf(steps) == 0) fail("a step must give a batch, but gives a scalar");
  Sizes shape = dimensionsOf(node, like);
  shape.truncate(2);
  llvm::append_range(shape, llvm::ArrayRef<Size>(dimensionsOf(node, steps)).drop_front());
  return reshapeTo(node, steps, shape);
}

Family structureLayers() { return kRows; }

} // namespace tensmith::import::layers
