#include "import/General.h"

#include "dialects/hub/Constants.h"
#include "import/Layout.h"

namespace tensmith::import {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;
using mlir::ValueRange;

/// Each tap of a window along an axis becomes an op.
constexpr int64_t kMaxTaps = 4096;

Shape joined(std::initializer_list<ShapeRef> parts) {
  Shape all;
  for (const ShapeRef part : parts) llvm::append_range(all, part);
  return all;
}

Sizes pick(llvm::ArrayRef<Size> from, ShapeRef positions) {
  return llvm::map_to_vector<6>(positions, [&](int64_t position) { return from[position]; });
}

Value scalarOf(hub::Builder& builder, const Size& size) {
  return size.known() ? builder.integer(size.number(), DType::I64) : builder.reshape(size.vector(builder), {});
}

Value asPositions(hub::Builder& builder, Value starts) {
  const DType type = hub::dtypeOf(starts);
  if (!isInteger(type)) fail("positions must be integers, but are {}", nameOf(type));
  if (type == DType::U64) starts = builder.map(Fn::Minimum, {starts, builder.integer(kPastEnd, type)});
  return builder.cast(starts, maximumOf(type) <= INT32_MAX ? DType::I32 : DType::I64);
}

/// Positions held where a window of `size` fits an axis of `length`.
Value clampStarts(hub::Builder& builder, Value starts, const Size& length, const Size& size) {
  if (length.known() && size.known() && (size.number() < 0 || size.number() > length.number()))
    fail("a window of size {} does not fit an axis of size {}", size.number(), length.number());
  starts = asPositions(builder, starts);
  if ((length - size).number() > INT32_MAX) starts = builder.cast(starts, DType::I64);
  const DType type = hub::dtypeOf(starts);
  const Value last = foldKnown(builder, builder.cast(scalarOf(builder, length - size), type));
  return foldKnown(builder, builder.map(Fn::Clamp, {starts, builder.integer(0, type), last}));
}

/// One tensor of positions for each of the start axes, all of one shape. The batch axes become start axes.
Values entriesOfStarts(hub::Builder& builder, Value starts, WindowIndexing& indexing, int64_t operandRank) {
  const int64_t entryAxis = indexing.entryAxis;
  if (entryAxis < 0 || entryAxis > hub::rankOf(starts))
    fail("there is no axis {} in positions of rank {}", entryAxis, hub::rankOf(starts));
  Values entries{asPositions(builder, starts)};
  Sizes batch = dimensionsOf(builder, starts);
  const int64_t count = entryAxis == hub::rankOf(starts) ? 1 : hub::shapeOf(starts)[entryAxis];
  if (count != std::ssize(indexing.startAxes))
    fail("a position has {} entries for {} axes", toString(count), indexing.startAxes.size());
  if (entryAxis < hub::rankOf(starts)) {
    const Value all = entries.pop_back_val();
    for (int64_t entry = 0; entry < count; ++entry)
      entries.push_back(removeAxes(builder, sliceAlong(builder, all, entryAxis, entry, entry + 1), entryAxis));
    batch.erase(batch.begin() + entryAxis);
  }
  checkList(indexing.startBatchAxes, std::ssize(indexing.operandBatchAxes), 0, "the batch axes of the positions");
  otherAxes(joined({indexing.startBatchAxes, entryAxis}), std::ssize(batch) + 1);
  for (const int64_t listed : indexing.startBatchAxes) {
    const int64_t axis = listed > entryAxis ? listed - 1 : listed;
    entries.push_back(broadcastTo(builder, iota(builder, batch[axis], DType::I64, axis, std::ssize(batch)), batch));
  }
  indexing.startAxes.append(indexing.operandBatchAxes);
  indexing.collapsedAxes.append(indexing.operandBatchAxes);
  otherAxes(indexing.startAxes, operandRank);
  if (entries.empty() && operandRank > 0) {
    indexing.startAxes.push_back(0);
    entries.push_back(broadcastTo(builder, builder.integer(0, DType::I64), batch));
  }
  return entries;
}

/// Where the axes of [batch..., window...] lie in the source op's layout, for a window whose axes are the operand's
/// in `order`; kFree for the collapsed ones.
Shape placesOf(const WindowIndexing& indexing, int64_t batchRank, ShapeRef order) {
  const Shape kept = otherAxes(indexing.collapsedAxes, std::ssize(order));
  if (kept.size() != indexing.windowAxes.size())
    fail("a window keeps {} axes, but {} are listed", kept.size(), indexing.windowAxes.size());
  Shape places = otherAxes(indexing.windowAxes, batchRank + std::ssize(kept));
  for (const int64_t axis : order)
    places.push_back(llvm::is_contained(kept, axis) ? indexing.windowAxes[llvm::find(kept, axis) - kept.begin()]
                                                    : kFree);
  return places;
}

/// Drops the axes whose place is kFree, and moves the others to theirs.
Value toPlaces(hub::Builder& builder, Value input, Shape places) {
  Shape dropped;
  for (auto [axis, place] : llvm::enumerate(places))
    if (place == kFree) dropped.push_back(static_cast<int64_t>(axis));
  llvm::erase(places, kFree);
  return permute(builder, removeAxes(builder, input, dropped), inverseOf(places));
}

/// The positions [batch..., window..., coordinate] that the windows of `sizes` at `starts` cover.
Value coordinatesOf(hub::Builder& builder, ValueRange starts, llvm::ArrayRef<Size> sizes) {
  const int64_t count = std::ssize(sizes);
  Sizes shape = dimensionsOf(builder, starts[0]);
  const int64_t batchRank = std::ssize(shape);
  shape.append(sizes.begin(), sizes.end());
  shape.emplace_back(1);
  Values columns;
  for (int64_t axis = 0; axis < count; ++axis) {
    Value column = insertAxes(builder, builder.cast(starts[axis], DType::I64), batchRank, count + 1);
    if (sizes[axis].number() != 1)
      column = builder.map(Fn::Add, {column, iota(builder, sizes[axis], DType::I64, axis, count + 1)});
    columns.push_back(count == 1 ? column : broadcastTo(builder, column, shape));
  }
  return count == 1 ? columns[0] : builder.concat(columns, batchRank + count);
}

} // namespace

