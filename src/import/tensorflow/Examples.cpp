// The ops that parse serialised tf.train.Example and SequenceExample messages. One routine finds the features of all
// keys, and others decode each key's.
#include "dialects/tf/Dialect.h"
#include "import/tensorflow/Ragged.h"

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using llvm::StringRef;
using mlir::Value;

/// The tensors of a named input.
Values inputsNamed(Node& node, const llvm::Twine& name) {
  const mlir::OperandRange range = tf::inputRange(node.source(), name.str());
  if (range.empty()) return {};
  return Values(llvm::ArrayRef(node.inputs()).slice(range.getBeginOperandIndex(), range.size()));
}

/// The serialised features of some keys, in a vector of examples.
class Features {
public:
  /// `prefix` starts the names of the op's inputs, outputs and attributes; `kind` is sparse, dense or ragged.
  Features(Node& node, Value examples, StringRef prefix, StringRef kind)
      : node_(node), keys_(keysNamed(format("{}{}_keys", prefix, kind))) {
    const mlir::NamedAttribute lists("lists", node.ir.getBoolAttr(prefix == "feature_list_"));
    table_ = hub::callRoutine(node, "FindFeatures", {examples, keys_}, lists)[0];
  }

  Value key(int64_t index) const { return foldKnown(node_, gather(node_, keys_, node_.integer(index))); }
  Value operator[](int64_t index) const { return gather(node_, table_, node_.integer(index)); }

private:
  /// Depending on the op, keys are an attribute, a list of scalars, or a vector.
  Value keysNamed(StringRef name) const {
    std::vector<std::string> stated;
    if (const auto list = mlir::dyn_cast_if_present<mlir::ArrayAttr>(node_.option(name))) {
      for (const mlir::Attribute item : list) {
        const auto key = mlir::dyn_cast<mlir::StringAttr>(item);
        if (!key) fail("its {} must be strings", name);
        stated.push_back(key.str());
      }
      return node_.constant(Tensor::of<std::string>(std::ssize(stated), stated));
    }
    Values parts{node_.constant(Tensor(DType::String, 0))};
    for (const Value input : inputsNamed(node_, name)) parts.push_back(flattened(node_, input));
    return foldKnown(node_, node_.concat(parts, 0));
  }

  Node& node_;
  Value keys_, table_;
};

class Parser {
public:
  explicit Parser(Node& node)
      : node_(node), batch_(dimensionsOf(node, node.input())), examples_(flattened(node, node.input())),
        results_(node.resultCount()) {
    if (batch_.size() > 1) fail("the examples must be a scalar or a vector, but have rank {}", batch_.size());
  }

  /// The features of an Example, or the context of a SequenceExample.
  void readFeatures(StringRef prefix) {
    prefix_ = prefix;
    forEach("sparse", [&](int64_t index, Value features, Value key) {
      setSparse(index, valuesOf(features, key, typeOf("sparse_values", index)));
    });
    forEach("ragged", [&](int64_t index, Value features, Value key) {
      const Ragged ragged = valuesOf(features, key, typeOf("ragged_values", index));
      set("ragged_values", index, ragged.values);
      set("ragged_row_splits", index, ragged.splits[0]);
    });
    const Values defaults = inputsNamed(node_, prefix + "dense_defaults");
    forEach("dense", [&](int64_t index, Value features, Value key) {
      if (index >= std::ssize(defaults)) fail("dense feature {} has no default", index);
      const Shape shape = denseShape(index);
      const bool varies = !shape.empty() && shape[0] == kFree;
      setDense(index, varies ? paddedRows(features, key, defaults[index], ShapeRef(shape).drop_front())
                             : fixedRows(features, key, defaults[index], shape));
    });
  }

  /// Each example has a list of features for a key.
  void readLists() {
    prefix_ = "feature_list_";
    const auto valuesInLists = [&](Value lists, Value key, mlir::Type element) {
      const Values steps = hub::callRoutine(node_, "SplitFeatureLists", lists);
      Ragged ragged = valuesOf(steps[1], key, element);
      ragged.splits.insert(ragged.splits.begin(), steps[0]);
      return ragged;
    };
    forEach("sparse", [&](int64_t index, Value lists, Value key) {
      setSparse(index, valuesInLists(lists, key, typeOf("sparse_values", index)));
    });
    forEach("ragged", [&](int64_t index, Value lists, Value key) {
      const Ragged ragged = valuesInLists(lists, key, typeOf("ragged_values", index));
      set("ragged_values", index, ragged.values);
      set("ragged_outer_splits", index, ragged.splits[0]);
      set("ragged_inner_splits", index, ragged.splits[1]);
    });
    forEach("dense", [&](int64_t index, Value lists, Value key) { readDenseLists(index, lists, key); });
  }

