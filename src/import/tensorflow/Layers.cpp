// Activations, biases and normalisations, and their gradients.
#include "import/Layers.h"

#include "import/Layout.h"
#include "import/tensorflow/Table.h"

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

//===--- Activations ---===//

constexpr double kSeluScale = 1.0507009873554805;
constexpr double kSeluAlpha = 1.6732632423543772;

void importRelu(Node& node) { node.setResult(node.clamp(node.input(), 0, HUGE_VAL)); }
void importRelu6(Node& node) { node.setResult(node.clamp(node.input(), 0, 6)); }
void importElu(Node& node) { node.setResult(node.map(Fn::Elu, node.input())); }
void importSoftplus(Node& node) { node.setResult(node.map(Fn::Softplus, node.input())); }
void importSoftsign(Node& node) { node.setRounded(node.operand() / (node.operand().map(Fn::Abs) + 1)); }

void importLeakyRelu(Node& node) {
  node.setResult(Expression::map(Fn::Prelu, {Expression(node, node.input()), node.floatOption("alpha")}));
}

void importSelu(Node& node) {
  node.setRounded(Expression::map(Fn::Prelu, {node.operand().map(Fn::Elu), kSeluAlpha}) * kSeluScale);
}

using Term = const Expression&;

/// The inputs are the gradient by the result, and the activation's input or result.
template <Expression (*Formula)(Term, Term)>
void gradient(Node& node) {
  const Expression incoming = node.operand(0);
  node.setRounded(Formula(incoming, node.operand(1)));
}

Expression throughRelu(Term g, Term x) { return g * (x > 0).cast(g.type()); }
Expression throughRelu6(Term g, Term x) { return g * ((x > 0) & (x < 6)).cast(g.type()); }
Expression throughElu(Term g, Term y) { return select(y < 0, (y + 1) * g, g); }
Expression throughSelu(Term g, Term y) { return select(y < 0, g * (y + kSeluScale * kSeluAlpha), g * kSeluScale); }
Expression throughSoftplus(Term g, Term x) { return g * x.map(Fn::Logistic); }
Expression throughSoftsign(Term g, Term x) { return g / (x.map(Fn::Abs) + 1).map(Fn::Square); }

void importLeakyReluGrad(Node& node) {
  const Expression g = node.operand(0);
  node.setRounded(select(node.operand(1) > 0, g, g * node.floatOption("alpha")));
}

/// The inputs are the function's result and the gradient by it.
template <Expression (*Formula)(Term, Term), bool Conjugates = true>
void gradientFromResult(Node& node) {
  const Expression result = Conjugates ? node.operand(0).conjugate() : node.operand(0);
  node.setRounded(Formula(node.operand(1), result));
}

Expression throughSigmoid(Term g, Term y) { return g * y * (1 - y); }
Expression throughTanh(Term g, Term y) { return g * (1 - y * y); }
Expression throughSqrt(Term g, Term y) { return select(equal(g, 0), 0, g * 0.5 / y); }
Expression throughRsqrt(Term g, Term y) { return select(equal(g, 0), 0, g * y * -0.5 * (y * y)); }
Expression throughReciprocal(Term g, Term y) { return select(equal(g, 0), 0, -g * y * y); }

//===--- Biases and normalisations ---===//

/// The channel axis of an op's first input.
struct Channels {
  explicit Channels(Node& node) : rank(hub::rankOf(node.input())), node_(node) {
    if (rank < 2)
      fail("its input needs a batch and channels, but has the shape {}", toString(hub::shapeOf(node.input())));
    axis = node.hasChannelsFirst() ? 1 : rank - 1;
    others = llvm::to_vector<6>(llvm::seq(rank));
    others.erase(others.begin() + axis);
  }

  /// An input with an entry for each channel.
  Expression vector(size_t index) const {
    const int64_t given = hub::shapeOf(node_.inputOfRank(index, 1))[0];
    const int64_t wanted = hub::shapeOf(node_.input())[axis];
    if (given != wanted && isStatic({given, wanted}))
      fail("input {} has {} entries for {} channels", index, given, wanted);
    return node_.operand(index);
  }

  Expression spread(Value vector) const { return {node_, alongAxis(node_, vector, axis, rank)}; }

  int64_t rank, axis;
  Shape others;

private:
  Node& node_;
};

void importBiasAdd(Node& node) {
  if (!hub::hasRank(node.input()) && !node.hasChannelsFirst()) return node.setResult(node.map(Fn::Add, node.inputs()));
  const Channels channels(node);
  channels.vector(1);
  node.setResult(node.map(Fn::Add, {node.input(), channels.spread(node.input(1))}));
}

void importBiasAddGrad(Node& node) {
  node.setResult(node.reduce(Reduce::Sum, node.input(), Channels(node).others, false));
}

