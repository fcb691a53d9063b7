#include "formats/tensorflow/Reader.h"

#include "dialects/hub/Nodes.h"
#include "dialects/tf/Executor.h"
#include "formats/tensorflow/Messages.h"
#include "formats/tensorflow/NodeSet.h"
#include "formats/tensorflow/SourceLines.h"

namespace tensmith::graphdef {
namespace {

using mlir::MLIRContext;
using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;
using Values = llvm::SmallVector<Value>;

/// Before this version, an empty shape on a placeholder meant an unknown one.
constexpr int kFirstProducerOfScalarPlaceholders = 22;

/// What all the bodies of one graph share.
struct Origin {
  std::shared_ptr<const proto::GraphDef> graph;
  std::shared_ptr<const proto::GraphDebugInfo> debugInfo;
  Functions library;
  SourceLines lines;
};

mlir::NamedAttrList attributesOf(const Origin& origin, const proto::NodeDef& node, MLIRContext* context) {
  mlir::NamedAttrList attributes = readAttributes(node, context, origin.graph);
  auto shape = mlir::dyn_cast_if_present<tf::ShapeAttr>(attributes.get("shape"));
  if (node.op() == "Placeholder" && shape && shape.getShape().empty() &&
      origin.graph->versions().producer() < kFirstProducerOfScalarPlaceholders)
    attributes.set("shape", tf::ShapeAttr::get(context, {}, false));
  return attributes;
}

/// Builds the graph that is the body of one function.
class BodyReader {
public:
  BodyReader(const Origin& origin, const NodeSet& nodes, FuncOp function)
      : origin_(origin), nodes_(nodes), function_(function), context_(function.getContext()), builder_(context_),
        built_(nodes.size()) {}

  /// Makes an argument of the function stand for the tensor `name`.
  void give(llvm::StringRef name, mlir::Type type, mlir::Location location) {
    if (!given_.try_emplace(keyOf(Endpoint::parse(name)), function_.front().addArgument(type, location)).second)
      fail("the input '{}' is named twice", name);
  }

  /// The nodes of `kept` stay even if nothing needs them.
  void build(llvm::ArrayRef<std::string> fetches, llvm::ArrayRef<std::string> targets, std::vector<int> kept = {}) {
    llvm::SmallVector<Endpoint> wanted;
    for (const std::string& name : fetches) wanted.push_back(Endpoint::parse(name));
    for (const std::string& name : targets) wanted.push_back({Endpoint::parse(name).node, "", true});
    for (const Endpoint& endpoint : wanted)
      if (!isGiven(endpoint)) kept.push_back(nodes_.require(endpoint.node));
    const std::vector<int> order = nodes_.needed(kept, [&](const Endpoint& input) { return isGiven(input); });

    // The graph's own types are known last, so its nodes begin in one without results.
    builder_.setInsertionPointToEnd(&function_.front());
    Operation* draft = tf::createStructural(builder_, function_.getLoc(), tf::kGraph, {}, {}, true);
    builder_.setInsertionPointToEnd(&tf::bodyOf(draft));
    for (const int node : order) nodes_.at(node, [&] { add(node); });
    for (const int node : order)
      if (tf::is(built_[node].op, tf::kSource)) nodes_.at(node, [&] { addSink(node); });
    Values fetched;
    for (const Endpoint& endpoint : wanted) append(endpoint, fetched);
    tf::createStructural(builder_, function_.getLoc(), tf::kFetch, fetched);

    builder_.setInsertionPointAfter(draft);
    const Values results = tf::dataIn(fetched);
    Operation* graph =
        tf::createStructural(builder_, draft->getLoc(), tf::kGraph, {}, mlir::ValueRange(results).getTypes(), true);
    graph->getRegion(0).takeBody(draft->getRegion(0));
    draft->erase();
    mlir::func::ReturnOp::create(builder_, function_.getLoc(), graph->getResults());
    function_.setType(builder_.getFunctionType(function_.front().getArgumentTypes(), graph->getResultTypes()));
  }

