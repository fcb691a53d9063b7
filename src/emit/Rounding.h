// Rounding floats to whole numbers, without libm even where the processor has no instruction for it.
#pragma once

#include "dialects/hub/Dialect.h"
#include "emit/Code.h"

namespace tensmith::emit {

/// `fn` is Floor, Ceil, RoundEven or RoundAway.
Value rounded(hub::Fn fn, const Value& x);

} // namespace tensmith::emit
