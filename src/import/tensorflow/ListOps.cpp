// The ops of TensorLists, and those of TensorFlow 1's TensorArrays. Such an array is a list that its flow carries from
// op to op, and its handle means nothing.
#include "import/tensorflow/Importer.h"
#include "import/tensorflow/Lists.h"

#include "dialects/tf/Dialect.h"

namespace tensmith::import::flow {
namespace {

using mlir::Value;
using Kind = Form::Kind;

Binding listAt(Site site, size_t index) {
  if (!site.operands[index].form.isList())
    unsupported("its input {} does not come from an op that makes a list", index);
  return site.operands[index];
}

Binding flowOf(Site site) { return listAt(site, site.operands.size() - 1); }

Size sizeAt(Node& node, size_t index) { return entriesOf(node, node.reshape(node.scalarInput(index), 1)).front(); }

Bindings tensors(mlir::ValueRange values) {
  return llvm::map_to_vector<2>(values, [](Value value) { return Binding::of(value); });
}

DType itemTypeOf(Node& node, llvm::StringRef option) {
  const auto type = mlir::dyn_cast_if_present<mlir::TypeAttr>(node.option(option));
  if (!type) fail("it needs a type for the option '{}'", option);
  if (tf::typeName(type.getValue()) == "variant" || tf::typeName(type.getValue()) == "resource")
    unsupported("its items are not tensors of values");
  return tf::dtypeOf(type.getValue());
}

/// The entries of an `element_shape` input, in which -1 leaves a size open. A scalar leaves the rank open.
std::optional<Sizes> statedShape(Node& node, size_t index) {
  const Value shape = node.input(index);
  if (!hub::hasStaticShape(shape) || hub::rankOf(shape) != 1) return std::nullopt;
  return entriesOf(node, shape);
}

std::optional<Sizes> statedShape(Node& node, llvm::StringRef option) {
  const std::optional<Shape> shape = node.shapeOption(option);
  if (!shape) return std::nullopt;
  return llvm::map_to_vector<6>(*shape, [](int64_t size) { return Size(size == kFree ? -1 : size); });
}

Form formFor(const std::optional<Sizes>& stated) {
  Form form;
  if (!stated) return form;
  form.itemShape =
      llvm::map_to_vector<6>(*stated, [](const Size& size) { return size.number() < 0 ? kFree : size.number(); });
  form.uniform = isStatic(*form.itemShape);
  return form;
}

/// A new list. It is laid out at once if the shape of its items is known.
Binding reserve(Node& node, const Form& form, const Size& length, DType type) {
  Binding blank = blankList(node, form, length);
  if (!form.itemShape || !isStatic(*form.itemShape)) return blank;
  return listOfZeros(node, blank, type, Sizes(form.itemShape->begin(), form.itemShape->end()));
}

/// A list that is about to be read. If no item is set, they are zeros of the shape that it and the reader state.
Binding readable(Node& node, const Binding& list, DType type, std::optional<Sizes> stated) {
  if (!list.is(Kind::BlankList)) return list;
  const std::optional<Shape>& own = list.form.itemShape;
  if (own && (!stated || stated->size() != own->size())) stated = Sizes(own->size(), -1);
  for (auto [axis, size] : llvm::enumerate(own.value_or(Shape())))
    if (size != kFree) (*stated)[axis] = size;
  if (!stated || llvm::any_of(*stated, [](const Size& size) { return size.known() && size.number() < 0; }))
    unsupported("it reads a list of which no item is set, and the shape of the items is not known");
  return listOfZeros(node, list, type, *stated);
}

/// For an op whose input `shape` states the shape of the items, and whose result `result` holds some.
Binding readable(Site site, size_t shape, size_t result = 0) {
  return readable(site.node, listAt(site, 0), site.node.resultType(result), statedShape(site.node, shape));
}

Value lengthAsScalar(Node& node, const Binding& list) {
  return foldKnown(node, node.reshape(node.cast(lengthOf(node, list).vector(node), DType::I32), {}));
}

Bindings concatenate(Node& node, const Binding& list, std::optional<Sizes> stated) {
  // Items that are not set add no rows.
  if (stated && !stated->empty() && stated->front().number() < 0) stated->front() = 0;
  const auto [joined, lengths] = concatenated(node, readable(node, list, node.resultType(), stated));
  return tensors({joined, lengths});
}

//===--- TensorList ---===//

Bindings importEmptyList(Site site) {
  return {reserve(site.node, formFor(statedShape(site.node, 0)), 0, itemTypeOf(site.node, "element_dtype"))};
}

Bindings importReserve(Site site) {
  Node& node = site.node;
  return {reserve(node, formFor(statedShape(node, 0)), sizeAt(node, 1), itemTypeOf(node, "element_dtype"))};
}

Bindings importFromTensor(Site site) { return {listOfRows(formFor(statedShape(site.node, 1)), site.node.input())}; }

Bindings importListSplit(Site site) {
  return {listOfParts(site.node, {}, site.node.input(), site.node.inputOfRank(2, 1))};
}

Value itemAt(Site site, size_t index) {
  if (site.operands[index].form.isList()) unsupported("its items are not tensors of values");
  return site.node.input(index);
}

Bindings importSetItem(Site site) {
  Binding list = listAt(site, 0);
  list.form.grows = site.node.boolOption("resize_if_index_out_of_bounds");
  list = withItem(site.node, list, site.node.scalarInput(1), itemAt(site, 2));
  list.form.grows = false;
  return {list};
}

Bindings scatterInto(Node& node, Binding list, Value indices, Value rows) {
  list.form.grows = true;
  list = withRows(node, list, indices, rows);
  list.form.grows = false;
  return {list};
}

Bindings importListScatter(Site site) {
  Node& node = site.node;
  // A length of -1 is as good as none: the list grows to hold the indices.
  const Size length = node.inputCount() < 4 ? 0 : sizeAt(node, 3);
  const Binding blank = blankList(node, formFor(statedShape(node, 2)), length.number() == -1 ? 0 : length);
  return scatterInto(node, blank, node.inputOfRank(1, 1), node.input());
}

Bindings importPopBack(Site site) {
  Node& node = site.node;
  const Binding list = readable(site, 1, 1);
  const Size last = lengthOf(node, list) - 1;
  return {resized(node, list, last), Binding::of(itemOf(node, list, node.reshape(last.vector(node), {})))};
}

Bindings importElementShape(Site site) {
  Node& node = site.node;
  std::optional<Shape> shape = listAt(site, 0).form.itemShape;
  if (!shape) return tensors(node.integer(-1, node.resultType()));
  llvm::replace(*shape, kFree, int64_t{-1});
  return tensors(node.constant(Tensor::ofIntegers(node.resultType(), std::ssize(*shape), *shape)));
}

//===--- What gradients need ---===//

Bindings importZerosLikeList(Site site) {
  Binding list = listAt(site, 0);
  const Value zero = site.node.constant(Tensor(hub::dtypeOf(list.value()), {}));
  list.values[0] = broadcastTo(site.node, zero, dimensionsOf(site.node, list.value()));
  return {list};
}

/// An item that is not set adds nothing.
Bindings importSumOfLists(Site site) {
  Binding sum = listAt(site, 0);
  for (size_t index = 1; index < site.operands.size(); ++index) {
    const Binding term = listAt(site, index);
    if (sum.is(Kind::RaggedList) || term.is(Kind::RaggedList)) unsupported("the items of its lists differ in shape");
    if (sum.is(Kind::BlankList))
      sum = term;
    else if (!term.is(Kind::BlankList))
      sum.values[0] = site.node.map(hub::Fn::Add, {sum.value(), term.value()});
  }
  return {sum};
}

/// An optional is a list of one item. A branch gives one for each value that its gradient needs.
Bindings importOptional(Site site) {
  if (site.operands.size() != 1) unsupported("it holds {} tensors, not one", site.operands.size());
  return {listOfRows({}, insertAxes(site.node, itemAt(site, 0), 0))};
}

Bindings importOptionalValue(Site site) {
  Node& node = site.node;
  if (node.resultCount() != 1 || listAt(site, 0).is(Kind::BlankList)) unsupported("its input does not hold one tensor");
  return tensors(itemOf(node, listAt(site, 0), node.integer(0)));
}

//===--- TensorArray ---===//

Bindings importArray(Site site) {
  Node& node = site.node;
  Form form = formFor(statedShape(node, "element_shape"));
  form.uniform |= node.boolOption("identical_element_shapes");
  form.grows = node.boolOption("dynamic_size");
  const Value handle = node.importer().handle(node, node.importer().nameOf(node.source()));
  return {Binding::of(handle), reserve(node, form, sizeAt(node, 0), itemTypeOf(node, "dtype"))};
}

Bindings importArrayRead(Site site) {
  Node& node = site.node;
  return tensors(itemOf(node, readable(node, flowOf(site), node.resultType(), {}), node.scalarInput(1)));
}

Bindings importArrayGather(Site site) {
  Node& node = site.node;
  const Binding list = readable(node, flowOf(site), node.resultType(), statedShape(node, "element_shape"));
  const Tensor known = evaluateKnown(node.inputOfRank(1, 1));
  const int64_t length = hub::shapeOf(list.value()).front();
  const bool all = known && known.count() == length && llvm::equal(known.toIntegers(), llvm::seq(length));
  return tensors(stacked(node, list, all ? Value() : node.input(1)));
}

Bindings importArrayConcat(Site site) {
  std::optional<Sizes> stated = statedShape(site.node, "element_shape_except0");
  if (stated) stated->insert(stated->begin(), -1);
  return concatenate(site.node, flowOf(site), stated);
}

constexpr SiteRow kRows[] = {
    {"EmptyTensorList", importEmptyList},
    {"TensorListReserve", importReserve},
    {"TensorListFromTensor", importFromTensor},
    {"TensorListSplit", importListSplit},
    {"TensorListScatter", importListScatter},
    {"TensorListScatterV2", importListScatter},
    {"TensorListScatterIntoExistingList",
     [](Site s) { return scatterInto(s.node, listAt(s, 0), s.node.inputOfRank(2, 1), itemAt(s, 1)); }},
    {"TensorListSetItem", importSetItem},
    {"TensorListPushBack", [](Site s) -> Bindings { return {appended(s.node, listAt(s, 0), itemAt(s, 1))}; }},
    {"TensorListPopBack", importPopBack},
    {"TensorListResize", [](Site s) -> Bindings { return {resized(s.node, listAt(s, 0), sizeAt(s.node, 1))}; }},
    {"TensorListLength", [](Site s) { return tensors(lengthAsScalar(s.node, listAt(s, 0))); }},
    {"TensorListElementShape", importElementShape},
    {"TensorListGetItem", [](Site s) { return tensors(itemOf(s.node, readable(s, 2), s.node.scalarInput(1))); }},
    {"TensorListGather", [](Site s) { return tensors(stacked(s.node, readable(s, 2), s.node.inputOfRank(1, 1))); }},
    {"TensorListStack", [](Site s) { return tensors(stacked(s.node, readable(s, 1))); }},
    {"TensorListConcat",
     [](Site s) { return concatenate(s.node, listAt(s, 0), statedShape(s.node, "element_shape")); }},
    {"TensorListConcatV2", [](Site s) { return concatenate(s.node, listAt(s, 0), statedShape(s.node, 1)); }},

    {"OptionalFromValue", importOptional},
    {"OptionalNone", [](Site s) -> Bindings { return {blankList(s.node, {}, 1)}; }},
    {"OptionalGetValue", importOptionalValue},

    {"TensorArrayV3", importArray},
    {"TensorArrayWriteV3",
     [](Site s) -> Bindings { return {withItem(s.node, flowOf(s), s.node.scalarInput(1), itemAt(s, 2))}; }},
    {"TensorArrayScatterV3",
     [](Site s) -> Bindings { return {withRows(s.node, flowOf(s), s.node.inputOfRank(1, 1), itemAt(s, 2))}; }},
    {"TensorArraySplitV3",
     [](Site s) -> Bindings { return {listOfParts(s.node, flowOf(s).form, itemAt(s, 1), s.node.inputOfRank(2, 1))}; }},
    {"TensorArrayReadV3", importArrayRead},
    {"TensorArrayGatherV3", importArrayGather},
    {"TensorArrayConcatV3", importArrayConcat},
    {"TensorArraySizeV3", [](Site s) { return tensors(lengthAsScalar(s.node, flowOf(s))); }},
    {"TensorArrayCloseV3", [](Site) { return Bindings(); }},
};

} // namespace

llvm::ArrayRef<SiteRow> listOps() { return kRows; }

std::optional<Bindings> importOnLists(Site site) {
  const llvm::StringRef kind = site.node.kind();
  if (site.operands.empty() || !site.operands.front().form.isList()) return std::nullopt;
  if (kind == "StopGradient") return Bindings(site.operands);
  if (tf::typeName(site.node.source()->getOperand(0).getType()) != "variant") return std::nullopt;
  if (kind == "ZerosLike") return importZerosLikeList(site);
  return kind == "AddN" ? std::optional(importSumOfLists(site)) : std::nullopt;
}

} // namespace tensmith::import::flow
