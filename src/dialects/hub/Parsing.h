// Parses MLIR text that a user gave, in any dialect that the context knows.
#pragma once

#include "support/MappedFile.h"

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OwningOpRef.h>

namespace tensmith {

/// A verified module whose shapes are within the limits, whose integers have at most 64 bits and zero points 32, and
/// whose functions and regions are single blocks. Throws the first error, with its line and column.
mlir::OwningOpRef<mlir::ModuleOp> parseModule(const MappedFile& file, mlir::MLIRContext& context);

/// For text that something else will parse: throws only if it parses, and then is outside those limits.
void checkForms(const MappedFile& file, mlir::MLIRContext& context);

/// Throws unless the default entry, the initialiser and each variable that the module names are in it.
void checkSymbols(mlir::ModuleOp module);
/// Throws unless each function has a body that ends in a return, and takes and returns tensors.
void checkFunctions(mlir::ModuleOp module);

} // namespace tensmith
