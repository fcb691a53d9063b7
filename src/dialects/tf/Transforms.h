// Changes to the structure of a tf module, none of which changes a value. All throw an Error that names the node.
#pragma once

#include <mlir/IR/BuiltinOps.h>

namespace tensmith::tf {

/// Removes the nodes of each graph that its fetches do not need. A graph that is a whole model keeps everything if
/// it names no inputs and outputs, and `kept` names ops ("tf.Print") that stay anyway.
void pruneGraphs(mlir::ModuleOp module, llvm::ArrayRef<std::string> kept = {});

/// Replaces each graph by its ops, in an order that respects control edges. A frame becomes a tf.WhileRegion, and the
/// nodes between Switch and Merge a tf.IfRegion or a tf.CaseRegion.
void executorToFunctional(mlir::ModuleOp module);
/// Makes the body of each function a graph of one island.
void functionalToExecutor(mlir::ModuleOp module);
/// Gives each op of an island one of its own. Control edges keep the ops that have effects in order.
void breakUpIslands(mlir::ModuleOp module);

/// Turns tf.IfRegion, tf.CaseRegion and tf.WhileRegion into tf.If, tf.Case and tf.While. A region that is one call
/// gives its callee; any other becomes a new function.
void regionsToFunctions(mlir::ModuleOp module);
/// The reverse: each region is one func.call.
void functionsToRegions(mlir::ModuleOp module);

/// Gathers ops with the same `device` into tf_device.launch ops, without making one device wait for another.
void formClusters(mlir::ModuleOp module);
/// Moves the body of each tf_device.launch or tf_device.cluster into a function.
void outlineClusters(mlir::ModuleOp module);

/// Leaves only tf ops: no graphs, no tf_device ops, and tf.PartitionedCall or its stateful form for func.call.
void toPlainOps(mlir::ModuleOp module);

} // namespace tensmith::tf
