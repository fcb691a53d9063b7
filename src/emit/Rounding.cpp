#include "emit/Rounding.h"

#include "emit/Arithmetic.h"

namespace tensmith::emit {
namespace {

using enum hub::Fn;

bool hasInstruction(const Target& target, hub::Fn fn) {
  if (target.architecture == Architecture::Wasm) return fn != RoundAway;
  return target.architecture == Architecture::AArch64 || target.has("sse4.1");
}

Value withSignOf(const Value& x, const Value& size) { return intrinsic("llvm.copysign", {size, x}); }

/// From this number on, every float is whole, so adding it rounds a smaller one.
Value nearest(const Value& x) {
  const double whole = x.type == DType::F32 ? 0x1p23 : 0x1p52;
  const Value size = magnitude(x);
  return select(less(size, whole), withSignOf(x, subtract(add(size, whole), whole)), x);
}

} // namespace

Value rounded(hub::Fn fn, const Value& x) {
  if (hasInstruction(x.code->target, fn))
    return intrinsic(fn == Floor       ? "llvm.floor"
                     : fn == Ceil      ? "llvm.ceil"
                     : fn == RoundEven ? "llvm.rint"
                                       : "llvm.round",
                     x);
  if (fn == RoundAway) {
    const double belowHalf = x.type == DType::F32 ? 0.5 - 0x1p-25 : 0.5 - 0x1p-54;
    return withSignOf(x, rounded(Floor, add(magnitude(x), belowHalf)));
  }
  const Value near = nearest(x);
  if (fn == Floor) return select(less(x, near), subtract(near, 1), near);
  return fn == Ceil ? withSignOf(x, select(less(near, x), add(near, 1), near)) : near;
}

} // namespace tensmith::emit