/// The results after the first are the next running mean and variance, then those that normalised the batch.
void importFusedBatchNorm(Node& node) {
  const Channels channels(node);
  const Expression x = node.operand();
  const double epsilon = node.floatOption("epsilon");
  Values results;
  if (node.boolOption("is_training")) {
    const Expression mean = x.reduce(Reduce::Mean, channels.others);
    const Expression centred = x - channels.spread(mean);
    const Expression variance = centred.map(Fn::Square).reduce(Reduce::Mean, channels.others);
    const Expression factor = (variance + epsilon).map(Fn::Rsqrt) * channels.vector(1);
    Sizes sizes = dimensionsOf(node, x);
    sizes[channels.axis] = 1;
    const Size count = product(sizes);
    const double weight = node.floatOption("exponential_avg_factor");
    const auto running = [&](const Expression& latest, size_t index) {
      return weight == 1 ? latest : latest * weight + channels.vector(index) * (1 - weight);
    };
    results = {centred * channels.spread(factor) + channels.spread(channels.vector(2)), running(mean, 3),
               running(variance * count / larger(count - 1, 1), 4), mean, variance};
  } else {
    const BatchNormalization terms{channels.vector(1), channels.vector(2), channels.vector(3), channels.vector(4),
                                   epsilon};
    results = {normalizeBatch(node, x, channels.axis, terms), terms.mean, terms.variance, terms.mean, terms.variance};
  }
  if (node.resultCount() > results.size()) results.push_back(node.real(0));
  node.setRounded(results);
}

/// The inputs are the gradient, then the input, the scale, and the mean and variance that normalised it.
void importFusedBatchNormGrad(Node& node) {
  const Channels channels(node);
  Expression g = node.operand(0);
  const Expression centred = node.operand(1) - channels.spread(channels.vector(3));
  const Expression inverse = (channels.vector(4) + node.floatOption("epsilon")).map(Fn::Rsqrt);
  const Expression byScale = (g * centred).reduce(Reduce::Sum, channels.others) * inverse;
  const Expression byOffset = g.reduce(Reduce::Sum, channels.others);
  if (node.boolOption("is_training")) {
    const Expression covariance = (g * centred).reduce(Reduce::Mean, channels.others);
    g = g - g.reduce(Reduce::Mean, channels.others, true) - centred * channels.spread(covariance * inverse * inverse);
  }
  const Value unused = node.constant(Tensor(DType::F32, 0));
  node.setRounded({g * channels.spread(channels.vector(2) * inverse), byScale, byOffset, unused, unused});
}

/// The inputs are the tensor, the mean, the variance, the offset and the scale.
void importGlobalBatchNorm(Node& node) {
  const Channels channels(node);
  const Value scale = node.boolOption("scale_after_normalization") ? channels.vector(4) : Value();
  const BatchNormalization terms{scale, channels.vector(3), channels.vector(1), channels.vector(2),
                                 node.floatOption("variance_epsilon")};
  node.setRounded(normalizeBatch(node, node.operand(), channels.axis, terms));
}

ResponseNormalization responseOptions(Node& node) {
  node.inputOfRank(0, 4);
  return {node.intOption("depth_radius"), node.floatOption("bias"), node.floatOption("alpha"),
          node.floatOption("beta")};
}

void importLrn(Node& node) { node.setRounded(normalizeResponseWhole(node, node.operand(), responseOptions(node))); }

/// The inputs are the gradient, the input and the result.
void importLrnGrad(Node& node) {
  const ResponseNormalization options = responseOptions(node);
  const Expression g = node.operand(0);
  const Expression x = node.operand(1);
  const Expression energy(node, responseEnergy(node, x, options));
  const Expression shared(node, sumNeighbours(node, g * node.operand(2) / energy, options.radius));
  node.setRounded(g * Expression::map(Fn::Pow, {energy, -options.beta}) -
                  x * shared * (2 * options.alpha * options.beta));
}

constexpr OpRow kRows[] = {
    {"BatchNormWithGlobalNormalization", importGlobalBatchNorm},
    {"BiasAdd", importBiasAdd},
    {"BiasAddGrad", importBiasAddGrad},
    {"BiasAddV1", importBiasAdd},
    {"Elu", importElu},
    {"EluGrad", gradient<throughElu>},
    {"FusedBatchNorm", importFusedBatchNorm},
    {"FusedBatchNormGrad", importFusedBatchNormGrad},
    {"FusedBatchNormGradV2", importFusedBatchNormGrad},
    {"FusedBatchNormGradV3", importFusedBatchNormGrad},
    {"FusedBatchNormV2", importFusedBatchNorm},
    {"FusedBatchNormV3", importFusedBatchNorm},
    {"InvGrad", gradientFromResult<throughReciprocal>},
    {"LRN", importLrn},
    {"LRNGrad", importLrnGrad},
    {"LeakyRelu", importLeakyRelu},
    {"LeakyReluGrad", importLeakyReluGrad},
    {"ReciprocalGrad", gradientFromResult<throughReciprocal>},
    {"Relu", importRelu},
    {"Relu6", importRelu6},
    {"Relu6Grad", gradient<throughRelu6>},
    {"ReluGrad", gradient<throughRelu>},
    {"RsqrtGrad", gradientFromResult<throughRsqrt>},
    {"Selu", importSelu},
    {"SeluGrad", gradient<throughSelu>},
    {"SigmoidGrad", gradientFromResult<throughSigmoid, false>},
    {"Softplus", importSoftplus},
    {"SoftplusGrad", gradient<throughSoftplus>},
    {"Softsign", importSoftsign},
    {"SoftsignGrad", gradient<throughSoftsign>},
    {"SqrtGrad", gradientFromResult<throughSqrt>},
    {"TanhGrad", gradientFromResult<throughTanh, false>},
};

} // namespace

Family layerOps() { return kRows; }

} // namespace tensmith::import::flow