  /// The functions that its nodes refer to.
  llvm::ArrayRef<llvm::StringRef> callees() const { return callees_; }

private:
  struct Built {
    Operation* op = nullptr;
    llvm::SmallVector<Port, 1> ports;
  };

  std::string keyOf(const Endpoint& endpoint) const {
    if (nodes_.function().empty()) return tensorName(endpoint.node, endpoint.port());
    return endpoint.output.contains(':') ? "" : endpoint.node.str();
  }

  /// An argument or a fed placeholder is there from the start, so nothing has to wait for it.
  bool isGiven(const Endpoint& endpoint) const {
    if (!given_.contains(keyOf(endpoint))) return false;
    const std::optional<int> node = nodes_.find(endpoint.node);
    return !endpoint.isControl || !node || llvm::StringRef(nodes_[*node].op()).starts_with("Placeholder");
  }

  void append(const Endpoint& endpoint, Values& values) const {
    if (isGiven(endpoint)) {
      if (!endpoint.isControl) values.push_back(given_.lookup(keyOf(endpoint)));
      return;
    }
    const Built& source = built_[nodes_.require(endpoint.node)];
    if (endpoint.isControl) return values.push_back(tf::controlOf(source.op));
    if (nodes_.function().empty())
      return values.push_back(source.op->getResult(checkedPort(endpoint, source.ports.size())));
    // `node:output` is a whole list, and `node:output:i` one tensor of it.
    const auto [name, number] = endpoint.output.split(':');
    const size_t before = values.size();
    for (const auto [result, port] : llvm::zip(source.op->getResults(), source.ports))
      if ((port.name == name || port.name.empty()) && (number.empty() || port.index == Endpoint{name, number}.port()))
        values.push_back(result);
    if (values.size() == before) fail("'{}' has no output '{}'", endpoint.node, endpoint.output);
  }

  /// The node's data inputs, checked against its signature, and its controls.
  std::pair<Values, Values> inputsOf(int index) const {
    const proto::NodeDef& node = nodes_[index];
    Values data, controls;
    for (const std::string& input : node.input()) {
      const Endpoint endpoint = Endpoint::parse(input);
      append(endpoint, endpoint.isControl ? controls : data);
    }
    const tf::Signature* signature = tf::signatureOf(node.op());
    if (signature == nullptr) return {data, controls};
    const llvm::SmallVector<Port> expected = portsOf(node, *signature, signature->inputs, context_);
    if (expected.size() != data.size())
      fail("it takes {} input{}, but has {}", expected.size(), expected.size() == 1 ? "" : "s", data.size());
    for (const auto [port, value] : llvm::zip(expected, data))
      if (tf::plainElementOf(value.getType()) != port.element)
        fail("its input '{}' must be {}, but '{}' is {}", port.name, tf::typeName(port.element),
             hub::nodeName(value.getLoc()), tf::typeName(value.getType()));
    return {data, controls};
  }

  void noteCallees(const mlir::NamedAttrList& attributes) {
    for (const mlir::NamedAttribute attribute : attributes) {
      if (!mlir::isa<mlir::SymbolRefAttr, tf::FuncAttr, mlir::ArrayAttr>(attribute.getValue())) continue;
      attribute.getValue().walk([&](mlir::SymbolRefAttr symbol) {
        const llvm::StringRef name = tf::calleeOf(symbol);
        if (origin_.library.contains(name))
          callees_.push_back(name);
        else if (!name.empty() && tf::signatureOf(name) == nullptr && !attribute.getName().strref().starts_with("_"))
          fail("the graph's library has no function '{}'", name);
      });
    }
  }

