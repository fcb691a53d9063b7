// The shapes of a growing graph's tensors, inferred when they are first asked for.
#pragma once

#include "formats/tensorflow/GrowingGraph.h"

#include <map>

namespace tensmith::driver {

/// A shape is absent if not even its rank is known.
class GraphShapes {
public:
  explicit GraphShapes(graphdef::GrowingGraph& graph);

  std::optional<Shape> shapeOf(graphdef::Outlet tensor);
  /// Adds to what is known of a tensor, and so of those that follow from it. Throws if that contradicts it.
  void refine(graphdef::Outlet tensor, ShapeRef shape);

private:
  /// Of the nodes that have been added since the last call, those that no other reads.
  std::vector<int32_t> unreadAmongNew();
  /// For these nodes and all that they need, as far as they can be read.
  void infer(llvm::ArrayRef<int32_t> nodes);

  graphdef::GrowingGraph& graph_;
  mlir::MLIRContext context_{mlir::MLIRContext::Threading::DISABLED};
  std::map<graphdef::Outlet, Shape> stated_, inferred_;
  /// The nodes that inference has seen.
  llvm::DenseSet<int32_t> seen_;
  int32_t surveyed_ = 0;
};

} // namespace tensmith::driver
