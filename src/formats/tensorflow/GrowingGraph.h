// A graph that gains nodes, one at a time or by the GraphDef. A node never changes once it is added.
#pragma once

#include "formats/tensorflow/NodeSet.h"

#include <llvm/ADT/StringSet.h>

#include <deque>

namespace tensmith::graphdef {

/// An output of a node, which is known by its position in the graph.
struct Outlet {
  /// The port that stands for the node's having run.
  static constexpr int32_t kControl = -1;

  int32_t node = 0, port = 0;

  auto operator<=>(const Outlet&) const = default;
};

/// The inputs or the outputs of a node.
struct Terminals {
  /// The DataType of each tensor, which may be a reference.
  std::vector<int32_t> types;
  /// Each name in the op's signature, with its number of tensors.
  std::vector<std::pair<std::string, int32_t>> arguments;
};

struct GraphNode {
  /// With every attribute that has a default.
  proto::NodeDef definition;
  std::vector<Outlet> sources;
  std::vector<int32_t> controls;
  Terminals inputs, outputs;
};

/// What a new node gets for one input of its op's signature.
struct Operand {
  std::vector<Outlet> tensors;
  bool isList = false;
};

struct ImportOptions {
  /// A tensor or a control input of the GraphDef, by the names that it has there.
  using Name = std::pair<std::string, int32_t>;

  std::string prefix, defaultDevice;
  /// Whether a name or a prefix that the graph has already gets a number.
  bool uniqueNames = false, uniquePrefix = false;
  /// Whatever reads one of these reads a tensor of the graph instead.
  std::vector<std::pair<Name, Outlet>> mappings;
  /// Nodes of the graph that all the new ones wait for.
  std::vector<int32_t> controls;
  std::vector<Name> wanted;
};

struct Imported {
  std::vector<Outlet> wanted;
  /// For each mapping, whether the GraphDef neither has nor reads what it names.
  std::vector<bool> missing;
};

/// Whatever throws leaves the graph as it was.
class GrowingGraph {
public:
  /// The context must outlive the graph, but not its snapshots.
  explicit GrowingGraph(mlir::MLIRContext& context);

  int32_t size() const { return static_cast<int32_t>(content_->nodes.size()); }
  /// These three throw unless the graph has it.
  const GraphNode& operator[](int32_t node) const;
  int32_t typeOf(Outlet tensor) const;
  /// `node`, `node:1` or `^node`.
  std::string nameOf(Outlet outlet) const;
  std::optional<int32_t> find(llvm::StringRef name) const;

  /// Adds a node whose definition has no inputs. The attributes that those imply may be left out.
  int32_t add(proto::NodeDef definition, llvm::ArrayRef<Operand> operands, llvm::ArrayRef<int32_t> controls);
  /// Adds its nodes, each after its inputs, and its functions. Unknown ops are kept.
  Imported import(proto::GraphDef graph, const ImportOptions& options);

  /// The graph as it is now. The message shares the nodes, and later growth leaves it alone.
  std::shared_ptr<const proto::GraphDef> snapshot();

private:
  class Import;
  struct Content {
    std::deque<GraphNode> nodes;
    std::deque<proto::FunctionDef> functions;
  };

  /// Gives a node its defaults and its terminals. Returns false if its op is not known.
  bool complete(GraphNode& node, const Functions& library) const;
  /// Throws unless the node takes tensors of these types.
  void checkInputs(const GraphNode& node, llvm::ArrayRef<int32_t> types) const;
  void implyAttributes(proto::NodeDef& node, const tf::Signature& signature, llvm::ArrayRef<Operand> operands) const;
  void append(GraphNode node);

  mlir::MLIRContext& context_;
  std::shared_ptr<Content> content_ = std::make_shared<Content>();
  /// All of the GraphDef but its nodes and its functions.
  proto::GraphDef rest_;
  Functions library_;
  llvm::StringMap<int32_t> byName_;
  /// "a" and "a/b" for a node "a/b/c".
  llvm::StringSet<> scopes_;
  std::shared_ptr<const proto::GraphDef> snapshot_;
};

/// The DataType that a reference refers to; any other as it is.
int32_t plainType(int32_t type);

} // namespace tensmith::graphdef
