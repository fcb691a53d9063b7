// The ops that take a computation: reductions, windows, scatter and sort. One that is a sum, a maximum or the like
// becomes the hub's whole op, and any other is applied to whole tensors at once.
#include "dialects/hub/Constants.h"
#include "dialects/hub/SearchOps.h"
#include "import/Layout.h"
#include "import/stablehlo/Table.h"

namespace tensmith::import::xla {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;
using mlir::ValueRange;

/// Each position in the window of a select_and_scatter becomes several ops.
constexpr int64_t kMaxSelected = 1024;

Values each(ValueRange values, llvm::function_ref<Value(Value)> function) {
  return Values(llvm::map_range(values, function));
}

//===--- What a computation does ---===//

/// A computation on pairs of elements: those of `count` tensors, and those of as many others.
class Combiner {
public:
  Combiner(Node& node, const Computation& body, size_t count) : node_(node), body_(body), count_(count) {
    if (body.argumentTypes.size() != 2 * count)
      fail("its region must take {} arguments, but takes {}", 2 * count, body.argumentTypes.size());
    node.fillRegion(sample_, body.argumentTypes, [&](ValueRange arguments) { return body(node, arguments); });
    if (results().size() != count) fail("its region must give {} values, but gives {}", count, results().size());
  }

  Values operator()(ValueRange firsts, ValueRange seconds) const {
    Values arguments(firsts);
    llvm::append_range(arguments, seconds);
    return body_(node_, arguments);
  }

  /// The inputs from `first` on in the types of the computation, which may be wider.
  Values inputs(size_t first) const {
    return llvm::map_to_vector(llvm::seq(count_), [&](size_t index) {
      return node_.cast(node_.input(first + index), hub::dtypeOf(body_.argumentTypes[index]));
    });
  }

  /// The kind of reduction that gives one of the results from its own two arguments.
  std::optional<Reduce> kindOf(size_t index) {
    auto map = results()[index].getDefiningOp<hub::MapOp>();
    const Values own{sample_.getArgument(index), sample_.getArgument(count_ + index)};
    if (!map || !std::ranges::is_permutation(Values(map.getInputs()), own)) return std::nullopt;
    const bool bools = hub::dtypeOf(own[0]) == DType::Bool;
    if (map.getFn() == Fn::Add) return Reduce::Sum;
    if (map.getFn() == Fn::Mul) return Reduce::Product;
    if (map.getFn() == (bools ? Fn::Or : Fn::Maximum)) return Reduce::Max;
    if (map.getFn() == (bools ? Fn::And : Fn::Minimum)) return Reduce::Min;
    return std::nullopt;
  }

  bool keepsSecond(size_t index) { return results()[index] == sample_.getArgument(count_ + index); }
  bool isPlain() {
    return llvm::all_of(llvm::seq(count_), [&](size_t index) { return kindOf(index).has_value(); });
  }

  /// Whether the computation does nothing but compare its arguments and choose among them. What it gives then depends
  /// only on how they are ordered, so a few samples tell all.
  bool onlyChooses() {
    return llvm::all_of(sample_.front().without_terminator(), [](mlir::Operation& op) {
      auto map = mlir::dyn_cast<hub::MapOp>(op);
      if (!map) return false;
      const Fn fn = map.getFn();
      const bool isLogic = hub::dtypeOf(map.getInputs().back()) == DType::Bool;
      return isLogic || fn == Fn::Maximum || fn == Fn::Minimum || (fn >= Fn::Equal && fn <= Fn::Select);
    });
  }

private:
  ValueRange results() { return sample_.front().back().getOperands(); }

