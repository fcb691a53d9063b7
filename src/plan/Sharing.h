// Lets steps whose kernels differ only in constants, such as zero points and bounds, share one kernel.
#pragma once

#include "plan/Plan.h"

namespace tensmith::plan {

/// Takes a plan with a kernel for each call. The constants in which sharers differ become their last operand.
void shareKernels(Plan& plan);

} // namespace tensmith::plan
