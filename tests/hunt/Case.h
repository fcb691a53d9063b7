// A model with the inputs to run it on, and the way to run it that needs no driver.
#pragma once

#include "passes/Pipeline.h"
#include "reference/Interpreter.h"

namespace tensmith::hunt {

using reference::Tensors;
/// The inputs, or the outputs, of runs that follow each other and share the model's state.
using Runs = std::vector<Tensors>;

/// The node kind of arithmetic that spells out a function, which a pass may therefore compute in another order.
inline constexpr llvm::StringLiteral kSpelled = "spelled";

struct Case {
  passes::OwnedModule module;
  Runs inputs;
  bool fastRounding = false;

  mlir::func::FuncOp entry() const { return passes::entryOf(*module); }
  Case clone() const { return {module.get().clone(), inputs, fastRounding}; }
  passes::Options passOptions() const;
  bool has(llvm::function_ref<bool(mlir::Operation*)> test) const;

  /// Erases dead ops and unused inputs, and names the inputs x0, x1, ... and the outputs y0, y1, ...
  void tidy();
  /// The module, and its inputs in comments.
  std::string text() const;
};

/// The case's module for each set of input shapes in its runs, with state as arguments and results.
class Specialized {
public:
  Specialized(const Case& subject, llvm::function_ref<void(mlir::ModuleOp)> prepare);

  Runs run(const reference::Hooks& hooks = {}) const;

private:
  Runs inputs_;
  Tensors initialState_;
  /// One for each run.
  std::vector<std::shared_ptr<passes::OwnedModule>> modules_;
};

std::vector<Shape> shapesOf(const Tensors& tensors);

} // namespace tensmith::hunt