void checkList(ShapeRef values, int64_t count, int64_t least, llvm::StringRef role) {
  if (std::ssize(values) != count) fail("{} must have {} entries, but has {}", role, count, values.size());
  for (const int64_t value : values)
    if (value < least || value > INT32_MAX) fail("{} must be from {} to {}, but is {}", role, least, INT32_MAX, value);
}

Shape otherAxes(ShapeRef axes, int64_t rank) {
  Shape others =
      llvm::filter_to_vector<6>(llvm::seq(rank), [&](int64_t axis) { return !llvm::is_contained(axes, axis); });
  if (std::ssize(others) + std::ssize(axes) != rank)
    fail("the axes [{}] must be distinct axes of a tensor of rank {}", llvm::iterator_range(axes), rank);
  return others;
}

//===--- Padding and windows ---===//

Value padGeneral(hub::Builder& builder, Value input, Value value, llvm::ArrayRef<Size> low, llvm::ArrayRef<Size> high,
                 ShapeRef interior) {
  const int64_t rank = hub::rankOf(input);
  for (const llvm::ArrayRef<Size> edge : {low, high}) {
    const auto numberOf = [](const Size& size) { return size.known() ? size.number() : 0; };
    checkList(llvm::map_to_vector(edge, numberOf), rank, INT32_MIN, "the padding of an edge");
  }
  checkList(interior, rank, 0, "the interior padding");
  Sizes amounts;
  Sizes begin;
  Sizes end;
  for (int64_t axis = 0; axis < rank; ++axis) {
    Sizes shape = dimensionsOf(builder, input);
    Size after = high[axis];
    if (interior[axis] > 0 && (!shape[axis].known() || shape[axis].number() > 1)) {
      // Every element gets a gap after it, and the last gap counts towards the high padding.
      Shape gaps(2 * rank + 2, 0);
      gaps[2 * axis + 3] = interior[axis];
      const Value spread = builder.pad(insertAxes(builder, input, axis + 1), gaps, value);
      shape[axis] = shape[axis] * (interior[axis] + 1);
      input = reshapeTo(builder, spread, shape);
      after = after - interior[axis];
    }
    amounts.append({larger(low[axis], 0), larger(after, 0)});
    begin.push_back(larger(0 - low[axis], 0));
    const Size size = low[axis] + shape[axis] + after;
    if (size.known() && size.number() < 0) fail("the padding leaves axis {} with the size {}", axis, size.number());
    end.push_back(after.number() >= 0 ? Size(kPastEnd) : begin.back() + size);
  }
  return sliceBetween(builder, padBy(builder, input, amounts, value), begin, end);
}

