// The custom forms of the ops. All are read; the simple ones are also printed, and the rest print in the generic form.
#pragma once

#include "dialects/stablehlo/OpTable.h"

#include <mlir/IR/OpImplementation.h>

namespace tensmith::hlo {

mlir::ParseResult parseCustom(const OpInfo& info, mlir::OpAsmParser& parser, mlir::OperationState& state);

/// Whether printCustom writes the op as every release of `dialect` reads it.
bool printsCustom(const OpInfo& info, llvm::StringRef dialect);
void printCustom(const OpInfo& info, mlir::Operation* op, mlir::OpAsmPrinter& printer);

} // namespace tensmith::hlo
