// From the edge dialects to the hub. The library is tensmith-import.
#pragma once

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OwningOpRef.h>

#include <string>
#include <vector>

namespace tensmith::keras {
struct Model;
}

namespace tensmith::import {

/// A hub module with the one signature "serving_default". Each result of a layer has a hub.label, and a layer that
/// cannot run is a hub.opaque. Throws if a layer's options, weights and inputs do not fit each other.
mlir::OwningOpRef<mlir::ModuleOp> fromKeras(const keras::Model& model, mlir::MLIRContext& context);

/// A new hub module for a tfl one, which is left as it is. Each signature is a public function (hub/Signature.h), each
/// named tensor has a hub.label, and an op that cannot run is a hub.opaque. Throws if an op's operands do not fit it.
mlir::OwningOpRef<mlir::ModuleOp> fromTflite(mlir::ModuleOp source);

/// The same for a verified module of StableHLO, MHLO and CHLO. It has no labels.
mlir::OwningOpRef<mlir::ModuleOp> fromStablehlo(mlir::ModuleOp source);

/// The names of the builtin and custom TFLite ops that fromTflite can import, sorted.
std::vector<std::string> supportedTfliteOps();
/// The names of the TensorFlow ops that can be imported, sorted.
std::vector<std::string> supportedTensorflowOps();

} // namespace tensmith::import
