// Clusters the ops of a tf module by the devices that they are placed on.
#pragma once

#include <mlir/IR/Operation.h>

namespace tensmith::passes {

/// Gathers ops with the same `device` into tf_device.launch ops. A launch starts once all its inputs are ready, so ops
/// share one only if they wait for the same launches on other devices. Ops without a device stay outside.
void formLaunches(mlir::Operation* root);

} // namespace tensmith::passes
