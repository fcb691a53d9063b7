// Reads a .tflite file into the tfl dialect. The library is tensmith-tflite.
#pragma once

#include "support/MappedFile.h"

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OwningOpRef.h>

namespace tensmith::tflite {

/// Whether the bytes carry TFLite's file identifier.
bool isTflite(llvm::ArrayRef<std::byte> bytes);

/// Loads the dialects that it needs. Weights share the file's memory. Throws if the file is truncated or inconsistent.
mlir::OwningOpRef<mlir::ModuleOp> read(const std::shared_ptr<const MappedFile>& file, mlir::MLIRContext& context);

} // namespace tensmith::tflite
