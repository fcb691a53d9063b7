// Objects whose classes have the arguments and the names that TensorFlow's own compilers give them.
#pragma once

#include "aot/Compile.h"
#include "formats/tensorflow/Config.h"

namespace tensmith::aot {

/// As tfcompile: feeds, fetches and variables have the order and the names of the configuration. Each function here
/// fills in the entries of `options`, and gives a manifest with the names for the header.
Compilation compileByConfig(driver::Model& model, const graphdef::Config& config, CompileOptions options);

/// As saved_model_cli: they are named feed_KEY, fetch_KEY and param_NODE. `variables` may be the one name `*`.
Compilation compileSignature(driver::Model& model, const std::string& signature, llvm::ArrayRef<std::string> variables,
                             CompileOptions options);

} // namespace tensmith::aot
