// The code of hub.map's functions. dialects/hub/Functions.cpp says what each means.
#pragma once

#include "dialects/hub/Dialect.h"
#include "emit/Code.h"

namespace tensmith::emit {

/// `type` is that of the result. An integer divisor must not be zero.
Value apply(hub::Fn fn, DType type, llvm::ArrayRef<Value> inputs);

/// Roughly how many instructions apply() makes for a register.
int64_t instructionsOf(hub::Fn fn);

/// The value that leaves the other unchanged under Add, Mul, Maximum, Minimum, And or Or.
Value identityOf(Code& code, hub::Fn fn, DType type, int64_t lanes);

} // namespace tensmith::emit
