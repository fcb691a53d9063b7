// Models that are MLIR text, in any dialect that the context knows.
#pragma once

#include "driver/Frontend.h"

namespace tensmith::driver {

bool isMlirText(const MappedFile& file);
/// Throws the first error, with its line and column.
passes::OwnedModule parseMlirText(const File& file, mlir::MLIRContext& context);

/// Makes a module with tfl ops say what a file would, so that its tf ops are Flex ops. Any other stays as it is.
void normalizeTflText(mlir::ModuleOp module);

} // namespace tensmith::driver
