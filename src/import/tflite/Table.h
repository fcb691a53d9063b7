// How each TFLite op reaches the hub: a row for an op, a file for a family of ops.
#pragma once

#include "import/tflite/Node.h"

namespace tensmith::import::lite {

/// A row has a builtin's name ("CONV_2D"), or a custom op's code.
using OpRow = Row<Node>;
using Family = llvm::ArrayRef<OpRow>;

Family contractionOps();
Family controlOps();
Family detectionOps();
Family elementwiseOps();
Family indexingOps();
Family layoutOps();
Family randomBitOps();
Family recurrentOps();
Family reductionOps();
Family searchOps();
Family stablehloOps();
Family unpoolingOps();
Family windowOps();

/// Null for a tfl op that no family has.
const OpRow* findRow(mlir::Operation* op);

} // namespace tensmith::import::lite
