// Makes a failing case small enough to read.
#pragma once

#include "hunt/Variants.h"

namespace tensmith::hunt {

/// Removes outputs, ops, runs and options for as long as `fails` holds.
void shrink(Case& subject, Variant& variant, llvm::function_ref<bool(const Case&, const Variant&)> fails);

} // namespace tensmith::hunt
