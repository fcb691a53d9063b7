#include "driver/source/GraphShapes.h"

#include "dialects/hub/Nodes.h"
#include "formats/tensorflow/Reader.h"
#include "passes/tf/Rewrites.h"

#include <mlir/IR/TypeUtilities.h>

namespace tensmith::driver {

using graphdef::Outlet;

GraphShapes::GraphShapes(graphdef::GrowingGraph& graph) : graph_(graph) {
  tf::loadDialects(context_);
  context_.loadDialect<hub::HubDialect>();
}

std::optional<Shape> GraphShapes::shapeOf(Outlet tensor) {
  graph_.typeOf(tensor);
  if (const auto found = stated_.find(tensor); found != stated_.end()) return found->second;
  const graphdef::GraphNode& node = graph_[tensor.node];
  if (const proto::AttrValue* saved = graphdef::findAttribute(node.definition, "_output_shapes");
      saved != nullptr && stated_.empty() && tensor.port < saved->list().shape_size())
    if (const tf::ShapeAttr shape = graphdef::readShape(saved->list().shape(tensor.port), &context_); shape.hasRank())
      return Shape(shape.getShape());

  // A program that asks for one computed shape often asks for all, so one pass serves every node that is new.
  if (tensor.node >= surveyed_ && !node.sources.empty()) infer(unreadAmongNew());
  if (seen_.insert(tensor.node).second) infer(tensor.node);
  const auto found = inferred_.find(tensor);
  return found == inferred_.end() ? std::nullopt : std::optional(found->second);
}

void GraphShapes::refine(Outlet tensor, ShapeRef shape) {
  Shape merged(shape);
  if (const std::optional<Shape> known = shapeOf(tensor)) {
    if (mlir::failed(mlir::verifyCompatibleShape(*known, shape)))
      fail("'{}' has the shape {}, so it cannot have {}", graph_.nameOf(tensor), toString(*known), toString(shape));
    for (auto [size, other] : llvm::zip(merged, *known)) size = size == kFree ? other : size;
  }
  stated_[tensor] = merged;
  seen_.clear();
  surveyed_ = 0;
}

std::vector<int32_t> GraphShapes::unreadAmongNew() {
  llvm::DenseSet<int32_t> read;
  for (int32_t node = surveyed_; node < graph_.size(); ++node) {
    for (const Outlet source : graph_[node].sources) read.insert(source.node);
    read.insert_range(graph_[node].controls);
  }
  std::vector<int32_t> unread;
  for (; surveyed_ < graph_.size(); ++surveyed_)
    if (!read.contains(surveyed_)) unread.push_back(surveyed_);
  return unread;
}

void GraphShapes::infer(llvm::ArrayRef<int32_t> nodes) {
  graphdef::Cut cut;
  for (const auto& [tensor, shape] : stated_) cut.feeds.push_back({graph_.nameOf(tensor), shape});
  for (const int32_t node : nodes) cut.targets.push_back(graph_[node].definition.name());
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::func::FuncOp entry;
  try {
    const graphdef::Graph graph(graph_.snapshot());
    module = graph.createModule(context_);
    entry = graph.addEntry(*module, "main", cut);
    passes::inferTfShapes(*module);
  } catch (const Error&) {
    // Such as a node within a loop, which cannot be a target.
    if (nodes.size() < 2) return;
    infer(nodes.take_front(nodes.size() / 2));
    return infer(nodes.drop_front(nodes.size() / 2));
  }
  entry.walk([&](mlir::Operation* op) {
    const std::optional<int32_t> node = graph_.find(hub::nodeName(op->getLoc()));
    if (!node) return;
    seen_.insert(*node);
    for (const mlir::OpResult result : op->getResults())
      if (const auto type = mlir::dyn_cast<mlir::RankedTensorType>(result.getType()))
        inferred_[{*node, static_cast<int32_t>(result.getResultNumber())}] = Shape(type.getShape());
  });
}

} // namespace tensmith::driver
