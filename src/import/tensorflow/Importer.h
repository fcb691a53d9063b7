// Imports one function of a tf module, with all that it calls and with the module's initialisers.
#pragma once

#include "import/Tensorflow.h"
#include "import/tensorflow/Binding.h"
#include "import/tensorflow/Resources.h"
#include "import/tensorflow/Structure.h"
#include "import/tensorflow/Table.h"

namespace tensmith::import::flow {

/// Follows an import that is made to learn about the source, and not to be run. Such an import takes every path.
class Watcher {
public:
  virtual ~Watcher() = default;
  /// Each is called once for every place at which a body is inlined, and for every attempt at a loop.
  virtual void enter(mlir::Region& body, llvm::ArrayRef<Binding> arguments) = 0;
  /// Returns what the results of `op` stand for. `import` gives the importer's answer.
  virtual Bindings step(hub::Builder& builder, mlir::Operation* op, llvm::function_ref<Bindings()> import) = 0;
  virtual void giveUp(mlir::Operation* op) = 0;
};

class Importer {
public:
  Importer(mlir::func::FuncOp entry, const Request& request, const Surroundings& surroundings);

  mlir::OwningOpRef<mlir::ModuleOp> run();
  void watch(Watcher& watcher) { watcher_ = &watcher; }
  /// Whether a branch or a loop that is known not to run may be left out.
  bool skipsDeadPaths() const { return watcher_ == nullptr; }

  //===--- For ops with state ---===//

  /// The value of a resource tensor that stands for `name`, and the name for which such a value stands.
  mlir::Value handle(hub::Builder& builder, llvm::StringRef name) { return resources_.handle(builder, name); }
  std::string resourceOf(mlir::Value handle) const { return resources_.resourceOf(handle); }
  /// A name that only this op has, for state of its own.
  std::string nameOf(mlir::Operation* source);
  /// A variable named after its resource, or `RESOURCE/PART`. It starts as zeros of `type` (empty where a dimension is
  /// free) unless the initialiser assigns it, and is a constant if nothing else does.
  mlir::Value read(hub::Builder& builder, llvm::StringRef name, mlir::Type type = {}) {
    return resources_.read(builder, name, type);
  }
  void assign(hub::Builder& builder, llvm::StringRef name, mlir::Value value) {
    resources_.assign(builder, name, value);
  }
  /// The content of an asset. Throws for any other path.
  llvm::StringRef readFile(llvm::StringRef path) const;
  Resources& resources() { return resources_; }

  //===--- For ops with bodies ---===//

  Structure& structure() { return structure_; }
  /// Imports the ops of a function or a region at the builder's place, and returns what they yield.
  Bindings inlineBody(hub::Builder builder, mlir::Region& body, llvm::ArrayRef<Binding> arguments);
  /// A reference as the tensor that it holds now; any other binding as it is.
  Binding dereference(hub::Builder& builder, const Binding& binding);

  /// Gives a meaning to an op that TensorFlow lacks. Another format puts such an op where its own ops go.
  using Definition = std::function<Bindings(hub::Builder&, mlir::Operation*, llvm::ArrayRef<Binding> operands)>;
  void defineOp(llvm::StringRef kind, Definition definition) { defined_[kind] = std::move(definition); }

private:
  void importEntry(mlir::func::FuncOp function);
  Binding bindInput(Builder& builder, mlir::BlockArgument argument, llvm::ArrayRef<Feed> feeds);
  Bindings importOp(hub::Builder& builder, mlir::Operation* op, Bindings operands);
  /// Nullopt for an op that is not known.
  std::optional<Bindings> lower(hub::Builder& builder, mlir::Operation* op, Bindings& operands);
  /// `reason` is empty for an op that is not known, and for a pending one that only follows another.
  Bindings giveUp(hub::Builder& builder, mlir::Operation* op, llvm::ArrayRef<Binding> operands, llvm::StringRef reason,
                  bool pending);
  void label(hub::Builder& builder, mlir::Operation* op, llvm::ArrayRef<Binding> results);
  /// Marks the inputs from which `value` follows, if their values would settle it.
  void wantValue(mlir::Value value);

  mlir::func::FuncOp source_;
  const Request& request_;
  const Surroundings& surroundings_;
  Structure structure_;
  Resources resources_;
  mlir::func::FuncOp entry_;
  llvm::DenseMap<mlir::Value, Binding> bindings_;
  llvm::DenseMap<mlir::Operation*, size_t> serials_;
  llvm::StringMap<Definition> defined_;
  std::vector<mlir::Region*> active_;
  Watcher* watcher_ = nullptr;
  hub::InliningBudget budget_;
};

/// An op whose operands or results need not be tensors. The node's inputs are the first values of its operands.
struct Site {
  Node& node;
  llvm::ArrayRef<Binding> operands;
};

struct SiteRow {
  llvm::StringLiteral name;
  Bindings (*import)(Site site);
};

llvm::ArrayRef<SiteRow> controlOps();
llvm::ArrayRef<SiteRow> listOps();
/// For the ops on tensors that take lists too; nullopt for any other op, and if it has tensors.
std::optional<Bindings> importOnLists(Site site);
llvm::ArrayRef<SiteRow> gradientOps();

/// Null unless one of those families has the op.
const SiteRow* findSiteRow(llvm::StringRef kind);

} // namespace tensmith::import::flow
