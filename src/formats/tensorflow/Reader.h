// Reads a GraphDef into the tf and tf_executor dialects. The library is tensmith-tensorflow.
#pragma once

#include "formats/tensorflow/Values.h"
#include "support/MappedFile.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/BuiltinOps.h>

namespace tensmith::proto {
class GraphDef;
class GraphDebugInfo;
} // namespace tensmith::proto

namespace tensmith::graphdef {

struct Feed {
  /// `node` or `node:N`.
  std::string name;
  /// Replaces the shape of a placeholder, with which it must agree. Other tensors have no known shape without it.
  std::optional<Shape> shape;
};

/// The part of a graph that computes some tensors from others, as in a call of Session::Run.
struct Cut {
  std::vector<Feed> feeds;
  std::vector<std::string> fetches;
  /// Nodes that run for their effects.
  std::vector<std::string> targets;
};

class Graph {
public:
  /// Throws if two nodes share a name. `sources` gives nodes their Python lines, if the graph itself does not.
  explicit Graph(const std::shared_ptr<const proto::GraphDef>& graph,
                 const std::shared_ptr<const proto::GraphDebugInfo>& sources = nullptr);
  /// From a .pb or a .pbtxt file. Throws if it is truncated or malformed.
  explicit Graph(const MappedFile& file);
  Graph(Graph&&) noexcept;
  ~Graph();

  /// Whether the file begins as a GraphDef does.
  static bool recognizes(const MappedFile& file);

  /// Whether the node of a tensor's name is in the graph itself.
  bool hasNode(llvm::StringRef tensor) const;
  bool hasFunctions() const;
  /// The value of a Const, or of a node that passes one on; absent for any other name.
  Tensor constantAt(llvm::StringRef tensor, mlir::MLIRContext& context) const;

  /// Completes what a user asked for. Without fetches, the outputs are the results that no node reads, except those
  /// that only serve saving, training or summaries. The feeds become the named ones and every placeholder that the
  /// outputs need, in the order of their nodes. `argN` and `resultN` count in these orders, and
  /// a feed that names no node is ignored.
  Cut complete(const Cut& asked, mlir::MLIRContext& context) const;

  /// A module with the graph's versions and no functions. Loads the dialects.
  mlir::OwningOpRef<mlir::ModuleOp> createModule(mlir::MLIRContext& context) const;
  /// Adds a public function of the nodes that the cut needs, and the functions that they refer to. Its arguments are
  /// the feeds in order; a placeholder that is not fed stays an op. Weights share the message's memory.
  mlir::func::FuncOp addEntry(mlir::ModuleOp module, llvm::StringRef name, const Cut& cut) const;
  /// Adds a function of the library and those that it refers to, unless the module has them.
  mlir::func::FuncOp addFunction(mlir::ModuleOp module, llvm::StringRef name) const;
  /// A module whose function `main` is the completed cut.
  mlir::OwningOpRef<mlir::ModuleOp> read(const Cut& asked, mlir::MLIRContext& context) const;

private:
  struct Content;
  std::unique_ptr<Content> content_;
};

/// Builds the tf op of a serialised NodeDef, as a Flex op holds one. Its results are unranked.
mlir::Operation* buildNode(mlir::OpBuilder& builder, mlir::Location location, llvm::StringRef nodeDef,
                           mlir::ValueRange operands);

} // namespace tensmith::graphdef
