// Conversions of the 16-bit floats, which emitted code holds as their bits and never computes with.
#pragma once

#include "emit/Code.h"

namespace tensmith::emit {

/// To f32, exactly.
Value widenHalf(const Value& half);
/// From f32, to the nearest; ties go to even.
Value narrowToHalf(const Value& real, DType type);

} // namespace tensmith::emit
