// The elementwise program that a kernel runs at each point of its domain: the whole of a map, the epilogue of the rest.
#pragma once

#include "dialects/hub/Dialect.h"

#include <vector>

namespace tensmith::plan {

struct Node {
  enum class Kind : uint8_t {
    Constant,  ///< the bits in `value`
    Parameter, ///< the bits in `operand`'s word number `value`: a constant that differs between calls
    Result,    ///< what the kernel's own family computed at this point
    Load,      ///< `operand` at this point, moved by inputs[0] elements if there is one
    Store,     ///< inputs[0] to `operand` at this point, moved by inputs[1] elements if there is one
    Apply,     ///< `fn` of the inputs; `value` is set for a Cast that is known to fit, and a Clamp whose bounds are in
               ///< order (and which may then lack the upper one)
    Check,     ///< the bool inputs[0]; where it is false, the fault number `value` is written to `operand`
    Table,     ///< `operand`'s byte for the byte inputs[0]; see shuffleTable()
    /// (x * multiplier + addend) >> (32 + shift) in 64 bits, for the inputs x, multiplier, the addend's low and high
    /// word, and shift. If `value` is set, 2^31 is taken off the addend where x is negative.
    Rescale,
  };

  Kind kind = Kind::Constant;
  DType type = DType::F32;
  hub::Fn fn = hub::Fn::Cast;
  int operand = -1;
  int64_t value = 0;
  llvm::SmallVector<int, 3> inputs;

  bool operator==(const Node&) const = default;
};

inline bool divides(hub::Fn fn) {
  return fn == hub::Fn::Div || fn == hub::Fn::Rem || fn == hub::Fn::FloorDiv || fn == hub::Fn::FloorMod;
}

/// A node's inputs come before it.
using Expression = std::vector<Node>;

} // namespace tensmith::plan
