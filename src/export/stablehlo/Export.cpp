#include "export/stablehlo/Export.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Signature.h"
#include "dialects/stablehlo/Dialect.h"
#include "export/stablehlo/Writer.h"
#include "passes/Core.h"
#include "passes/Rewrite.h"
#include "passes/Variables.h"

namespace tensmith::exporter {
namespace {

using mlir::func::FuncOp;

/// StableHLO has no variables. Each becomes a last argument and result, which XLA's callers hand on from run to run.
void carryState(FuncOp function, llvm::ArrayRef<passes::Variable> state, mlir::SymbolTable& symbols) {
  mlir::Builder builder(function.getContext());
  passes::Bindings bindings;
  for (const mlir::StringAttr name : passes::variablesUsedIn(function)) {
    const auto* variable =
        llvm::find_if(state, [&](const passes::Variable& known) { return known.name == name.getValue(); });
    const mlir::NamedAttribute attributes[] = {
        {hub::kNamesAttribute, builder.getArrayAttr(name)},
        {hlo::kInitialValueAttribute, xla::toDense(variable->value, function.getContext())}};
    const unsigned index = function.getNumArguments();
    if (mlir::failed(function.insertArgument(index, symbols.lookup<hub::VariableOp>(name).getType(),
                                             builder.getDictionaryAttr(attributes), function.getLoc())))
      fail("the variable '{}' cannot become an argument", name.getValue());
    bindings[name] = function.getArgument(index);
  }
  if (bindings.empty()) return;
  passes::threadVariables(function, bindings);
  for (auto [name, value] : bindings) {
    const unsigned index = function.getNumResults();
    function.front().back().insertOperands(index, value);
    const mlir::NamedAttribute names(hub::kNamesAttribute, builder.getArrayAttr(name));
    if (mlir::failed(function.insertResult(index, value.getType(), builder.getDictionaryAttr(names))))
      fail("the variable '{}' cannot become a result", name.getValue());
  }
}

void carryAllState(mlir::ModuleOp module, const passes::Options& options) {
  if (module.getOps<hub::VariableOp>().empty()) return;
  const std::vector<passes::Variable> state = passes::initialState(module, options);
  mlir::SymbolTable symbols(module);
  for (FuncOp function : module.getOps<FuncOp>())
    if (function.isPublic()) carryState(function, state, symbols);
  module->removeAttr(hub::kInitializerAttribute);
  for (mlir::Operation& op : llvm::make_early_inc_range(*module.getBody()))
    if (auto function = mlir::dyn_cast<FuncOp>(op); !function || !function.isPublic()) op.erase();
}

/// The arguments with an initial value are carried by as many of the last results.
void pairState(FuncOp function) {
  unsigned result = function.getNumResults();
  for (const unsigned index : llvm::reverse(llvm::seq(function.getNumArguments())))
    if (function.getArgAttr(index, hlo::kInitialValueAttribute))
      function.setArgAttr(index, hub::kCarriedAttribute, mlir::Builder(function).getI64IntegerAttr(--result));
}

void dropChecks(mlir::ModuleOp module, std::vector<std::string>& warnings) {
  const std::vector<hub::CheckOp> checks = passes::opsIn<hub::CheckOp>(module);
  if (checks.empty()) return;
  warnings.push_back(format("XLA has no assertions, so {} left out, the first being {}",
                            checks.size() == 1 ? "one is" : format("{} are", checks.size()),
                            hub::describeNode(checks[0])));
  for (hub::CheckOp check : checks) check.erase();
  passes::removeDeadCode(module);
}

} // namespace

passes::OwnedModule toStablehlo(mlir::ModuleOp prepared, llvm::StringRef dialect, const passes::Options& options,
                                std::vector<std::string>& warnings) {
  passes::requireSupported(prepared);
  hlo::loadDialects(prepared.getContext());
  carryAllState(prepared, options);
  passes::Options lowering = options;
  // XLA has Fourier transforms, and would rather compute than look up.
  lowering.disabled.insert({"expand-fourier", "merge-lookups"});
  lowering.dumpFolder.clear();
  passes::lowerForExecution(prepared, lowering);
  dropChecks(prepared, warnings);

  passes::OwnedModule module = mlir::ModuleOp::create(prepared.getLoc());
  mlir::SymbolTable symbols(*module);
  const FuncOp main = passes::entryOf(prepared);
  auto functions = llvm::to_vector(prepared.getOps<FuncOp>());
  std::rotate(functions.begin(), llvm::find(functions, main), functions.end());
  for (FuncOp function : functions) {
    FuncOp written = xla::Writer(function, dialect).write().release();
    if (function == main) written.setName("main");
    if (symbols.insert(written) != function.getName())
      written->setAttr(hlo::kSignatureAttribute, function.getSymNameAttr());
    pairState(written);
  }
  return module;
}

} // namespace tensmith::exporter
