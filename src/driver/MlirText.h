// Models that are MLIR text, in any dialect that the context knows.
#pragma once

#include "driver/Frontend.h"

namespace tensmith::driver {

bool isMlirText(const MappedFile& file);
/// Throws the first error, with its line and column.
passes::OwnedModule parseMlirText(const File& file, mlir::MLIRContext& context);

} // namespace tensmith::driver
