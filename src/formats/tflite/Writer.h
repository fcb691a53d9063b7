// Writes a module of the tfl dialect as a .tflite file.
#pragma once

#include "support/AtomicFile.h"

#include <mlir/IR/BuiltinOps.h>

namespace tensmith::tflite {

/// A module with this metadata entry, or with more than 2 GB, keeps its weights outside the flatbuffer.
inline constexpr llvm::StringLiteral kBufferLocationName = "buffer_location";
inline constexpr llvm::StringLiteral kBufferLocationValue = "outside flatbuffers";

/// The inverse of read(). Equal buffers are stored once. Throws for a tensor or an op that the format cannot hold.
void write(mlir::ModuleOp module, AtomicFile& file);

} // namespace tensmith::tflite
