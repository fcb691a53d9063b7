// The integer arithmetic for which instruction sets differ: fixed-point rescaling, dot products and byte tables.
#pragma once

#include "emit/Code.h"

namespace tensmith::emit {

Value doublingHighMul(const Value& x, const Value& y);
/// `count` must be less than the width.
Value roundingShiftRight(const Value& x, const Value& count);

/// A plan::Node::Kind::Rescale of its inputs.
Value rescale(llvm::ArrayRef<Value> inputs, bool signedRounding);

/// Adds the products of two whole registers to a register of i32 sums, as `product` groups them.
Value dotProduct(DotProduct product, const Value& sums, const Value& inputs, const Value& weights);

/// A plan::Node::Kind::Table.
Value lookUpBytes(const Value& bytes, const Pointer& table);

} // namespace tensmith::emit
