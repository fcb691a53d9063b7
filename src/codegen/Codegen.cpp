#include "codegen/Codegen.h"

#include "support/Error.h"

namespace tensmith::codegen {

llvm::ArrayRef<llvm::StringLiteral> optimizationNames() { return {}; }
bool isCompilable(mlir::Operation* op) { return false; }
Program compile(mlir::func::FuncOp function, const Options& options) { fail("there is no code generator yet"); }
Program compilePeakProbe(const Target& target, bool integer) { fail("there is no code generator yet"); }

} // namespace tensmith::codegen
