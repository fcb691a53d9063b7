// Between the Flex ops of a tfl module, in our form or in LiteRT's, and the tf ops that they stand for.
#pragma once

#include <mlir/IR/BuiltinOps.h>

namespace tensmith::exporter::lite {

/// Where the two dialects have different types for a tensor, a builtin.unrealized_conversion_cast stands between them.
void liftFlexOps(mlir::ModuleOp module);
/// The reverse, for each tf op that is not one of LiteRT's forms of a builtin.
void wrapFlexOps(mlir::ModuleOp module);

} // namespace tensmith::exporter::lite