Value padDilated(hub::Builder& builder, Value input, Value value, ShapeRef pairs, ShapeRef dilations) {
  std::array<Sizes, 2> edges;
  checkList(pairs, 2 * hub::rankOf(input), INT32_MIN, "the padding");
  checkList(dilations, hub::rankOf(input), 1, "the dilation");
  for (auto [index, amount] : llvm::enumerate(pairs)) edges[index % 2].emplace_back(amount);
  const auto gaps = llvm::map_to_vector(dilations, [](int64_t step) { return step - 1; });
  return padGeneral(builder, input, value, edges[0], edges[1], gaps);
}

Value combine(hub::Builder& builder, Reduce kind, Value a, Value b) {
  if (hub::dtypeOf(a) == DType::Bool)
    return builder.map(kind == Reduce::Sum || kind == Reduce::Max ? Fn::Or : Fn::And, {a, b});
  switch (kind) {
  case Reduce::Max: return builder.map(Fn::Maximum, {a, b});
  case Reduce::Min: return builder.map(Fn::Minimum, {a, b});
  case Reduce::Product: return builder.map(Fn::Mul, {a, b});
  default: return builder.map(Fn::Add, {a, b});
  }
}

Values reduceWindows(hub::Builder& builder, Values inputs, ShapeRef window, ShapeRef strides, ShapeRef dilations,
                     Combination combination) {
  checkList(window, hub::rankOf(inputs[0]), 1, "the size of a window");
  checkList(strides, hub::rankOf(inputs[0]), 1, "the stride");
  checkList(dilations, hub::rankOf(inputs[0]), 1, "the dilation");
  // Windows are boxes, so they can be reduced one axis at a time.
  for (int64_t axis = 0; axis < std::ssize(window); ++axis) {
    if (window[axis] > kMaxTaps) fail("a window of {} is past the limit of {}", window[axis], kMaxTaps);
    if (window[axis] == 1 && strides[axis] == 1) continue;
    Values total;
    for (int64_t tap = 0; tap < window[axis]; ++tap) {
      const int64_t later = (window[axis] - 1 - tap) * dilations[axis];
      const Values parts = llvm::map_to_vector(inputs, [&](Value input) {
        return builder.sliceAxis(input, axis, tap * dilations[axis], later == 0 ? kPastEnd : -later, strides[axis]);
      });
      total = tap == 0 ? parts : combination(total, parts);
    }
    inputs = total;
  }
  return inputs;
}

//===--- Broadcasts and products ---===//

Value withoutBroadcast(Value value) {
  auto broadcast = value.getDefiningOp<hub::BroadcastOp>();
  return broadcast ? broadcast.getInput() : value;
}

Value alignAxes(hub::Builder& builder, Value input, ShapeRef axes, int64_t rank) {
  checkList(axes, hub::rankOf(input), 0, "the list of axes");
  const Shape added = otherAxes(axes, rank);
  if (axes.empty()) return input;
  // A reduction that is spread over its input again keeps its axes, as a softmax or a norm has them.
  if (auto reduce = input.getDefiningOp<hub::ReduceOp>();
      reduce && !reduce.getKeepDims() && reduce.getAxes() == ShapeRef(added) && llvm::is_sorted(axes))
    return builder.reduce(reduce.getKind(), reduce.getInput(), added, true);
  Shape order = llvm::to_vector<6>(llvm::seq(std::ssize(axes)));
  llvm::sort(order, [&](int64_t a, int64_t b) { return axes[a] < axes[b]; });
  input = permute(builder, input, order);
  const int64_t first = axes[order[0]];
  if (first + std::ssize(axes) == rank) return input;
  Sizes shape(rank - first, 1);
  for (auto [axis, size] : llvm::zip(order, dimensionsOf(builder, input))) shape[axes[axis] - first] = size;
  return reshapeTo(builder, input, shape);
}

Value broadcastInDim(hub::Builder& builder, Value input, ShapeRef axes, llvm::ArrayRef<Size> shape) {
  checkList(axes, hub::rankOf(input), 0, "the list of axes");
  otherAxes(axes, std::ssize(shape));
  input = withoutBroadcast(input);
  input = alignAxes(builder, input, axes.take_back(hub::rankOf(input)), std::ssize(shape));
  const auto isSame = [](const Size& wanted, int64_t size) { return wanted.known() && wanted.number() == size; };
  return std::ranges::equal(shape, hub::shapeOf(input), isSame) ? input : broadcastTo(builder, input, shape);
}

