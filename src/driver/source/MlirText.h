// Models that are MLIR text, in any dialect that the context knows.
#pragma once

#include "driver/source/Frontend.h"

namespace tensmith::driver {

bool isMlirText(const MappedFile& file);
/// Throws the first error, with its line and column.
passes::OwnedModule parseMlirText(const File& file, mlir::MLIRContext& context);
/// Throws unless a valid module has what the importers assume of a model. parseMlirText does this too.
void checkModel(mlir::ModuleOp module);

/// Makes a module with tfl ops say what a file would, so that its tf ops are Flex ops. Any other stays as it is.
void normalizeTflText(mlir::ModuleOp module);

} // namespace tensmith::driver
