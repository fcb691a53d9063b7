// The fuzz targets, one for each reader. See docs/testing.md.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include <string>

namespace tensmith::fuzz {

class Mutator;

struct Target {
  llvm::StringLiteral name;
  /// Returns or throws an Error. Anything else is a finding.
  void (*run)(llvm::StringRef input);
  /// Throws an Error if the input is too damaged to have a structure.
  void (*mutate)(std::string& input, Mutator& mutator);
};

llvm::ArrayRef<Target> targets();
/// Throws an Error that lists them all if there is none of that name.
const Target& targetNamed(llvm::StringRef name);

} // namespace tensmith::fuzz
