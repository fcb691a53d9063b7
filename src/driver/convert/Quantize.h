// Post-training quantisation of a hub module: calibrates it, rewrites it, and measures the result.
#pragma once

#include "driver/convert/QuantizeOptions.h"
#include "driver/inspect/Comparison.h"
#include "passes/quantizer/Quantizer.h"

namespace tensmith::driver {

struct QuantizeReport {
  int64_t weightBytesBefore = 0, weightBytesAfter = 0;
  /// The samples that were given; if none, errors are those on one made-up input.
  int64_t samples = 0;
  /// How far each output is from the float model's, over all samples.
  std::vector<Comparison::Row> errors;
  std::vector<passes::FloatLayer> floatLayers;
};

/// Quantises every signature of a module from exporter::prepare in place. Dimensions may be free.
/// Throws for bad options or data, and the module is then of no use.
QuantizeReport quantize(mlir::ModuleOp module, const QuantizeOptions& options);

} // namespace tensmith::driver
