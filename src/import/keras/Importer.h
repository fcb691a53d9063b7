// Inlines the layers of a Keras model, and of the models inside it, into one hub function.
#pragma once

#include "import/Variables.h"
#include "import/keras/Node.h"

#include <deque>

namespace tensmith::import::layers {

class Importer {
public:
  Importer(const keras::Model& model, mlir::MLIRContext& context);

  mlir::OwningOpRef<mlir::ModuleOp> run();

  keras::Version version() const { return model_.version; }
  Flow flowOf(const Object& symbol) const;
  /// Later readers of this tensor find no mask on it.
  void removeMask(mlir::Value value);
  /// Whether the present call, or one around it, says training=True.
  bool isTraining() const { return training_; }

  /// Calls a layer that lies inside the present one. If that is not supported, neither is the present one.
  Flows callInner(const keras::Layer& layer, llvm::ArrayRef<Flow> inputs);
  /// The body of a Sequential or Functional model.
  Flows runModel(const keras::Layer& model, const Flows& inputs);

  /// State that a layer keeps from run to run. It starts as zeros.
  mlir::Value readState(Node& node, size_t index, ShapeRef shape);
  void assignState(Node& node, size_t index, mlir::Value value);

private:
  Object symbolOf(const Flow& flow);
  Flows callWith(const keras::Layer& layer, llvm::ArrayRef<Flow> inputs);
  Flows call(const keras::Layer& layer, const keras::Call& call);
  Flows convert(const keras::Layer& layer, const keras::Call& call, const Flows& given);
  Flows runGraph(const keras::Graph& graph, const Flows& inputs);
  std::string stateName(const keras::Layer& layer, size_t index);
  Flows addArguments(mlir::func::FuncOp function);
  void addResults(mlir::func::FuncOp function, const Flows& outputs);

  const keras::Model& model_;
  Builder builder_;
  Variables variables_;
  std::deque<Flow> flows_;
  llvm::DenseSet<mlir::Value> unmasked_;
  /// The names of the layers around the present one, each with a slash after it.
  std::string scope_;
  llvm::StringMap<int64_t> callCounts_;
  llvm::DenseMap<const keras::Layer*, size_t> serials_;
  bool training_ = false;
  int64_t callCount_ = 0;
};

/// The InputLayers of a model, in its order.
std::vector<const keras::Layer*> inputLayersOf(const keras::Graph& graph);

} // namespace tensmith::import::layers
