// The form of a hub module that every exporter starts from.
#pragma once

#include "dialects/hub/CoreOps.h"
#include "passes/Pipeline.h"

namespace tensmith::exporter {

struct Entry {
  /// What passes::select gives.
  mlir::ModuleOp selected;
  /// For each input, a shape to fix, or none to leave it as it is.
  std::vector<std::optional<Shape>> shapes;
};

/// Whether a composite stays whole. Any other is replaced by its decomposition.
using Keeps = bool (*)(hub::CompositeOp composite);

/// A module with a public function for each entry, of which the first is the default, and without calls or labels.
/// A variable that none of them assigns becomes a constant. The others stay, and an initialiser assigns them the
/// constants in `state`.
passes::OwnedModule gather(llvm::ArrayRef<Entry> entries, llvm::ArrayRef<passes::Variable> state);

/// Folds and optimises as for execution, but lowers nothing: layers stay whole, quantised types and free dimensions
/// stay. Composites on constants are folded even if `keeps` wants them.
void optimize(mlir::ModuleOp module, Keeps keeps, const passes::Options& options);

/// Makes a float input one of quantised `type`, whose integers span the interval. The function stays in float.
void takeQuantized(mlir::func::FuncOp function, unsigned input, DType type, double low, double high);

/// The name of the last source node that an op stands for. Empty if there is none.
llvm::StringRef lastNodeName(mlir::Location location);

} // namespace tensmith::exporter