  void add(int index) {
    const proto::NodeDef& node = nodes_[index];
    const mlir::Location location = origin_.lines.locate(node, nodes_.function(), context_);
    llvm::StringRef kind = kindOf(node);
    mlir::NamedAttrList attributes = attributesOf(origin_, node, context_);
    Built& built = built_[index];
    built.ports = nodes_.outputsOf(index, context_);
    if (kind != node.op()) attributes.set(kReferenceAttribute, builder_.getUnitAttr());
    auto [data, controls] = kind == "NextIteration" ? std::pair<Values, Values>() : inputsOf(index);
    const std::string steering = kind == "NextIteration" ? tf::kSource.str() : ("tf_executor." + kind).str();
    if (llvm::is_contained<llvm::StringRef>({tf::kSwitch, tf::kSwitchN, tf::kMerge, tf::kEnter, tf::kExit,
                                             tf::kLoopCond, tf::kSource, tf::kControlTrigger},
                                            steering)) {
      built.op = addSteering(steering, location, data, controls, built.ports);
      built.op->setAttrs(attributes);
      if (steering == tf::kEnter && !built.op->hasAttrOfType<mlir::StringAttr>("frame_name"))
        fail("it needs the string 'frame_name'");
      return;
    }
    if (nodes_.calledBy(index) != nullptr) {
      attributes.set("f", mlir::SymbolRefAttr::get(context_, kind));
      kind = "LegacyCall";
    } else if (tf::signatureOf(kind) == nullptr && !nodes_.function().empty()) {
      attributes.set(kOutputNamesAttribute,
                     builder_.getArrayAttr(llvm::map_to_vector(built.ports, [&](const Port& port) -> mlir::Attribute {
                       return builder_.getStringAttr(
                           format("{}:{}", port.name.empty() ? "output" : port.name, port.index));
                     })));
    }
    noteCallees(attributes);
    built.op = tf::wrapInIsland(builder_, buildLeaf(builder_, location, kind, data, built.ports, attributes), controls);
  }

  Operation* addSteering(llvm::StringRef name, mlir::Location location, Values operands, const Values& controls,
                         llvm::ArrayRef<Port> ports) {
    if ((name == tf::kMerge && operands.empty()) || (name == tf::kSwitchN && ports.empty())) fail("it has no branches");
    llvm::SmallVector<mlir::Type> results;
    for (const Port& port : ports)
      results.push_back(name == tf::kMerge || name == tf::kSource ? mlir::UnrankedTensorType::get(port.element)
                                                                  : operands.front().getType());
    if (name == tf::kMerge) results[1] = mlir::RankedTensorType::get({}, ports[1].element);
    if (name == tf::kSource) results.push_back(tf::TokenType::get(context_));
    results.push_back(tf::ControlType::get(context_));
    operands.append(controls);
    return tf::createStructural(builder_, location, name, operands, results);
  }

  void addSink(int index) {
    Operation* source = built_[index].op;
    auto [operands, controls] = inputsOf(index);
    source->getResult(0).setType(operands.front().getType());
    operands.insert(operands.begin(), source->getResult(1));
    operands.append(controls);
    tf::createStructural(builder_, source->getLoc(), tf::kSink, operands)->setAttrs(source->getAttrDictionary());
  }

