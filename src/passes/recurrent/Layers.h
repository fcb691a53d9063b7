// Each op of RecurrentOps.td as core ops. The functions give a value for each result; null for one that has no use.
#pragma once

#include "dialects/hub/RecurrentOps.h"
#include "dialects/hub/Scan.h"
#include "passes/Rewrite.h"

namespace tensmith::passes {

using hub::scan;
using hub::scanOptionsOf;

/// The forms with a float input, whose weights may be quantised.
Values expandFloat(hub::Builder& builder, hub::RnnOp op);
Values expandFloat(hub::Builder& builder, hub::GruOp op);
Values expandFloat(hub::Builder& builder, hub::LstmOp op);
Values expandFloat(hub::Builder& builder, hub::LstmCellOp op);
Values expandFloat(hub::Builder& builder, hub::SvdfOp op);

/// The forms with a quantised input. The values are the integers that the results store.
Values expandInteger(hub::Builder& builder, hub::LstmOp op);
Values expandInteger(hub::Builder& builder, hub::LstmCellOp op);
Values expandInteger(hub::Builder& builder, hub::SvdfOp op);

/// Where an LSTM keeps each gate among its weights, and among its peepholes. The input gate, if there is one, is at 0.
struct LstmLayout {
  explicit LstmLayout(hub::LstmOp op);

  bool coupled;
  int64_t forget, candidate, output, units;
  /// Null for the candidate, and if there are none.
  llvm::SmallVector<mlir::Value, 4> peepholes;
};

/// An SVDF's [batch, filters, memory] history: `state` without its oldest entries, and then the [batch, filters]
/// `latest`.
mlir::Value advanceHistory(hub::Builder& builder, hub::SvdfOp op, mlir::Value state, mlir::Value latest);
/// The [batch, units] sums of `history` times `weights`.
mlir::Value filterHistory(hub::Builder& builder, hub::SvdfOp op, mlir::Value history, mlir::Value weights);

} // namespace tensmith::passes
