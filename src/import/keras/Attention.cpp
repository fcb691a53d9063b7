// Attention, with heads and without.
#include "import/Einsum.h"
#include "import/keras/Formulas.h"
#include "import/keras/Importer.h"
#include "import/keras/Table.h"

namespace tensmith::import::layers {
namespace {

using hub::Fn;
using mlir::Value;

/// A [..., queries] mask as [..., queries, 1], and a [..., keys] mask as [..., 1, keys].
Value alongQueries(Node& node, Value mask) { return mask ? insertAxes(node, mask, hub::rankOf(mask)) : mask; }
Value alongKeys(Node& node, Value mask) {
  return mask ? insertAxes(node, mask, normalizeAxis(-1, hub::rankOf(mask))) : mask;
}

/// [1, queries, keys]: how far each key lies before each query.
Value lagOf(Node& node, const Size& queries, const Size& keys) {
  const Value rows = iota(node, queries, DType::I32, 1, 3);
  return node.map(Fn::Sub, {rows, iota(node, keys, DType::I32, 2, 3)});
}

Value maskArgument(Node& node, size_t position, const char* name, Value otherwise = {}) {
  const Object& given = node.argument(position, {name});
  return given.isNone() ? otherwise : node.cast(node.tensorOf(given), DType::Bool);
}

/// The subscripts of [batch..., positions..., heads, width] tensors that attend along `axes`, and of their scores.
struct Subscripts {
  Subscripts(int64_t rank, ShapeRef axes) {
    std::string queried;
    std::string keyed;
    for (int64_t axis = 0; axis < rank; ++axis) {
      const bool attends = llvm::is_contained(axes, axis);
      query += static_cast<char>('a' + axis);
      key += static_cast<char>((attends ? 'A' : 'a') + axis);
      if (attends) {
        queried += query.back();
        keyed += key.back();
      } else if (axis + 1 < rank) {
        scores += query.back();
      }
    }
    scores += queried + keyed;
  }

  std::string query, key, scores;
};

/// Repeats each head of a key or a value for the query heads of its group.
Value forEachQueryHead(Node& node, Value heads, Value query) {
  const int64_t axis = hub::rankOf(heads) - 2;
  const int64_t own = hub::shapeOf(heads)[axis];
  const int64_t wanted = hub::shapeOf(query).end()[-2];
  if (own < 1 || wanted % own != 0) fail("its {} query heads cannot share {} key heads", wanted, own);
  return repeatAlong(node, heads, axis, wanted / own);
}

/// MultiHeadAttention and GroupedQueryAttention, which differ in the shapes of their weights.
class HeadedAttention {
public:
  explicit HeadedAttention(Node& node)
      : node_(node), query_(node.flowOf(node.argument(0, {"query"}))), value_(node.flowOf(node.argument(1, {"value"}))),
        key_(node.argument(2, {"key"}).isNone() ? value_ : node.flowOf(node.argument(2, {"key"}))) {
    const int64_t rank = hub::rankOf(query_.value);
    if (rank < 2 || hub::rankOf(value_.value) != rank || hub::rankOf(key_.value) != rank)
      fail("its query, value and key must have the same number of axes, 2 or more");
    const Object& given = node.option("attention_axes");
    axes_ = given.isNone() ? llvm::to_vector<6>(llvm::seq<int64_t>(1, rank - 1)) : smallIntegers(given);
    for (int64_t& axis : axes_) axis = normalizeAxis(axis, rank);
    if (!llvm::is_sorted(axes_)) unsupported("its attention axes are not in ascending order");
  }

