// The values of a model's variables, which last from run to run.
#pragma once

#include "driver/Compiler.h"
#include "driver/Signature.h"

namespace tensmith::driver {

/// Each variable that changes has a slot, which all modules of the model share by its name.
class State {
public:
  /// A slot for each variable of a module, in the order of passes::initialState.
  using Slots = std::vector<size_t>;
  /// That of a variable that never changes: it is needed only to compile.
  static constexpr size_t kNoSlot = std::numeric_limits<size_t>::max();

  explicit State(Compiler& compiler) : compiler_(compiler) {}

  /// Runs the module's initialiser, unless the cache has what it leaves under `key`.
  Slots slotsOf(const Digest& key, llvm::function_ref<HeldModule()> module);

  void reset();
  /// The value may be kept: nothing writes to it later.
  const Tensor& read(size_t slot);
  /// Storage that nothing else shares, for compiled code to update in place.
  const Tensor& writable(size_t slot);
  void assign(size_t slot, Tensor value);

  /// Those of the variables that change, which code is specialised on.
  std::vector<Shape> shapes(const Slots& slots) const;
  /// All variables of a whole or a selected module, with their present values.
  std::vector<passes::Variable> variables(mlir::ModuleOp module);

private:
  struct Slot {
    Tensor initial, value;
    bool shared = true;
  };

  const std::vector<passes::Variable>& initialVariables(mlir::ModuleOp module);

  Compiler& compiler_;
  /// By the declarations of a module's variables.
  llvm::StringMap<std::vector<passes::Variable>> initialVariables_;
  llvm::StringMap<size_t> named_;
  std::vector<Slot> slots_;
};

} // namespace tensmith::driver
