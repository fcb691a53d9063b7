// Changes to a tfl module that leave its ops as they are, so they need no way through the hub and back.
#pragma once

#include "import/Request.h"

#include <mlir/IR/BuiltinOps.h>

namespace tensmith::exporter::lite {

/// Applies the request's choice of signature and outputs, and its shapes. Its names must be valid for the module.
/// What is lost on the way is added to `warnings`.
void narrowTo(mlir::ModuleOp module, const import::Request& request, std::vector<std::string>& warnings);

/// Gives `to` the description, the archive, and those metadata of `from` that do not refer to its ops or tensors.
void carryMetadata(mlir::ModuleOp from, mlir::ModuleOp to);

/// Removes, with a warning, the metadata that describe the outputs by their positions.
void dropOutputMetadata(mlir::ModuleOp module, std::vector<std::string>& warnings);

} // namespace tensmith::exporter::lite
