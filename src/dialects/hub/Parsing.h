// Parses MLIR text that a user gave, in any dialect that the context knows.
#pragma once

#include "support/MappedFile.h"

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OwningOpRef.h>

namespace tensmith {

/// A verified module whose shapes are within the limits, whose integers have at most 64 bits and zero points 32, and
/// whose functions and regions are single blocks. Throws the first error, with its line and column.
mlir::OwningOpRef<mlir::ModuleOp> parseModule(const MappedFile& file, mlir::MLIRContext& context);

} // namespace tensmith
