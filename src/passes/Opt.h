// `tensmith opt`: an mlir-opt with our dialects and passes.
#pragma once

#include <mlir/IR/DialectRegistry.h>

namespace tensmith::passes {

/// Makes the passes on the hub and on the tf dialects, and a few of MLIR's own, known by their flags.
void registerPasses();

/// `argv[0]` names the program, and the rest are mlir-opt's arguments. The hub and the dialects that it depends on join
/// those in `registry`. Returns the exit status.
int runOpt(int argc, char** argv, mlir::DialectRegistry& registry);

} // namespace tensmith::passes
