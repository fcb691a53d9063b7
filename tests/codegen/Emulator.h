// Runs a program that was compiled for AArch64 under QEMU.
#pragma once

#include "loader/Executable.h"

namespace tensmith::codegen {

/// Throws the message of a fault, as loader::Executable does. The program cannot call libm.
std::vector<Tensor> emulate(const Program& program, const loader::Interface& interface,
                            llvm::ArrayRef<Tensor> arguments);

} // namespace tensmith::codegen
