// The optimisations of the graph of core ops. Most need static shapes, and leave other ops as they are. Those that
// matter to an exported model work with a free batch too.
//
// Results that are integers or quantised stay the same to the bit. Floats may round differently.
#pragma once

#include "passes/Pass.h"

namespace tensmith::passes {

/// A reshape to one free dimension gets a constant shape with a -1, so that nothing computes its sizes.
void spellShapes(mlir::ModuleOp module, const Options& options);

/// A convolution between space-to-batch and batch-to-space becomes a dilated one.
void recognizeDilation(mlir::ModuleOp module, const Options& options);

/// Removes identities, merges chains of layout ops, and gives each op its plainest form.
void simplify(mlir::ModuleOp module, const Options& options);

/// Primitives that spell out a softmax, a mean, an average pool, a clamp, a square or a logistic become that op, and a
/// loop's counter loses the guards that it does not need as an index. Dimensions may be free.
void raisePrimitives(mlir::ModuleOp module, const Options& options);

/// Products and sums that spell out GELU or hard swish become that function.
void recognizeActivations(mlir::ModuleOp module, const Options& options);

/// A matmul by one constant matrix becomes a dense layer.
void useDense(mlir::ModuleOp module, const Options& options);

/// Moves reshapes and transposes past elementwise ops, which then follow their producers directly.
void sinkLayouts(mlir::ModuleOp module, const Options& options);

/// Folds per-channel scales and shifts of float layers, such as batch normalisation, into weights and biases.
void foldScales(mlir::ModuleOp module, const Options& options);

/// Where all readers of a result take the same slice or stride of it, computes only that part.
void skipUnread(mlir::ModuleOp module, const Options& options);

/// A pointwise convolution of an enlarged image moves before the enlargement.
void delayUpsampling(mlir::ModuleOp module, const Options& options);

/// A pad before a convolution or a pool becomes the padding of its window.
void foldPadding(mlir::ModuleOp module, const Options& options);

} // namespace tensmith::passes
