// Adds a GraphDef to a growing graph, by the rules of TensorFlow's import.
#include "formats/tensorflow/GrowingGraph.h"
#include "formats/tensorflow/Writer.h"

#include <map>
#include <queue>
#include <set>

namespace tensmith::graphdef {
namespace {

using llvm::StringRef;
using Name = ImportOptions::Name;

Name nameIn(StringRef input) {
  const Endpoint endpoint = Endpoint::parse(input);
  return {endpoint.node.str(), endpoint.isControl ? Outlet::kControl : static_cast<int32_t>(endpoint.port())};
}

Functions joined(Functions library, const proto::GraphDef& graph) {
  for (const proto::FunctionDef& function : graph.library().function()) {
    const proto::OpDef& signature = function.signature();
    const auto [known, isNew] = library.try_emplace(signature.name(), &function);
    // Equal functions may be encoded differently, since TensorFlow writes a map in any order.
    const auto outline = [](const proto::FunctionDef& definition) {
      std::string text = definition.signature().SerializeAsString();
      for (const proto::NodeDef& node : definition.node_def()) {
        proto::NodeDef sorted = node;
        std::ranges::sort(*sorted.mutable_attr(), {}, &proto::AttrEntry::key);
        text += sorted.SerializeAsString();
      }
      return text;
    };
    if (!isNew && outline(*known->second) != outline(function))
      fail("the graph already has another function named '{}'", signature.name());
  }
  return library;
}

} // namespace

class GrowingGraph::Import {
public:
  Import(GrowingGraph& graph, proto::GraphDef& incoming, const ImportOptions& options)
      : graph_(graph), incoming_(incoming), options_(options), library_(joined(graph.library_, incoming)),
        set_(incoming.node(), library_, ""), nodes_(set_.size()), positions_(set_.size()) {
    for (const auto& [name, target] : options.mappings) {
      if ((name.second == Outlet::kControl) != (target.port == Outlet::kControl))
        fail("'{}' cannot be mapped to '{}': only one of them is a control input", name.first, graph.nameOf(target));
      graph.nameOf(target);
      mappings_[name] = target;
    }
  }

  Imported run() {
    order();
    chooseNames();
    // The outputs of an unknown op are told by its readers, whose definitions are about to be taken.
    for (int index = 0; index < set_.size(); ++index)
      if (tf::signatureOf(set_[index].op()) == nullptr && set_.calledBy(index) == nullptr)
        for (const Port& port : set_.outputsOf(index, &graph_.context_))
          nodes_[index].outputs.types.push_back(tf::codeOf(port.element));
    std::vector<bool> isKnown(set_.size());
    for (int index = 0; index < set_.size(); ++index) set_.at(index, [&] { isKnown[index] = define(index); });
    for (int index = 0; index < set_.size(); ++index) set_.at(index, [&] { connect(index, isKnown[index]); });

    Imported imported;
    for (const Name& name : options_.wanted)
      imported.wanted.push_back(name.second == Outlet::kControl ? ownOutlet(name) : outletOf(name));
    for (const Name& name : llvm::make_first_range(options_.mappings)) {
      const std::optional<int> index = set_.find(name.first);
      imported.missing.push_back(!used_.contains(name) &&
                                 (!index || name.second >= std::ssize(nodes_[*index].outputs.types)));
    }
    commit();
    return imported;
  }

private:
  /// The node of the GraphDef that must come before the reader of an input, if there is one.
  std::optional<int> predecessor(StringRef input) const {
    const Name name = nameIn(input);
    if (mappings_.contains(name)) return std::nullopt;
    const int source = set_.require(name.first);
    return kindOf(set_[source]) == "NextIteration" ? std::nullopt : std::optional(source);
  }

  /// Of the nodes whose inputs are there, the first in the file comes next.
  void order() {
    std::vector<int> awaited(set_.size());
    std::vector<std::vector<int>> readers(set_.size());
    std::priority_queue<int, std::vector<int>, std::greater<>> ready;
    for (int index = 0; index < set_.size(); ++index) {
      set_.at(index, [&] {
        for (const std::string& input : set_[index].input())
          if (const std::optional<int> source = predecessor(input)) {
            readers[*source].push_back(index);
            ++awaited[index];
          }
      });
      if (awaited[index] == 0) ready.push(index);
    }
    while (!ready.empty()) {
      const int index = order_.emplace_back(ready.top());
      ready.pop();
      positions_[index] = graph_.size() + static_cast<int32_t>(order_.size()) - 1;
      for (const int reader : readers[index])
        if (--awaited[reader] == 0) ready.push(reader);
    }
    for (int index = 0; index < set_.size(); ++index)
      if (awaited[index] != 0) set_.at(index, [] { fail("it depends on a cycle that is not a loop"); });
  }

  bool isTaken(StringRef name) const { return graph_.find(name) || graph_.scopes_.contains(name); }

  std::string numbered(StringRef stem) const {
    for (int number = 1;; ++number)
      if (std::string name = format("{}_{}", stem, number); !isTaken(name) && !set_.find(name)) return name;
  }

