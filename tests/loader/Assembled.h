// Programs written in LLVM IR, which test the loader and its users without the code generator.
#pragma once

#include "codegen/Codegen.h"

namespace tensmith::loader {

/// `body` is the entry point's, and finds %frame, %weights, %arena, %argument and %result (the first of each) defined.
codegen::Program assemble(const std::string& body, const std::string& declarations = "");

} // namespace tensmith::loader