DType prepareFactors(hub::Builder& builder, Value& lhs, Value& rhs, DType result) {
  const bool isIntegral = isInteger(result) || result == DType::Bool;
  const DType sum = !isIntegral ? result : sizeOf(result) == 8 ? DType::I64 : DType::I32;
  for (Value* factor : {&lhs, &rhs})
    if (!isIntegral || !isInteger(hub::dtypeOf(*factor)) || sizeOf(hub::dtypeOf(*factor)) > 2)
      *factor = builder.cast(*factor, sum);
  return sum;
}

Value dotGeneral(hub::Builder& builder, DotOperand lhs, DotOperand rhs, DType result) {
  if (lhs.batchAxes.size() != rhs.batchAxes.size() || lhs.contractedAxes.size() != rhs.contractedAxes.size())
    fail("both operands must list as many batch axes, and as many contracted ones");
  const mlir::Type sum = builder.type(prepareFactors(builder, lhs.value, rhs.value, result));
  const Shape rows = otherAxes(joined({lhs.batchAxes, lhs.contractedAxes}), hub::rankOf(lhs.value));
  const Shape columns = otherAxes(joined({rhs.batchAxes, rhs.contractedAxes}), hub::rankOf(rhs.value));
  const auto arrange = [&](const DotOperand& operand, ShapeRef first, ShapeRef second, bool keepsFirst) {
    const Value moved = permute(builder, operand.value, joined({operand.batchAxes, first, second}));
    if ((keepsFirst || first.size() == 1) && second.size() == 1) return moved;
    const Sizes sizes = dimensionsOf(builder, operand.value);
    Sizes shape = pick(sizes, joined({operand.batchAxes, keepsFirst ? first : ShapeRef()}));
    if (!keepsFirst) shape.push_back(product(pick(sizes, first)));
    shape.push_back(product(pick(sizes, second)));
    return reshapeTo(builder, moved, shape);
  };
  // One matrix multiplies all rows, however many axes they lie along.
  const bool keepsRows = lhs.batchAxes.empty() && !rows.empty();
  const Value left = arrange(lhs, rows, lhs.contractedAxes, keepsRows);
  const bool isLayer = keepsRows && hub::isConstant(rhs.value) && columns == Shape{0};
  Value product = isLayer ? builder.dense(left, arrange(rhs, columns, rhs.contractedAxes, false), {}, sum)
                          : builder.matmul(left, arrange(rhs, rhs.contractedAxes, columns, false), sum);
  if ((!keepsRows && rows.size() != 1) || columns.size() != 1) {
    Sizes shape = pick(dimensionsOf(builder, lhs.value), joined({lhs.batchAxes, rows}));
    shape.append(pick(dimensionsOf(builder, rhs.value), columns));
    product = reshapeTo(builder, product, shape);
  }
  return builder.cast(product, result);
}

//===--- Gather ---===//

Value clampedSlice(hub::Builder& builder, Value input, ValueRange starts, llvm::ArrayRef<Size> sizes) {
  const int64_t rank = hub::rankOf(input);
  if (std::ssize(sizes) != rank || starts.size() != sizes.size())
    fail("it needs {} starts and sizes, but has {} and {}", rank, starts.size(), sizes.size());
  const Sizes lengths = dimensionsOf(builder, input);
  Values positions;
  Shape moving;
  for (auto [axis, start, length, size] : llvm::enumerate(starts, lengths, sizes)) {
    if (hub::rankOf(start) != 0) fail("a start must be a scalar, but has the shape {}", toString(hub::shapeOf(start)));
    const Tensor known = evaluateKnown(start);
    const bool isWhole = size.known() && size.number() == length.number();
    const bool isFirst = isWhole || (known && known.integerAt(0) == 0);
    positions.push_back(isFirst ? builder.integer(0, DType::I64) : clampStarts(builder, start, length, size));
    if (!isWhole) moving.push_back(static_cast<int64_t>(axis));
  }
  if (moving.empty()) return input;
  // One step of a sequence.
  if (const int64_t axis = moving[0]; moving.size() == 1 && sizes[axis].number() == 1)
    return insertAxes(builder, gather(builder, input, positions[axis], axis), axis);
  const auto begin = llvm::map_to_vector(positions, [&](Value position) { return entriesOf(builder, position)[0]; });
  return dynamicSlice(builder, input, begin, sizes);
}

