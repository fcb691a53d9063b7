// The attributes by which TensorFlow's text describes a SavedModel.
#pragma once

#include <llvm/ADT/StringRef.h>

namespace tensmith::tf {

/// On a public function: an array of its signature keys.
inline constexpr llvm::StringLiteral kExportedNamesAttribute = "tf_saved_model.exported_names";
/// On an argument or a result: an array that holds its key in the signature.
inline constexpr llvm::StringLiteral kIndexPathAttribute = "tf_saved_model.index_path";
/// On a function that runs once before any signature: "restore_op", which runs first, or "init_op".
inline constexpr llvm::StringLiteral kInitializerTypeAttribute = "tf_saved_model.initializer_type";

} // namespace tensmith::tf
