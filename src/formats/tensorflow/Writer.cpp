#include "formats/tensorflow/Writer.h"

#include "dialects/hub/Nodes.h"
#include "dialects/tf/Executor.h"
#include "dialects/tf/Transforms.h"
#include "dialects/tf/Version.h"
#include "formats/tensorflow/Messages.h"
#include "formats/tensorflow/NodeSet.h"

namespace tensmith::graphdef {
namespace {

using mlir::Attribute;
using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;
using Entries = google::protobuf::RepeatedPtrField<proto::AttrEntry>;
using NodeList = google::protobuf::RepeatedPtrField<proto::NodeDef>;

/// Returns the value as written; null for one that TensorFlow has no form for.
proto::AttrValue* addAttribute(Entries& entries, llvm::StringRef name, Attribute value) {
  proto::AttrEntry& entry = *entries.Add();
  entry.set_key(name.str());
  if (writeAttribute(value, *entry.mutable_value())) return entry.mutable_value();
  entries.RemoveLast();
  return nullptr;
}

/// The attributes of a function or an argument, which have the dialect's prefix.
void addPrefixed(Entries& entries, llvm::ArrayRef<mlir::NamedAttribute> attributes) {
  for (const mlir::NamedAttribute attribute : attributes)
    if (llvm::StringRef name = attribute.getName();
        !llvm::is_contained({tf::kGradientAttribute, kUnknownFieldsAttribute}, name) && name.consume_front("tf."))
      addAttribute(entries, name, attribute.getValue());
}

void restoreUnknownFields(Operation* op, google::protobuf::Message& message) {
  if (auto bytes = op->getAttrOfType<mlir::StringAttr>(kUnknownFieldsAttribute))
    message.GetReflection()->MutableUnknownFields(&message)->ParseFromString(bytes.str());
}

Attribute elementOf(Value value) { return mlir::TypeAttr::get(tf::plainElementOf(value.getType())); }
std::string resultName(size_t index) { return format("output_{}", index); }

/// The op that says what a node does.
Operation* leafOf(Operation* node) { return tf::is(node, tf::kIsland) ? tf::wrappedBy(node) : node; }

std::string kindFor(Operation* op) {
  const llvm::StringRef kind = op->getName().stripDialect().split('.').first;
  if (kind == "LegacyCall") return tf::calleeOf(op->getAttr("f")).str();
  if ((kind == "If" || kind == "While" || kind == "Case") && !tf::hasEffects(op)) return ("Stateless" + kind).str();
  return ((op->hasAttr(kReferenceAttribute) ? "Ref" : "") + kind).str();
}

/// What a control-flow node implies by its tensors.
Attribute steeringAttribute(Operation* op, llvm::StringRef name) {
  mlir::Builder builder(op->getContext());
  if (name == "T") return elementOf(op->getResult(0));
  if (name == "N") return builder.getI64IntegerAttr(std::ssize(tf::dataIn(op->getOperands())));
  return name == "num_outs" ? builder.getI64IntegerAttr(op->getNumResults() - 1) : op->getAttr(name);
}

void describe(Operation* op, proto::NodeDef& node) {
  const bool isLeaf = !tf::opName(op).empty();
  if (!isLeaf && op->getName().getDialectNamespace() != "tf_executor") fail("a GraphDef cannot hold it");
  node.set_op(kindFor(op));
  if (auto device = op->getAttrOfType<mlir::StringAttr>("device")) node.set_device(device.str());
  restoreUnknownFields(op, node);
  const bool isCall = tf::opName(op) == "LegacyCall";
  const tf::Signature* signature = isCall ? nullptr : tf::signatureOf(node.op());
  for (const mlir::NamedAttribute attribute : tf::statedAttributes(op)) {
    const llvm::StringRef name = attribute.getName();
    const bool isOwn = signature == nullptr && !isCall && !name.contains('.') && name != "device" && name != "name";
    if (isOwn || name.starts_with("_")) addAttribute(*node.mutable_attr(), name, attribute.getValue());
  }
  if (signature == nullptr) return;
  for (const tf::AttributeRow& row : signature->attributes) {
    Attribute value = isLeaf ? tf::attributeOf(op, row.name) : steeringAttribute(op, row.name);
    if (!value && row.name == "shape")
      value = tf::ShapeAttr::of(mlir::cast<mlir::TensorType>(op->getResultTypes().front()));
    // Without these, TensorFlow takes the shapes that enter a loop for those that leave it.
    if (row.name == "output_shapes" && !op->hasAttr(row.name) && op->hasAttr("shape_invariant"))
      value = mlir::ArrayAttr::get(op->getContext(), llvm::map_to_vector(op->getResultTypes(), [](mlir::Type type) {
                                     return Attribute(tf::ShapeAttr::of(mlir::cast<mlir::TensorType>(type)));
                                   }));
    if (!value && !row.defaultText) fail("it needs the attribute '{}'", row.name);
    // A default that is left out is one that older versions of TensorFlow need not know.
    if (!value || (!op->hasAttr(row.name) && value == tf::defaultOf(row, op->getContext()))) continue;
    proto::AttrValue* written = addAttribute(*node.mutable_attr(), row.name, value);
    if (written == nullptr) fail("a GraphDef cannot hold its attribute '{}'", row.name);
    if (node.op() == "Const" && row.name == "value")
      written->mutable_tensor()->set_dtype(static_cast<proto::DataType>(tf::codeOf(op->getResultTypes().front())));
  }
}

/// How a function names each result of the op: `output:index`.
std::vector<std::string> outputNames(Operation* op) {
  std::vector<std::string> names;
  const size_t count = tf::dataIn(op->getResults()).size();
  const tf::Signature* signature = tf::opName(op) == "LegacyCall" ? nullptr : tf::signatureOf(kindFor(op));
  const auto stated = op->getAttrOfType<mlir::ArrayAttr>(kOutputNamesAttribute);
  if (signature != nullptr) {
    const auto sizes = tf::opName(op).empty() ? llvm::SmallVector<int64_t>(count, tf::is(op, tf::kSwitchN) ? count : 1)
                                              : tf::outputSizes(op);
    for (const auto [output, size] : llvm::zip(signature->outputs, sizes))
      for (int64_t index = 0; index < size; ++index) names.push_back(format("{}:{}", output.name, index));
  } else if (tf::opName(op) == "LegacyCall") {
    for (size_t index = 0; index < count; ++index) names.push_back(resultName(index) + ":0");
  } else if (stated && llvm::all_of(stated, llvm::IsaPred<mlir::StringAttr>)) {
    for (const llvm::StringRef name : stated.getAsValueRange<mlir::StringAttr>()) names.push_back(name.str());
  }
  if (names.size() != count) fail("the names of its outputs are not known, and a function needs them");
  return names;
}

/// Writes the nodes of one graph, under names that TensorFlow accepts.
class BodyWriter {
public:
  BodyWriter(FuncOp function, NodeList& nodes, bool inFunction)
      : graph_(tf::graphOf(function)), nodes_(nodes), inFunction_(inFunction) {
    if (graph_ == nullptr) fail("the function '{}' must be one graph, or one block of ops", function.getName());
  }

