#include "import/tensorflow/Lists.h"

#include "dialects/hub/SearchOps.h"
#include "import/Layout.h"

#include <mlir/IR/TypeUtilities.h>

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using mlir::Value;
using Kind = Form::Kind;

Size sizeIn(hub::Builder& builder, Value scalar) { return entriesOf(builder, builder.reshape(scalar, 1)).front(); }

/// The largest element of a vector of integers; -1 if it has none.
Size largestOf(hub::Builder& builder, Value integers) {
  return larger(sizeIn(builder, builder.reduce(hub::Reduce::Max, integers, {0}, false)), -1);
}

Sizes prepended(const Size& first, llvm::ArrayRef<Size> rest) {
  Sizes sizes{first};
  llvm::append_range(sizes, rest);
  return sizes;
}

Sizes itemShapeOf(hub::Builder& builder, Value rows) {
  if (hub::rankOf(rows) == 0) fail("a list cannot be made of the rows of a scalar");
  return Sizes(llvm::ArrayRef(dimensionsOf(builder, rows)).drop_front());
}

/// The [count, rank] shapes of the rows of a tensor.
Value extentsOf(hub::Builder& builder, Value rows) {
  const Sizes shape = itemShapeOf(builder, rows);
  return broadcastTo(builder, toVector(builder, shape), {dimensionsOf(builder, rows).front(), std::ssize(shape)});
}

/// A bit for each axis of the items on which two tensors of rows are not known to agree.
uint32_t differingAxes(ShapeRef a, ShapeRef b) {
  if (a.size() != b.size()) unsupported("the items of a list have the ranks {} and {}", a.size() - 1, b.size() - 1);
  uint32_t axes = 0;
  for (size_t axis = 1; axis < a.size(); ++axis)
    if (a[axis] == kFree || a[axis] != b[axis]) axes |= 1U << (axis - 1);
  return axes;
}

bool varies(const Form& form, size_t axis) { return (form.varying >> axis & 1) != 0; }

Binding asRagged(hub::Builder& builder, Binding list) {
  if (list.is(Kind::DenseList)) list.values.push_back(extentsOf(builder, list.value()));
  list.form.kind = Kind::RaggedList;
  list.form.uniform = false;
  return list;
}

/// Zeros after the elements of each axis, up to `shape`.
Value padTo(hub::Builder& builder, Value tensor, llvm::ArrayRef<std::optional<Size>> shape) {
  Sizes amounts(2 * hub::rankOf(tensor), 0);
  const Sizes sizes = dimensionsOf(builder, tensor);
  for (auto [axis, wanted] : llvm::enumerate(shape))
    if (wanted) amounts[2 * axis + 1] = *wanted - sizes[axis];
  return padBy(builder, tensor, amounts);
}

/// Gives `list` a form that can hold the rows of a tensor. Returns those as a list of that form.
Binding admit(hub::Builder& builder, Binding& list, Value rows) {
  const Sizes shape = itemShapeOf(builder, rows);
  const ShapeRef given = hub::shapeOf(rows).drop_front();
  if (list.form.itemShape && mlir::failed(mlir::verifyCompatibleShape(*list.form.itemShape, given)))
    fail("the list holds items of the shape {}, but is given one of {}", toString(*list.form.itemShape),
         toString(given));
  if (list.is(Kind::BlankList)) {
    list = listOfZeros(builder, list, hub::dtypeOf(rows), shape);
    return listOfRows(list.form, rows);
  }
  if (hub::dtypeOf(rows) != hub::dtypeOf(list.value()))
    fail("the list holds {}, but is given {}", nameOf(hub::dtypeOf(list.value())), nameOf(hub::dtypeOf(rows)));
  const uint32_t differing = differingAxes(hub::shapeOf(list.value()), hub::shapeOf(rows));
  const Sizes held = itemShapeOf(builder, list.value());
  if (list.is(Kind::DenseList) && differing == 0) return listOfRows(list.form, rows);
  // The reshape fails if the promise of one shape is broken.
  if (list.form.uniform)
    return listOfRows(list.form, reshapeTo(builder, rows, prepended(dimensionsOf(builder, rows).front(), held)));

  list = asRagged(builder, list);
  list.form.varying |= differing;
  Binding added = asRagged(builder, listOfRows(list.form, rows));
  llvm::SmallVector<std::optional<Size>> room(1);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    room.push_back((differing >> axis & 1) != 0 ? std::optional(larger(held[axis], shape[axis])) : std::nullopt);
  for (Binding* part : {&list, &added}) part->values[0] = padTo(builder, part->value(), room);
  return added;
}

/// update_slice clamps its start, but a gather reports an index that is out of range.
Value checkedIndex(hub::Builder& builder, Value index, const Size& length) {
  const DType type = hub::dtypeOf(index);
  const Value limit = foldKnown(builder, builder.cast(builder.reshape(length.vector(builder), {}), type));
  return gather(
      builder,
      builder.make<hub::RangeOp>(builder.type(type), builder.integer(0, type), limit, builder.integer(1, type)), index);
}

