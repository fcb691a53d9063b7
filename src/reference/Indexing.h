// The one op that the interpreter may do in place, so that a loop which fills a list does not copy it in every turn.
#pragma once

#include "support/Tensor.h"

namespace tensmith::reference {

/// hub.update_slice on operands that its shape rule has accepted. Returns `into`, which nothing else may share.
Tensor overwriteSlice(const Tensor& into, const Tensor& update, const Tensor& start);

} // namespace tensmith::reference