  mlir::ValueRange fetched() const { return tf::bodyOf(graph_).back().getOperands(); }

  /// A name like `wanted` that nothing else has.
  std::string claim(llvm::StringRef wanted) {
    const std::string stem = validNodeName(wanted);
    std::string name = stem;
    while (!taken_.insert(name).second) name = format("{}_{}", stem, ++suffixes_[stem]);
    return name;
  }

  void nameNode(Operation* node, const std::string& name) {
    names_[node] = name;
    if (node->getNumResults() != 0) inputs_[tf::controlOf(node)] = "^" + name;
    const llvm::SmallVector<Value> results = tf::dataIn(node->getResults());
    const std::vector<std::string> outputs = inFunction_ ? outputNames(leafOf(node)) : std::vector<std::string>();
    for (const auto [port, result] : llvm::enumerate(results))
      inputs_[result] = inFunction_ ? name + ":" + outputs[port] : tensorName(name, static_cast<int64_t>(port));
  }
  void nameValue(Value value, std::string name) { inputs_[value] = std::move(name); }
  const std::string& nameOf(Value value) const { return inputs_.at(value); }

  void writeNodes() {
    const auto nodes = llvm::filter_to_vector(llvm::make_pointer_range(tf::bodyOf(graph_).without_terminator()),
                                              [](Operation* node) { return !tf::is(node, tf::kSink); });
    // Nodes that have names get them before any are made up.
    for (const bool named : {true, false})
      for (Operation* node : nodes) {
        const llvm::StringRef own = hub::nodeName(node->getLoc());
        if (own.empty() != named && !names_.contains(node))
          hub::atNode(leafOf(node), [&] { nameNode(node, claim(named ? own.str() : kindFor(leafOf(node)))); });
      }
    for (Operation* node : nodes) hub::atNode(leafOf(node), [&] { write(node); });
  }

