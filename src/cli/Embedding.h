// What a command that runs within another program, through the C API, has in place of files and a terminal.
#pragma once

#include "driver/source/Options.h"
#include "support/Npy.h"

namespace tensmith::cli {

struct Embedding {
  /// With the model's files.
  driver::Loading loading;
  /// Besides those of --input and --calibration.
  std::vector<NamedTensor> inputs, calibration;
  /// What would go to standard output, and a line for each warning.
  std::string report, warnings;

  /// That of this thread's command; null in the program itself.
  static inline thread_local Embedding* current = nullptr;
};

} // namespace tensmith::cli
