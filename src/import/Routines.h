// Source ops that are routines of the hub (dialects/hub/Routines.h), or are built around one.
#pragma once

#include "dialects/hub/Routines.h"
#include "import/Node.h"

namespace tensmith::import {

/// Calls a routine with those of the node's options that it has.
Values callWithOptions(Node& node, llvm::StringRef routine, mlir::ValueRange operands,
                       llvm::ArrayRef<mlir::Type> elements = {});
/// The same, where the routine's first results are the node's.
void importAsRoutine(Node& node, llvm::StringRef routine, mlir::ValueRange operands);

/// A scalar string.
mlir::Value textConstant(hub::Builder& builder, llvm::StringRef text);

} // namespace tensmith::import
