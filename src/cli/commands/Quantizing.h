// The flags and the report of quantisation, which `convert` and `compile` share.
#pragma once

#include "cli/Flags.h"
#include "driver/convert/Quantize.h"

namespace tensmith::cli {

/// --quantize and all that goes with it.
void declareQuantization(Flags& flags, driver::QuantizeOptions& options);

/// Throws a UsageError for flags that do not go together. Call it before any long work.
void checkQuantization(const driver::QuantizeOptions& options);

/// Prints nothing for the report of a model that was not quantised.
void printQuantization(const driver::QuantizeReport& report);

} // namespace tensmith::cli
