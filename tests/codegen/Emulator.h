// Runs a program that was compiled for another architecture, under QEMU or Node.
#pragma once

#include "loader/Executable.h"

namespace tensmith::codegen {

/// Throws the message of a fault, as loader::Executable does. The program cannot call libm.
std::vector<Tensor> emulate(const Program& program, const Target& target, const loader::Interface& interface,
                            llvm::ArrayRef<Tensor> arguments);

} // namespace tensmith::codegen
