// Changes to the structure of a tf module, none of which changes a value. All throw an Error that names the node.
// A `root` is a module or a function.
#pragma once

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/BuiltinOps.h>

namespace tensmith::tf {

/// Removes the nodes of each graph that its fetches do not need, unless its function isUncut. `kept` names ops
/// ("tf.Print") that stay anyway.
void pruneGraphs(mlir::Operation* root, llvm::ArrayRef<std::string> kept = {});

/// Replaces each graph by its ops, in an order that respects control edges. A frame becomes a tf.WhileRegion, and the
/// nodes between Switch and Merge a tf.IfRegion or a tf.CaseRegion.
void executorToFunctional(mlir::Operation* root);
/// Makes the body of each function a graph of one island.
void functionalToExecutor(mlir::Operation* root);
/// Gives each op of an island one of its own. Control edges keep the ops that have effects in order.
void breakUpIslands(mlir::Operation* root);

/// Turns tf.IfRegion, tf.CaseRegion and tf.WhileRegion into tf.If, tf.Case and tf.While. A region that is one call
/// gives its callee; any other becomes a new function.
void regionsToFunctions(mlir::ModuleOp module);
/// The reverse: each region is one func.call.
void functionsToRegions(mlir::ModuleOp module);

/// Moves the body of each op called `name`, which is kLaunch or kCluster, into a function.
void outlineClusters(mlir::ModuleOp module, llvm::StringRef name);
/// Dissolves clusters into ops with their `device`. Outlined ones and func.call become tf.StatefulPartitionedCall,
/// and a tf.Cast of a resource or a variant, which only MLIR has, tf.Identity.
void removeClustersAndCalls(mlir::ModuleOp module);

/// Puts the function in functional form, and makes it return the named tensors: its own results, or `node[:N]` by the
/// locations of its ops. Removes the ops that nothing needs any more.
void chooseResults(mlir::func::FuncOp function, llvm::ArrayRef<std::string> names);

/// Leaves only tf ops, by executorToFunctional and removeClustersAndCalls.
void toPlainOps(mlir::ModuleOp module);

} // namespace tensmith::tf
