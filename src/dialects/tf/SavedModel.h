// The attributes and ops by which TensorFlow's text describes a SavedModel.
#pragma once

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/Dialect.h>

namespace tensmith::tf {

/// On a public function: an array of its signature keys.
inline constexpr llvm::StringLiteral kExportedNamesAttribute = "tf_saved_model.exported_names";
/// On an argument or a result: an array that holds its key in the signature.
inline constexpr llvm::StringLiteral kIndexPathAttribute = "tf_saved_model.index_path";
/// On a function that runs once before any signature: "restore_op", which runs first, or "init_op".
inline constexpr llvm::StringLiteral kInitializerTypeAttribute = "tf_saved_model.initializer_type";

/// Has the ops `global_tensor`, `asset` and `session_initializer`.
class SavedModelDialect : public mlir::Dialect {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SavedModelDialect)
  explicit SavedModelDialect(mlir::MLIRContext* context);
  static constexpr llvm::StringLiteral getDialectNamespace() { return "tf_saved_model"; }
};

/// Removes those ops. An argument that is bound to a global tensor becomes a variable, which a "restore_op" function
/// assigns, and one that is bound to an asset becomes the file's name.
void lowerGlobals(mlir::ModuleOp module);

} // namespace tensmith::tf