  void import() {
    const Value query = project(query_.value, "query_dense/", 1, true);
    const Value key = forEachQueryHead(node_, project(key_.value, "key_dense/"), query);
    const Subscripts at(hub::rankOf(query), axes_);
    const Value scores = einsum(node_, format("{},{}->{}", at.query, at.key, at.scores), {query, key});

    // Keras 3 has a fused path, which leaves a row that is wholly hidden uniform, and a general one, which zeroes it.
    const bool returnsScores = node_.argument(7, {"return_attention_scores"}).flag();
    const bool fused = node_.floatOption("dropout", 0) == 0 && !returnsScores && hub::rankOf(query) == 4;
    const int64_t rank = hub::rankOf(scores);
    const Shape keyAxes = llvm::to_vector<6>(llvm::seq(rank - std::ssize(axes_), rank));
    const Value weights =
        maskedSoftmax(node_, scores, keyAxes, maskFor(scores), node_.since(kSoftmaxZeroesHidden) && !fused);

    const Value value = forEachQueryHead(node_, project(value_.value, "value_dense/"), query);
    Value mixed = einsum(node_, format("{},{}->{}", at.scores, at.key, at.query), {weights, value});
    if (node_.option("use_gate").flag())
      mixed = node_.times(mixed, node_.map(Fn::Logistic, project(query_.value, "gate_dense/")));
    node_.setResult(project(mixed, "output_dense/", 2), query_.mask);
    if (returnsScores) node_.results.push_back({weights});
    if (node_.layer().kind == "MultiHeadAttention" && node_.since(kAttentionTakesMasks))
      for (const Flow& flow : {query_, value_, key_}) node_.importer().removeMask(flow.value);
  }

private:
  /// One dense layer from the last `taken` axes of the input to the other axes of the kernel. A query is `scaled` here,
  /// where the factor folds into the weights.
  Value project(Value input, llvm::StringRef part, size_t taken = 1, bool scaled = false) {
    const Value kernel = node_.weight(part + "kernel");
    const ShapeRef sizes = hub::shapeOf(kernel);
    if (taken == 1 ? sizes.size() != 3 : sizes.size() < 3) fail("its {}kernel has the shape {}", part, toString(sizes));
    const Sizes from = dimensionsOf(node_, input);
    Sizes shape(llvm::ArrayRef(from).drop_back(taken));
    shape.push_back(product(llvm::ArrayRef(from).take_back(taken)));
    const int64_t width = elementCount(sizes.drop_front(taken));
    const Value bias = node_.weight(part + "bias");
    Value result = node_.affine(taken == 1 ? input : reshapeTo(node_, input, shape),
                                node_.reshape(kernel, {elementCount(sizes.take_front(taken)), width}),
                                bias ? node_.reshape(bias, width) : bias);
    if (scaled) result = node_.apply(Fn::Mul, result, 1 / std::sqrt(static_cast<double>(sizes.back())));
    shape.pop_back();
    llvm::append_range(shape, sizes.drop_front(taken));
    return shape.size() == hub::shapeOf(result).size() ? result : reshapeTo(node_, result, shape);
  }

  /// All that hides a key from a query; null if nothing does.
  Value maskFor(Value scores) {
    Value mask = alongQueries(node_, maskArgument(node_, 3, "query_mask", query_.mask));
    mask = node_.both(mask, alongKeys(node_, maskArgument(node_, 4, "value_mask", value_.mask)));
    if (!node_.argument(2, {"key"}).isNone())
      mask = node_.both(mask, alongKeys(node_, maskArgument(node_, 5, "key_mask", key_.mask)));
    const auto lag = [&] {
      return lagOf(node_, dimensionsOf(node_, query_.value)[1], dimensionsOf(node_, value_.value)[1]);
    };
    if (node_.argument(9, {"use_causal_mask"}).flag()) mask = node_.both(mask, node_.apply(Fn::GreaterEqual, lag(), 0));
    if (const int64_t window = node_.intOption("sliding_window", 0))
      mask = node_.both(mask, node_.apply(Fn::Less, node_.map(Fn::Abs, lag()), static_cast<double>(window)));
    mask = node_.both(mask, maskArgument(node_, 6, "attention_mask"));
    if (!mask || hub::rankOf(mask) >= hub::rankOf(scores)) return mask;
    // The axes that it lacks are those before the queries, such as the heads.
    const int64_t first = std::max<int64_t>(hub::rankOf(mask) - 2 * std::ssize(axes_), 0);
    return insertAxes(node_, mask, first, hub::rankOf(scores) - hub::rankOf(mask));
  }

