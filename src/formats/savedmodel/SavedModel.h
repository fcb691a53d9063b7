// Reads a SavedModel into the tf dialect. The library is tensmith-savedmodel.
#pragma once

#include "formats/savedmodel/Checkpoint.h"
#include "formats/tensorflow/Reader.h"

namespace tensmith::proto {
class MetaGraphDef;
class SavedModel;
} // namespace tensmith::proto

namespace tensmith::savedmodel {

/// A tensor of a signature. A sparse or a ragged input is several, with keys such as `x/indices`.
struct Port {
  std::string key, tensor;
  /// As the signature states them; a null type if it does not.
  mlir::Type element;
  std::optional<Shape> shape;
  bool hasDefault = false;
};

struct Signature {
  std::string key, method;
  /// In the order of their keys.
  std::vector<Port> inputs, outputs;
};

/// Whether an op of the module restores tensors.
bool readsCheckpoint(mlir::ModuleOp module);
/// Replaces each such op by constants, whichever files it names.
void inlineCheckpoint(mlir::ModuleOp module, Checkpoint& checkpoint);

/// One graph of a SavedModel.
class SavedModel {
public:
  /// Takes the graph that has exactly these tags; without any, the only one or the one that serves.
  /// `checkpoint` is empty for its own, or the prefix of another.
  SavedModel(Folder folder, llvm::ArrayRef<std::string> tags, const std::string& checkpoint,
             mlir::MLIRContext& context);

  /// The default comes first.
  llvm::ArrayRef<Signature> signatures() const { return signatures_; }
  const graphdef::Graph& graph() const { return graph_; }
  const proto::MetaGraphDef& metaGraph() const { return meta_; }
  bool hasCheckpoint() const;
  /// Throws if its index is damaged, or a shard is missing.
  Checkpoint& checkpoint();
  /// The content of an asset, by the path that the module's constants have for it; nullopt for any other path.
  std::optional<llvm::StringRef> readAsset(llvm::StringRef path) const;

  /// A module of plain ops (tf::toPlainOps) with one public function, which has the signature's key and ports.
  mlir::OwningOpRef<mlir::ModuleOp> readFunction(const Signature& signature) const;
  /// The same for several, with the functions that initialise them: the restore op with the checkpoint's tensors as
  /// constants, and the init op. Throws if the checkpoint is damaged.
  mlir::OwningOpRef<mlir::ModuleOp> readProgram(llvm::ArrayRef<Signature> signatures);
  /// Adds those functions to a module of this graph, or of one that has grown from it, and makes all its ops plain.
  void addInitializers(mlir::ModuleOp module);

  /// The tags of each graph of the file, between commas. The chosen one comes first.
  std::vector<std::string> tagSets() const;
  llvm::StringRef tensorflowVersion() const;
  /// Each Python function of the root object with the arguments of each of its traces.
  std::vector<std::pair<std::string, std::string>> concreteFunctions() const;

private:
  /// The tensors that take paths, with the path of each.
  using Paths = std::vector<std::pair<std::string, std::string>>;

  Paths assetPaths() const;
  std::string initOp() const;

  Folder folder_;
  std::string prefix_;
  mlir::MLIRContext& context_;
  std::shared_ptr<const proto::SavedModel> file_;
  const proto::MetaGraphDef& meta_;
  graphdef::Graph graph_;
  std::vector<Signature> signatures_;
  std::optional<Checkpoint> checkpoint_;
};

} // namespace tensmith::savedmodel
