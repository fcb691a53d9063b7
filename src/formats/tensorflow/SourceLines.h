// The line of Python that made each node, from a graph's debug information.
#pragma once

#include "formats/tensorflow/Graph.pb.h"

#include <llvm/ADT/StringMap.h>
#include <mlir/IR/Location.h>

#include <unordered_map>

namespace tensmith::graphdef {

class SourceLines {
public:
  /// The message must outlive this.
  explicit SourceLines(const proto::GraphDebugInfo& info);

  /// A hub::nodeLocation, with the innermost line outside TensorFlow and Keras if there is one. `function` is empty
  /// for a node of the graph itself.
  mlir::Location locate(const proto::NodeDef& node, llvm::StringRef function, mlir::MLIRContext* context) const;

private:
  const proto::GraphDebugInfo& info_;
  llvm::StringMap<const proto::GraphDebugInfo::Stack*> stacks_;
  std::unordered_map<uint64_t, const proto::GraphDebugInfo::Frame*> frames_;
};

} // namespace tensmith::graphdef
