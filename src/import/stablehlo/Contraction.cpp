// Products, convolutions, batch normalisation, Fourier transforms and linear algebra.
#include "dialects/hub/Routines.h"
#include "import/Einsum.h"
#include "import/Layers.h"
#include "import/Layout.h"
#include "import/stablehlo/Table.h"

namespace tensmith::import::xla {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

//===--- Products ---===//

Values generalDot(Node& node) {
  return {dotGeneral(
      node, {node.input(0), node.listOption("lhs_batching_dimensions"), node.listOption("lhs_contracting_dimensions")},
      {node.input(1), node.listOption("rhs_batching_dimensions"), node.listOption("rhs_contracting_dimensions")},
      node.resultType())};
}

Values dot(Node& node) {
  return {dotGeneral(node, {node.input(0), {}, {hub::rankOf(node.input(0)) - 1}}, {node.input(1), {}, {0}},
                     node.resultType())};
}

Values summation(Node& node) {
  const Values inputs = llvm::map_to_vector(node.inputs(), [&](Value x) { return node.cast(x, node.resultType()); });
  return {einsum(node, node.textOption("einsum_config"), inputs)};
}

//===--- Convolution ---===//

/// The axes of a tensor in the hub's order.
Shape layoutOf(Node& node, llvm::StringRef tensor, llvm::StringRef first, llvm::StringRef last, int64_t rank) {
  Shape order = node.listOption(tensmith::format("{}_spatial_dimensions", tensor));
  order.insert(order.begin(), node.intOption(tensmith::format("{}_{}_dimension", tensor, first), 0));
  order.push_back(node.intOption(tensmith::format("{}_{}_dimension", tensor, last), 0));
  if (!otherAxes(order, rank).empty()) fail("the layout of the {} must name {} axes", tensor, rank);
  return order;
}

/// Groups of the batch become groups of channels.
Value regroupBatch(Node& node, Value input, int64_t groups) {
  Sizes shape = dimensionsOf(node, input);
  shape.front() = shape.front() / groups;
  Sizes split = shape;
  split.insert(split.begin(), groups);
  shape.back() = shape.back() * groups;
  return reshapeTo(node, moveAxis(node, reshapeTo(node, input, split), 0, std::ssize(shape) - 1), shape);
}

/// A list for the spatial axes, with `count` of `neutral` for the batch and as many for the channels.
Shape withOuterAxes(Shape list, int count, int64_t neutral) {
  list.insert(list.begin(), count, neutral);
  list.append(count, neutral);
  return list;
}

/// A convolution of a dilated input is a transposed one with the mirrored filter. Null if the hub's op cannot say it.
Value asTransposed(Node& node, Value input, Value filter, hub::WindowOptions window, ShapeRef spacing, mlir::Type sum) {
  if (!hub::hasStaticShape(filter) || llvm::count(window.strides, 1) != std::ssize(spacing)) return {};
  const Sizes lengths = dimensionsOf(node, input);
  Sizes size;
  Shape axes;
  for (int64_t axis = 0; axis < std::ssize(spacing); ++axis) {
    const int64_t reach = (hub::shapeOf(filter)[axis + 1] - 1) * window.dilations[axis];
    int64_t* pads = &window.pads[2 * axis];
    size.push_back((lengths[axis + 1] - 1) * spacing[axis] + (1 + pads[0] + pads[1] - reach));
    if (pads[0] > reach || lengths[axis + 1].number() == 0 || (size.back().known() && size.back().number() < 1))
      return {};
    pads[0] = reach - pads[0];
    pads[1] = std::max<int64_t>(reach - pads[1], 0);
    axes.push_back(axis + 1);
  }
  return node.make<hub::ConvTransposeOp>(sum, input, reverse(node, filter, axes), toVector(node, size), Value(),
                                         spacing, window.dilations, window.padding, window.pads);
}

Value convolve(Node& node, Value input, Value filter, int64_t groups) {
  const int64_t count = hub::rankOf(input) - 2;
  const mlir::Type sum = node.type(prepareFactors(node, input, filter, node.resultType()));
  hub::WindowOptions window{.strides = listOr(node, "window_strides", count, 1),
                            .dilations = listOr(node, "rhs_dilation", count, 1),
                            .pads = listOr(node, "padding", 2 * count, 0)};
  const Shape spacing = listOr(node, "lhs_dilation", count, 1);
  const Tensor givenPads = node.inputCount() > 2 ? evaluateKnown(node.integerInput(2)) : Tensor();
  if (givenPads) window.pads = llvm::to_vector<6>(givenPads.toIntegers());
  checkList(window.pads, 2 * count, INT32_MIN, "the padding");
  if (count == 0) {
    const Value row = node.conv(insertAxes(node, input, 1), insertAxes(node, filter, 1), {}, {}, groups, sum);
    return removeAxes(node, row, 1);
  }
  if (node.inputCount() > 2 && !givenPads) {
    std::array<Sizes, 2> edges{Sizes(count + 2, 0), Sizes(count + 2, 0)};
    const Sizes pairs = entriesOf(node, node.reshape(node.integerInput(2), 2 * count));
    for (auto [index, amount] : llvm::enumerate(pairs)) edges[index % 2][index / 2 + 1] = amount;
    const auto gaps = llvm::map_to_vector(withOuterAxes(spacing, 1, 1), [](int64_t step) { return step - 1; });
    input = padGeneral(node, input, {}, edges[0], edges[1], gaps);
  } else if (const bool isSpread = llvm::count(spacing, 1) != count; isSpread || *llvm::min_element(window.pads) < 0) {
    if (isSpread && groups == 1)
      if (const Value result = asTransposed(node, input, filter, window, spacing, sum)) return result;
    input = padDilated(node, input, {}, withOuterAxes(window.pads, 2, 0), withOuterAxes(spacing, 1, 1));
  } else {
    return node.conv(input, filter, {}, window, groups, sum);
  }
  window.pads.clear();
  return node.conv(input, filter, {}, window, groups, sum);
}

Values convolution(Node& node) {
  const int64_t rank = hub::rankOf(node.input());
  Value input = permute(node, node.input(), layoutOf(node, "input", "batch", "feature", rank));
  Value filter =
      permute(node, node.inputOfRank(1, rank), layoutOf(node, "kernel", "output_feature", "input_feature", rank));
  const Shape groups{node.intOption("batch_group_count", 1), node.intOption("feature_group_count", 1)};
  checkList(groups, 2, 1, "the count of groups");
  if (groups[0] > 1 && groups[1] > 1) fail("it has groups both of the batch and of the features");
  if (groups[0] > 1) input = regroupBatch(node, input, groups[0]);
  Shape mirrored;
  for (auto [axis, flag] : llvm::enumerate(listOr(node, "window_reversal", rank - 2, 0)))
    if (flag != 0) mirrored.push_back(static_cast<int64_t>(axis) + 1);
  if (!mirrored.empty()) filter = reverse(node, filter, mirrored);
  const Value result = node.cast(convolve(node, input, filter, groups[0] * groups[1]), node.resultType());
  return {permute(node, result, inverseOf(layoutOf(node, "output", "batch", "feature", rank)))};
}

//===--- Batch normalisation ---===//

class Channels {
public:
  explicit Channels(Node& node)
      : node_(node), rank_(hub::rankOf(node.input())), axis_(normalizeAxis(node.intOption("feature_index"), rank_)) {}

