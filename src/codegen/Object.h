// From MLIR's LLVM dialect to machine code.
#pragma once

#include "target/Target.h"

#include <mlir/IR/BuiltinOps.h>

#include <string>

namespace tensmith::codegen {

enum class Output : uint8_t { Object, Assembly };

/// The emitters have already vectorised, unrolled and shared what they need, so LLVM only tidies up, selects
/// instructions and allocates registers.
std::string generate(mlir::ModuleOp module, const Target& target, Output output);

} // namespace tensmith::codegen
