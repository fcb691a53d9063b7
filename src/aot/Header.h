// The header of an object: a C interface, and over it a C++ class for each entry.
#pragma once

#include "aot/Identifiers.h"
#include "driver/source/Manifest.h"

namespace tensmith::aot {

struct HeaderOptions {
  ClassName name;
  /// Whether it also declares the names of TensorFlow that programs for tfcompile's headers use.
  bool tensorflowNames = false;
  /// The positions of the variables whose accessors are const.
  std::vector<size_t> readOnlyVariables;
};

/// A buffer whose name is empty gets only the accessors by position.
std::string headerFor(const driver::Manifest& manifest, const HeaderOptions& options);

} // namespace tensmith::aot
