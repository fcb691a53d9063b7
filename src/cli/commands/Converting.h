// What the commands that convert a model share.
#pragma once

#include "cli/commands/Commands.h"
#include "cli/commands/Quantizing.h"
#include "driver/convert/Convert.h"

namespace tensmith::cli {

struct ConvertArguments : Arguments {
  std::string path;
  /// Its samples and its request, apart from further feeds, come from the other arguments.
  driver::ConvertOptions conversion;
  /// Its threads come from the other arguments, and it measures unless the conversion is not verified.
  driver::QuantizeOptions quantization;
};

/// -o and --to. `otherwise` says what the dialect is without --to.
void declareDestination(Flags& flags, std::string& path, driver::ConvertOptions& options, Text otherwise);
void printWarnings(const driver::Conversion& done);

/// Prints warnings to standard error, and a summary to standard output.
void convertAndReport(const ConvertArguments& arguments);

} // namespace tensmith::cli
