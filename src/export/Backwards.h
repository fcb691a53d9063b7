// Replaces hub ops in place by those of another dialect.
//
// A block is lowered from its last op to its first. So a rule still sees hub ops where it looks at its operands, and
// the hub ops that it makes, as when it takes a high rank apart, are lowered in their turn.
#pragma once

#include "import/Builder.h"

#include <llvm/ADT/SetVector.h>

#include <map>

namespace tensmith::exporter {

/// The ops that cannot be written.
class Refusals {
public:
  void add(mlir::Operation* op, const std::string& reason);
  /// Throws an error that lists them, if there are any.
  void raise(llvm::StringRef target) const;

private:
  /// The names of nodes, by the reason and by their kind.
  std::map<std::string, std::map<llvm::StringRef, llvm::SetVector<llvm::StringRef>>> nodes_;
};

/// `apply` builds before an op, and returns what replaces it. An op for which it throws stays, and is added to
/// `refusals`. Constants, loops and branches stay too, though their regions are lowered.
void lowerBackwards(mlir::Block& block, Refusals& refusals, llvm::function_ref<import::Values(mlir::Operation*)> apply);

/// Evaluates the ops on constants from `first` up to `end`. Weights that are stored narrow stay so: where they are
/// rearranged after they are widened, the two swap.
void foldConstants(mlir::Block::iterator first, mlir::Block::iterator end);

} // namespace tensmith::exporter
