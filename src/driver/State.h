// The values of a model's variables, which last from run to run.
#pragma once

#include "driver/Compiler.h"
#include "driver/Signature.h"

namespace tensmith::driver {

/// Variables are known by their positions in passes::initialState.
class State {
public:
  /// Runs the model's initialiser, unless the cache has what it leaves.
  explicit State(Compiler& compiler);

  void reset();
  /// The value may be kept: nothing writes to it later.
  const Tensor& read(size_t variable);
  /// Storage that nothing else shares, for compiled code to update in place.
  const Tensor& writable(size_t variable);
  void assign(size_t variable, Tensor value);

  /// Those of the variables that change, which code is specialised on.
  std::vector<Shape> shapes() const;
  /// All variables, with their present values.
  std::vector<passes::Variable> variables();

private:
  struct Slot {
    Tensor value;
    bool shared = true;
  };

  const std::vector<passes::Variable>& initialVariables();

  Compiler& compiler_;
  std::optional<std::vector<passes::Variable>> initialVariables_;
  /// Absent for a variable that never changes: it is needed only to compile.
  Tensors initialValues_;
  std::vector<Slot> slots_;
};

} // namespace tensmith::driver