/// Cuts the padding from the items of `rows`, down to the shape in the vector `extents`.
Value trimmed(hub::Builder& builder, const Form& form, Value rows, Value extents) {
  const Sizes sizes = entriesOf(builder, extents);
  const int64_t leading = hub::rankOf(rows) - std::ssize(sizes);
  Sizes ends(hub::rankOf(rows), kPastEnd);
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    if (varies(form, axis)) ends[leading + axis] = sizes[axis];
  return sliceBetween(builder, rows, Sizes(ends.size(), 0), ends);
}

} // namespace

Binding blankList(hub::Builder& builder, Form form, const Size& length) {
  if (length.known() && length.number() < 0) fail("a list cannot have the length {}", length.number());
  form.kind = Kind::BlankList;
  return {form, {broadcastTo(builder, builder.integer(0), {length, 0})}};
}

Binding listOfZeros(hub::Builder& builder, const Binding& blank, DType type, llvm::ArrayRef<Size> itemShape) {
  const Value zero = builder.constant(Tensor(type, {}));
  return listOfRows(blank.form, broadcastTo(builder, zero, prepended(lengthOf(builder, blank), itemShape)));
}

Binding listOfRows(Form form, Value rows) {
  if (hub::rankOf(rows) == 0) fail("a list cannot be made of the rows of a scalar");
  form.kind = Kind::DenseList;
  return {form, {rows}};
}

Binding listOfParts(hub::Builder& builder, Form form, Value whole, Value lengths) {
  const Sizes rest = itemShapeOf(builder, whole);
  const Size total = dimensionsOf(builder, whole).front(), count = dimensionsOf(builder, lengths).front();
  if (const Tensor known = evaluateKnown(lengths); known && known.count() > 0 && llvm::all_equal(known.toIntegers()))
    return listOfRows(form, reshapeTo(builder, whole, prepended(count, prepended(known.integerAt(0), rest))));

  const Value column = builder.reshape(builder.cast(lengths, DType::I64), {kFree, 1});
  const Value sum = builder.reduce(hub::Reduce::Sum, column, {0}, false);
  hub::CheckOp::create(builder.ir, builder.location, builder.map(Fn::Equal, {sum, total.vector(builder)}),
                       "the lengths of the parts do not add up to that of the tensor");
  const Value starts =
      builder.make<hub::CumulateOp>(builder.type(DType::I64), column, hub::Reduce::Sum, 0, true, false);
  const Value steps = iota(builder, larger(largestOf(builder, lengths), 0), DType::I64);
  const Value positions =
      builder.map(Fn::Minimum, {builder.map(Fn::Add, {starts, steps}), (total - 1).vector(builder)});
  const Value others = broadcastTo(builder, toVector(builder, rest), {count, std::ssize(rest)});
  form.kind = Kind::RaggedList;
  form.uniform = false;
  form.varying = 1;
  return {form, {gather(builder, whole, positions), builder.concat({column, others}, 1)}};
}

Size lengthOf(hub::Builder& builder, const Binding& list) { return dimensionsOf(builder, list.value()).front(); }

Binding resized(hub::Builder& builder, Binding list, const Size& length) {
  const Size room = larger(lengthOf(builder, list), length);
  for (Value& part : list.values) part = sliceAlong(builder, padTo(builder, part, {room}), 0, 0, length);
  return list;
}

Binding withItem(hub::Builder& builder, Binding list, Value index, Value item) {
  if (list.form.grows) list = resized(builder, list, larger(lengthOf(builder, list), sizeIn(builder, index) + 1));
  const Binding added = admit(builder, list, insertAxes(builder, item, 0));
  const Value position = builder.reshape(checkedIndex(builder, index, lengthOf(builder, list)), 1);
  for (auto [part, row] : llvm::zip_equal(list.values, added.values)) {
    const Value zeros = builder.constant(Tensor(hub::dtypeOf(index), hub::rankOf(part) - 1));
    part = builder.make<hub::UpdateSliceOp>(hub::elementTypeOf(part), part, row, builder.concat({position, zeros}, 0));
  }
  return list;
}

Binding withRows(hub::Builder& builder, Binding list, Value indices, Value rows) {
  if (list.form.grows) list = resized(builder, list, larger(lengthOf(builder, list), largestOf(builder, indices) + 1));
  Binding added = admit(builder, list, rows);
  const int64_t length = hub::shapeOf(list.value()).front();
  if (const Tensor known = evaluateKnown(indices); known && known.count() == length &&
                                                   hub::shapeOf(rows).front() == length &&
                                                   llvm::equal(known.toIntegers(), llvm::seq(length)))
    return added;
  for (auto [part, update] : llvm::zip_equal(list.values, added.values))
    part = scatter(builder, part, insertAxes(builder, indices, 1), update, std::nullopt);
  return list;
}

