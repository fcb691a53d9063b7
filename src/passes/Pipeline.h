// From an imported hub module to one that the interpreter and the code generator can run.
//
//   state    = initialState(model)                  once for a model; all its signatures share it
//   selected = select(model, signature, outputs)    once for each choice of outputs; then requireSupported
//   module   = specialize(selected, inputs, state)  once for each set of shapes and of shapeDecidingInputs' values
//   lowerForExecution(module), splitIntoClusters(module), then reference::run(entryOf(module))
//
// Every function here throws an Error for a bad model. Modules share the storage of their constants.
#pragma once

#include "passes/Pass.h"
#include "support/Tensor.h"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/OwningOpRef.h>

#include <string>
#include <vector>

namespace tensmith::passes {

using OwnedModule = mlir::OwningOpRef<mlir::ModuleOp>;

//===--- Selection ---===//

/// A copy of `model` whose only public function is the signature (by default the model's own choice), with calls
/// inlined and without labels or dead ops. Each of `outputs` is a name of a result or of an input, `resultN`, `argN`
/// or a label; none means the signature's own.
OwnedModule select(mlir::ModuleOp model, llvm::StringRef signature = "", llvm::ArrayRef<std::string> outputs = {});

/// The public function that `signature` names; by default the model's own choice, or its only one.
mlir::func::FuncOp entryOf(mlir::ModuleOp module, llvm::StringRef signature = "");

/// What select() would return for the output `name`.
mlir::Value valueNamed(mlir::func::FuncOp entry, const std::string& name);

/// The labels that select() accepts for `entry`, in the order of their computation.
std::vector<std::string> labelsOf(mlir::func::FuncOp entry);

struct UnsupportedOp {
  /// `reason` is empty for an op that is simply unknown.
  std::string kind, node, reason;
  /// The name under which to feed past it; empty if there is none.
  std::string feed;

  bool operator==(const UnsupportedOp&) const = default;
};

/// Without those that only wait for the shapes or values of inputs (hub::kPendingAttribute).
std::vector<UnsupportedOp> unsupportedOps(mlir::ModuleOp module);
/// Throws an error that lists them all.
void requireKnownOps(mlir::ModuleOp module);
bool hasPendingOps(mlir::ModuleOp module);
/// Throws for those that wait as well.
void requireSupported(mlir::ModuleOp module);

//===--- State ---===//

struct Variable {
  std::string name;
  Tensor value;
  /// Whether any signature assigns it. The others become constants.
  bool changes = true;
};

/// Each variable of a whole or a selected module, as its initialiser leaves it. Values may share storage with constants
/// and with each other, so clone them before writing in place.
std::vector<Variable> initialState(mlir::ModuleOp model, const Options& options = {});

//===--- Specialisation ---===//

/// The positions of the small inputs whose values decide a shape or how an op is imported, in a selected module's
/// entry.
std::vector<unsigned> shapeDecidingInputs(mlir::func::FuncOp entry);

struct Input {
  /// May hold kFree.
  Shape shape;
  /// If present, it replaces the argument's uses. The argument itself stays.
  Tensor value;
};

struct Specialization {
  OwnedModule module;
  /// Positions in `state`. The entry has one more argument and one more result for each, after its own and in this
  /// order. lowerForExecution marks a pair with hub::kCarriedAttribute if its shape is static and does not change; for
  /// any other, the result is the new state, and may need another specialisation.
  std::vector<size_t> state;
};

/// A copy of a selected module for inputs (one for each argument) and variables of these shapes, without variable ops.
Specialization specialize(mlir::ModuleOp selected, llvm::ArrayRef<Input> inputs, llvm::ArrayRef<Variable> state = {});

//===--- Lowering ---===//

/// The passes that Options::disabled can switch off, each alone.
std::vector<llvm::StringRef> optimizationNames();

/// Only infers shapes and folds what decides them; quantised types and composites stay.
void inferShapes(mlir::ModuleOp module);

/// Runs some of the passes of pipeline(), in its order.
void runPipeline(mlir::ModuleOp module, const Options& options, llvm::function_ref<bool(const Pass&)> includes);

/// Runs pipeline(). Afterwards there is no label, composite, call or quantised type; and unless a shape depends on
/// data, all shapes are static, size operands are constants, and there is no shape_of.
void lowerForExecution(mlir::ModuleOp module, const Options& options);

//===--- Clusters ---===//

/// A unit attribute on a private function whose ops are all compilable.
inline constexpr llvm::StringLiteral kCompiledAttribute = "hub.compiled";
/// A unit attribute on a private function that is worth compiling once the shapes of its arguments are known: treat
/// extract(function) as a selected module, and split it without deferring.
inline constexpr llvm::StringLiteral kDeferredAttribute = "hub.deferred";

/// Moves maximal groups of compilable ops into private functions, and calls them. If that is all of the entry, the
/// entry itself gets kCompiledAttribute instead; it may then return an argument, or one value twice.
void splitIntoClusters(mlir::ModuleOp module, llvm::function_ref<bool(mlir::Operation*)> isCompilable,
                       bool defer = true);

/// A module whose entry is a copy of `function`, which calls no other.
OwnedModule extract(mlir::func::FuncOp function);

} // namespace tensmith::passes
