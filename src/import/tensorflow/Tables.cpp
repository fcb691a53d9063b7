// Lookup tables. A table is two variables: its keys in ascending order, and their values as one vector.
#include "dialects/hub/SearchOps.h"
#include "import/tensorflow/Importer.h"
#include "import/tensorflow/Ragged.h"

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using llvm::StringRef;
using mlir::Value;

class Table {
public:
  Table(Node& node, std::string name) : node_(node), name_(std::move(name)) {}
  /// The one in the first input. The first versions of the ops pass a name in place of a handle.
  explicit Table(Node& node)
      : Table(node, hub::dtypeOf(node.input()) == DType::String ? knownText(node, 0)
                                                                : node.importer().resourceOf(node.input())) {}

  static std::string knownText(Node& node, size_t input) {
    const Tensor text = node.knownInput(input);
    if (text.count() != 1) fail("input {} must be one string, but is {}", input, text.describe());
    return text.values<std::string>()[0];
  }

  Value keys() const { return vector("keys", types().key); }
  Size size() const { return lengthOf(node_, keys()); }
  /// A row for each key.
  Value values() const { return rows(vector("values", types().value.getElementType()), size()); }
  const TableTypes& types() const { return node_.importer().resources().tableTypes(name_); }

  /// `count` rows of the table's values.
  Value rows(Value values, const Size& count) const {
    Sizes shape{count};
    llvm::append_range(shape, types().value.getShape());
    return reshapeTo(node_, values, shape);
  }

  /// The position of each key, or the size of the table if it is absent.
  Expression find(Value queries) const {
    return {node_, node_.make<hub::FindOp>(node_.type(DType::I32), keys(), queries)};
  }

  /// The keys must ascend.
  void store(Value keys, Value values) const {
    assign("keys", keys);
    assign("values", flattened(node_, values));
  }
  /// Of equal keys the last counts. If `strict`, their values must agree.
  void sortAndStore(Value keys, Value values, bool strict) const {
    const mlir::NamedAttribute option("strict", node_.ir.getBoolAttr(strict));
    const Values entries = hub::callRoutine(node_, "SortEntries", {keys, rows(values, lengthOf(node_, keys))}, option);
    store(entries[0], entries[1]);
  }

  Value vector(StringRef part, mlir::Type element) const {
    return node_.importer().read(node_, format("{}/{}", name_, part), mlir::RankedTensorType::get(kFree, element));
  }
  void assign(StringRef part, Value value) const {
    node_.importer().assign(node_, format("{}/{}", name_, part), value);
  }

private:
  Node& node_;
  std::string name_;
};

mlir::Type typeOption(Node& node, StringRef name) {
  const auto type = mlir::dyn_cast_if_present<mlir::TypeAttr>(node.option(name));
  if (!type) fail("its {} must be a type", name);
  return hubTypeOf(mlir::UnrankedTensorType::get(type.getValue())).getElementType();
}

/// The inputs of a dense table are the keys that mark its unused buckets.
void importTable(Node& node) {
  Importer& importer = node.importer();
  const std::string name =
      node.kind().starts_with("Anonymous") ? importer.nameOf(node.source()) : sharedNameOf(node.source());
  const Value handle = importer.handle(node, name);
  const Shape shape = node.shapeOption("value_shape").value_or(Shape());
  if (!isStatic(shape)) fail("its values cannot have the shape {}", toString(shape));
  TableTypes types{typeOption(node, "key_dtype"), mlir::RankedTensorType::get(shape, typeOption(node, "value_dtype"))};
  for (size_t index = 0; index < node.inputCount(); ++index) {
    types.reserved.push_back(node.knownInput(index));
    if (types.reserved.back().rank() > 0) unsupported("its keys are not scalars");
  }
  importer.resources().declareTable(name, types);
  node.setResult(node.resultType() == DType::String ? textConstant(node, name) : handle);
}

void importInitialize(Node& node) {
  Table(node).sortAndStore(flattened(node, node.input(1)), node.input(2), /*strict=*/true);
}