  Node& node_;
  const Computation& body_;
  size_t count_;
  mlir::Region sample_;
};

Value verdictOf(Node& node, const Computation& comparator, ValueRange arguments) {
  const Values verdict = comparator(node, arguments);
  if (verdict.size() != 1) fail("its comparator must give one value, but gives {}", verdict.size());
  return verdict[0];
}

size_t inputsOf(Node& node, size_t others = 0) {
  if (node.inputCount() != 2 * node.resultCount() + others)
    fail("it needs {} inputs for its {} results, but has {}", 2 * node.resultCount() + others, node.resultCount(),
         node.inputCount());
  return node.resultCount();
}

Values initialValues(Node& node, const Combiner& combiner) {
  return each(combiner.inputs(node.resultCount()), [&](Value value) { return node.reshape(value, {}); });
}

/// Combines the initial values with what was reduced.
Values startingFrom(Node& node, Combiner& combiner, Values reduced) {
  const Values initial = initialValues(node, combiner);
  if (!combiner.isPlain())
    return combiner(each(initial, [&](Value value) { return broadcastLike(node, value, reduced[0]); }), reduced);
  for (auto [index, first, value] : llvm::enumerate(initial, reduced))
    if (const Reduce kind = combiner.kindOf(index).value_or(Reduce::Sum); !isIdentity(kind, first))
      value = combine(node, kind, first, value);
  return reduced;
}

//===--- Reductions ---===//

/// Whether a combiner of values and positions picks `position` of two values at 0 and 1, whichever it is given first.
bool picks(Node& node, const Combiner& combiner, std::pair<double, double> values, int64_t position) {
  const auto pair = [&](size_t input, double a, double b) {
    return node.constant(Tensor::ofReals(hub::dtypeOf(node.input(input)), 2, {a, b}));
  };
  const Values results = combiner({pair(0, values.first, values.second), pair(1, 0, 1)},
                                  {pair(0, values.second, values.first), pair(1, 1, 0)});
  const Tensor picked = evaluateKnown(results[1]);
  const Tensor kept = evaluateKnown(results[0]);
  const auto isRight = [&](int64_t index) {
    const double wanted = position == 0 ? values.first : values.second;
    return picked.integerAt(index) == position && (std::isnan(wanted) || kept.realAt(index) == wanted);
  };
  return picked && kept && isRight(0) && isRight(1);
}

/// The best value and its first position, for a reduction of values with their positions that spells those out.
Values asArgReduce(Node& node, Combiner& combiner, ShapeRef axes) {
  mlir::Operation* counter = node.resultCount() == 2 ? node.source()->getOperand(1).getDefiningOp() : nullptr;
  const auto along = counter != nullptr ? counter->getAttrOfType<mlir::IntegerAttr>("iota_dimension") : nullptr;
  const Value x = node.input();
  if (!along || axes != ShapeRef{along.getInt()} || isComplex(hub::dtypeOf(x)) || !isInteger(node.resultType(1)) ||
      node.resultType() != hub::dtypeOf(x) || hub::shapeOf(x)[axes[0]] == 0 || !combiner.onlyChooses() ||
      !isIdentity(Reduce::Sum, node.input(3)) || !picks(node, combiner, {1, 1}, 0))
    return {};
  const bool isMax = picks(node, combiner, {0, 1}, 1) && picks(node, combiner, {1, 0}, 0);
  const bool isMin = picks(node, combiner, {0, 1}, 0) && picks(node, combiner, {1, 0}, 1);
  const Reduce kind = isMax ? Reduce::Max : Reduce::Min;
  if ((!isMax && !isMin) || !isIdentity(kind, node.input(2))) return {};
  Value position = node.make<hub::ArgReduceOp>(node.element(1), x, kind, axes[0]);
  const Value best = node.reduce(kind, x, axes, false);
  // In JAX the first NaN wins. In other spellings that depends on the order of the reduction, which is open.
  if (isFloat(hub::dtypeOf(x)) && picks(node, combiner, {0, NAN}, 1)) {
    const Value isNan = node.map(Fn::NotEqual, {x, x});
    const Value firstNan =
        node.make<hub::ArgReduceOp>(node.element(1), node.cast(isNan, DType::U8), Reduce::Max, axes[0]);
    position = node.map(Fn::Select, {node.reduce(Reduce::Max, isNan, axes, false), firstNan, position});
  }
  return {best, position};
}

/// Folds the first axis by combining neighbours, which halves it each time.
Values foldInPairs(Node& node, const Combiner& combiner, Values rows) {
  for (int64_t count = hub::shapeOf(rows[0])[0]; count > 1; count = divideUp(count, 2)) {
    const auto from = [&](int64_t first) {
      return each(rows, [&](Value value) { return node.sliceAxis(value, 0, first, count / 2 * 2, 2); });
    };
    const Values firsts = from(0);
    Values merged = combiner(firsts, from(1));
    if (count % 2 != 0)
      for (auto [value, all] : llvm::zip(merged, rows))
        value = node.concat({value, node.sliceAxis(all, 0, count - 1, count)}, 0);
    rows = merged;
  }
  return each(rows, [&](Value value) { return removeAxes(node, value, 0); });
}

Values reduce(Node& node, Regions regions) {
  Combiner combiner(node, regions[0], inputsOf(node));
  Values inputs = combiner.inputs(0);
  Shape axes = node.listOption("dimensions");
  llvm::sort(axes);
  const Shape kept = otherAxes(axes, hub::rankOf(inputs[0]));
  if (combiner.isPlain()) {
    for (auto [index, input] : llvm::enumerate(inputs))
      input = node.reduce(combiner.kindOf(index).value_or(Reduce::Sum), input, axes, false);
    return startingFrom(node, combiner, inputs);
  }
  if (Values best = asArgReduce(node, combiner, axes); !best.empty()) return best;

  Shape order = axes;
  order.append(kept);
  const Sizes sizes = dimensionsOf(node, permute(node, inputs[0], order));
  const llvm::ArrayRef<Size> rest = llvm::ArrayRef(sizes).drop_front(axes.size());
  Sizes shape{product(llvm::ArrayRef(sizes).take_front(axes.size()))};
  llvm::append_range(shape, rest);
  const Values rows = each(inputs, [&](Value input) { return reshapeTo(node, permute(node, input, order), shape); });
  if (shape[0].number() > 0) return startingFrom(node, combiner, foldInPairs(node, combiner, rows));
  Values initial = each(initialValues(node, combiner), [&](Value value) { return broadcastTo(node, value, rest); });
  if (shape[0].known()) return initial;
  return loopOver(node, shape[0], initial, [&](Value index, ValueRange totals) {
    return combiner(totals, each(rows, [&](Value value) { return gather(node, value, index); }));
  });
}

//===--- Windows ---===//

struct Windows {
  Windows(Node& node, int64_t rank)
      : sizes(listOr(node, "window_dimensions", rank, 1)), strides(listOr(node, "window_strides", rank, 1)),
        dilations(listOr(node, "window_dilations", rank, 1)), spacing(listOr(node, "base_dilations", rank, 1)),
        pads(listOr(node, "padding", 2 * rank, 0)) {
    for (int64_t axis = 0; axis < rank; ++axis)
      if (sizes[axis] != 1 || strides[axis] != 1 || pads[2 * axis] != 0 || pads[2 * axis + 1] != 0)
        moving.push_back(axis);
  }