  void chooseNames() {
    StringRef scope = options_.prefix;
    scope.consume_back("/");
    if (!options_.prefix.empty()) {
      if (validNodeName(scope) != scope) fail("the prefix '{}' would give nodes invalid names", options_.prefix);
      prefix_ = (options_.uniquePrefix && isTaken(scope) ? numbered(scope) : scope.str()) + "/";
    }
    for (const proto::NodeDef& node : incoming_.node()) {
      std::string name = prefix_ + node.name();
      if (options_.uniqueNames && isTaken(name)) name = numbered(name);
      if (prefix_.empty() ? isTaken(name) : graph_.find(name).has_value())
        fail("the graph already has a node or a scope named '{}'; import with a prefix", name);
      names_.push_back(std::move(name));
    }
  }

  /// Takes all of a node's definition but its inputs, and leaves the name and the op for messages.
  bool define(int index) {
    proto::NodeDef& source = *incoming_.mutable_node(index);
    proto::NodeDef& node = nodes_[index].definition;
    node.Swap(&source);
    source.mutable_input()->Swap(node.mutable_input());
    source.set_name(node.name());
    source.set_op(node.op());
    node.set_name(names_[index]);
    if (node.device().empty()) node.set_device(options_.defaultDevice);
    for (proto::AttrEntry& entry : *node.mutable_attr()) {
      if (entry.key() == "frame_name" && kindOf(node) == "Enter")
        entry.mutable_value()->mutable_s()->insert(0, prefix_);
      if (entry.key() != "_class" || !entry.value().has_list()) continue;
      for (std::string& group : *entry.mutable_value()->mutable_list()->mutable_s())
        if (StringRef other = group; other.consume_front("loc:@") && set_.find(other))
          group = "loc:@" + names_[*set_.find(other)];
    }
    return graph_.complete(nodes_[index], library_);
  }

  Outlet ownOutlet(const Name& name) const {
    if (!set_.find(name.first)) fail("the GraphDef has no node named '{}'", name.first);
    const int index = *set_.find(name.first);
    const std::string port = std::to_string(name.second);
    if (name.second != Outlet::kControl) checkedPort({name.first, port}, nodes_[index].outputs.types.size());
    return {positions_[index], name.second};
  }

  Outlet outletOf(const Name& name) const {
    const auto mapped = mappings_.find(name);
    return mapped == mappings_.end() ? ownOutlet(name) : mapped->second;
  }

  const GraphNode& nodeAt(int32_t position) const {
    return position < graph_.size() ? graph_[position] : nodes_[order_[position - graph_.size()]];
  }

  void connect(int index, bool isKnown) {
    GraphNode& node = nodes_[index];
    std::vector<int32_t> types;
    llvm::SetVector<int32_t> controls;
    bool followsAnother = false;
    for (const std::string& input : set_[index].input()) {
      const Name name = nameIn(input);
      const Outlet outlet = outletOf(name);
      if (mappings_.contains(name)) used_.insert(name);
      followsAnother = followsAnother || predecessor(input);
      if (outlet.port == Outlet::kControl) {
        controls.insert(outlet.node);
        continue;
      }
      node.sources.push_back(outlet);
      node.definition.add_input(tensorName(nodeAt(outlet.node).definition.name(), outlet.port));
      types.push_back(nodeAt(outlet.node).outputs.types[outlet.port]);
    }
    if (!followsAnother) controls.insert_range(options_.controls);
    node.controls.assign(controls.begin(), controls.end());
    for (const int32_t control : controls) node.definition.add_input("^" + nodeAt(control).definition.name());
    if (!isKnown) node.inputs.types = types;
    graph_.checkInputs(node, types);
  }

  void commit() {
    for (const int index : order_) graph_.append(std::move(nodes_[index]));
    for (proto::FunctionDef& function : *incoming_.mutable_library()->mutable_function())
      if (const std::string name = function.signature().name(); !graph_.library_.contains(name))
        graph_.library_[name] = &graph_.content_->functions.emplace_back(std::move(function));
    for (const auto& gradient : incoming_.library().gradient())
      *graph_.rest_.mutable_library()->add_gradient() = gradient;
    if (!order_.empty()) {
      proto::VersionDef& versions = *graph_.rest_.mutable_versions();
      versions.set_producer(std::min(versions.producer(), incoming_.versions().producer()));
      versions.set_min_consumer(std::max(versions.min_consumer(), incoming_.versions().min_consumer()));
    }
    graph_.snapshot_ = nullptr;
  }

  GrowingGraph& graph_;
  proto::GraphDef& incoming_;
  const ImportOptions& options_;
  const Functions library_;
  const NodeSet set_;
  std::map<Name, Outlet> mappings_;
  std::set<Name> used_;
  std::string prefix_;
  /// These three are in the order of the file.
  std::vector<GraphNode> nodes_;
  std::vector<int32_t> positions_;
  std::vector<std::string> names_;
  std::vector<int> order_;
};

Imported GrowingGraph::import(proto::GraphDef graph, const ImportOptions& options) {
  for (const int32_t control : options.controls) nameOf({control, Outlet::kControl});
  return Import(*this, graph, options).run();
}

} // namespace tensmith::graphdef
