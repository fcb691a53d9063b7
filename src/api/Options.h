// The options that the caller collects, and their way to the command line's parser.
#pragma once

#include "driver/source/Options.h"
#include "support/Npy.h"

#include <tensmith/tensmith.h>

#include <optional>

struct tensmith_options {
  struct Flag {
    std::string name;
    std::optional<std::string> value;
  };

  std::vector<Flag> flags;
  std::vector<tensmith::NamedTensor> inputs, calibration;
};

namespace tensmith::api {

/// The empty list for null.
const tensmith_options& listOf(const tensmith_options* options);
/// The flags as words of a command line.
std::vector<std::string> wordsOf(const tensmith_options& options);

struct LoadOptions {
  driver::Options model;
  bool map = false;
};

/// Those of tensmith_model_load. A model with them compiles under isolate().
LoadOptions loadOptionsOf(const tensmith_options* options);

} // namespace tensmith::api
