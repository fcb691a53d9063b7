// Activations: as options of other layers, as layers, and as ops.
#include "import/Layers.h"
#include "import/keras/Formulas.h"
#include "import/keras/Table.h"

namespace tensmith::import::layers {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

/// One use of an activation. Only one that is a layer or an op of its own has options.
struct Use {
  Node& node;
  Value x;
  bool hasOptions;

  double option(std::initializer_list<const char*> names, double fallback) const {
    for (const char* name : names)
      if (hasOptions && !node.option(name).isNone()) return node.floatOption(name);
    return fallback;
  }
  int64_t axis() const { return normalizeAxis(hasOptions ? node.intOption("axis", -1) : -1, hub::rankOf(x)); }
};

template <Fn Function>
Value plain(const Use& use) {
  return use.node.map(Function, use.x);
}

template <int Low, int High>
Value clamped(const Use& use) {
  return use.node.clamp(use.x, Low, High);
}

Value thresholded(const Use& use, double threshold, double otherwise) {
  return use.node.where(use.node.apply(Fn::Greater, use.x, threshold), use.x, otherwise);
}

Value relu(const Use& use) {
  Node& node = use.node;
  const double slope = use.option({"negative_slope", "alpha"}, 0);
  const double threshold = use.option({"threshold"}, 0);
  const double top = use.option({"max_value"}, HUGE_VAL);
  if (slope != 0 && threshold == 0 && top == HUGE_VAL) return node.apply(Fn::Prelu, use.x, slope);
  Value above = threshold == 0 ? use.x : thresholded(use, threshold, 0);
  if (threshold == 0 || top != HUGE_VAL) above = node.clamp(above, 0, top);
  if (slope == 0) return above;
  return node.plus(above, node.apply(Fn::Mul, node.clamp(node.apply(Fn::Sub, use.x, threshold), -HUGE_VAL, 0), slope));
}

/// `above` * x for positive x, and `below` * (exp(x / `width`) - 1) for the others.
Value exponentialUnit(const Use& use, double above, double below, double width = 1) {
  Node& node = use.node;
  if (above == 1 && below == 1 && width == 1) return node.map(Fn::Elu, use.x);
  const Value tail = node.map(Fn::Expm1, node.apply(Fn::Div, node.clamp(use.x, -HUGE_VAL, 0), width));
  return node.plus(node.apply(Fn::Mul, node.clamp(use.x, 0, HUGE_VAL), above), node.apply(Fn::Mul, tail, below));
}

/// Keras 2 has a steeper one than Keras 3.
Value hardSigmoid(const Use& use) {
  Node& node = use.node;
  if (node.isKeras2()) return node.clamp(node.apply(Fn::Add, node.apply(Fn::Mul, use.x, 0.2), 0.5), 0, 1);
  return node.apply(Fn::Mul, node.clamp(node.apply(Fn::Add, use.x, 3), 0, 6), 1.0 / 6);
}

Value gelu(const Use& use) {
  return use.node.map(use.option({"approximate"}, 0) != 0 ? Fn::GeluTanh : Fn::Gelu, use.x);
}

Value glu(const Use& use) {
  const Size half = dimensionsOf(use.node, use.x)[use.axis()] / 2;
  const Values halves = split(use.node, use.x, use.axis(), {half, half});
  return use.node.times(halves[0], use.node.map(Fn::Logistic, halves[1]));
}

Value hardShrink(const Use& use) {
  Node& node = use.node;
  return node.where(node.apply(Fn::Greater, node.map(Fn::Abs, use.x), use.option({"threshold"}, 0.5)), use.x, 0);
}

Value softShrink(const Use& use) {
  const double threshold = use.option({"threshold"}, 0.5);
  return use.node.map(Fn::Sub, {use.x, use.node.clamp(use.x, -threshold, threshold)});
}

Value softsign(const Use& use) {
  return use.node.map(Fn::Div, {use.x, use.node.apply(Fn::Add, use.node.map(Fn::Abs, use.x), 1)});
}

Value sparseSigmoid(const Use& use) {
  return use.node.clamp(use.node.apply(Fn::Mul, use.node.apply(Fn::Add, use.x, 1), 0.5), 0, 1);
}

/// Its integral: (x + 1)^2 / 4 between -1 and 1.
Value sparsePlus(const Use& use) {
  Node& node = use.node;
  return node.map(Fn::Select, {node.apply(Fn::Less, use.x, 1), node.map(Fn::Square, sparseSigmoid(use)), use.x});
}

Value squareplus(const Use& use) {
  Node& node = use.node;
  const Value root = node.map(Fn::Sqrt, node.apply(Fn::Add, node.map(Fn::Square, use.x), use.option({"b"}, 4)));
  return node.apply(Fn::Mul, node.plus(use.x, root), 0.5);
}

/// max(x - t, 0), where t makes the results sum to 1. For each element, take (s - 1) / n over the n elements that are
/// at least as large, whose sum is s: t is the greatest of these. That needs no sorting.
Value sparsemax(const Use& use) {
  Node& node = use.node;
  const int64_t axis = use.axis();
  const Value others = insertAxes(node, use.x, axis);
  const Value taken =
      node.cast(node.map(Fn::GreaterEqual, {others, insertAxes(node, use.x, axis + 1)}), hub::dtypeOf(use.x));
  const auto sum = [&](Value terms) { return node.reduce(Reduce::Sum, terms, axis + 1, false); };
  const Value levels = node.map(Fn::Div, {node.apply(Fn::Sub, sum(node.times(taken, others)), 1), sum(taken)});
  return node.clamp(node.map(Fn::Sub, {use.x, node.reduce(Reduce::Max, levels, axis, true)}), 0, HUGE_VAL);
}

Value softmax(const Use& use) {
  const Object& axes = use.node.option("axis");
  if (!use.hasOptions || axes.isNone()) return softmaxAlong(use.node, use.x, -1);
  return maskedSoftmax(use.node, use.x, Node::axesIn(axes, hub::rankOf(use.x)), {}, false);
}

Value silu(const Use& use) {
  const double beta = use.option({"beta"}, 1);
  return use.node.times(use.x, use.node.map(Fn::Logistic, beta == 1 ? use.x : use.node.apply(Fn::Mul, use.x, beta)));
}

constexpr double kSeluScale = 1.0507009873554805;
constexpr double kSeluAlpha = 1.6732632423543772;

/// By name in lower case without underscores, which is the same for a function, its op and its layer.
constexpr std::pair<llvm::StringLiteral, Value (*)(const Use&)> kActivations[] = {
    {"celu",
     [](const Use& use) { return exponentialUnit(use, 1, use.option({"alpha"}, 1), use.option({"alpha"}, 1)); }},
    {"elu", [](const Use& use) { return exponentialUnit(use, 1, use.option({"alpha"}, 1)); }},
    {"exp", plain<Fn::Exp>},
    {"exponential", plain<Fn::Exp>},
    {"gelu", gelu},
    {"glu", glu},
    {"hardshrink", hardShrink},
    {"hardsigmoid", hardSigmoid},
    {"hardsilu", plain<Fn::HardSwish>},
    {"hardswish", plain<Fn::HardSwish>},
    {"hardtanh", clamped<-1, 1>},
    {"leakyrelu",
     [](const Use& use) { return use.node.apply(Fn::Prelu, use.x, use.option({"negative_slope", "alpha"}, 0.2)); }},
    {"linear", [](const Use& use) { return use.x; }},
    {"logsigmoid",
     [](const Use& use) { return use.node.map(Fn::Neg, use.node.map(Fn::Softplus, use.node.map(Fn::Neg, use.x))); }},
    {"logsoftmax", [](const Use& use) { return softmaxAlong(use.node, use.x, use.axis(), true); }},
    {"mish", [](const Use& use) { return use.node.times(use.x, use.node.map(Fn::Tanh, plain<Fn::Softplus>(use))); }},
    {"relu", relu},
    {"relu6", clamped<0, 6>},
    {"selu", [](const Use& use) { return exponentialUnit(use, kSeluScale, kSeluScale * kSeluAlpha); }},
    {"sigmoid", plain<Fn::Logistic>},
    {"silu", silu},
    {"softmax", softmax},
    {"softplus", plain<Fn::Softplus>},
    {"softshrink", softShrink},
    {"softsign", softsign},
    {"sparsemax", sparsemax},
    {"sparseplus", sparsePlus},
    {"sparsesigmoid", sparseSigmoid},
    {"squareplus", squareplus},
    {"swish", silu},
    {"tanh", plain<Fn::Tanh>},
    {"tanhshrink", [](const Use& use) { return use.node.map(Fn::Sub, {use.x, use.node.map(Fn::Tanh, use.x)}); }},
    {"threshold",
     [](const Use& use) {
       return thresholded(use, use.node.floatOption("threshold"), use.option({"default_value"}, 0));
     }},
    {"thresholdedrelu", [](const Use& use) { return thresholded(use, use.option({"theta"}, 1), 0); }},
};

Value activateByName(llvm::StringRef name, const Use& use) {
  llvm::StringRef last = name.substr(name.rfind('.') + 1);
  last.consume_back("_v2");
  const std::string wanted = keras::squashed(last);
  for (const auto& [known, formula] : kActivations)
    if (known == wanted) return formula(use);
  unsupported("its activation '{}' is a custom function", name);
}

void importNamed(Node& node) { node.setResult(activateByName(node.layer().kind, {node, node.floatInput(), true})); }
void importActivation(Node& node) { node.setResult(activate(node, node.floatInput())); }

void importPrelu(Node& node) { node.setResult(node.map(Fn::Prelu, {node.floatInput(), node.weight("alpha")})); }

void importSoftmax(Node& node) {
  const Value scores = node.floatInput();
  const Shape axes = Node::axesIn(node.option("axis"), hub::rankOf(scores));
  node.setResult(maskedSoftmax(node, scores, axes, node.maskAt(1), node.since(kSoftmaxZeroesHidden)));
}

constexpr LayerRow kRows[] = {
    {"Activation", importActivation, Masks::Pass},
    {"ELU LeakyReLU ReLU ThresholdedReLU", importNamed, Masks::Pass},
    {"PReLU", importPrelu, Masks::Pass},
    {"Softmax", importSoftmax, Masks::Pass},
    {"ops.Celu ops.Elu ops.Gelu ops.Glu ops.HardShrink ops.HardSigmoid ops.HardSilu ops.HardTanh ops.LeakyRelu "
     "ops.LogSigmoid ops.LogSoftmax ops.Mish ops.ReLU ops.Relu ops.Relu6 ops.Selu ops.Sigmoid ops.Silu ops.SoftShrink "
     "ops.Softmax ops.Softplus ops.Softsign ops.SparsePlus ops.SparseSigmoid ops.Sparsemax ops.Squareplus ops.Tanh "
     "ops.TanhShrink ops.Threshold",
     importNamed},
    {"tf.math.log_sigmoid tf.math.sigmoid tf.math.softplus tf.math.tanh tf.nn.elu tf.nn.gelu tf.nn.leaky_relu "
     "tf.nn.log_softmax tf.nn.relu tf.nn.relu6 tf.nn.selu tf.nn.silu tf.nn.softmax tf.nn.softsign tf.nn.swish",
     importNamed},
};

} // namespace

