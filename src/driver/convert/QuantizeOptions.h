// What a user can ask of post-training quantisation. See docs/quantization.md.
#pragma once

#include "passes/quantizer/Recipe.h"
#include "support/Npy.h"

namespace tensmith::driver {

struct QuantizeOptions {
  passes::Recipe recipe;
  /// A .npz or .npy file, or a folder of them; empty for none.
  std::string calibration;
  /// Calibration data in memory, named as the arrays of a .npz file are.
  std::vector<NamedTensor> samples;
  /// Whether the result is run on the samples, to report its error.
  bool measure = true;
  int64_t threads = 1;
};

} // namespace tensmith::driver