  proto::NodeDef& addNode(const std::string& name, llvm::StringRef kind) {
    proto::NodeDef& node = *nodes_.Add();
    node.set_name(name);
    node.set_op(kind.str());
    return node;
  }

private:
  void write(Operation* node) {
    proto::NodeDef& out = addNode(names_.at(node), "");
    Operation* leaf = leafOf(node);
    describe(leaf, out);
    llvm::SmallVector<Value> inputs(tf::is(node, tf::kSource) ? tf::sinkOf(node)->getOperands().drop_front()
                                                              : leaf->getOperands());
    if (leaf != node) llvm::append_range(inputs, node->getOperands());
    for (const Value input : inputs) out.add_input(nameOf(input));
    // TensorFlow refuses to place a node with one that has been pruned.
    for (proto::AttrEntry& entry : *out.mutable_attr())
      if (entry.key() == "_class") {
        auto& partners = *entry.mutable_value()->mutable_list()->mutable_s();
        partners.erase(std::remove_if(partners.begin(), partners.end(),
                                      [&](llvm::StringRef partner) {
                                        return partner.consume_front("loc:@") && !taken_.contains(partner);
                                      }),
                       partners.end());
      }
  }

  Operation* graph_;
  NodeList& nodes_;
  bool inFunction_;
  llvm::StringSet<> taken_;
  llvm::StringMap<int> suffixes_;
  llvm::DenseMap<Operation*, std::string> names_;
  /// How a node names each value as its input.
  llvm::DenseMap<Value, std::string> inputs_;
};

void writeFunction(FuncOp function, proto::FunctionDefLibrary& library) {
  proto::FunctionDef& out = *library.add_function();
  proto::OpDef& signature = *out.mutable_signature();
  BodyWriter body(function, *out.mutable_node_def(), true);
  signature.set_name(function.getName().str());
  signature.set_is_stateful(function->hasAttr(tf::kStatefulAttribute) || llvm::any_of(body.fetched(), tf::isControl));
  const auto declare = [](proto::OpDef::ArgDef& argument, const std::string& name, Value value) {
    argument.set_name(name);
    argument.set_type(static_cast<proto::DataType>(tf::codeOf(value.getType())));
  };
  for (const mlir::BlockArgument argument : function.getArguments()) {
    const unsigned position = argument.getArgNumber();
    body.nameValue(argument, body.claim(format("input_{}", position)));
    declare(*signature.add_input_arg(), body.nameOf(argument), argument);
    if (const mlir::DictionaryAttr attributes = function.getArgAttrDict(position); attributes && !attributes.empty()) {
      proto::FunctionDef::ArgAttrEntry& entry = *out.add_arg_attr();
      entry.set_key(position);
      addPrefixed(*entry.mutable_value()->mutable_attr(), attributes.getValue());
    }
  }
  body.writeNodes();
  for (const auto [position, value] : llvm::enumerate(body.fetched())) {
    proto::FunctionDef::Binding& binding = tf::isControl(value) ? *out.add_control_ret() : *out.add_ret();
    binding.set_key(resultName(position));
    binding.set_value(body.nameOf(value).substr(tf::isControl(value) ? 1 : 0));
    if (tf::isControl(value))
      signature.add_control_output(binding.key());
    else
      declare(*signature.add_output_arg(), binding.key(), value);
  }
  addPrefixed(*out.mutable_attr(), function->getAttrs());
  restoreUnknownFields(function, out);
  if (const llvm::StringRef gradient = tf::calleeOf(function->getAttr(tf::kGradientAttribute)); !gradient.empty()) {
    proto::FunctionDefLibrary::Gradient& entry = *library.add_gradient();
    entry.set_function_name(signature.name());
    entry.set_gradient_func(gradient.str());
  }
}

/// Writes the graph itself. Each `node:port` among its inputs and outputs stays a tensor that can be fed or fetched,
/// if need be by way of an Identity or an IdentityN that takes the node's name.
class EntryWriter {
public:
  EntryWriter(FuncOp function, proto::GraphDef& graph)
      : function_(function), graph_(graph), body_(function, *graph.mutable_node(), false) {}

