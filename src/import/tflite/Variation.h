// What TFLite's interpreter lets its users do to a model before it runs: resize inputs, and fetch tensors by index.
#pragma once

#include "import/Request.h"

#include <mlir/IR/BuiltinOps.h>

namespace tensmith::import {

/// As one of a request's outputs, it stands for the tensor of this index in the signature's subgraph.
std::string tfliteTensorName(int64_t index);

/// Whether the request resizes, or has such an output.
bool variesTflite(const Request& request);
/// Changes a tfl module so that importing it gives what the request asks for. It is then good for nothing else.
void varyTflite(mlir::ModuleOp module, const Request& request);

} // namespace tensmith::import
