// From the edge dialects to the hub. The library is tensmith-import.
#pragma once

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OwningOpRef.h>

#include <string>
#include <vector>

namespace tensmith::import {

/// A new hub module for a tfl one, which is left as it is. Each signature is a public function (hub/Signature.h), each
/// named tensor has a hub.label, and an op that cannot run is a hub.opaque. Throws if an op's operands do not fit it.
mlir::OwningOpRef<mlir::ModuleOp> fromTflite(mlir::ModuleOp source);

/// The names of the builtin and custom TFLite ops that fromTflite can import, sorted.
std::vector<std::string> supportedTfliteOps();
/// The names of the TensorFlow ops that can be imported, sorted.
std::vector<std::string> supportedTensorflowOps();

} // namespace tensmith::import
