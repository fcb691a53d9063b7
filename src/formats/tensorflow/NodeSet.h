// The nodes of a graph or of one function: their names, their outputs, and which of them some results need.
#pragma once

#include "formats/tensorflow/Nodes.h"

#include <llvm/ADT/StringMap.h>

namespace tensmith::graphdef {

using Functions = llvm::StringMap<const proto::FunctionDef*>;

Functions functionsOf(const proto::GraphDef& graph);

/// "Switch" for RefSwitch too.
llvm::StringRef kindOf(const proto::NodeDef& node);
bool isPlaceholder(const proto::NodeDef& node);
/// Whether an input could name a node by it.
bool isNodeName(llvm::StringRef name);

class NodeSet {
public:
  using Nodes = google::protobuf::RepeatedPtrField<proto::NodeDef>;
  /// Whether an input has a value that does not come from its node.
  using IsGiven = llvm::function_ref<bool(const Endpoint&)>;

  /// `function` is empty for the graph itself. Throws if two nodes share a name.
  NodeSet(const Nodes& nodes, const Functions& library, llvm::StringRef function);

  int size() const { return nodes_.size(); }
  const proto::NodeDef& operator[](int index) const { return nodes_[index]; }
  llvm::StringRef function() const { return function_; }
  std::optional<int> find(llvm::StringRef name) const;
  /// Throws if there is none, and suggests a name.
  int require(llvm::StringRef name) const;

  /// The function that the node's op names; null for any other op.
  const proto::FunctionDef* calledBy(int node) const;
  /// An unknown op has the outputs that others read, of the types that they expect.
  llvm::SmallVector<Port> outputsOf(int node, mlir::MLIRContext* context) const;

  /// `roots` and the nodes that they need, each after its inputs, except that a NextIteration comes before its own.
  /// Throws if a node is missing, or on any other cycle.
  std::vector<int> needed(llvm::ArrayRef<int> roots, IsGiven isGiven) const;

  /// Runs `work`, and puts the node before the message of any Error that it throws.
  void at(int node, llvm::function_ref<void()> work) const;

private:
  struct Read {
    llvm::StringRef output;
    int reader, position;
  };
  llvm::SmallVector<Port> guessOutputs(int node, mlir::MLIRContext* context) const;
  std::vector<bool> reach(llvm::ArrayRef<int> roots, IsGiven isGiven) const;

  const Nodes& nodes_;
  const Functions& library_;
  llvm::StringRef function_;
  llvm::StringMap<int> byName_;
  /// Only for unknown ops.
  llvm::DenseMap<int, std::vector<Read>> reads_;
};

/// The tensors that look like the results of a graph, as Graph::complete describes them.
std::vector<std::string> findOutputs(const NodeSet& nodes, mlir::MLIRContext* context);

} // namespace tensmith::graphdef
