// The values of a model's variables, which last from run to run.
#pragma once

#include "driver/run/Compiler.h"
#include "driver/source/Signature.h"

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

  /// Gives the variables whose names are `chosen`, or else all, the values that they had before the first run.
  void reset(llvm::function_ref<bool(llvm::StringRef name)> chosen = nullptr);
  /// The variables that may have changed since, in the order of their names. The values may be kept.
  std::vector<NamedTensor> saved();
  /// Resets the state, and then assigns these. One that no module has had yet waits for the first that has it.
  void restore(llvm::ArrayRef<NamedTensor> values);
  /// As these two, but for all variables that are `chosen`, changed or not; and for one, leaving the others alone.
  std::vector<NamedTensor> values(llvm::function_ref<bool(llvm::StringRef name)> chosen);
  void set(llvm::StringRef name, const Tensor& value);

  /// The value may be kept: nothing writes to it later.
  const Tensor& read(size_t slot);
  /// Storage that nothing else shares, for compiled code to update in place.
  const Tensor& writable(size_t slot);
  void assign(size_t slot, Tensor value);

  /// Code is specialised on it.
  ShapeRef shapeOf(size_t slot) const { return slots_[slot].value.shape(); }
  /// Grows whenever the shape of a variable changes.
  int64_t reshapings() const { return reshapings_; }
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
  llvm::StringMap<Tensor> waiting_;
  int64_t reshapings_ = 0;
};

} // namespace tensmith::driver
