// Tells the error that a layer makes from the error that it only passes on.
#pragma once

#include "driver/inspect/Comparison.h"

namespace tensmith::driver {

/// For each of the `layers` that compare() found, how the two models' results differ when both compute it from the same
/// tensors: those of the quantised model, or else of the first. The largest relative error comes first, and layers that
/// add none are left out.
std::vector<Comparison::Row> addedErrors(Model& first, Model& second, const Selection& selection, const Tensors& inputs,
                                         llvm::ArrayRef<Comparison::Row> layers);

} // namespace tensmith::driver
