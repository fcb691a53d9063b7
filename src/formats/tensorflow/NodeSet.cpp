#include "formats/tensorflow/NodeSet.h"

#include "dialects/hub/Nodes.h"
#include "support/ErrorKinds.h"

namespace tensmith::graphdef {

Functions functionsOf(const proto::GraphDef& graph) {
  Functions library;
  for (const proto::FunctionDef& function : graph.library().function())
    if (!function.signature().name().empty()) library[function.signature().name()] = &function;
  return library;
}

llvm::StringRef kindOf(const proto::NodeDef& node) {
  llvm::StringRef stem = node.op();
  const bool isVariant =
      stem.consume_front("Ref") && llvm::is_contained({"Switch", "Merge", "Enter", "Exit", "NextIteration"}, stem);
  return isVariant ? stem : llvm::StringRef(node.op());
}

bool isPlaceholder(const proto::NodeDef& node) { return node.op() == "Placeholder" || node.op() == "PlaceholderV2"; }

bool isNodeName(llvm::StringRef name) {
  return !name.empty() && name.front() != '^' && name.find_first_of(":,") == llvm::StringRef::npos;
}

NodeSet::NodeSet(const Nodes& nodes, const Functions& library, llvm::StringRef function)
    : nodes_(nodes), library_(library), function_(function) {
  for (int index = 0; index < size(); ++index) {
    const std::string& name = nodes[index].name();
    if (!isNodeName(name)) fail("'{}', the name of node {} ({}), is not a valid one", name, index, nodes[index].op());
    if (!byName_.try_emplace(name, index).second) fail("two nodes have the name '{}'", name);
    if (tf::signatureOf(nodes[index].op()) == nullptr && calledBy(index) == nullptr) reads_[index] = {};
  }
  for (int reader = 0; reader < size() && !reads_.empty(); ++reader)
    for (const auto [position, input] : llvm::enumerate(nodes[reader].input())) {
      const Endpoint endpoint = Endpoint::parse(input);
      const auto found = reads_.find(find(endpoint.node).value_or(-1));
      if (found != reads_.end() && !endpoint.isControl)
        found->second.push_back({endpoint.output, reader, static_cast<int>(position)});
    }
}

std::optional<int> NodeSet::find(llvm::StringRef name) const {
  const auto found = byName_.find(name);
  return found == byName_.end() ? std::nullopt : std::optional(found->second);
}

int NodeSet::require(llvm::StringRef name) const {
  if (const std::optional<int> index = find(name)) return *index;
  constexpr unsigned kMostEdits = 3;
  unsigned least = kMostEdits + 1;
  std::string advice;
  for (const proto::NodeDef& node : nodes_) {
    const bool isLastPart = llvm::StringRef(node.name()).ends_with(("/" + name).str());
    const unsigned edits = isLastPart ? 1 : name.edit_distance_insensitive(node.name(), true, kMostEdits);
    if (edits < least && edits < name.size())
      std::tie(least, advice) = std::pair(edits, format("; did you mean '{}'?", node.name()));
  }
  failWith<NameError>("there is no node named '{}'{}", name, advice);
}

const proto::FunctionDef* NodeSet::calledBy(int node) const {
  return tf::signatureOf(nodes_[node].op()) != nullptr ? nullptr : library_.lookup(nodes_[node].op());
}

llvm::SmallVector<Port> NodeSet::outputsOf(int node, mlir::MLIRContext* context) const {
  llvm::SmallVector<Port> ports;
  at(node, [&] {
    if (const tf::Signature* signature = tf::signatureOf(nodes_[node].op()))
      ports = portsOf(nodes_[node], *signature, signature->outputs, context);
    else if (const proto::FunctionDef* callee = calledBy(node))
      for (const proto::OpDef::ArgDef& output : callee->signature().output_arg())
        ports.push_back({output.name(), 0, tf::typeOfCode(output.type(), context)});
    else
      ports = guessOutputs(node, context);
  });
  return ports;
}

llvm::SmallVector<Port> NodeSet::guessOutputs(int node, mlir::MLIRContext* context) const {
  mlir::Type usual = mlir::Float32Type::get(context);
  for (const char* name : {"T", "dtype", "out_type", "Tout"})
    if (const proto::AttrValue* value = findAttribute(nodes_[node], name); value != nullptr && value->type() != 0)
      usual = tf::typeOfCode(value->type(), context);
  llvm::SmallVector<Port> ports;
  for (const Read& read : reads_.at(node)) {
    const auto [name, number] = function_.empty() ? std::pair(llvm::StringRef(), read.output) : read.output.split(':');
    const int64_t index = Endpoint{nodes_[node].name(), number}.port();
    while (function_.empty() && std::ssize(ports) < index) ports.push_back({"", std::ssize(ports), usual});
    Port* port = llvm::find_if(ports, [&](const Port& known) { return known.name == name && known.index == index; });
    if (port == ports.end()) port = &ports.emplace_back(Port{name, index, usual});
    const tf::Signature* signature = tf::signatureOf(nodes_[read.reader].op());
    if (signature == nullptr) continue;
    at(read.reader, [&] {
      const llvm::SmallVector<Port> expected = portsOf(nodes_[read.reader], *signature, signature->inputs, context);
      if (read.position < std::ssize(expected)) port->element = expected[read.position].element;
    });
  }
  // It may be fetched, or be a function's result.
  if (ports.empty()) ports.push_back({"", 0, usual});
  return ports;
}

std::vector<bool> NodeSet::reach(llvm::ArrayRef<int> roots, IsGiven isGiven) const {
  std::vector<bool> reached(size());
  std::vector<int> work = roots;
  while (!work.empty()) {
    const int node = work.back();
    work.pop_back();
    if (reached[node]) continue;
    reached[node] = true;
    at(node, [&] {
      for (const std::string& input : nodes_[node].input())
        if (const Endpoint endpoint = Endpoint::parse(input); !isGiven(endpoint))
          work.push_back(require(endpoint.node));
    });
  }
  return reached;
}

std::vector<int> NodeSet::needed(llvm::ArrayRef<int> roots, IsGiven isGiven) const {
  enum class State : uint8_t { New, Open, Done };
  const std::vector<bool> reached = reach(roots, isGiven);
  std::vector<State> states(size());
  std::vector<int> order;
  // A node, and the next of its inputs.
  std::vector<std::pair<int, int>> path;
  const auto enter = [&](int node) {
    if (states[node] == State::Open) at(node, [] { fail("it depends on itself, but is not in a loop"); });
    if (states[node] == State::New) path.emplace_back(node, kindOf(nodes_[node]) == "NextIteration" ? INT_MAX : 0);
    if (states[node] == State::New) states[node] = State::Open;
  };
  for (int start = 0; start < size(); ++start) {
    if (reached[start]) enter(start);
    while (!path.empty()) {
      auto& [node, next] = path.back();
      if (next >= nodes_[node].input_size()) {
        states[node] = State::Done;
        order.push_back(node);
        path.pop_back();
      } else if (const Endpoint input = Endpoint::parse(nodes_[node].input(next++)); !isGiven(input)) {
        enter(require(input.node));
      }
    }
  }
  return order;
}

void NodeSet::at(int node, llvm::function_ref<void()> work) const {
  try {
    work();
  } catch (const hub::NodeError&) {
    throw;
  } catch (const Error& error) {
    throw hub::NodeError(format("node '{}' ({}){}: {}", nodes_[node].name(), nodes_[node].op(),
                                function_.empty() ? "" : " of the function '" + function_.str() + "'", error.what()));
  }
}

} // namespace tensmith::graphdef
