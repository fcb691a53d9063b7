// Compiles a model ahead of time, to an object that needs no runtime library.
#pragma once

#include "aot/Header.h"
#include "aot/Platform.h"
#include "driver/run/Model.h"

namespace tensmith::aot {

struct CompileOptions {
  /// An entry is made for each. The feeds give shapes, and values for the inputs that decide a shape.
  std::vector<driver::Request> entries{{}};
  PlatformOptions platform;
  /// These come before the other inputs, and the other variables, in this order.
  std::vector<std::string> firstInputs, firstVariables;
  /// Starts the names of the exported functions.
  std::string prefix;
  /// If not empty, the result is a shared library of this name.
  std::string soname;
};

struct Compilation {
  /// The object, or the shared library.
  std::string binary;
  driver::Manifest manifest;
  /// The variables that no entry writes.
  std::vector<size_t> readOnlyVariables;
};

/// The model's options give the threads, the rounding and the optimisations.
Compilation compile(driver::Model& model, const CompileOptions& options);

/// The entries for some signatures; none means the default. Where several feeds have one name, each gives the input's
/// shape in another entry. With several signatures, a feed is for those that have such an input.
std::vector<driver::Request> entriesFor(driver::Model& model, llvm::ArrayRef<std::string> signatures,
                                        const driver::Request& request);

/// An object that holds nothing.
std::string emptyObject(const PlatformOptions& platform);

} // namespace tensmith::aot