  Value spread(Value vector) const { return alongAxis(node_, vector, axis_, rank_); }
  Value reduce(Reduce kind, Value value) const { return node_.reduce(kind, value, otherAxes(axis_, rank_), false); }
  Value normalize(Value mean, Value variance) const {
    return normalizeBatch(node_, node_.input(), axis_,
                          {node_.input(1), node_.input(2), mean, variance, node_.floatOption("epsilon")});
  }

private:
  Node& node_;
  int64_t rank_, axis_;
};

Values normInference(Node& node) { return {Channels(node).normalize(node.input(3), node.input(4))}; }

Values normTraining(Node& node) {
  const Channels channels(node);
  const Value mean = channels.reduce(Reduce::Mean, node.input());
  const Value variance =
      channels.reduce(Reduce::Mean, node.map(Fn::SquaredDifference, {node.input(), channels.spread(mean)}));
  return {channels.normalize(mean, variance), mean, variance};
}

/// With n the normalised input and g its gradient: dx = scale / sigma * (g - mean(g) - n * mean(g * n)).
Values normGradient(Node& node) {
  const Channels channels(node);
  const auto times = [&](Value value, Value vector) { return node.map(Fn::Mul, {value, channels.spread(vector)}); };
  const Value gradient = node.input(4);
  const Value epsilon = node.scalarLike(node.input(3), node.floatOption("epsilon"));
  const Value inverse = node.map(Fn::Rsqrt, node.map(Fn::Add, {node.input(3), epsilon}));
  const Value normal = times(node.map(Fn::Sub, {node.input(), channels.spread(node.input(2))}), inverse);
  const Value weighted = node.map(Fn::Mul, {gradient, normal});
  const Value centred = node.map(Fn::Sub, {gradient, channels.spread(channels.reduce(Reduce::Mean, gradient))});
  const Value rest = node.map(Fn::Sub, {centred, times(normal, channels.reduce(Reduce::Mean, weighted))});
  return {times(rest, node.map(Fn::Mul, {node.input(1), inverse})), channels.reduce(Reduce::Sum, weighted),
          channels.reduce(Reduce::Sum, gradient)};
}

//===--- Routines ---===//

Values fourier(Node& node) {
  const llvm::StringRef type = node.textOption("fft_type");
  const Shape lengths = node.listOption("fft_length");
  if (type.ends_with("RFFT"))
    return hub::callRoutine(node, type == "RFFT" ? "RealFourier" : "InverseRealFourier",
                            {node.input(), node.cast(node.indices(lengths), DType::I32)}, {}, {node.element()});
  return hub::callRoutine(
      node, "Fourier", node.input(),
      {{"rank", node.ir.getI64IntegerAttr(std::ssize(lengths))}, {"inverse", node.ir.getBoolAttr(type == "IFFT")}});
}

Value adjointOf(Node& node, Value matrices) {
  const Value swapped = transposeMatrices(node, matrices);
  return isComplex(hub::dtypeOf(swapped)) ? node.map(Fn::Conj, swapped) : swapped;
}

Values cholesky(Node& node) {
  if (node.boolOption("lower", false)) return hub::callRoutine(node, "Cholesky", node.input());
  return {adjointOf(node, hub::callRoutine(node, "Cholesky", adjointOf(node, node.input()))[0])};
}

/// x a = b is solved as its transpose.
Values triangularSolve(Node& node) {
  const bool isLeft = node.boolOption("left_side", false);
  const llvm::StringRef form = node.textOption("transpose_a");
  const bool transposes = (form != "NO_TRANSPOSE") == isLeft;
  Value matrices = transposes ? transposeMatrices(node, node.input()) : node.input();
  if (form == "ADJOINT" && isComplex(hub::dtypeOf(matrices))) matrices = node.map(Fn::Conj, matrices);
  const Value sides = isLeft ? node.input(1) : transposeMatrices(node, node.input(1));
  if (node.boolOption("unit_diagonal", false) && hub::rankOf(matrices) > 0) {
    const Size size = dimensionsOf(node, matrices).back();
    matrices = node.map(Fn::Select, {diagonalMask(node, size, size), node.scalarLike(matrices, 1), matrices});
  }
  const mlir::NamedAttribute lower("lower", node.ir.getBoolAttr(node.boolOption("lower", false) != transposes));
  const Value solution = hub::callRoutine(node, "MatrixTriangularSolve", {matrices, sides}, lower)[0];
  return {isLeft ? solution : transposeMatrices(node, solution)};
}

constexpr OpRow kRows[] = {
    {"batch_norm_grad", normGradient},
    {"batch_norm_inference", normInference},
    {"batch_norm_training", normTraining},
    {"cholesky", cholesky},
    {"convolution", convolution},
    {"dot", dot},
    {"dot_general", generalDot},
    {"dynamic_conv", convolution},
    {"einsum", summation},
    {"fft", fourier},
    {"triangular_solve", triangularSolve},
    {"unary_einsum", summation},
};

} // namespace

Family contractionOps() { return kRows; }

} // namespace tensmith::import::xla
