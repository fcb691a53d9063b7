// Where an export or its runtime is known to depart from the model. The docs of each format list the same cases.
#pragma once

#include "hunt/Roundoff.h"
#include "support/Error.h"

namespace tensmith::hunt {

/// A variant cannot take a model and says so, or cannot be checked on it.
class Refusal : public Error {
public:
  using Error::Error;
};

/// An export that gave another result than the oracle, or an error.
struct Mishap {
  const Case& subject;
  /// After the oracle's disturbed runs.
  const Roundoff& roundoff;
  /// Those of the conversion.
  llvm::ArrayRef<std::string> warnings;
  /// That of the variant, such as "runtime tfl".
  std::string kind;
  llvm::StringRef fault;
};

/// Empty unless a known departure accounts for it.
std::string excuseFor(const Mishap& mishap);

/// A message without the names and numbers of one model.
std::string gistOf(llvm::StringRef message);

} // namespace tensmith::hunt