  const Origin& origin_;
  const NodeSet& nodes_;
  FuncOp function_;
  MLIRContext* context_;
  mlir::OpBuilder builder_;
  llvm::StringMap<Value> given_;
  std::vector<Built> built_;
  llvm::SmallVector<llvm::StringRef> callees_;
};

FuncOp declare(mlir::ModuleOp module, llvm::StringRef name) {
  auto builder = mlir::OpBuilder::atBlockEnd(module.getBody());
  auto function = FuncOp::create(builder, builder.getUnknownLoc(), name, builder.getFunctionType({}, {}));
  function.addEntryBlock();
  return function;
}

void describeFunction(const Origin& origin, const proto::FunctionDef& definition, FuncOp function) {
  MLIRContext* context = function.getContext();
  mlir::NamedAttrList attributes = readAttributes(definition.attr(), "tf.", nullptr, context, origin.graph);
  keepUnknownFields(definition, attributes, context);
  if (definition.signature().is_stateful()) attributes.set(tf::kStatefulAttribute, mlir::UnitAttr::get(context));
  for (const mlir::NamedAttribute attribute : attributes) function->setAttr(attribute.getName(), attribute.getValue());
  for (const auto& entry : definition.arg_attr())
    if (entry.key() < function.getNumArguments())
      function.setArgAttrs(entry.key(), readAttributes(entry.value().attr(), "tf.", nullptr, context, origin.graph));
  function.setPrivate();
}

/// Returns the functions that it refers to.
llvm::SmallVector<llvm::StringRef> readFunction(const Origin& origin, const proto::FunctionDef& definition,
                                                mlir::ModuleOp module) {
  MLIRContext* context = module.getContext();
  const proto::OpDef& signature = definition.signature();
  const NodeSet nodes(definition.node_def(), origin.library, signature.name());
  FuncOp function = declare(module, signature.name());
  BodyReader body(origin, nodes, function);
  for (const proto::OpDef::ArgDef& input : signature.input_arg()) {
    if (input.type() == proto::DT_INVALID)
      fail("its argument '{}' has no fixed type, but generic functions are not supported", input.name());
    body.give(input.name(), mlir::UnrankedTensorType::get(tf::typeOfCode(input.type(), context)),
              hub::nodeLocation(context, input.name(), "_Arg"));
  }
  llvm::StringMap<std::string> returned;
  for (const auto& binding : definition.ret()) returned[binding.key()] = binding.value();
  std::vector<std::string> fetches, targets;
  for (const proto::OpDef::ArgDef& output : signature.output_arg()) {
    if (!returned.contains(output.name())) fail("nothing gives its result '{}'", output.name());
    fetches.push_back(returned[output.name()]);
  }
  for (const auto& binding : definition.control_ret()) targets.push_back(binding.value());
  // Within a function, TensorFlow runs every node that has effects, except a read that nothing uses.
  std::vector<int> kept;
  for (int node = 0; node < nodes.size(); ++node)
    if (const tf::Signature* row = tf::signatureOf(nodes[node].op());
        row == nullptr || (row->effects && row->name != "ReadVariableOp"))
      kept.push_back(node);
  body.build(fetches, targets, kept);
  if (function.getNumResults() != fetches.size())
    fail("it declares {} results, but gives {}", fetches.size(), function.getNumResults());
  describeFunction(origin, definition, function);

  llvm::SmallVector<llvm::StringRef> callees(body.callees());
  for (const auto& gradient : origin.graph->library().gradient())
    if (gradient.function_name() == signature.name() && origin.library.contains(gradient.gradient_func())) {
      function->setAttr(tf::kGradientAttribute, mlir::SymbolRefAttr::get(context, gradient.gradient_func()));
      callees.push_back(gradient.gradient_func());
    }
  return callees;
}

void readFunctions(const Origin& origin, llvm::ArrayRef<llvm::StringRef> names, mlir::ModuleOp module) {
  llvm::StringSet<> present;
  for (FuncOp function : module.getOps<FuncOp>()) present.insert(function.getName());
  llvm::SmallVector<llvm::StringRef> work(names);
  for (size_t next = 0; next < work.size(); ++next) {
    const llvm::StringRef name = work[next];
    if (!present.insert(name).second) continue;
    try {
      work.append(readFunction(origin, *origin.library.at(name), module));
    } catch (const hub::NodeError&) {
      throw;
    } catch (const Error& error) {
      fail("the function '{}': {}", name, error.what());
    }
  }
}

mlir::Type typeOfFeed(const Origin& origin, const NodeSet& nodes, const Feed& feed, MLIRContext* context) {
  const Endpoint endpoint = Endpoint::parse(feed.name);
  const int index = nodes.require(endpoint.node);
  const llvm::SmallVector<Port> ports = nodes.outputsOf(index, context);
  const mlir::Type element = ports[checkedPort(endpoint, ports.size())].element;
  tf::ShapeAttr declared;
  if (llvm::StringRef(nodes[index].op()).starts_with("Placeholder"))
    nodes.at(index, [&] {
      declared = mlir::dyn_cast_if_present<tf::ShapeAttr>(attributesOf(origin, nodes[index], context).get("shape"));
    });
  if (!declared) declared = tf::ShapeAttr::get(context, {}, false);
  if (!feed.shape) return declared.tensorOf(element);
  Shape shape = *feed.shape;
  if (declared.hasRank() && mlir::failed(mlir::verifyCompatibleShape(declared.getShape(), shape)))
    fail("input '{}' has shape {}, but is given {}", feed.name, toString(declared.getShape()), toString(shape));
  for (auto [size, known] : llvm::zip(shape, declared.getShape()))
    if (size == kFree) size = known;
  return mlir::RankedTensorType::get(shape, element);
}

/// N for `stemN`, unless a node has that name.
std::optional<size_t> positionIn(llvm::StringRef name, llvm::StringRef stem, const NodeSet& nodes) {
  size_t position = 0;
  if (nodes.find(name) || !name.consume_front(stem) || name.getAsInteger(10, position)) return std::nullopt;
  return position;
}

std::vector<std::string> completeFetches(const Cut& asked, const NodeSet& nodes, MLIRContext* context) {
  std::vector<std::string> fetches = asked.fetches;
  if (fetches.empty() && asked.targets.empty()) {
    fetches = findOutputs(nodes, context);
    if (fetches.empty()) fail("none of the graph's {} nodes looks like a result; name one with --output", nodes.size());
    return fetches;
  }
  for (std::string& name : fetches) {
    if (name.starts_with('^')) fail("'{}' is a control, not a tensor", name);
    const std::optional<size_t> position = positionIn(name, "result", nodes);
    if (!position) continue;
    const std::vector<std::string> found = findOutputs(nodes, context);
    if (*position >= found.size()) fail("there is no '{}': the outputs are {}", name, llvm::join(found, ", "));
    name = found[*position];
  }
  return fetches;
}

std::shared_ptr<const proto::GraphDef> parseGraph(const MappedFile& file) {
  auto graph = std::make_shared<proto::GraphDef>();
  parseFile(file, "GraphDef", *graph);
  if (graph->node().empty()) fail("'{}' is a GraphDef without nodes", file.path());
  file.evict();
  return graph;
}

} // namespace

struct Graph::Content {
  Content(const std::shared_ptr<const proto::GraphDef>& graph,
          const std::shared_ptr<const proto::GraphDebugInfo>& sources)
      : origin{graph, sources, functionsOf(*graph), SourceLines(sources ? *sources : graph->debug_info())},
        nodes(graph->node(), origin.library, "") {}

