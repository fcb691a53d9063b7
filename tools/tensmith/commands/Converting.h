// What the commands that convert a model share.
#pragma once

#include "commands/Commands.h"
#include "driver/Convert.h"

namespace tensmith::cli {

struct ConvertArguments : Arguments {
  std::string path;
  /// Its request and samples come from the other arguments.
  driver::ConvertOptions conversion;
};

/// Prints warnings to standard error, and a summary to standard output.
void convertAndReport(const ConvertArguments& arguments);

} // namespace tensmith::cli
