// Ops that search, sort, look up, sample or transform.
#include "dialects/hub/SearchOps.h"
#include "import/Routines.h"
#include "import/Sizes.h"
#include "import/tflite/Table.h"

namespace tensmith::import::lite {
namespace {

using hub::Fn;
using mlir::Value;

void importWhere(Node& node) { node.setResult(node.make<hub::WhereOp>(node.element(), node.stored(node.input()))); }

void importUnique(Node& node) {
  const Value input = node.stored(node.input());
  node.setResults(node.makeAll<hub::UniqueOp>({hub::elementTypeOf(input), node.element(1)}, input)->getResults());
}

void importTopK(Node& node) {
  const Value input = node.stored(node.input(0));
  const Value k = node.sizeInput(1);
  node.setResults(node.makeAll<hub::TopKOp>({hub::elementTypeOf(input), node.element(1)}, input, k)->getResults());
}

void importRfft(Node& node) {
  node.setResult(node.make<hub::RfftOp>(node.type(DType::C64), node.input(0), node.sizeInput(1)));
}

//===--- The audio front end, which consists of custom ops ---===//

void importSpectrogram(Node& node) { importAsRoutine(node, "AudioSpectrogram", node.input()); }
void importMfcc(Node& node) { importAsRoutine(node, "Mfcc", {node.input(0), node.reshape(node.input(1), {})}); }

//===--- Tables ---===//

/// The rows of `values` that belong to `positions`, which hub.find gave; `fallback` is the one row for a miss.
Value rowsOrFallback(Node& node, Value values, Value fallback, Value positions) {
  return node.make<hub::GatherOp>(hub::elementTypeOf(values), node.concat({values, fallback}, 0), positions, 0);
}

Value find(Node& node, Value keys, Value queries) {
  return node.make<hub::FindOp>(node.type(DType::I32), keys, queries);
}

/// The inputs are the queries, the ascending keys and the values. The second result tells which queries hit.
void importSortedLookup(Node& node) {
  const Value keys = node.inputOfRank(1, 1);
  const Value values = node.stored(node.input(2));
  Sizes row = dimensionsOf(node, values);
  if (row.empty()) fail("its values must have a row for each key, but are a scalar");
  const Size count = dimensionsOf(node, keys)[0];
  if (count.known() && row[0].known() && count.number() != row[0].number())
    fail("it has {} keys, but {} values", count.number(), row[0].number());
  row[0] = 1;
  const Value positions = find(node, keys, node.inputOfRank(0, 1));
  const Value hits = node.map(Fn::Less, {positions, node.cast(count.vector(node), DType::I32)});
  const Value zeros = broadcastTo(node, node.zero(hub::elementTypeOf(values)), row);
  node.setResults({rowsOrFallback(node, values, zeros, positions), node.cast(hits, DType::U8)});
}

/// A hash table is three variables: its keys in ascending order, their values, and how many of the keys differ.
class Table {
public:
  explicit Table(Node& node) : node_(node), name_(node.resourceInput(0)) {}

  /// A vector of the same element type as `like`.
  Value read(llvm::StringRef column, Value like) const {
    return node_.readVariable(variable(column), mlir::RankedTensorType::get(kFree, hub::elementTypeOf(like)));
  }
  Value size() const {
    return node_.readVariable(variable("size"), mlir::RankedTensorType::get(1, node_.type(DType::I64)));
  }
  void assign(llvm::StringRef column, Value value) const { node_.assignVariable(variable(column), value); }

private:
  std::string variable(llvm::StringRef column) const { return format("{}/{}", name_, column); }

