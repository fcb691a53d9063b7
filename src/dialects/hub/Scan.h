// The loop that every recurrent layer becomes.
#pragma once

#include "dialects/hub/Builder.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace tensmith::hub {

/// From one [batch, width] step of the sequence and the states to the next states. The first is also the output.
using Step = llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::Value step, mlir::ValueRange states)>;

struct ScanOptions {
  bool timeMajor, reverse;
  bool collects;
};

/// The options of an RNN, GRU or LSTM op.
template <class Op>
ScanOptions scanOptionsOf(Op op) {
  return {op.getTimeMajor(), op.getReverse(), !op.getSequence().use_empty()};
}

/// The sequence of outputs (null unless it `collects`), and then the last states. `step` builds with `builder`, which
/// is inside the loop meanwhile. The widths must be static; the batch and the time may be free.
llvm::SmallVector<mlir::Value> scan(Builder& builder, mlir::Value sequence, mlir::ValueRange states,
                                    const ScanOptions& options, Step step);

} // namespace tensmith::hub
