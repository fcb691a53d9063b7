// The Python process that runs exported models in their real runtimes; see runtimes.py.
#pragma once

#include "hunt/Case.h"

namespace tensmith::hunt {

/// Copies of this process share it, one at a time.
class Runtimes {
public:
  /// `python` has TensorFlow, JAX and LiteRT.
  explicit Runtimes(const std::string& python);
  ~Runtimes();
  Runtimes(const Runtimes&) = delete;
  Runtimes& operator=(const Runtimes&) = delete;

  /// Throws a Refusal for a known limit of the runtime, and an Error if it fails in any other way or crashes.
  Runs run(llvm::StringRef runtime, const std::string& path, const Runs& inputs, size_t outputs) const;

private:
  int process_ = 0;
  int requests_ = -1, replies_ = -1;
};

} // namespace tensmith::hunt