Value gatherGeneral(hub::Builder& builder, Value operand, Value starts, WindowIndexing indexing,
                    llvm::ArrayRef<Size> window) {
  const int64_t rank = hub::rankOf(operand);
  if (rank == 0 || std::ssize(window) != rank)
    fail("a window of {} axes does not fit a rank of {}", window.size(), rank);
  Values entries = entriesOfStarts(builder, starts, indexing, rank);
  const ShapeRef addressed = indexing.startAxes;
  const int64_t batchRank = hub::rankOf(entries[0]);
  const Shape natural = llvm::to_vector<6>(llvm::seq(rank));
  if (batchRank == 0) {
    Values corner(rank, builder.integer(0, DType::I64));
    for (auto [axis, entry] : llvm::zip(addressed, entries)) corner[axis] = entry;
    return toPlaces(builder, clampedSlice(builder, operand, corner, window), placesOf(indexing, 0, natural));
  }
  const Sizes lengths = dimensionsOf(builder, operand);
  Sizes ends(window);
  for (auto [axis, entry] : llvm::zip(addressed, entries)) {
    entry = clampStarts(builder, entry, lengths[axis], window[axis]);
    ends[axis] = kPastEnd;
  }
  operand = sliceBetween(builder, operand, Sizes(rank, 0), ends);
  if (addressed.size() > 1) {
    const Shape order = joined({addressed, otherAxes(addressed, rank)});
    const Value coordinates = coordinatesOf(builder, entries, pick(window, addressed));
    return toPlaces(builder, gatherNd(builder, permute(builder, operand, order), coordinates),
                    placesOf(indexing, batchRank, order));
  }
  // The batch axes come just before the addressed one, which is left out if it is collapsed.
  const int64_t axis = addressed[0];
  Shape places = placesOf(indexing, batchRank, natural);
  std::rotate(places.begin(), places.begin() + batchRank, places.begin() + batchRank + axis);
  Value positions = entries[0];
  if (places[batchRank + axis] == kFree)
    places.erase(places.begin() + batchRank + axis);
  else
    positions = builder.map(
        Fn::Add, {insertAxes(builder, positions, batchRank), iota(builder, window[axis], hub::dtypeOf(positions))});
  return toPlaces(builder, gather(builder, operand, positions, axis), places);
}

//===--- Scatter ---===//

Scattering::Scattering(Builder& builder, Value operand, Value starts, Value updates, WindowIndexing indexing)
    : builder_(builder) {
  const int64_t rank = hub::rankOf(operand);
  if (rank == 0) fail("the operand must have an axis, but is a scalar");
  Values entries = entriesOfStarts(builder_, starts, indexing, rank);
  const Sizes lengths = dimensionsOf(builder_, operand);
  const Sizes given = dimensionsOf(builder_, updates);
  otherAxes(indexing.windowAxes, std::ssize(given));
  Sizes window(rank, 1);
  for (auto [axis, source] : llvm::zip(otherAxes(indexing.collapsedAxes, rank), indexing.windowAxes))
    window[axis] = given[source];

  // An axis that the window does not cover is addressed too.
  order_ = indexing.startAxes;
  for (const int64_t axis : otherAxes(indexing.startAxes, rank))
    if (window[axis].number() != lengths[axis].number()) {
      order_.push_back(axis);
      entries.push_back(broadcastLike(builder_, builder_.integer(0, DType::I64), entries[0]));
    }
  coordinates_ = coordinatesOf(builder_, entries, pick(window, order_));
  const Sizes limits = pick(lengths, order_);
  order_.append(otherAxes(order_, rank));
  places_ = placesOf(indexing, hub::rankOf(entries[0]), order_);
  llvm::erase(places_, kFree);
  updatesShape_ = dimensionsOf(builder_, entries[0]);
  updatesShape_.append(pick(window, order_));
  if (places_.size() != given.size()) fail("the updates must have rank {}, but have {}", places_.size(), given.size());

  // What falls outside goes to one more row, which is then dropped.
  const Value inside =
      builder_.map(Fn::And, {builder_.map(Fn::GreaterEqual, {coordinates_, builder_.integer(0, DType::I64)}),
                             builder_.map(Fn::Less, {coordinates_, toVector(builder_, limits)})});
  const Tensor known = evaluateKnown(inside);
  hasSpareRow_ = !known || llvm::is_contained(known.values<bool>(), false);
  if (!hasSpareRow_) return;
  Sizes spare(limits.size(), 0);
  spare[0] = limits[0];
  coordinates_ = builder_.map(Fn::Select, {builder_.reduce(Reduce::Min, inside, hub::rankOf(inside) - 1, true),
                                           coordinates_, toVector(builder_, spare)});
}

