// The ops of keras.ops, and TensorFlow's in Keras 2, that reduce, multiply, rearrange and index whole tensors.
#include "dialects/hub/SearchOps.h"
#include "import/Einsum.h"
#include "import/keras/Formulas.h"
#include "import/keras/Table.h"

namespace tensmith::import::layers {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

/// The input and the axis that the op names. Without one, NumPy works on all elements in a row.
std::pair<Value, int64_t> inputAndAxis(Node& node) {
  const Value input = node.input();
  if (node.option("axis").isNone() && !node.isKeras2()) return {node.reshape(input, kFree), 0};
  return {input, normalizeAxis(node.intOption("axis", 0), hub::rankOf(input))};
}

/// 16-bit floats stand as float32.
DType typeOption(Node& node, DType fallback, const char* name = "dtype") {
  const Object& given = node.callOption(name);
  const DType type = given.isNone() ? fallback : dtypeNamed(given.text());
  return isHalf(type) ? DType::F32 : type;
}

//===--- Reductions ---===//

Shape reducedAxes(Node& node) { return Node::axesIn(node.option({"axis", "axes"}), hub::rankOf(node.input())); }

Value reduced(Node& node, Reduce kind, Value terms) {
  return node.reduce(kind, terms, reducedAxes(node), node.option("keepdims").flag());
}

/// The result of a reduction that kept its axes, as the op wants it.
Value dropReduced(Node& node, Value kept) {
  return node.option("keepdims").flag() ? kept : removeAxes(node, kept, reducedAxes(node));
}

/// NumPy sums narrow integers in wider ones.
Value widenedInput(Node& node) {
  const DType type = hub::dtypeOf(node.input());
  if (node.isKeras2() || sizeOf(type) >= 4) return node.input();
  return node.cast(node.input(), isUnsigned(type) ? DType::U32 : DType::I32);
}

template <Reduce Kind>
void importTotal(Node& node) {
  const Value terms = widenedInput(node);
  node.setResult(reduced(node, Kind, node.cast(terms, typeOption(node, hub::dtypeOf(terms)))));
}

void importMean(Node& node) {
  node.setResult(reduced(node, Reduce::Mean, node.isKeras2() ? node.input() : node.floatInput()));
}

template <Reduce Kind>
void importExtreme(Node& node) {
  const Value best = reduced(node, Kind, node.input());
  if (node.option("initial").isNone()) return node.setResult(best);
  node.setResult(node.apply(Kind == Reduce::Max ? Fn::Maximum : Fn::Minimum, best, node.floatOption("initial")));
}

template <Reduce Kind>
void importAllOrAny(Node& node) {
  node.setResult(reduced(node, Kind, node.cast(node.input(), DType::Bool)));
}

template <bool Root>
void importVariance(Node& node) {
  const Value variance = dropReduced(node, momentsOf(node, node.floatInput(), reducedAxes(node)).variance);
  node.setResult(Root ? node.map(Fn::Sqrt, variance) : variance);
}

void importMoments(Node& node) {
  const Moments moments = momentsOf(node, node.floatInput(), reducedAxes(node));
  node.setResults({dropReduced(node, moments.mean), dropReduced(node, moments.variance)});
}

void importLogSumExp(Node& node) {
  const Value input = node.floatInput();
  const Value most = node.reduce(Reduce::Max, input, reducedAxes(node), true);
  const Value shift = node.where(node.apply(Fn::Less, node.map(Fn::Abs, most), HUGE_VAL), most, 0);
  const Value sum = reduced(node, Reduce::Sum, node.map(Fn::Exp, node.map(Fn::Sub, {input, shift})));
  node.setResult(node.plus(node.map(Fn::Log, sum), dropReduced(node, shift)));
}

/// Over two axes, NumPy's other orders are norms of matrices.
void importNorm(Node& node) {
  const Object& given = node.option("ord");
  const bool euclidean = given.isNone() || (given.isText() && (given.text() == "fro" || given.text() == "euclidean"));
  if (!euclidean && (given.isText() || reducedAxes(node).size() != 1 || given.real() <= 0))
    unsupported("it is neither Euclidean nor a norm of vectors");
  const double order = euclidean ? 2 : given.real();
  const Value sizes = node.map(Fn::Abs, node.floatInput());
  if (order == HUGE_VAL || order == 1)
    return node.setResult(reduced(node, order == 1 ? Reduce::Sum : Reduce::Max, sizes));
  if (order == 2) return node.setResult(node.map(Fn::Sqrt, reduced(node, Reduce::Sum, node.map(Fn::Square, sizes))));
  node.setResult(node.apply(Fn::Pow, reduced(node, Reduce::Sum, node.apply(Fn::Pow, sizes, order)), 1 / order));
}

template <Reduce Kind>
void importArgExtreme(Node& node) {
  const auto [input, axis] = inputAndAxis(node);
  const DType type = typeOption(node, node.isKeras2() ? DType::I64 : DType::I32, "output_type");
  const Value best = node.make<hub::ArgReduceOp>(node.type(type), input, Kind, axis);
  const int64_t dropped = hub::rankOf(node.input()) - hub::rankOf(best);
  node.setResult(node.option("keepdims").flag() ? insertAxes(node, best, axis, dropped) : best);
}

template <Reduce Kind>
void importCumulation(Node& node) {
  const auto [given, axis] = inputAndAxis(node);
  const DType own = hub::dtypeOf(given);
  const Value input = node.cast(given, typeOption(node, own == DType::Bool ? DType::I32 : own));
  node.setResult(node.make<hub::CumulateOp>(hub::elementTypeOf(input), input, Kind, axis,
                                            node.option("exclusive").flag(), node.option("reverse").flag()));
}

void importTopK(Node& node) {
  const Value input = node.input();
  const Value count = node.integer(node.intOption("k", 1));
  const mlir::Type position = node.type(DType::I32);
  auto op = node.makeAll<hub::TopKOp>({hub::elementTypeOf(input), position}, input, count);
  node.setResults({op.getResult(0), node.cast(op.getResult(1), typeOption(node, DType::I32, "index_type"))});
}

//===--- Products ---===//

/// A vector is a matrix of one row on the left, and of one column on the right.
void importMatmul(Node& node) {
  Values pair = promoted(node, {&node.argument(0, {"x1"}), &node.argument(1, {"x2", "b"})});
  if (node.option("transpose_a").flag() || node.option("adjoint_a").flag()) pair[0] = transposeMatrices(node, pair[0]);
  if (node.option("transpose_b").flag() || node.option("adjoint_b").flag()) pair[1] = transposeMatrices(node, pair[1]);
  const bool row = hub::rankOf(pair[0]) == 1;
  const bool column = hub::rankOf(pair[1]) == 1;
  const Value lhs = insertAxes(node, pair[0], 0, row ? 1 : 0);
  Value result = multiplyMatrices(node, lhs, insertAxes(node, pair[1], 1, column ? 1 : 0));
  if (row) result = removeAxes(node, result, hub::rankOf(result) - 2);
  node.setResult(column ? removeAxes(node, result, hub::rankOf(result) - 1) : result);
}

/// Sums over pairs of axes, and keeps the others in order.
Value contract(Node& node, const Values& pair, ShapeRef left, ShapeRef right) {
  if (left.size() != right.size()) fail("it contracts {} axes with {}", left.size(), right.size());
  std::array<std::string, 2> subscripts;
  for (auto [subscript, operand, first] : llvm::zip(subscripts, pair, std::array{'a', 'A'}))
    for (int64_t axis = 0; axis < hub::rankOf(operand); ++axis) subscript += static_cast<char>(first + axis);
  std::string kept = subscripts[0] + subscripts[1];
  for (auto [one, other] : llvm::zip(left, right)) {
    const char shared = subscripts[0][normalizeAxis(one, hub::rankOf(pair[0]))];
    llvm::erase(kept, std::exchange(subscripts[1][normalizeAxis(other, hub::rankOf(pair[1]))], shared));
    llvm::erase(kept, shared);
  }
  return einsum(node, format("{},{}->{}", subscripts[0], subscripts[1], kept), pair);
}

void importDot(Node& node) {
  const Values pair = promoted(node, {&node.argument(0, {"x1"}), &node.argument(1, {"x2"})});
  if (hub::rankOf(pair[0]) == 0 || hub::rankOf(pair[1]) == 0) return node.setResult(node.map(Fn::Mul, pair));
  node.setResult(contract(node, pair, -1, hub::rankOf(pair[1]) == 1 ? -1 : -2));
}

void importTensordot(Node& node) {
  const Values pair = promoted(node, {&node.argument(0, {"x1"}), &node.argument(1, {"x2", "b"})});
  const Object& axes = node.option("axes");
  if (axes.isList()) return node.setResult(contract(node, pair, smallIntegers(axes.at(0)), smallIntegers(axes.at(1))));
  const int64_t count = normalizeAxis(smallInteger(axes), hub::rankOf(pair[0]) + 1);
  node.setResult(
      contract(node, pair, llvm::to_vector(llvm::seq<int64_t>(-count, 0)), llvm::to_vector(llvm::seq(count))));
}

void importEinsum(Node& node) {
  const llvm::StringRef equation = node.option("subscripts").text();
  if (!equation.contains("->") || equation.count(',') > 1)
    unsupported("its equation '{}' names no result, or has more than 2 operands", equation);
  std::vector<const Object*> operands{&node.argument(0)};
  if (equation.contains(',')) operands.push_back(&node.argument(1));
  node.setResult(einsum(node, equation, promoted(node, operands)));
}

//===--- Rearranging ---===//

void importReshape(Node& node) {
  node.setResult(reshapeTo(node, node.input(), node.sizesOf(node.option({"newshape", "shape"}))));
}

void importRavel(Node& node) { node.setResult(node.reshape(node.input(), kFree)); }

void importTranspose(Node& node) {
  const int64_t rank = hub::rankOf(node.input());
  const Object& given = node.option({"axes", "perm"});
  Shape order = given.isNone() ? llvm::to_vector<6>(llvm::reverse(llvm::seq(rank))) : smallIntegers(given);
  for (int64_t& axis : order) axis = normalizeAxis(axis, rank);
  node.setResult(node.transpose(node.input(), order));
}

void importSwapaxes(Node& node) {
  const int64_t rank = hub::rankOf(node.input());
  Shape order = llvm::to_vector<6>(llvm::seq(rank));
  std::swap(order[normalizeAxis(node.intOption("axis1"), rank)], order[normalizeAxis(node.intOption("axis2"), rank)]);
  node.setResult(node.transpose(node.input(), order));
}

void importMoveaxis(Node& node) {
  const int64_t rank = hub::rankOf(node.input());
  Shape order(rank, kFree);
  for (auto [from, to] : llvm::zip(smallIntegers(node.option("source")), smallIntegers(node.option("destination"))))
    order[normalizeAxis(to, rank)] = normalizeAxis(from, rank);
  int64_t next = 0;
  for (int64_t& axis : order) {
    while (llvm::is_contained(order, next)) ++next;
    if (axis == kFree) axis = next;
  }
  node.setResult(node.transpose(node.input(), order));
}

void importExpandDims(Node& node) {
  Value value = node.input();
  const Object& axes = node.option("axis");
  for (const int64_t axis : Node::axesIn(axes, hub::rankOf(value) + std::ssize(axes.leaves())))
    value = insertAxes(node, value, normalizeAxis(axis, hub::rankOf(value) + 1));
  node.setResult(value);
}

void importSqueeze(Node& node) {
  const Value input = node.input();
  const Object& given = node.option({"axis", "squeeze_dims"});
  Shape axes = Node::axesIn(given, hub::rankOf(input));
  if (given.isNone()) llvm::erase_if(axes, [&](int64_t axis) { return hub::shapeOf(input)[axis] != 1; });
  node.setResult(removeAxes(node, input, axes));
}

Values listedInputs(Node& node) {
  const llvm::ArrayRef<Object> items = node.argument(0, {"xs", "x"}).items();
  return promoted(node, llvm::map_to_vector(items, [](const Object& item) { return &item; }));
}

void importConcatenate(Node& node) {
  const Values inputs = listedInputs(node);
  node.setResult(node.concat(inputs, normalizeAxis(node.intOption("axis"), hub::rankOf(inputs[0]))));
}

void importStack(Node& node) { node.setResult(stack(node, listedInputs(node), node.intOption("axis", 0))); }

/// A size of None keeps that of the input.
void importBroadcast(Node& node) {
  Sizes shape = node.sizesOf(node.option("shape"));
  const Sizes own = dimensionsOf(node, node.input());
  for (auto [size, kept] : llvm::zip(llvm::reverse(shape), llvm::reverse(own)))
    if (size.number() == -1) size = kept;
  node.setResult(broadcastTo(node, node.input(), shape));
}

void importTile(Node& node) {
  Sizes counts = node.sizesOf(node.option({"repeats", "multiples"}));
  const int64_t missing = hub::rankOf(node.input()) - std::ssize(counts);
  if (missing > 0) counts.insert(counts.begin(), missing, 1);
  node.setResult(tile(node, insertAxes(node, node.input(), 0, std::max<int64_t>(-missing, 0)), counts));
}

void importRepeat(Node& node) {
  if (node.option("repeats").kind() != Object::Kind::Integer) unsupported("its count is not one integer");
  if (node.option("axis").isNone())
    return node.setResult(repeatAlong(node, node.reshape(node.input(), kFree), 0, node.intOption("repeats")));
  const auto [input, axis] = inputAndAxis(node);
  node.setResult(repeatAlong(node, input, axis, node.intOption("repeats")));
}

void importFlip(Node& node) { node.setResult(reverse(node, node.input(), reducedAxes(node))); }

void importRoll(Node& node) {
  const bool flat = node.option("axis").isNone();
  Value value = flat ? node.reshape(node.input(), kFree) : node.input();
  const Shape axes = flat ? Shape{0} : smallIntegers(node.option("axis"));
  const Shape shifts = smallIntegers(node.option("shift"));
  if (shifts.size() != 1 && shifts.size() != axes.size())
    fail("it has {} shifts for {} axes", shifts.size(), axes.size());
  for (auto [index, given] : llvm::enumerate(axes)) {
    const int64_t axis = normalizeAxis(given, hub::rankOf(value));
    const Value size = dimensionsOf(node, value)[axis].vector(node);
    const Size cut = entriesOf(node, node.map(Fn::FloorMod, {node.indices(-shifts[index % shifts.size()]), size}))[0];
    value = node.concat({sliceAlong(node, value, axis, cut, kPastEnd), sliceAlong(node, value, axis, 0, cut)}, axis);
  }
  node.setResult(flat ? reshapeTo(node, value, dimensionsOf(node, node.input())) : value);
}

void importPad(Node& node) {
  const Value input = node.input();
  const Shape given = smallIntegers(node.option({"pad_width", "paddings"}));
  Shape amounts = given;
  while (!given.empty() && given.size() <= 2 && std::ssize(amounts) < 2 * hub::rankOf(input)) amounts.append(given);
  if (std::ssize(amounts) != 2 * hub::rankOf(input))
    fail("it has {} amounts for {} axes", given.size(), hub::rankOf(input));
  const std::string mode = node.option("mode").textOr("constant").lower();
  const Object& filler = node.argument(1, {"constant_values"});
  if (mode == "constant")
    return node.setResult(
        node.pad(input, amounts, filler.isNone() ? Value() : node.tensorOf(filler, hub::dtypeOf(input))));
  if (mode != "reflect" && mode != "symmetric") unsupported("its mode is '{}'", mode);
  node.setResult(node.pad(input, amounts, {}, mode == "reflect" ? hub::PadMode::Reflect : hub::PadMode::Symmetric));
}

//===--- Cutting and indexing ---===//

constexpr int64_t kMaxParts = 4096;

Sizes equalParts(const Size& whole, int64_t count) {
  if (count < 1 || count > kMaxParts) fail("it must make from 1 to {} parts, not {}", kMaxParts, count);
  return Sizes(count, whole / count); // NOLINT(modernize-return-braced-init-list): braces would list two sizes
}

/// NumPy lists where to cut, and TensorFlow how large the parts are.
void importSplit(Node& node) {
  const auto [input, axis] = inputAndAxis(node);
  const Size whole = dimensionsOf(node, input)[axis];
  const Object& given = node.option({"indices_or_sections", "num_or_size_splits"});
  if (!given.isList()) return node.setResults(split(node, input, axis, equalParts(whole, smallInteger(given))));
  Sizes sizes = node.sizesOf(given);
  if (node.isKeras2()) {
    // The sum counts the -1 of the part that takes the rest.
    const Size rest = whole - std::accumulate(sizes.begin(), sizes.end(), Size(1));
    std::ranges::replace_if(sizes, [](const Size& size) { return size.number() == -1; }, rest);
    return node.setResults(split(node, input, axis, sizes));
  }
  sizes.emplace_back(kPastEnd);
  Size begin = 0;
  for (const Size& end : sizes) node.results.push_back({sliceAlong(node, input, axis, std::exchange(begin, end), end)});
}

void importUnstack(Node& node) {
  const auto [input, axis] = inputAndAxis(node);
  const int64_t count = node.intOption("num", hub::shapeOf(input)[axis]);
  for (const Value part : split(node, input, axis, equalParts(count, count)))
    node.results.push_back({removeAxes(node, part, axis)});
}

/// Keras 3 wraps a slice as an object, and Keras 2 writes its three fields.
void importIndex(Node& node) {
  const Object& key = node.argument(1, {"key", "slice_spec"});
  SliceIndex index;
  for (const Object& entry : key.isList() ? key.items() : llvm::ArrayRef(key)) {
    if (index.strides.size() >= 2 * kMaxRank) fail("its index has more than {} entries", 2 * kMaxRank);
    const int64_t bit = int64_t{1} << index.strides.size();
    const Object& range = entry.contains("config") ? entry["config"] : entry;
    const auto position = [&](const Object& given, int64_t& missing) {
      if (given.isNone()) missing |= bit;
      if (given.isList() || given.isDictionary() || (given.isSymbol() && hub::rankOf(node.tensorOf(given)) > 0))
        unsupported("its index is a tensor");
      return node.sizesOf(given).front();
    };
    const bool isEllipsis = entry["class_name"].textOr("") == "__ellipsis__";
    const bool isRange = range.contains("start");
    if (isEllipsis) index.ellipsisMask |= bit;
    if (!isEllipsis && !isRange && !entry.isNone()) index.shrinkMask |= bit;
    index.begin.push_back(
        isEllipsis ? 0 : position(isRange ? range["start"] : entry, isRange ? index.beginMask : index.newAxisMask));
    index.end.push_back(isRange ? position(range["stop"], index.endMask) : 0);
    index.strides.push_back(range["step"].isNone() ? 1 : smallInteger(range["step"]));
  }
  node.setResult(stridedSlice(node, node.input(), index));
}

/// A size of -1 reaches the end.
void importSlice(Node& node) {
  const Sizes start = node.sizesOf(node.argument(1, {"start_indices", "begin"}));
  node.setResult(dynamicSlice(node, node.input(), start, node.sizesOf(node.argument(2, {"shape", "size"}))));
}

/// In NumPy a negative index counts from the end.
Value indicesInto(Node& node, Value input, int64_t axis) {
  const Value indices = node.cast(node.tensorOf(node.argument(1, {"indices"})), DType::I32);
  if (node.isKeras2()) return indices;
  const Value size = node.cast(node.reshape(dimensionsOf(node, input)[axis].vector(node), {}), DType::I32);
  return foldKnown(node, node.map(Fn::Select, {node.apply(Fn::Less, indices, 0), node.plus(indices, size), indices}));
}

void importTake(Node& node) {
  Value input = node.tensorOf(node.argument(0, {"x"}));
  const int64_t batchAxes = node.intOption("batch_dims", 0);
  if (node.option("axis").isNone() && !node.isKeras2()) input = node.reshape(input, kFree);
  const int64_t axis = normalizeAxis(node.intOption("axis", batchAxes), hub::rankOf(input));
  node.setResult(gather(node, input, indicesInto(node, input, axis), axis, batchAxes));
}

/// With the axis last, all others are a batch, along which the input and the indices broadcast.
void importTakeAlongAxis(Node& node) {
  const auto [input, axis] = inputAndAxis(node);
  const int64_t last = hub::rankOf(input) - 1;
  Values pair{input, indicesInto(node, input, axis)};
  if (hub::rankOf(pair[1]) != last + 1)
    fail("its indices must have {} axes, but have {}", last + 1, hub::rankOf(pair[1]));
  for (Value& value : pair) value = moveAxis(node, value, axis, last);
  Sizes shape = dimensionsOf(node, pair[0]);
  for (auto [size, other] : llvm::zip(shape, dimensionsOf(node, pair[1])))
    if (size.number() == 1) size = other;
  for (Value& value : pair) {
    shape.back() = dimensionsOf(node, value).back();
    value = broadcastTo(node, value, shape);
  }
  node.setResult(moveAxis(node, gather(node, pair[0], pair[1], last, last), last, axis));
}

//===--- Making tensors ---===//

void importOneHot(Node& node) {
  if (!node.option({"on_value", "off_value"}).isNone()) unsupported("it has values of its own for on and off");
  const Value indices = node.cast(node.input(), DType::I32);
  const Value hot =
      oneHot(node, indices, smallInteger(node.option({"num_classes", "depth"})), node.intOption("axis", -1));
  node.setResult(node.cast(hot, typeOption(node, DType::F32)));
}

template <int Fallback>
void importFilledLike(Node& node) {
  const DType type = typeOption(node, hub::dtypeOf(node.input()));
  const Object& given = node.argument(1, {"fill_value"});
  const Value filler = node.cast(node.tensorOf(given.isNone() ? Object::ofInteger(Fallback) : given), type);
  node.setResult(broadcastLike(node, filler, node.input()));
}

/// Keeps the elements on one side of diagonal k.
template <Fn Side>
void importTriangle(Node& node) {
  const Value input = node.input();
  const Sizes shape = dimensionsOf(node, input);
  if (shape.size() < 2) fail("its input must be matrices, but has {} axes", shape.size());
  const Value columns = iota(node, shape.back(), DType::I32, 1, 2);
  const Value diagonals = node.map(Fn::Sub, {columns, iota(node, shape.end()[-2], DType::I32, 0, 2)});
  node.setResult(node.where(node.apply(Side, diagonals, node.floatOption("k", 0)), input, 0));
}

void importShape(Node& node) {
  node.setResult(node.make<hub::ShapeOfOp>(node.type(typeOption(node, DType::I32, "out_type")), node.input()));
}

constexpr LayerRow kRows[] = {
    {"ops.All tf.math.reduce_all", importAllOrAny<Reduce::Min>},
    {"ops.Amax ops.Max tf.math.reduce_max", importExtreme<Reduce::Max>},
    {"ops.Amin ops.Min tf.math.reduce_min", importExtreme<Reduce::Min>},
    {"ops.Any tf.math.reduce_any", importAllOrAny<Reduce::Max>},
    {"ops.Argmax tf.math.argmax", importArgExtreme<Reduce::Max>},
    {"ops.Argmin tf.math.argmin", importArgExtreme<Reduce::Min>},
    {"ops.BroadcastTo tf.broadcast_to", importBroadcast},
    {"ops.Concatenate tf.concat", importConcatenate},
    {"ops.Cumprod tf.math.cumprod", importCumulation<Reduce::Product>},
    {"ops.Cumsum tf.math.cumsum", importCumulation<Reduce::Sum>},
    {"ops.Dot", importDot},
    {"ops.Einsum", importEinsum},
    {"ops.ExpandDims tf.expand_dims", importExpandDims},
    {"ops.Flip tf.reverse", importFlip},
    {"ops.FullLike ops.ZerosLike tf.zeros_like", importFilledLike<0>},
    {"ops.GetItem tf.__operators__.getitem", importIndex},
    {"ops.Logsumexp tf.math.reduce_logsumexp", importLogSumExp},
    {"ops.Matmul tf.linalg.matmul", importMatmul},
    {"ops.Mean tf.math.reduce_mean", importMean},
    {"ops.Moments tf.nn.moments", importMoments},
    {"ops.Moveaxis", importMoveaxis},
    {"ops.Norm tf.compat.v1.norm tf.norm", importNorm},
    {"ops.OneHot tf.one_hot", importOneHot},
    {"ops.OnesLike tf.ones_like", importFilledLike<1>},
    {"ops.Pad tf.compat.v1.pad tf.pad", importPad},
    {"ops.Prod tf.math.reduce_prod", importTotal<Reduce::Product>},
    {"ops.Ravel", importRavel},
    {"ops.Repeat tf.repeat", importRepeat},
    {"ops.Reshape tf.reshape", importReshape},
    {"ops.Roll tf.roll", importRoll},
    {"ops.Slice tf.slice", importSlice},
    {"ops.Split tf.split", importSplit},
    {"ops.Squeeze tf.compat.v1.squeeze tf.squeeze", importSqueeze},
    {"ops.Stack tf.stack", importStack},
    {"ops.Std tf.math.reduce_std", importVariance<true>},
    {"ops.Sum tf.math.reduce_sum", importTotal<Reduce::Sum>},
    {"ops.Swapaxes", importSwapaxes},
    {"ops.Take tf.compat.v1.gather tf.gather", importTake},
    {"ops.TakeAlongAxis", importTakeAlongAxis},
    {"ops.Tensordot tf.tensordot", importTensordot},
    {"ops.Tile tf.tile", importTile},
    {"ops.TopK tf.math.top_k", importTopK},
    {"ops.Transpose tf.compat.v1.transpose tf.transpose", importTranspose},
    {"ops.Tril", importTriangle<Fn::LessEqual>},
    {"ops.Triu", importTriangle<Fn::GreaterEqual>},
    {"ops.Unstack tf.unstack", importUnstack},
    {"ops.Var tf.math.reduce_variance", importVariance<false>},
    {"tf.compat.v1.shape tf.shape", importShape},
};

} // namespace

Family arrayOps() { return kRows; }

} // namespace tensmith::import::layers
