// The elementwise functions of hub.map: what each takes, gives and means.
//
// Integer arithmetic wraps. Nothing is contracted or reassociated: each function rounds its own result.
#pragma once

#include "dialects/hub/Dialect.h"

namespace tensmith::hub {

/// Where the element type of a function's result comes from. Quantised results are always stated.
enum class ResultRule : uint8_t { FirstOperand, LastOperand, Bool, RealPart, Complex, Stated };

/// The classes of element type that a function accepts, as bits. Quantised types count as floats.
enum Domain : uint8_t { kBools = 1, kIntegers = 2, kFloats = 4, kComplex = 8, kStrings = 16 };

struct FunctionInfo {
  Fn fn;
  int arity;
  unsigned domain;
  ResultRule result;
};

const FunctionInfo& infoOf(Fn fn);

} // namespace tensmith::hub