Value Scattering::arrangeOperand(Value operand) {
  Sizes amounts(2 * order_.size(), 0);
  amounts[1] = hasSpareRow_ ? 1 : 0;
  return padBy(builder_, permute(builder_, operand, order_), amounts);
}

Value Scattering::arrangeUpdates(Value updates) {
  return reshapeTo(builder_, permute(builder_, updates, places_), updatesShape_);
}

Value Scattering::restore(Value written) {
  return permute(builder_, hasSpareRow_ ? builder_.sliceAxis(written, 0, 0, -1) : written, inverseOf(order_));
}

Value Scattering::apply(Value operand, Value updates, std::optional<Reduce> kind) {
  if (llvm::is_contained(hub::shapeOf(operand), 0)) return operand;
  return restore(scatter(builder_, arrangeOperand(operand), coordinates_, arrangeUpdates(updates), kind));
}

Values Scattering::apply(ValueRange operands, ValueRange updates, bool unique, Combination combination) {
  const auto each = [](ValueRange values, auto function) { return Values(llvm::map_range(values, function)); };
  const auto write = [&](ValueRange into, Value at, ValueRange news) {
    Values results = combination(each(into, [&](Value value) { return gatherNd(builder_, value, at); }), news);
    for (auto [result, value] : llvm::zip(results, into)) result = scatter(builder_, value, at, result, std::nullopt);
    return results;
  };
  Values written = each(operands, [&](Value value) { return arrangeOperand(value); });
  const Values news = each(updates, [&](Value value) { return arrangeUpdates(value); });
  if (unique) {
    written = write(written, coordinates_, news);
  } else {
    const int64_t outer = hub::rankOf(coordinates_) - 1;
    const Size count = product(llvm::ArrayRef(updatesShape_).take_front(outer));
    const auto rowOf = [&](Value value, Value index) {
      Sizes shape = dimensionsOf(builder_, value);
      shape.erase(shape.begin() + 1, shape.begin() + outer);
      shape[0] = count;
      return gather(builder_, reshapeTo(builder_, value, shape), index);
    };
    written = loopOver(builder_, count, written, [&](Value index, ValueRange now) {
      return write(now, rowOf(coordinates_, index), each(news, [&](Value value) { return rowOf(value, index); }));
    });
  }
  return each(written, [&](Value value) { return restore(value); });
}

//===--- Loops ---===//

Values loopWhile(Builder& builder, ValueRange initial, llvm::function_ref<Value(ValueRange)> condition,
                 Builder::Definition body) {
  mlir::Region test;
  mlir::Region step;
  builder.fillRegion(test, initial.getTypes(), [&](ValueRange now) { return Values{condition(now)}; });
  builder.fillRegion(step, initial.getTypes(), body);
  auto loop = hub::WhileOp::create(builder.ir, builder.location, initial.getTypes(), initial);
  loop.getCondition().takeBody(test);
  loop.getBody().takeBody(step);
  hub::inferResultShapes(loop);
  return loop.getResults();
}

Values loopOver(Builder& builder, const Size& count, ValueRange initial,
                llvm::function_ref<Values(Value, ValueRange)> body) {
  const Value limit = scalarOf(builder, count);
  Values carried(initial);
  carried.push_back(builder.integer(0, DType::I64));
  carried = loopWhile(
      builder, carried, [&](ValueRange now) { return builder.map(Fn::Less, {now.back(), limit}); },
      [&](ValueRange now) {
        Values next = body(now.back(), now.drop_back());
        next.push_back(builder.map(Fn::Add, {now.back(), builder.integer(1, DType::I64)}));
        return next;
      });
  carried.pop_back();
  return carried;
}

} // namespace tensmith::import