  void finish() { node_.setResults(results_); }

private:
  /// Empty if the op has no such output.
  mlir::ResultRange outputs(const llvm::Twine& name) const {
    const std::string whole = (prefix_ + name).str();
    const auto isIt = [&](const tf::Argument& output) { return output.name == whole; };
    if (llvm::any_of(tf::signatureOf(node_.kind())->outputs, isIt)) return tf::outputRange(node_.source(), whole);
    return node_.source()->getResults().take_front(0);
  }

  mlir::Type typeOf(StringRef output, int64_t index) const {
    return node_.element(outputs(output)[index].getResultNumber());
  }

  void set(StringRef output, int64_t index, Value value) {
    if (index >= static_cast<int64_t>(outputs(output).size())) return;
    const unsigned number = outputs(output)[index].getResultNumber();
    results_[number] = node_.cast(value, node_.resultType(number));
  }

  void forEach(StringRef kind, llvm::function_ref<void(int64_t index, Value features, Value key)> read) {
    const auto count = static_cast<int64_t>(outputs(kind + "_values").size());
    if (count == 0) return;
    const Features features(node_, examples_, prefix_, kind);
    for (int64_t index = 0; index < count; ++index) read(index, features[index], features.key(index));
  }

  Shape denseShape(int64_t index) const {
    const auto shapes = mlir::dyn_cast_if_present<mlir::ArrayAttr>(node_.option((prefix_ + "dense_shapes").str()));
    const auto shape = shapes && index < std::ssize(shapes) ? mlir::dyn_cast<tf::ShapeAttr>(shapes[index]) : nullptr;
    if (!shape || !shape.hasRank()) fail("dense feature {} has no shape", index);
    return Shape(shape.getShape());
  }

  Ragged valuesOf(Value features, Value key, mlir::Type element) {
    const Values parts =
        hub::callRoutine(node_, "RaggedFeature", {features, key}, {}, {node_.type(DType::I64), element});
    return {{parts[0]}, parts[1]};
  }

  Value fixedRows(Value features, Value key, Value fallback, ShapeRef shape) {
    if (!isStatic(shape)) fail("a dense feature cannot have the shape {}", toString(shape));
    return hub::callRoutine(node_, "DenseFeature",
                            {features, key, flattened(node_, fallback), node_.indices(shape)})[0];
  }

  /// Each feature has any number of blocks of `block`.
  Value paddedRows(Value features, Value key, Value padding, ShapeRef block) {
    const Ragged ragged = valuesOf(features, key, hub::elementTypeOf(padding));
    const int64_t size = std::max<int64_t>(elementCount(block), 1);
    const Expression splits(node_, ragged.splits[0]);
    if (size > 1)
      node_.check(equal(splits / size * size, splits),
                  format("a feature's values are not whole blocks of {}", toString(block)));
    Sizes shape{lengthOf(node_, ragged.values) / size};
    llvm::append_range(shape, block);
    return toDense(node_, {{splits / size}, reshapeTo(node_, ragged.values, shape)}, node_.reshape(padding, {}));
  }

  void readDenseLists(int64_t index, Value lists, Value key) {
    const DType type = hub::dtypeOf(typeOf("dense_values", index));
    const Values steps = hub::callRoutine(node_, "SplitFeatureLists", lists);
    const Value rows = fixedRows(steps[1], key, node_.constant(Tensor(type, 0)), denseShape(index));
    setDense(index, toDense(node_, {{steps[0]}, rows}, node_.constant(Tensor(type, {}))));
    const Value lengths =
        node_.map(Fn::Sub, {node_.sliceAxis(steps[0], 0, 1, kPastEnd), node_.sliceAxis(steps[0], 0, 0, -1)});
    set("dense_lengths", index, reshapeTo(node_, lengths, batch_));
  }

  void setDense(int64_t index, Value rows) {
    set("dense_values", index, batch_.empty() ? removeAxes(node_, rows, 0) : rows);
  }

  void setSparse(int64_t index, const Ragged& ragged) {
    const Values parts = toSparse(node_, ragged);
    const int64_t first = batch_.empty() ? 1 : 0;
    set("sparse_indices", index, sliceAlong(node_, parts[0], 1, first, kPastEnd));
    set("sparse_values", index, parts[1]);
    set("sparse_shapes", index, sliceAlong(node_, parts[2], 0, first, kPastEnd));
  }

  Node& node_;
  /// Empty for a single example.
  Sizes batch_;
  Value examples_;
  StringRef prefix_;
  Values results_;
};

void importExample(Node& node) {
  Parser parser(node);
  parser.readFeatures("");
  parser.finish();
}

void importSequenceExample(Node& node) {
  Parser parser(node);
  parser.readFeatures("context_");
  parser.readLists();
  parser.finish();
}

constexpr OpRow kRows[] = {
    {"ParseExample", importExample},
    {"ParseExampleV2", importExample},
    {"ParseSequenceExample", importSequenceExample},
    {"ParseSequenceExampleV2", importSequenceExample},
    {"ParseSingleExample", importExample},
    {"ParseSingleSequenceExample", importSequenceExample},
};

} // namespace

Family exampleOps() { return kRows; }

} // namespace tensmith::import::flow
