// Keeps the TensorFlow ops that are built around routines recognisable, since no other format has their parts.
#pragma once

#include "import/tensorflow/Node.h"

namespace tensmith::import::flow {

/// Runs `import`. If that calls a routine that is no op of any format, it moves all that was built into a hub.composite
/// with the name and the attributes of the node's op.
void importWhole(Node& node, llvm::function_ref<void()> import);

} // namespace tensmith::import::flow
