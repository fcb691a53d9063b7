// How each TensorFlow op reaches the hub: a row for an op, a file for a family of ops.
#pragma once

#include "import/tensorflow/Node.h"

namespace tensmith::import::flow {

/// A row has the op's name without the dialect: {"Softsign", importSoftsign}.
using OpRow = Row<Node>;
using Family = llvm::ArrayRef<OpRow>;

/// Null for an op that no family has. Each family is a function of this type, listed in Table.cpp.
const OpRow* findRow(llvm::StringRef kind);

} // namespace tensmith::import::flow
