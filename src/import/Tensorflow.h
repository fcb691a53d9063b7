// From the tf dialect to the hub.
#pragma once

#include "import/Request.h"

#include <llvm/ADT/StringSet.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/BuiltinOps.h>

#include <functional>

namespace tensmith::import {

/// What a function's module does not say.
struct Surroundings {
  /// The resources that the model's other signatures write.
  llvm::StringSet<> written;
  /// What variables hold, by their names in the hub, in place of what the initialisers leave in them.
  std::vector<std::pair<std::string, Tensor>> values;
  /// The content of an asset, by the path that the module has for it; nullopt for any other path.
  std::function<std::optional<llvm::StringRef>(llvm::StringRef path)> readAsset;
  /// What to say of a variable that is read before it has a value.
  std::string whyNoValue = "nothing assigns it first";
  /// Whether users can feed the result of any op of the function.
  bool feedsAnyNode = false;
};

/// The name under which users ask for a public function.
llvm::StringRef signatureKeyOf(mlir::func::FuncOp function);
/// The variables and tables that a function of plain tf ops (tf::toPlainOps) may write.
llvm::StringSet<> resourcesWrittenBy(mlir::func::FuncOp function);
/// The variables and tables that the ops of a module make.
llvm::StringSet<> resourcesIn(mlir::ModuleOp module);
/// Gives the function's arguments the shapes that the feeds state. Throws if one does not fit.
void fixShapes(mlir::func::FuncOp function, llvm::ArrayRef<Feed> feeds);

/// A hub module whose one signature is `entry`, a function of plain tf ops, for the shapes and values of the request's
/// feeds. An op that cannot run is a hub.opaque; see hub/Signature.h for one that only lacks such a shape or value.
mlir::OwningOpRef<mlir::ModuleOp> fromTensorflow(mlir::func::FuncOp entry, const Request& request,
                                                 const Surroundings& surroundings);

} // namespace tensmith::import
