// Runs a model and its conversion on the same inputs.
#pragma once

#include "driver/run/Model.h"

namespace tensmith::driver {

struct Verdict {
  /// Why the two could not be compared; empty if they were.
  std::string obstacle;
  /// The largest in any output, as a share of that output's largest value.
  double error = 0;
};

/// Inputs that `samples` lacks are made up. A result without signatures is fed and fetched by the source's names.
/// Throws if the outputs differ, and names the first tensor that does.
Verdict selfCheck(Model& source, const Request& request, Model& result, bool hasSignatures,
                  llvm::ArrayRef<NamedTensor> samples);

} // namespace tensmith::driver
