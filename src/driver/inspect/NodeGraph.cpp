#include "driver/inspect/NodeGraph.h"

#include "dialects/hub/Layers.h"
#include "dialects/hub/Nodes.h"
#include "dialects/hub/Signature.h"

#include <mlir/Transforms/RegionUtils.h>

#include <deque>

namespace tensmith::driver {
namespace {

using Node = NodeGraph::Node;
using Role = NodeGraph::Role;

std::string layerOf(mlir::Operation* op) {
  const std::vector<std::string> layers = hub::layersOf(op);
  return layers.empty() ? "" : layers.front();
}

std::string kindOf(mlir::Operation* op) {
  if (const llvm::StringRef kind = hub::nodeKind(op->getLoc()); !kind.empty()) return kind.str();
  auto opaque = mlir::dyn_cast<hub::OpaqueOp>(op);
  return (opaque ? opaque.getSourceOp() : op->getName().getStringRef()).str();
}

/// Whether the op's regions hold nodes other than its own.
bool opensUp(mlir::Operation* op) {
  if (!mlir::isa<hub::WhileOp, hub::IfOp, hub::CompositeOp>(op)) return false;
  const auto stopAtOther = [own = layerOf(op)](mlir::Operation* inner) {
    const bool isOwn = mlir::isa<hub::ConstantOp, hub::YieldOp>(inner) || layerOf(inner) == own;
    return isOwn ? mlir::WalkResult::advance() : mlir::WalkResult::interrupt();
  };
  return op->walk(stopAtOther).wasInterrupted();
}

/// A run of hub ops from one source node becomes a node.
class GraphBuilder {
public:
  explicit GraphBuilder(mlir::func::FuncOp entry)
      : symbols_(entry->getParentOp()), hasInputs_(entry.getNumArguments() > 0) {
    const Signature signature = Signature::of(entry);
    for (const auto [port, argument] : llvm::zip(signature.inputs, entry.getArguments())) {
      owners_[argument] = add({Role::Input, port.name(), "input"});
      linkTo(argument, NodeGraph::kOutermost);
    }
    addOps(entry.front(), NodeGraph::kOutermost);
    for (const auto [port, value] : llvm::zip(signature.outputs, entry.front().back().getOperands()))
      read(add({Role::Output, port.name(), "output"}), value);
  }

  NodeGraph graph;

private:
  size_t add(Node node) {
    graph.nodes.push_back(std::move(node));
    return graph.nodes.size() - 1;
  }

  bool isConstant(mlir::Operation* op) const {
    if (auto read = mlir::dyn_cast<hub::ReadOp>(op)) {
      mlir::Operation* variable = symbols_.lookup(read.getVariable());
      return variable != nullptr && !variable->hasAttr(hub::kChangesAttribute);
    }
    // In a model without inputs, arithmetic on constants is all there is to show.
    return (hasInputs_ || op->getNumOperands() == 0) && op->getNumRegions() == 0 && mlir::isMemoryEffectFree(op) &&
           llvm::all_of(op->getOperands(), [&](mlir::Value value) { return constants_.contains(value); });
  }

  void addOps(mlir::Block& block, int64_t region) {
    std::optional<size_t> node;
    for (mlir::Operation& op : block.without_terminator()) {
      if (isConstant(&op)) {
        constants_.insert_range(op.getResults());
        continue;
      }
      const std::string name = layerOf(&op), kind = kindOf(&op);
      if (!node || name.empty() || graph.nodes[*node].name != name || graph.nodes[*node].kind != kind)
        node = add({Role::Op, name, kind, region});
      absorb(*node, &op);
    }
  }

  void absorb(size_t node, mlir::Operation* op) {
    if (const llvm::StringRef name = op->getName().stripDialect(); !llvm::is_contained(graph.nodes[node].ops, name))
      graph.nodes[node].ops.push_back(name.str());
    if (auto opaque = mlir::dyn_cast<hub::OpaqueOp>(op); opaque && !op->hasAttr(hub::kPendingAttribute))
      graph.nodes[node].unsupported = opaque.getReason().value_or("").str();
    for (const mlir::Value operand : op->getOperands()) read(node, operand);
    for (const mlir::Value result : op->getResults()) owners_[result] = node;
    if (!opensUp(op))
      return mlir::visitUsedValuesDefinedAbove(op->getRegions(), [&](mlir::OpOperand* use) { read(node, use->get()); });
    if (mlir::isa<hub::CompositeOp>(op)) return addRegion(node, op->getRegion(0).front(), "definition", "result");
    const bool isLoop = mlir::isa<hub::WhileOp>(op);
    addRegion(node, op->getRegion(0).front(), isLoop ? "condition" : "then", isLoop ? "go on?" : "result");
    addRegion(node, op->getRegion(1).front(), isLoop ? "body" : "else", isLoop ? "next" : "result");
  }

