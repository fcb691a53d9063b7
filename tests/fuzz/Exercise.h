// Takes a model as far as it goes: read, imported, lowered and, if it is small, interpreted.
#pragma once

#include "driver/source/Source.h"

namespace tensmith::fuzz {

/// Throws an Error for a model that is refused, and a std::logic_error for IR that fails verification.
void exercise(driver::Source& source);
/// The same for a pass of `tensmith opt`, named as in a pipeline.
void exercisePass(mlir::ModuleOp module, llvm::StringRef pass);

/// One context serves many inputs, as making one takes longer than most of them do.
mlir::MLIRContext& sharedContext();
/// After a crash, which may have left it in any state.
void abandonContext();
/// The next input finds no dialect loaded that an earlier one needed.
void renewContext();

} // namespace tensmith::fuzz