  Node& node_;
  std::string name_;
};

void importTable(Node& node) { node.setResult(node.handle(format("hash table {}", node.intOption("table_id")))); }

/// Only a table that is empty takes the entries. Of equal keys, the first counts.
void importTableEntries(Node& node) {
  const Table table(node);
  if (hub::hasStaticShape(node.input(1)) && hub::hasStaticShape(node.input(2)) &&
      hub::shapeOf(node.input(1)) != hub::shapeOf(node.input(2)))
    fail("its keys have the shape {}, but its values {}", toString(hub::shapeOf(node.input(1))),
         toString(hub::shapeOf(node.input(2))));
  const auto extended = [&](llvm::StringRef column, Value given) {
    const Value held = table.read(column, given);
    const Value flat = node.reshape(given, kFree);
    const Size isEmpty = Size(1) / (dimensionsOf(node, held)[0] + 1);
    return node.concat({held, sliceAlong(node, flat, 0, 0, isEmpty * dimensionsOf(node, flat)[0])}, 0);
  };
  const Value unsorted = extended("keys", node.input(1));
  const Value order = node.make<hub::SortOp>(node.type(DType::I32), unsorted);
  const auto sorted = [&](Value column) {
    return node.make<hub::GatherOp>(hub::elementTypeOf(column), column, order, 0);
  };
  const Value keys = sorted(unsorted);
  table.assign("keys", keys);
  table.assign("values", sorted(extended("values", node.input(2))));
  const Value firsts = find(node, keys, keys);
  const Value isFirst = node.map(Fn::Equal, {firsts, iota(node, dimensionsOf(node, keys)[0], DType::I32)});
  table.assign("size", node.reduce(hub::Reduce::Sum, node.cast(isFirst, DType::I64), 0, /*keepDims=*/true));
}

void importTableFind(Node& node) {
  const Table table(node);
  const Value positions = find(node, table.read("keys", node.input(1)), node.input(1));
  const Value fallback = node.reshape(node.sliceAxis(node.reshape(node.input(2), kFree), 0, 0, 1), 1);
  node.setResult(rowsOrFallback(node, table.read("values", fallback), fallback, positions));
}

void importTableSize(Node& node) { node.setResult(Table(node).size()); }

//===--- Random numbers ---===//

/// Each op draws from a stream of its own, and goes on in the next run where it stopped.
template <class Op, class... Arguments>
void draw(Node& node, const Arguments&... arguments) {
  const mlir::Type i64 = node.type(DType::I64);
  const Value position = node.readVariable(node.ownName(), mlir::RankedTensorType::get({}, i64));
  Op op = node.makeAll<Op>({node.element(), i64}, position, arguments...);
  node.assignVariable(node.ownName(), op.getNextPosition());
  node.setResult(op.getSamples());
}

/// TFLite keeps 32 bits of each.
Shape seedsOf(Node& node) {
  return {static_cast<int32_t>(node.intOption("seed", 0)), static_cast<int32_t>(node.intOption("seed2", 0))};
}

template <bool Normal>
void importRandom(Node& node) {
  draw<hub::RandomOp>(node, node.sizeInput(0), seedsOf(node), Normal);
}

void importMultinomial(Node& node) { draw<hub::MultinomialOp>(node, node.input(0), node.sizeInput(1), seedsOf(node)); }

constexpr OpRow kRows[] = {
    {"AudioSpectrogram", importSpectrogram},
    {"HASHTABLE", importTable},
    {"HASHTABLE_FIND", importTableFind},
    {"HASHTABLE_IMPORT", importTableEntries},
    {"HASHTABLE_LOOKUP", importSortedLookup},
    {"HASHTABLE_SIZE", importTableSize},
    {"MULTINOMIAL", importMultinomial},
    {"Mfcc", importMfcc},
    {"RANDOM_STANDARD_NORMAL", importRandom<true>},
    {"RANDOM_UNIFORM", importRandom<false>},
    {"RFFT2D", importRfft},
    {"TOPK_V2", importTopK},
    {"UNIQUE", importUnique},
    {"WHERE", importWhere},
};

} // namespace

Family searchOps() { return kRows; }

} // namespace tensmith::import::lite