  Shape sizes, strides, dilations, spacing, pads;
  /// The axes along which the result is not simply the input.
  Shape moving;
};

/// A window that reaches from each element back to the first, or on to the last; null for any other.
Value asCumulation(Node& node, Reduce kind, Value input, const Windows& windows) {
  if (windows.moving.size() != 1 || (kind != Reduce::Sum && kind != Reduce::Product)) return {};
  const int64_t axis = windows.moving[0];
  const int64_t length = hub::shapeOf(input)[axis];
  const auto [less, more] = std::minmax(windows.pads[2 * axis], windows.pads[2 * axis + 1]);
  if (windows.sizes[axis] != length || windows.strides[axis] != 1 || windows.dilations[axis] != 1 || less != 0 ||
      more != length - 1)
    return {};
  return node.make<hub::CumulateOp>(hub::elementTypeOf(input), input, kind, axis, false, windows.pads[2 * axis] == 0);
}

/// Null if the hub's op cannot say it.
Value asPool(Node& node, Reduce kind, Value input, const Windows& windows) {
  const DType type = hub::dtypeOf(input);
  if ((kind != Reduce::Sum && kind != Reduce::Max) || !(isFloat(type) || isInteger(type)) || windows.moving.empty())
    return {};
  // An image has two spatial axes, even if the window spans only one.
  const int64_t rank = hub::rankOf(input);
  Shape spatial = windows.moving;
  if (rank == 4 && spatial.size() == 1 && (spatial[0] == 1 || spatial[0] == 2)) spatial = {1, 2};
  Shape size;
  hub::WindowOptions options;
  for (const int64_t axis : spatial) {
    const auto [less, more] = std::minmax(windows.pads[2 * axis], windows.pads[2 * axis + 1]);
    if (less < 0 || more >= windows.sizes[axis] || windows.dilations[axis] != 1) return {};
    size.push_back(windows.sizes[axis]);
    options.strides.push_back(windows.strides[axis]);
    options.pads.append({windows.pads[2 * axis], windows.pads[2 * axis + 1]});
  }
  Shape others = otherAxes(spatial, rank);
  if (spatial.size() > 3 || others.size() > 2) return {};
  const int64_t added = 2 - std::ssize(others);
  const Shape units = llvm::to_vector<6>(llvm::seq(rank, rank + added));
  others.append(units);
  Shape order{others[0]};
  order.append(spatial);
  order.push_back(others[1]);
  const Value image = permute(node, insertAxes(node, input, rank, added), order);
  return removeAxes(node, permute(node, node.pool(kind, image, size, options), inverseOf(order)), units);
}

Values reduceWindow(Node& node, Regions regions) {
  Combiner combiner(node, regions[0], inputsOf(node));
  Values inputs = combiner.inputs(0);
  const Values initial = initialValues(node, combiner);
  const int64_t rank = hub::rankOf(inputs[0]);
  const Windows windows(node, rank);
  if (const std::optional<Reduce> kind = combiner.kindOf(0);
      kind && inputs.size() == 1 && llvm::count(windows.spacing, 1) == rank && isIdentity(*kind, initial[0]))
    for (const auto whole : {asCumulation, asPool})
      if (const Value result = whole(node, *kind, inputs[0], windows)) return {result};
  for (auto [input, value] : llvm::zip(inputs, initial))
    input = padDilated(node, input, value, windows.pads, windows.spacing);
  return startingFrom(node, combiner,
                      reduceWindows(node, inputs, windows.sizes, windows.strides, windows.dilations, combiner));
}

/// Finds the tap that each window selects, and then adds to the result, tap by tap, the sources that chose it.
Values selectAndScatter(Node& node, Regions regions) {
  const Value source = node.input(1);
  const int64_t rank = hub::rankOf(node.input());
  const Windows windows(node, rank);
  const int64_t taps = elementCount(windows.sizes);
  if (taps > kMaxSelected) fail("a window of {} elements is past the limit of {}", taps, kMaxSelected);
  const Combiner combiner(node, regions[1], 1);
  const Value yes = node.integer(1, DType::Bool);
  const Value padded = padDilated(node, node.input(), {}, windows.pads, windows.spacing);
  const Value real = padDilated(node, broadcastLike(node, yes, node.input()), {}, windows.pads, windows.spacing);
  const Sizes lengths = dimensionsOf(node, padded);
  const Sizes counts = dimensionsOf(node, node.inputOfRank(1, rank));
  const Shape steps = denseStrides(windows.sizes);
  // The first position that a tap reads, and the one after its last.
  const auto boundsOf = [&](int64_t tap) {
    std::array<Sizes, 2> bounds;
    for (int64_t axis = 0; axis < rank; ++axis) {
      bounds[0].emplace_back(tap / steps[axis] % windows.sizes[axis]);
      bounds[1].push_back(bounds[0].back() + 1 + (counts[axis] - 1) * windows.strides[axis]);
    }
    return bounds;
  };

  Value best;
  Value chosen = node.integer(-1);
  for (int64_t tap = 0; tap < taps; ++tap) {
    const auto [begin, end] = boundsOf(tap);
    const Value candidate = sliceBetween(node, padded, begin, end, windows.strides);
    Value takes = sliceBetween(node, real, begin, end, windows.strides);
    if (best) {
      const Value keeps = node.map(Fn::And, {node.map(Fn::GreaterEqual, {chosen, node.integer(0)}),
                                             verdictOf(node, regions[0], {best, candidate})});
      takes = node.map(Fn::And, {takes, node.map(Fn::Not, keeps)});
    }
    best = best ? node.map(Fn::Select, {takes, candidate, best}) : candidate;
    chosen = node.map(Fn::Select, {takes, node.integer(tap), chosen});
  }

  const auto gaps = llvm::map_to_vector(windows.strides, [](int64_t stride) { return stride - 1; });
  Value result = broadcastTo(node, node.cast(node.input(2), node.resultType()), lengths);
  for (int64_t tap = taps - 1; tap >= 0; --tap) {
    auto [before, after] = boundsOf(tap);
    for (auto [amount, length] : llvm::zip(after, lengths)) amount = length - amount;
    const Value hits = padGeneral(node, node.map(Fn::Equal, {chosen, node.integer(tap)}), {}, before, after, gaps);
    const Value spread = padGeneral(node, node.cast(source, node.resultType()), {}, before, after, gaps);
    result = node.map(Fn::Select, {hits, combiner(result, spread)[0], result});
  }
  const auto crops = llvm::map_to_vector(windows.pads, std::negate());
  return {padDilated(node, result, node.cast(node.input(2), node.resultType()), crops, windows.spacing)};
}

//===--- Scatter and sort ---===//

Values scatterWindows(Node& node, Regions regions) {
  const size_t count = inputsOf(node, 1);
  Combiner combiner(node, regions[0], count);
  Values operands = combiner.inputs(0);
  const Values updates = combiner.inputs(count + 1);
  Scattering scattering(node, operands[0], node.integerInput(count), updates[0],
                        {node.listOption("update_window_dims"), node.listOption("inserted_window_dims"),
                         node.listOption("scatter_dims_to_operand_dims"), node.intOption("index_vector_dim", 0),
                         node.listOption("input_batching_dims"), node.listOption("scatter_indices_batching_dims")});
  if (!llvm::all_of(llvm::seq(count),
                    [&](size_t index) { return combiner.kindOf(index) || combiner.keepsSecond(index); }))
    return scattering.apply(operands, updates, node.boolOption("unique_indices", false), combiner);
  for (auto [index, operand, update] : llvm::enumerate(operands, updates))
    operand = scattering.apply(operand, update, combiner.kindOf(index));
  return operands;
}

/// A bitonic network, as a loop over its stages. Every exchange puts the lesser element first, so a partner past the
/// end is simply left out. Ties go by the original positions, which makes the sort stable.
Values sort(Node& node, Regions regions) {
  const int64_t rank = hub::rankOf(node.input());
  const int64_t axis = normalizeAxis(node.intOption("dimension", -1), rank);
  const Size count = dimensionsOf(node, node.input())[axis];
  const Value length = node.cast(node.reshape(count.vector(node), {}), DType::I32);
  const Value positions = iota(node, count, DType::I32);
  const auto apply = [&](Fn fn, Value a, Value b) { return node.map(fn, {a, b}); };
  const auto choose = [&](Value condition, Value a, Value b) { return node.map(Fn::Select, {condition, a, b}); };
  const auto precedes = [&](ValueRange a, ValueRange b) {
    Values arguments;
    for (auto [first, second] : llvm::zip(a.drop_back(), b)) arguments.append({first, second});
    return verdictOf(node, regions[0], arguments);
  };

  // The loop carries half the length of the runs that it merges, the distance of this stage, and the elements.
  const Value one = node.integer(1);
  Values carried{one, one};
  carried.append(node.inputs());
  carried.push_back(broadcastLike(node, alignAxes(node, positions, axis, rank), node.input()));
  const auto stage = [&](ValueRange now) {
    const Value half = now[0];
    const Value distance = now[1];
    const Value whole = apply(Fn::Add, half, half);
    const Value mask = choose(apply(Fn::Equal, half, distance), apply(Fn::Sub, whole, one), distance);
    const Value wanted = apply(Fn::Xor, positions, mask);
    const Value partners = choose(apply(Fn::Less, wanted, length), wanted, positions);
    const ValueRange own = now.drop_front(2);
    const Values others = each(own, [&](Value value) { return gather(node, value, partners, axis); });
    const Value forwards = precedes(own, others);
    const Value isLesser =
        choose(apply(Fn::Equal, forwards, precedes(others, own)), apply(Fn::Less, own.back(), others.back()), forwards);
    const Value stays = apply(Fn::Equal, isLesser, alignAxes(node, apply(Fn::Less, positions, partners), axis, rank));
    const Value isMerged = apply(Fn::Equal, distance, one);
    Values next{choose(isMerged, whole, half), choose(isMerged, whole, apply(Fn::ShiftRight, distance, one))};
    for (auto [mine, other] : llvm::zip(own, others)) next.push_back(choose(stays, mine, other));
    return next;
  };
  const Values sorted =
      loopWhile(node, carried, [&](ValueRange now) { return apply(Fn::Less, now[0], length); }, stage);
  return Values(llvm::ArrayRef(sorted).drop_front(2).drop_back());
}

Values best(Node& node) { return topK(node, node.integer(node.intOption("k")), node.boolOption("largest", true)); }

constexpr OpRow kRows[] = {
    {"chlo.top_k", best},
    {"reduce", reduce},
    {"reduce_window", reduceWindow},
    {"scatter", scatterWindows},
    {"select_and_scatter", selectAndScatter},
    {"sort", sort},
    {"topk", best},
};

} // namespace

Family reductionOps() { return kRows; }

Values topK(Node& node, Value k, bool largest) {
  const Value x = node.input();
  Value keys = isFloat(hub::dtypeOf(x)) ? totalOrderOf(node, x) : x;
  if (!largest) keys = node.map(Fn::Not, keys);
  if (hub::dtypeOf(keys) == DType::Bool) keys = node.cast(keys, DType::U8);
  auto found = node.makeAll<hub::TopKOp>({hub::elementTypeOf(keys), node.type(DType::I32)}, keys, k);
  const int64_t last = hub::rankOf(x) - 1;
  return {keys == x ? Value(found.getValues()) : gather(node, x, found.getPositions(), last, last),
          found.getPositions()};
}

} // namespace tensmith::import::xla
