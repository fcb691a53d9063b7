// Reverse-mode differentiation of a hub module. See docs/gradients.md.
#pragma once

#include "import/Request.h"
#include "passes/Pipeline.h"
#include "support/Npy.h"

namespace tensmith::passes {

/// Works out the gradients that importers have asked for (import/Gradients.h).
void expandGradients(mlir::ModuleOp module);

struct GradientRequest {
  /// Outputs or inner tensors. Each gets an input NAME_grad, and their gradients add up.
  std::vector<std::string> of;
  /// Inputs, inner tensors or weights. Each gets an output NAME_grad. A glob stands for all the weights that it
  /// matches and that `of` depends on.
  std::vector<std::string> wrt;
  /// Whether the weights in `wrt` become inputs, after all others.
  bool feedsWeights = false;
};

struct Differentiated {
  OwnedModule module;
  /// The values of the weights that became inputs.
  std::vector<NamedTensor> weights;
};

/// A module with one signature, which returns the gradients and then the outputs of `forward`, whose feeds may fix the
/// shapes of inputs. Throws for an op that lies between `wrt` and `of` and has no gradient.
Differentiated differentiate(mlir::ModuleOp model, const import::Request& forward, const GradientRequest& request);

} // namespace tensmith::passes
