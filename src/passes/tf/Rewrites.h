// Passes that change the ops or the types of a tf module, but not what it computes. A `root` is a module or a function,
// in functional or executor form.
#pragma once

#include <mlir/IR/BuiltinOps.h>

namespace tensmith::passes {

/// Makes the types of results, and of the arguments of private functions, as exact as all their uses allow.
void inferTfShapes(mlir::ModuleOp module);

/// Gives each op that has a data format this one, "NHWC" or "NCHW", between transposes. An empty one changes nothing.
void assignLayout(mlir::Operation* root, llvm::StringRef dataFormat);
/// Moves transposes towards the inputs, and cancels those that meet.
void hoistTransposes(mlir::Operation* root);
/// Likewise towards the outputs. With `changesFormats`, they also pass pools, biases and batch normalisations.
void sinkTransposes(mlir::Operation* root, bool changesFormats);

/// Turns a strided first convolution, and the gradient of its filter, into ones of stride 1 over blocks of pixels.
void stridesToDepth(mlir::ModuleOp module);

/// Replaces each size of -1 of a Slice whose start is computed by the rest of its axis.
void spellOutSliceSizes(mlir::Operation* root);

} // namespace tensmith::passes
