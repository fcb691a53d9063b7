// Turns the subgraphs of a tfl module into hub ops. A subgraph that an op names is inlined wherever it is used, so it
// sees the shapes and the constants of that place.
#pragma once

#include "dialects/hub/Inlining.h"
#include "import/Variables.h"
#include "import/tflite/Node.h"

#include <mlir/IR/IRMapping.h>
#include <mlir/IR/OwningOpRef.h>

namespace tensmith::import::lite {

class Flex;

class Importer {
public:
  explicit Importer(mlir::ModuleOp source);
  Importer(const Importer&) = delete;
  Importer& operator=(const Importer&) = delete;
  ~Importer();

  mlir::OwningOpRef<mlir::ModuleOp> run();

  /// Throws if there is no such subgraph.
  mlir::func::FuncOp subgraph(int64_t index) const;
  /// Appends the ops of a subgraph where `builder` builds, and returns its outputs.
  Values inlineSubgraph(int64_t index, hub::Builder& builder, mlir::ValueRange arguments);
  /// Adds a subgraph to the module's initialiser, unless it is there.
  void initializeWith(int64_t index);

  Variables& variables() { return variables_; }
  /// A name that no other op of the model has.
  std::string nameOf(mlir::Operation* source);
  /// The present value of a tfl.variable.
  mlir::Value readTensor(hub::Builder& builder, mlir::Operation* variable);

private:
  struct Entry;
  struct Scope;

  std::vector<Entry> entries() const;
  /// The subgraphs that the options of `op` name, as far as they exist.
  hub::Callees calleesOf(mlir::Operation* op) const;
  void importEntry(const Entry& entry, mlir::func::FuncOp function);
  Values importBody(int64_t index, hub::Builder& builder, mlir::ValueRange arguments, bool labelled);
  mlir::Value valueOf(mlir::Value source, Scope& scope);
  Values importOp(mlir::Operation* op, Scope& scope);

  mlir::ModuleOp source_;
  std::vector<mlir::func::FuncOp> subgraphs_;
  Variables variables_;
  /// Null unless the model has an op for it.
  std::unique_ptr<Flex> flex_;
  llvm::DenseMap<mlir::Operation*, size_t> serials_;
  /// The subgraphs that are being imported, outermost first.
  Shape active_;
  hub::InliningBudget budget_;
  int64_t opaqueCount_ = 0;

  mlir::func::FuncOp initializer_;
  llvm::DenseSet<int64_t> initialized_;
};

/// The type that stands for a tfl one in the hub: an i32 scalar for a handle, and bytes for other foreign elements.
mlir::TensorType hubTypeOf(mlir::Type type);
bool isResource(mlir::Type type);
/// A resource, or a variant, which is a list of tensors.
bool isHandle(mlir::Type type);

} // namespace tensmith::import::lite