Value activate(Node& node, Value input, const char* option, llvm::StringRef fallback) {
  const Object& given = node.layer().config[option];
  if (!given.isDictionary()) return activateByName(given.textOr(fallback), {node, input, false});
  const llvm::StringRef kind = given.require("class_name").text();
  const llvm::StringRef module = given["module"].textOr("");
  const llvm::StringRef package = module.split('.').first;
  if (given.contains("module") && !llvm::is_contained({"keras", "tf_keras", "tensorflow"}, package))
    unsupported("its activation '{}' is custom", kind == "function" ? given["config"].textOr("") : kind);
  if (kind == "function") {
    // The op approximates by default, and the activation does not.
    const llvm::StringRef name = given["config"].text();
    if (name == "gelu" && module.starts_with("keras") && module.contains(".ops")) return node.map(Fn::GeluTanh, input);
    return activateByName(name, {node, input, false});
  }
  if (!llvm::is_contained({"ELU", "LeakyReLU", "ReLU", "Softmax", "ThresholdedReLU"}, kind))
    unsupported("its activation is a {}", kind);
  const keras::Layer layer{.kind = kind.str(), .config = given["config"]};
  Node inner = node.inside(layer);
  return activateByName(kind, {inner, input, true});
}

Value maskedSoftmax(Node& node, Value scores, ShapeRef axes, Value mask, bool zeroHidden) {
  constexpr double kHidden = -1e9;
  if (mask) scores = node.where(mask, scores, kHidden);
  Value weights;
  if (axes.size() == 1) {
    weights = softmaxAlong(node, scores, axes[0]);
  } else {
    const Value powers = node.map(Fn::Exp, node.map(Fn::Sub, {scores, node.reduce(Reduce::Max, scores, axes, true)}));
    weights = node.map(Fn::Div, {powers, node.reduce(Reduce::Sum, powers, axes, true)});
  }
  return mask && zeroHidden ? node.where(mask, weights, 0) : weights;
}

Family activationLayers() { return kRows; }

} // namespace tensmith::import::layers