  Origin origin;
  NodeSet nodes;
};

Graph::Graph(const std::shared_ptr<const proto::GraphDef>& graph,
             const std::shared_ptr<const proto::GraphDebugInfo>& sources)
    : content_(std::make_unique<Content>(graph, sources)) {}
Graph::Graph(const MappedFile& file) : Graph(parseGraph(file)) {}
Graph::Graph(Graph&&) noexcept = default;
Graph::~Graph() = default;

bool Graph::recognizes(const MappedFile& file) {
  if (isText(file)) {
    llvm::StringRef text = firstField(file);
    const bool isField = text.consume_front("node") || text.consume_front("library") || text.consume_front("versions");
    return isField && text.ltrim(": \t\r\n").find_first_of("{<[") == 0;
  }
  // The tags of a node, the library and the versions. A node's own first field is its name.
  llvm::StringRef bytes = file.text();
  if (!bytes.consume_front("\x0a")) return bytes.starts_with("\x12") || bytes.starts_with("\x22");
  return bytes.drop_while([](char byte) { return (byte & 0x80) != 0; }).substr(1).starts_with("\x0a");
}

bool Graph::hasNode(llvm::StringRef tensor) const {
  return content_->nodes.find(Endpoint::parse(tensor).node).has_value();
}
bool Graph::hasFunctions() const { return !content_->origin.library.empty(); }

Tensor Graph::constantAt(llvm::StringRef tensor, MLIRContext& context) const {
  tf::loadDialects(context);
  const NodeSet& nodes = content_->nodes;
  for (int steps = 0; steps < nodes.size() && hasNode(tensor); ++steps) {
    const proto::NodeDef& node = nodes[nodes.require(Endpoint::parse(tensor).node)];
    for (const proto::AttrEntry& entry : node.attr())
      if (node.op() == "Const" && entry.key() == "value") return readTensor(entry.value().tensor(), &context);
    if ((node.op() != "Identity" && node.op() != "PlaceholderWithDefault") || node.input().empty()) break;
    tensor = node.input(0);
  }
  return {};
}

Cut Graph::complete(const Cut& asked, MLIRContext& context) const {
  tf::loadDialects(context);
  const NodeSet& nodes = content_->nodes;
  Cut cut{.fetches = completeFetches(asked, nodes, &context), .targets = asked.targets};
  std::map<std::pair<int, int64_t>, Feed> feeds;
  for (const Feed& feed : asked.feeds) {
    const Endpoint endpoint = Endpoint::parse(feed.name);
    const std::optional<int> node = nodes.find(endpoint.node);
    if (!node || endpoint.isControl) continue;
    Feed& known =
        feeds.try_emplace({*node, endpoint.port()}, Feed{tensorName(endpoint.node, endpoint.port())}).first->second;
    if (feed.shape) known.shape = feed.shape;
  }
  const auto isFed = [&](const Endpoint& input) {
    return !input.isControl && feeds.contains({nodes.find(input.node).value_or(-1), input.port()});
  };
  std::vector<int> roots;
  for (const std::string& name : cut.fetches)
    if (const Endpoint fetch = Endpoint::parse(name); !isFed(fetch)) roots.push_back(nodes.require(fetch.node));
  for (const std::string& name : cut.targets) roots.push_back(nodes.require(Endpoint::parse(name).node));
  for (const int node : nodes.needed(roots, isFed))
    if (isPlaceholder(nodes[node])) feeds.try_emplace({node, 0}, Feed{nodes[node].name()});
  llvm::append_range(cut.feeds, llvm::make_second_range(feeds));
  for (const Feed& feed : asked.feeds)
    if (const std::optional<size_t> position = positionIn(feed.name, "arg", nodes);
        position && *position < feeds.size() && feed.shape)
      cut.feeds[*position].shape = feed.shape;
  return cut;
}

mlir::OwningOpRef<mlir::ModuleOp> Graph::createModule(MLIRContext& context) const {
  tf::loadDialects(context);
  mlir::Builder builder(&context);
  const proto::VersionDef& versions = content_->origin.graph->versions();
  mlir::NamedAttrList attributes;
  keepUnknownFields(*content_->origin.graph, attributes, &context);
  attributes.set(tf::kVersionsAttribute,
                 builder.getDictionaryAttr({
                     {"bad_consumers", builder.getI32ArrayAttr(llvm::to_vector(versions.bad_consumers()))},
                     {"min_consumer", builder.getI32IntegerAttr(versions.min_consumer())},
                     {"producer", builder.getI32IntegerAttr(versions.producer())},
                 }));
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(builder.getUnknownLoc());
  module.get()->setAttrs(attributes);
  return module;
}

FuncOp Graph::addEntry(mlir::ModuleOp module, llvm::StringRef name, const Cut& cut) const {
  const auto& [origin, nodes] = *content_;
  std::string symbol = name.str();
  while (origin.library.contains(symbol) || module.lookupSymbol(symbol) != nullptr) symbol += '_';
  FuncOp function = declare(module, symbol);
  BodyReader body(origin, nodes, function);
  std::vector<std::string> inputs;
  for (const Feed& feed : cut.feeds) {
    const proto::NodeDef& node = nodes[nodes.require(Endpoint::parse(feed.name).node)];
    body.give(feed.name, typeOfFeed(origin, nodes, feed, module.getContext()),
              origin.lines.locate(node, "", module.getContext()));
    inputs.push_back(feed.name);
  }
  body.build(cut.fetches, cut.targets);
  tf::setEntryNames(function, inputs, cut.fetches, cut.targets);
  readFunctions(origin, body.callees(), module);
  return function;
}

FuncOp Graph::addFunction(mlir::ModuleOp module, llvm::StringRef name) const {
  if (!content_->origin.library.contains(name)) fail("the graph's library has no function '{}'", name);
  readFunctions(content_->origin, name, module);
  return module.lookupSymbol<FuncOp>(name);
}

mlir::OwningOpRef<mlir::ModuleOp> Graph::read(const Cut& asked, MLIRContext& context) const {
  mlir::OwningOpRef<mlir::ModuleOp> module = createModule(context);
  addEntry(*module, "main", complete(asked, context));
  return module;
}

} // namespace tensmith::graphdef
