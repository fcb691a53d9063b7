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
void carryState(FuncOp function, const llvm::StringMap<Tensor>& initial, mlir::SymbolTable& symbols) {
  mlir::Builder builder(function.getContext());
  llvm::SmallVector<mlir::DictionaryAttr> arguments, results;
  function.getAllArgAttrs(arguments);
  function.getAllResultAttrs(results);
  passes::Bindings bindings;
  for (const mlir::StringAttr name : passes::variablesUsedIn(function)) {
    const mlir::NamedAttribute names(hub::kNamesAttribute, builder.getArrayAttr(name));
    const mlir::NamedAttribute value(hlo::kInitialValueAttribute, xla::toDense(initial.at(name), name.getContext()));
    arguments.push_back(builder.getDictionaryAttr({names, value}));
    results.push_back(builder.getDictionaryAttr(names));
    bindings[name] = function.front().addArgument(symbols.lookup<hub::VariableOp>(name).getType(), function.getLoc());
  }
  if (bindings.empty()) return;
  passes::threadVariables(function, bindings);
  mlir::Operation& end = function.front().back();
  end.insertOperands(end.getNumOperands(), llvm::to_vector(llvm::make_second_range(bindings)));
  passes::updateSignature(function);
  function.setAllArgAttrs(arguments);
  function.setAllResultAttrs(results);
}

void carryAllState(mlir::ModuleOp module, const passes::Options& options) {
  if (module.getOps<hub::VariableOp>().empty()) return;
  const llvm::StringMap<Tensor> initial = passes::valuesByName(passes::initialState(module, options));
  mlir::SymbolTable symbols(module);
  for (FuncOp function : module.getOps<FuncOp>())
    if (function.isPublic()) carryState(function, initial, symbols);
  module->removeAttr(hub::kInitializerAttribute);
  for (mlir::Operation& op : llvm::make_early_inc_range(*module.getBody()))
    if (auto function = mlir::dyn_cast<FuncOp>(op); !function || !function.isPublic()) op.erase();
}

/// The arguments with an initial value are carried by as many of the last results.
void pairState(FuncOp function) {
  unsigned result = function.getNumResults();
  mlir::Builder builder(function);
  llvm::SmallVector<mlir::DictionaryAttr> arguments;
  function.getAllArgAttrs(arguments);
  for (mlir::DictionaryAttr& argument : llvm::reverse(arguments)) {
    if (!argument.contains(hlo::kInitialValueAttribute)) continue;
    mlir::NamedAttrList attributes(argument);
    attributes.set(hub::kCarriedAttribute, builder.getI64IntegerAttr(--result));
    argument = attributes.getDictionary(function.getContext());
  }
  function.setAllArgAttrs(arguments);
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