void importInitializeFromFile(Node& node) {
  const Table table(node);
  const Value content = textConstant(node, node.importer().readFile(Table::knownText(node, 1)));
  const Values entries = callWithOptions(node, "ReadVocabulary", {content, node.scalarInput(1)},
                                         {table.types().key, table.types().value.getElementType()});
  table.sortAndStore(entries[0], entries[1], /*strict=*/true);
}

void importImport(Node& node) {
  const Table table(node);
  Value keys = flattened(node, node.input(1));
  Value values = table.rows(node.input(2), lengthOf(node, keys));
  for (const Tensor& reserved : table.types().reserved) {
    const Value used = positionsOf(node, node.map(Fn::NotEqual, {keys, node.constant(reserved)}));
    keys = gather(node, keys, used);
    values = gather(node, values, used);
  }
  table.sortAndStore(keys, values, /*strict=*/false);
}

void importInsert(Node& node) {
  const Table table(node);
  const Value keys = flattened(node, node.input(1));
  const Value values = node.concat({table.values(), table.rows(node.input(2), lengthOf(node, keys))}, 0);
  table.sortAndStore(node.concat({table.keys(), keys}, 0), values, /*strict=*/false);
}

/// Keys that are absent mark one more entry, which is dropped.
void importRemove(Node& node) {
  const Table table(node);
  const Size size = table.size();
  const Value found = table.find(flattened(node, node.input(1)));
  const Value stays =
      scatter(node, broadcastTo(node, node.integer(1, DType::Bool), size + 1), insertAxes(node, found, 1),
              broadcastLike(node, node.integer(0, DType::Bool), found), std::nullopt);
  const Value kept = positionsOf(node, sliceAlong(node, stays, 0, 0, size));
  table.store(gather(node, table.keys(), kept), gather(node, table.values(), kept));
}

/// The default is one value, or one for each key.
void importFind(Node& node) {
  const Table table(node);
  const Expression found = table.find(node.input(1));
  const int64_t valueRank = table.types().value.getRank();
  const Value fallback = node.input(2);
  const bool isShared = hub::rankOf(fallback) <= valueRank;
  const Value missing = isShared ? fallback : node.constant(Tensor(hub::dtypeOf(fallback), {}));
  const Value last = table.rows(node.broadcast(missing, table.types().value.getShape()), 1);
  const Value values = gather(node, node.concat({table.values(), last}, 0), found);
  if (isShared) return node.setResult(values);
  const Value hits = insertAxes(node, found < table.size(), hub::rankOf(found), valueRank);
  node.setResult(node.map(Fn::Select, {hits, values, fallback}));
}

void importSize(Node& node) { node.setResult(node.reshape(Table(node).size().vector(node), {})); }

void importExport(Node& node) {
  const Table table(node);
  node.setResults({table.keys(), table.values()});
}

constexpr OpRow kRows[] = {
    {"AnonymousHashTable", importTable},
    {"AnonymousMutableDenseHashTable", importTable},
    {"AnonymousMutableHashTable", importTable},
    {"AnonymousMutableHashTableOfTensors", importTable},
    {"HashTable", importTable},
    {"HashTableV2", importTable},
    {"InitializeTable", importInitialize},
    {"InitializeTableFromTextFile", importInitializeFromFile},
    {"InitializeTableFromTextFileV2", importInitializeFromFile},
    {"InitializeTableV2", importInitialize},
    {"LookupTableExport", importExport},
    {"LookupTableExportV2", importExport},
    {"LookupTableFind", importFind},
    {"LookupTableFindV2", importFind},
    {"LookupTableImport", importImport},
    {"LookupTableImportV2", importImport},
    {"LookupTableInsert", importInsert},
    {"LookupTableInsertV2", importInsert},
    {"LookupTableRemoveV2", importRemove},
    {"LookupTableSize", importSize},
    {"LookupTableSizeV2", importSize},
    {"MutableDenseHashTableV2", importTable},
    {"MutableHashTable", importTable},
    {"MutableHashTableOfTensors", importTable},
    {"MutableHashTableOfTensorsV2", importTable},
    {"MutableHashTableV2", importTable},
};

} // namespace

Family tableOps() { return kRows; }

} // namespace tensmith::import::flow
