// The passes over loops and recurrent layers, in the order in which they run.
#pragma once

#include "passes/Pass.h"

namespace tensmith::passes {

/// Replaces concat(list[:i], item, list[i + 1:]), whose parts have no static shape, by an update_slice.
void writeListsInPlace(mlir::ModuleOp module, const Options& options);

/// Moves out of each counted loop what does not depend on the step.
void hoistInvariants(mlir::ModuleOp module, const Options& options);

/// Replaces each counted loop that computes an RNN, a GRU or an LSTM by that op. Needs the two passes above.
void recognizeRecurrent(mlir::ModuleOp module, const Options& options);

/// In the loops that remain, multiplies a whole sequence at once in place of one of its steps in each turn.
void hoistProducts(mlir::ModuleOp module, const Options& options);

/// Where only the last step of a layer's sequence is read, reads the layer's last state.
void readLastState(mlir::ModuleOp module, const Options& options);

/// Replaces the ops of RecurrentOps.td by core ops: one product over all steps, and then a loop.
void lowerRecurrent(mlir::ModuleOp module, const Options& options);

/// Whether the op is one of RecurrentOps.td, and the lowering of one such op.
bool isRecurrent(mlir::Operation* op);
void lowerRecurrentLayer(mlir::Operation* op);

} // namespace tensmith::passes
