// The TensorFlow ops in a TFLite model, which go through TensorFlow's importer one at a time.
#pragma once

#include "import/tensorflow/Importer.h"
#include "import/tflite/Node.h"

namespace tensmith::import::lite {

/// A list or a resource of TensorFlow's may be several hub tensors. Among TFLite's ops it is a constant handle instead,
/// so a loop or a branch that passes a list is built by TensorFlow's importer too, around the same subgraphs.
class Flex {
public:
  Flex(Importer& importer, mlir::MLIRContext* context);

  /// Whether `op` is a supported Flex op, or a loop or a branch that passes a list.
  static bool takes(mlir::Operation* op);
  void import(Node& node);

  flow::Resources& resources() { return flow_.resources(); }

private:
  mlir::Operation* buildLoop(Node& node, mlir::OpBuilder& ir, mlir::ValueRange operands);
  mlir::Operation* buildBranch(Node& node, mlir::OpBuilder& ir, mlir::ValueRange operands);
  /// An op that stands for a subgraph, and its import.
  mlir::ValueRange buildCall(mlir::OpBuilder& ir, mlir::Location location, int64_t subgraph, mlir::ValueRange operands);
  flow::Bindings importCall(hub::Builder& builder, mlir::Operation* call, llvm::ArrayRef<flow::Binding> operands);

  /// Between bindings and the values of TFLite's tensors, which have these `types`.
  flow::Bindings bindingsOf(mlir::ValueRange values, mlir::TypeRange types) const;
  Values valuesOf(hub::Builder& builder, llvm::ArrayRef<flow::Binding> bindings, mlir::TypeRange types);

  Importer& importer_;
  /// Holds the tf ops, which must outlive their import, since their state is named after them.
  mlir::OwningOpRef<mlir::ModuleOp> scratch_;
  Request request_;
  Surroundings surroundings_;
  flow::Importer flow_;
  llvm::DenseMap<int64_t, flow::Binding> handles_;
};

} // namespace tensmith::import::lite
