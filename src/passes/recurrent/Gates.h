// Between one tensor for each gate of a recurrent layer and one for all of them, with the gates along axis 0.
#pragma once

#include "dialects/hub/Builder.h"

namespace tensmith::passes {

/// The concatenation of stored values. Null if there are no gates.
mlir::Value joinStored(hub::Builder& builder, mlir::ValueRange gates);

/// Their concatenation. Each row of quantised weights keeps its scale.
mlir::Value joinGates(hub::Builder& builder, mlir::ValueRange gates);

/// `count` rows from `first` on, with their scales.
mlir::Value rowsOf(hub::Builder& builder, mlir::Value weights, int64_t first, int64_t count);

/// The columns of gate number `gate` in [batch, gates * units] sums.
mlir::Value gateOf(hub::Builder& builder, mlir::Value sums, int64_t gate, int64_t units);

/// The scale of each row of symmetrically quantised weights.
std::vector<double> rowScalesOf(mlir::Value weights);

} // namespace tensmith::passes
