// The state of a model while it is imported: its variables, and the resources whose handles name them.
#pragma once

#include "dialects/hub/Builder.h"

#include <mlir/IR/SymbolTable.h>

#include <optional>

namespace tensmith::import {

/// A file does not state the type of a resource variable, so it is learnt from what is assigned. If an assignment
/// widens a type that a read has already used, the model is imported again; the types survive that.
class Variables {
public:
  /// Starts a round of importing. Variables go into `module`, beside the symbols that it has now.
  void startRound(mlir::ModuleOp module);
  /// Whether a read of this round has a type that proved too exact.
  bool stale() const { return stale_; }

  mlir::Value read(hub::Builder& builder, llvm::StringRef name, mlir::Type type);
  void assign(hub::Builder& builder, llvm::StringRef name, mlir::Value value);
  /// Of a variable that has been read or assigned.
  mlir::Type typeOf(llvm::StringRef name) const { return variables_.at(name).type; }
  /// Makes that type cover `type` too.
  void widen(llvm::StringRef name, mlir::Type type);

  int64_t handleOf(llvm::StringRef resource);
  /// Throws for a number that handleOf did not give.
  const std::string& resourceOf(int64_t handle) const;

private:
  struct Variable {
    mlir::Type type;
    /// Null until this round uses the variable.
    hub::VariableOp op;
    bool isRead = false;
  };

  Variable& declare(hub::Builder& builder, llvm::StringRef name, mlir::Type type);

  std::optional<mlir::SymbolTable> symbols_;
  llvm::StringMap<Variable> variables_;
  llvm::StringMap<int64_t> handles_;
  std::vector<std::string> resources_;
  bool stale_ = false;
};

} // namespace tensmith::import