  void write() {
    const llvm::SmallVector<Value> results = tf::dataIn(body_.fetched());
    const std::vector<Place> inputs = placeAll(function_.getArguments(), "inputs", "arg");
    const std::vector<Place> outputs = placeAll(results, "outputs", "result");
    const mlir::ValueRange effects = body_.fetched().drop_front(results.size());

    for (Terminal& terminal : terminals_)
      if (Operation* node = namesake(terminal); node != nullptr && effects.empty()) {
        body_.nameNode(node, terminal.name);
        terminal.isWritten = true;
      }
    for (const auto [argument, place] : llvm::zip(function_.getArguments(), inputs)) {
      body_.nameValue(argument, tensorName(terminals_[place.terminal].name, place.port));
      if (!terminals_[place.terminal].isWritten) addPlaceholder(argument, place);
    }
    body_.writeNodes();
    for (const Terminal& terminal : terminals_)
      if (!terminal.isWritten) addIdentity(terminal, terminal.sources.empty() ? effects : mlir::ValueRange());
    noteOutputs(outputs);
  }

private:
  /// A node that users name.
  struct Terminal {
    std::string name;
    std::map<int64_t, Value> ports;
    /// The placeholders behind those ports that are inputs.
    std::map<int64_t, std::string> sources;
    bool isWritten = false;
  };
  struct Place {
    size_t terminal;
    int64_t port;
  };

  std::vector<Place> placeAll(mlir::ValueRange values, llvm::StringRef key, llvm::StringRef stem) {
    const llvm::SmallVector<llvm::StringRef> names = tf::entryNames(function_, key);
    std::vector<Place> places;
    for (const auto [position, value] : llvm::enumerate(values)) {
      const std::string name = names.size() == values.size() ? names[position].str() : format("{}{}", stem, position);
      Endpoint endpoint = Endpoint::parse(name);
      if (!llvm::all_of(endpoint.output, llvm::isDigit)) endpoint = {name};
      size_t index = byName_.try_emplace(endpoint.node, terminals_.size()).first->second;
      // A signature may give an output the name of an input.
      if (index != terminals_.size() &&
          terminals_[index].ports.try_emplace(endpoint.port(), value).first->second != value)
        index = terminals_.size();
      if (index == terminals_.size()) terminals_.push_back({body_.claim(endpoint.node), {{endpoint.port(), value}}});
      places.push_back({index, endpoint.port()});
    }
    return places;
  }

  void addPlaceholder(Value argument, const Place& place) {
    Terminal& terminal = terminals_[place.terminal];
    terminal.isWritten = terminal.ports.size() == 1 && place.port == 0;
    terminal.sources[place.port] =
        terminal.isWritten ? terminal.name : body_.claim(format("{}/{}", terminal.name, place.port));

    proto::NodeDef& node = body_.addNode(terminal.sources[place.port], "Placeholder");
    addAttribute(*node.mutable_attr(), "dtype", elementOf(argument));
    addAttribute(*node.mutable_attr(), "shape", tf::ShapeAttr::of(mlir::cast<mlir::TensorType>(argument.getType())));
  }

  /// The node that has the terminal's name and gives its outputs; null if there is none. An input among its ports is
  /// then fed over the node's own value.
  static Operation* namesake(const Terminal& terminal) {
    Operation* node = nullptr;
    for (const auto& [port, value] : terminal.ports) {
      const auto result = mlir::dyn_cast<mlir::OpResult>(value);
      if (!result) continue;
      if (result.getResultNumber() != port || (node != nullptr && node != result.getOwner())) return nullptr;
      node = result.getOwner();
    }
    const bool fits = node != nullptr && hub::nodeName(node->getLoc()) == terminal.name &&
                      terminal.ports.rbegin()->first < std::ssize(tf::dataIn(node->getResults()));
    return fits ? node : nullptr;
  }

  /// A session runs only what its fetches need, so the outputs wait for the effects.
  void addIdentity(const Terminal& terminal, mlir::ValueRange effects) {
    const int64_t count = terminal.ports.rbegin()->first + 1;
    proto::NodeDef& node = body_.addNode(terminal.name, count == 1 ? "Identity" : "IdentityN");
    llvm::SmallVector<Attribute> types;
    for (int64_t port = 0; port < count; ++port) {
      // A port that nobody names repeats the next.
      const auto [named, value] = *terminal.ports.lower_bound(port);
      node.add_input(terminal.sources.contains(named) ? terminal.sources.at(named) : body_.nameOf(value));
      types.push_back(elementOf(value));
    }
    for (const Value control : effects) node.add_input(body_.nameOf(control));
    addAttribute(*node.mutable_attr(), "T",
                 count == 1 ? types.front() : mlir::ArrayAttr::get(function_.getContext(), types));
  }

