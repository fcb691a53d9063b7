// Writes a tf module as a GraphDef.
#pragma once

#include "support/AtomicFile.h"

#include <mlir/IR/BuiltinOps.h>

namespace tensmith::proto {
class GraphDef;
}

namespace tensmith::graphdef {

/// The name that a node gets, unless another has it: `wanted` without the characters that TensorFlow refuses.
std::string validNodeName(llvm::StringRef wanted);

/// The graph is `main`, or else the first public function; the other functions are its library. They may be in any
/// form, and are left as they are. Inputs become placeholders, and inputs and outputs keep their names and order.
std::shared_ptr<const proto::GraphDef> toMessage(mlir::ModuleOp module);
void writeBinary(mlir::ModuleOp module, AtomicFile& file);
void writeText(mlir::ModuleOp module, AtomicFile& file);

} // namespace tensmith::graphdef
