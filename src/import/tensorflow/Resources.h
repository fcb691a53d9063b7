// The variables and tables of a TensorFlow model while it is imported. What only the initialiser assigns is frozen.
#pragma once

#include "import/Request.h"
#include "import/Variables.h"

#include <llvm/ADT/StringSet.h>

namespace tensmith::import::flow {

/// What the op that makes a lookup table says of it.
struct TableTypes {
  /// The element type of the keys.
  mlir::Type key;
  mlir::RankedTensorType value;
  /// The keys that mark unused entries in a checkpoint.
  std::vector<Tensor> reserved;
};

/// A resource is one variable of its own name, or several that are named `RESOURCE/PART`. A round imports the
/// initialiser and then the entry point.
class Resources {
public:
  /// `written` names the resources that some signature is known to write. `kept` is Request::variables.
  Resources(llvm::StringSet<> written, std::string whyNoValue, llvm::ArrayRef<Feed> kept)
      : written_(std::move(written)), whyNoValue_(std::move(whyNoValue)), kept_(kept) {}

  void startRound(mlir::ModuleOp module, mlir::Block* initializer);
  void startEntry();
  /// Leaves in the initialiser only what the entry point needs.
  void finishRound();
  /// Whether the round relied on something that proved wrong.
  bool stale() const { return stale_ || variables_.stale(); }

  mlir::Value handle(hub::Builder& builder, llvm::StringRef name);
  /// Throws Unsupported unless the handle is a constant.
  std::string resourceOf(mlir::Value handle) const;
  /// Notes the type that a node gives a variable. Reading one that has no value yet is not supported.
  void declare(llvm::StringRef name, llvm::StringRef node, mlir::TensorType type);
  void declareTable(llvm::StringRef name, const TableTypes& types) { tables_[name] = types; }
  /// Throws unless the resource is a table.
  const TableTypes& tableTypes(llvm::StringRef name) const;
  bool hasValue(llvm::StringRef name) const {
    return assigned_.contains(name) || exposed_.contains(name) || awaited_.contains(name);
  }

  /// A variable that a signature initialises has a flag, since that may have happened in an earlier run.
  mlir::Value isInitialized(hub::Builder& builder, llvm::StringRef name);

  /// Without a `type`, the variable must have been declared.
  mlir::Value read(hub::Builder& builder, llvm::StringRef name, mlir::Type type = {});
  void assign(hub::Builder& builder, llvm::StringRef name, mlir::Value value);
  /// Notes an opaque op that would write a resource.
  void noteWriter(mlir::Operation* op, llvm::StringRef resource);

private:
  llvm::StringRef ownerOf(llvm::StringRef variable) const;
  bool changes(llvm::StringRef variable) const { return written_.contains(ownerOf(variable)); }

  Variables variables_;
  llvm::StringSet<> written_;
  std::string whyNoValue_;
  llvm::StringMap<mlir::TensorType> declared_;
  llvm::StringMap<TableTypes> tables_;
  llvm::ArrayRef<Feed> kept_;
  /// The variables that those name.
  llvm::StringSet<> exposed_;

  // The rest is of one round.
  mlir::ModuleOp module_;
  mlir::Block* initializer_ = nullptr;
  bool inEntry_ = false;
  bool stale_ = false;
  /// Each variable that has been assigned, with the constant that the initialiser left in it, if it did.
  llvm::StringMap<mlir::ElementsAttr> assigned_;
  /// The variables of which the entry point has asked whether they have a value, while they had none.
  llvm::StringSet<> probed_;
  /// The resources that the entry point names.
  llvm::StringSet<> used_;
  /// What the opaque ops of the initialiser would write.
  llvm::StringSet<> spoilt_;
  /// What those of the entry point would write.
  llvm::StringSet<> awaited_;
};

} // namespace tensmith::import::flow
