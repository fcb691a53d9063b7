// Reads StableHLO's portable form: MLIR bytecode in the versioned dialect VHLO, as jax.export writes it and as a
// TensorFlow XlaCallModule holds it.
#pragma once

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OwningOpRef.h>

namespace tensmith::hlo {

bool isBytecode(llvm::StringRef bytes);

/// A verified module of StableHLO. An op of a version that is not known stays as it is. Throws,
/// with the way to export text instead, if it cannot be read.
mlir::OwningOpRef<mlir::ModuleOp> readPortable(llvm::StringRef bytes, mlir::MLIRContext* context);

} // namespace tensmith::hlo