Binding appended(hub::Builder& builder, Binding list, Value item) {
  const Binding added = admit(builder, list, insertAxes(builder, item, 0));
  for (auto [part, row] : llvm::zip_equal(list.values, added.values)) part = builder.concat({part, row}, 0);
  return list;
}

Value itemOf(hub::Builder& builder, const Binding& list, Value index) {
  const Value item = gather(builder, list.value(), index);
  return list.is(Kind::DenseList) ? item : trimmed(builder, list.form, item, gather(builder, list.values[1], index));
}

Value stacked(hub::Builder& builder, Binding list, Value indices) {
  if (indices)
    for (Value& part : list.values) part = gather(builder, part, indices);
  if (list.is(Kind::DenseList)) return list.value();
  // An item that is not set has no extent, and stands for zeros.
  const Value extents = list.values[1], zero = builder.integer(0, DType::I64);
  const Value largest = builder.map(Fn::Maximum, {builder.reduce(hub::Reduce::Max, extents, {0}, false), zero});
  const Value fits =
      builder.map(Fn::Or, {builder.map(Fn::Equal, {extents, largest}), builder.map(Fn::Equal, {extents, zero})});
  hub::CheckOp::create(builder.ir, builder.location, fits, "the items of the list differ in shape");
  return trimmed(builder, list.form, list.value(), largest);
}

std::pair<Value, Value> concatenated(hub::Builder& builder, const Binding& list) {
  const Sizes shape = dimensionsOf(builder, list.value());
  if (shape.size() < 2) fail("the items are scalars, which cannot be joined");
  if (list.is(Kind::DenseList))
    return {reshapeTo(builder, list.value(), prepended(shape[0] * shape[1], llvm::ArrayRef(shape).drop_front(2))),
            broadcastTo(builder, shape[1].vector(builder), {shape[0]})};
  const Value lengths = builder.sliceAxis(list.values[1], 1, 0, 1);
  const Value used = builder.map(Fn::Less, {iota(builder, shape[1], DType::I64), lengths});
  return {gatherNd(builder, list.value(), builder.make<hub::WhereOp>(builder.type(DType::I64), used)),
          reshapeTo(builder, lengths, {shape[0]})};
}

Layout coveringList(const Layout& a, const Layout& b) {
  if (a.form.kind > b.form.kind) return coveringList(b, a);
  const auto first = mlir::cast<mlir::RankedTensorType>(a.types[0]),
             second = mlir::cast<mlir::RankedTensorType>(b.types[0]);
  Layout layout = b;
  if (a.form.itemShape != b.form.itemShape) layout.form.itemShape.reset();
  layout.form.grows |= a.form.grows;
  layout.form.varying |= a.form.varying;
  layout.form.uniform &= a.form.uniform || a.is(Kind::BlankList);

  Shape shape(second.getShape());
  if (first.getDimSize(0) != shape[0]) shape[0] = kFree;
  if (a.is(Kind::BlankList)) {
    if (const uint32_t free = differingAxes(shape, shape); free != 0 && !b.is(Kind::BlankList)) {
      layout.form.kind = Kind::RaggedList;
      layout.form.uniform = false;
      layout.form.varying |= free;
    }
  } else {
    if (first.getElementType() != second.getElementType())
      fail("a list holds {} on one path and {} on another", nameOf(hub::dtypeOf(first)), nameOf(hub::dtypeOf(second)));
    const uint32_t differing = differingAxes(first.getShape(), shape);
    for (size_t axis = 1; axis < shape.size(); ++axis)
      if ((differing >> (axis - 1) & 1) != 0) shape[axis] = kFree;
  }
  layout.types = {second.clone(shape)};
  if (layout.is(Kind::RaggedList))
    layout.types.push_back(
        second.clone({shape[0], std::ssize(shape) - 1}, mlir::IntegerType::get(second.getContext(), 64)));
  return layout;
}

Binding conformList(hub::Builder& builder, Binding list, const Layout& layout, llvm::ArrayRef<Size> itemShape) {
  if (list.is(Kind::BlankList) && !layout.is(Kind::BlankList)) {
    const auto type = mlir::cast<mlir::RankedTensorType>(layout.types[0]);
    Sizes shape;
    for (auto [axis, size] : llvm::enumerate(type.getShape().drop_front()))
      shape.push_back(size != kFree ? size : (itemShape.empty() ? 0 : itemShape[axis]));
    list = listOfZeros(builder, list, hub::dtypeOf(type), shape);
  }
  if (layout.is(Kind::RaggedList)) list = asRagged(builder, list);
  list.form = layout.form;
  return list;
}

} // namespace tensmith::import::flow
