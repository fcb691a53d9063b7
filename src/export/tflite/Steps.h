// The steps of an export before and after each op is lowered. Export.cpp has their order.
#pragma once

#include "export/tflite/Lowering.h"

namespace tensmith::exporter::lite {

//===--- On the hub ---===//

/// TFLite's recurrent and random ops keep their own state. Removes the variables that only serve as that, and turns
/// the recurrent layers that no builtin fits into loops.
void settleState(Lowering& lowering, mlir::ModuleOp module);

/// Convolutions and pools of one axis get a second, and explicit padding that no builtin has becomes a pad.
void fitWindows(mlir::ModuleOp module);

/// Slices that cover a tensor become one SPLIT, SPLIT_V or UNPACK.
void joinSlices(Lowering& lowering, mlir::ModuleOp module);

//===--- On builtins, which hub constants, loops and branches still surround ---===//

/// False for null.
bool isBuiltin(mlir::Operation* op, std::initializer_list<llvm::StringRef> names);

/// Fuses activations, and removes reshapes that only feed others or only change a quantised type.
void fuseBuiltins(const Lowering& lowering, mlir::ModuleOp module);

/// Copies each operand that LiteRT would write over while its memory is still needed.
void guardSharedBuffers(Lowering& lowering, mlir::ModuleOp module);

/// Each region becomes a function, and all functions get the outputs and the first op that a subgraph needs.
void formSubgraphs(Lowering& lowering, mlir::ModuleOp module);

/// Replaces what is left of the hub: constants, the names in locations, and signatures.
void describeTensors(mlir::ModuleOp module, bool namesTensorsLast);

} // namespace tensmith::exporter::lite