  /// Only where a reader would find other outputs, or another order.
  void noteOutputs(llvm::ArrayRef<Place> outputs) {
    std::vector<std::string> names;
    llvm::StringMap<llvm::SmallVector<int64_t>> notes;
    for (const auto [position, place] : llvm::enumerate(outputs)) {
      names.push_back(tensorName(terminals_[place.terminal].name, place.port));
      notes[terminals_[place.terminal].name].append({place.port, static_cast<int64_t>(position)});
    }
    const Functions library = functionsOf(graph_);
    if (findOutputs(NodeSet(graph_.node(), library, ""), function_.getContext()) == names) return;
    for (proto::NodeDef& node : *graph_.mutable_node())
      if (const auto note = notes.find(node.name()); note != notes.end())
        addAttribute(*node.mutable_attr(), kResultsAttribute,
                     mlir::Builder(function_.getContext()).getI64ArrayAttr(note->second));
  }

  FuncOp function_;
  proto::GraphDef& graph_;
  BodyWriter body_;
  std::vector<Terminal> terminals_;
  llvm::StringMap<size_t> byName_;
};

void writeVersions(mlir::ModuleOp module, proto::VersionDef& out) {
  auto versions = module->getAttrOfType<mlir::DictionaryAttr>(tf::kVersionsAttribute);
  const auto number = [&](llvm::StringRef name, int fallback) {
    auto stated = versions ? versions.getAs<mlir::IntegerAttr>(name) : nullptr;
    return stated ? static_cast<int>(stated.getValue().getLimitedValue(INT_MAX)) : fallback;
  };
  out.set_producer(number("producer", tf::kProducer));
  out.set_min_consumer(number("min_consumer", 0));
  if (auto bad = versions ? versions.getAs<mlir::ArrayAttr>("bad_consumers") : nullptr)
    for (const Attribute consumer : bad)
      if (auto integer = mlir::dyn_cast<mlir::IntegerAttr>(consumer))
        out.add_bad_consumers(static_cast<int>(integer.getValue().getLimitedValue(INT_MAX)));
}

proto::GraphDef toGraph(mlir::ModuleOp source) {
  tf::loadDialects(*source.getContext());
  mlir::OwningOpRef<mlir::ModuleOp> module = source.clone();
  // The ops of a graph that is not a whole function may make new regions.
  for (FuncOp function : module->getOps<FuncOp>())
    if (tf::graphOf(function) == nullptr) tf::executorToFunctional(function);
  tf::regionsToFunctions(*module);
  tf::removeClustersAndCalls(*module);
  tf::functionalToExecutor(*module);
  tf::breakUpIslands(*module);
  auto entry = module->lookupSymbol<FuncOp>("main");
  for (FuncOp function : module->getOps<FuncOp>())
    if ((!entry || !entry.isPublic()) && function.isPublic()) entry = function;
  if (!entry) fail("the module has no public function to be the graph");

  proto::GraphDef graph;
  for (FuncOp function : module->getOps<FuncOp>())
    if (function != entry) writeFunction(function, *graph.mutable_library());
  EntryWriter(entry, graph).write();
  writeVersions(*module, *graph.mutable_versions());
  restoreUnknownFields(*module, graph);
  return graph;
}

} // namespace

std::string validNodeName(llvm::StringRef wanted) {
  std::string stem = wanted.str();
  std::ranges::replace_if(stem, [](char c) { return !llvm::isAlnum(c) && !llvm::StringRef("_./-").contains(c); }, '_');
  if (stem.empty() || (!llvm::isAlnum(stem.front()) && stem.front() != '.')) stem.insert(0, "n");
  return stem;
}

std::shared_ptr<const proto::GraphDef> toMessage(mlir::ModuleOp module) {
  return std::make_shared<proto::GraphDef>(toGraph(module));
}

void writeBinary(mlir::ModuleOp module, AtomicFile& file) { file.write(toBytes(toGraph(module))); }
void writeText(mlir::ModuleOp module, AtomicFile& file) { file.write(toText(toGraph(module))); }

} // namespace tensmith::graphdef
