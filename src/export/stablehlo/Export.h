// From the hub to StableHLO or MHLO.
#pragma once

#include "passes/Pipeline.h"

namespace tensmith::exporter {

/// A module of `dialect` (hlo::kStablehlo or hlo::kMhlo) for one from prepare(), which is lowered on the way. The
/// default signature becomes @main. Throws if an op has no form there.
passes::OwnedModule toStablehlo(mlir::ModuleOp prepared, llvm::StringRef dialect, const passes::Options& options,
                                std::vector<std::string>& warnings);

} // namespace tensmith::exporter