  Node& node_;
  Flow query_, value_, key_;
  Shape axes_;
};

void importHeaded(Node& node) { HeadedAttention(node).import(); }

/// The op takes [batch, positions, heads, width] tensors.
void importDotProductAttention(Node& node) {
  const Values given =
      promoted(node, {&node.argument(0, {"query"}), &node.argument(1, {"key"}), &node.argument(2, {"value"})}, true);
  for (const Value operand : given)
    if (hub::rankOf(operand) != 4 || !isStatic(hub::shapeOf(operand).take_back(2)))
      fail("its operands need 4 axes, of which the last 2 are fixed, but one is {}", toString(hub::shapeOf(operand)));
  if (!node.option("attn_logits_soft_cap").isNone()) unsupported("it caps its logits, which backends do differently");
  const Value query = given[0];
  const Object& scale = node.argument(5, {"scale"});
  Value scores = einsum(node, "bqhd,bkhd->bhqk", {query, forEachQueryHead(node, given[1], query)});
  scores = node.apply(Fn::Mul, scores, scale.isNone() ? 1 / std::sqrt(hub::shapeOf(query).back()) : scale.real());
  if (const Object& bias = node.argument(3, {"bias"}); !bias.isNone())
    scores = node.plus(scores, node.cast(node.tensorOf(bias), hub::dtypeOf(scores)));
  Value mask = maskArgument(node, 4, "mask");
  const Sizes shape = dimensionsOf(node, scores);
  if (node.option("is_causal").flag())
    mask = node.both(mask, node.apply(Fn::GreaterEqual, lagOf(node, shape[2], shape[3]), 0));
  const Value weights = maskedSoftmax(node, scores, 3, mask, false);
  node.setResult(einsum(node, "bhqk,bkhd->bqhd", {weights, forEachQueryHead(node, given[2], query)}));
}

//===--- Without heads ---===//

Value scoresOf(Node& node, Value query, Value key) {
  const Value scale = node.weight("scale");
  const bool additive = node.layer().kind == "AdditiveAttention";
  if (!additive && node.option("score_mode").textOr("dot") == "dot")
    return node.times(node.matmul(query, transposeMatrices(node, key)), scale);
  const Value rows = insertAxes(node, query, hub::rankOf(query) - 1);
  const Value pairs = node.plus(rows, insertAxes(node, key, hub::rankOf(key) - 2));
  const Value terms =
      additive ? node.times(node.map(Fn::Tanh, pairs), scale) : node.map(Fn::Tanh, node.times(pairs, scale));
  const Value sums = node.reduce(hub::Reduce::Sum, terms, hub::rankOf(terms) - 1, false);
  return node.times(sums, node.weight("concat_score_weight"));
}

/// The inputs are the query, the value, and the key if that is not the value.
void importAttention(Node& node) {
  const Flows flows = node.inputs();
  if (flows.size() < 2 || flows.size() > 3) fail("it takes 2 or 3 tensors, but is given {}", flows.size());
  for (const Flow& flow : flows)
    if (hub::rankOf(flow.value) < 2) fail("an input has the shape {}", toString(hub::shapeOf(flow.value)));
  const Value scores = scoresOf(node, node.asFloat(flows[0].value), node.asFloat(flows.back().value));
  Value mask = alongKeys(node, flows[1].mask);
  if (node.option({"use_causal_mask", "causal"}).flag()) {
    const Sizes shape = dimensionsOf(node, scores);
    const Value lag = removeAxes(node, lagOf(node, shape.end()[-2], shape.back()), 0);
    mask = node.both(mask, node.apply(Fn::GreaterEqual, lag, 0));
  }
  const Value weights = maskedSoftmax(node, scores, hub::rankOf(scores) - 1, mask, node.since(kAttentionZeroesHidden));
  const Value mixed = node.matmul(weights, node.asFloat(flows[1].value));
  node.setResult(flows[0].mask ? node.where(alongQueries(node, flows[0].mask), mixed, 0) : mixed, flows[0].mask);
  if (node.option("return_attention_scores").flag()) node.results.push_back({weights});
}

constexpr LayerRow kRows[] = {
    {"AdditiveAttention Attention", importAttention},
    {"GroupedQueryAttention MultiHeadAttention", importHeaded},
    {"ops.DotProductAttention", importDotProductAttention},
};

} // namespace

Family attentionLayers() { return kRows; }

} // namespace tensmith::import::layers
