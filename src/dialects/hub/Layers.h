// The names by which profiles and pictures refer to the parts of a model.
#pragma once

#include <mlir/IR/Operation.h>

#include <string>
#include <vector>

namespace tensmith::hub {

/// The source nodes whose work the ops do, each once. An op of a text that names no node is "line 7".
std::vector<std::string> layersOf(llvm::ArrayRef<mlir::Operation*> ops);

} // namespace tensmith::hub