  void addRegion(size_t owner, mlir::Block& block, const char* label, const char* exit) {
    const int64_t region = regions_[&block] = std::ssize(graph.regions);
    graph.regions.push_back({owner, label});
    addOps(block, region);
    const size_t node = add({Role::Exit, "", exit, region});
    for (const auto [position, value] : llvm::enumerate(block.back().getOperands()))
      if (position >= block.getNumArguments() || value != block.getArgument(position)) read(node, value);
  }

  void read(size_t node, mlir::Value value) {
    if (!reads_.insert({value, node}).second) return;
    if (constants_.contains(value)) return graph.nodes[node].constants.push_back(Port::of(value.getType(), {""}));
    if (ownerOf(value) == node) return;
    const NodeGraph::Link link = linkTo(value, graph.nodes[node].region);
    graph.nodes[node].inputs.push_back(link);
  }

  size_t ownerOf(mlir::Value value) {
    if (const auto found = owners_.find(value); found != owners_.end()) return found->second;
    const auto argument = mlir::cast<mlir::BlockArgument>(value);
    const std::string name = std::to_string(argument.getArgNumber());
    const char* kind = mlir::isa<hub::WhileOp>(argument.getOwner()->getParentOp()) ? "carried" : "operand";
    return owners_[value] = add({Role::Entry, name, kind, regions_.lookup(argument.getOwner())});
  }

  NodeGraph::Link linkTo(mlir::Value value, int64_t region) {
    if (const auto found = links_.find({value, region}); found != links_.end()) return found->second;
    size_t node = ownerOf(value);
    if (graph.nodes[node].region != region) {
      read(graph.regions[region].owner, value);
      node = add({Role::Entry, graph.nodes[node].name, "from", region});
    }
    graph.nodes[node].outputs.push_back(Port::of(value.getType(), {""}));
    return links_[{value, region}] = {node, graph.nodes[node].outputs.size() - 1};
  }

  mlir::SymbolTable symbols_;
  bool hasInputs_;
  llvm::DenseSet<mlir::Value> constants_;
  llvm::DenseMap<mlir::Value, size_t> owners_;
  llvm::DenseMap<mlir::Block*, int64_t> regions_;
  llvm::DenseSet<std::pair<mlir::Value, size_t>> reads_;
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, NodeGraph::Link> links_;
};

/// Inference also folds nodes away, so `inferred` only lends its shapes to the nodes that both graphs have.
void takeShapes(NodeGraph& graph, const NodeGraph& inferred) {
  std::map<std::pair<llvm::StringRef, llvm::StringRef>, std::deque<const Node*>> namesakes;
  for (const Node& node : inferred.nodes) namesakes[{node.name, node.kind}].push_back(&node);
  for (Node& node : graph.nodes) {
    std::deque<const Node*>& twins = namesakes[{node.name, node.kind}];
    if (twins.empty()) continue;
    if (node.outputs.size() == twins.front()->outputs.size())
      for (auto [output, known] : llvm::zip(node.outputs, twins.front()->outputs))
        if (known.shape && known.type == output.type && output.admits(*known.shape)) output.shape = known.shape;
    twins.pop_front();
  }
}

bool hasFreeDimensions(const Node& node) {
  return llvm::any_of(node.outputs,
                      [](const Port& port) { return !port.shape || llvm::is_contained(*port.shape, kFree); });
}

} // namespace

NodeGraph nodeGraphOf(Model& model, const Selection& selection, llvm::ArrayRef<passes::Input> inputs) {
  Source& source = model.compiler().source();
  Request request{selection.signature, selection.outputs};
  for (const Feed& feed : selection.feeds) request.feeds.push_back({feed.name});
  HeldModule selected = source.select(request);
  if (!inputs.empty() && source.importsEachRequest())
    selected = source.select(withInputs(request, Signature::of(passes::entryOf(selected->get())), inputs));
  NodeGraph graph = GraphBuilder(passes::entryOf(selected->get())).graph;
  if (inputs.empty() || llvm::none_of(graph.nodes, hasFreeDimensions)) return graph;
  const passes::OwnedModule inferred =
      passes::specialize(selected->get(), inputs, model.state().variables(selected->get())).module;
  passes::inferShapes(*inferred);
  takeShapes(graph, GraphBuilder(passes::entryOf(*inferred)).graph);
  return graph;
}

} // namespace tensmith::driver
