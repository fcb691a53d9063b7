// Fixes the shapes of a signature's inputs, and makes its state explicit.
#include "dialects/hub/Signature.h"
#include "passes/Pipeline.h"
#include "passes/Rewrite.h"
#include "passes/Variables.h"

namespace tensmith::passes {
namespace {

using mlir::func::FuncOp;

hub::Builder atStartOf(FuncOp function) {
  return {mlir::OpBuilder::atBlockBegin(&function.front()), function.getLoc()};
}

void setInputs(FuncOp entry, llvm::ArrayRef<Input> inputs) {
  if (inputs.size() != entry.getNumArguments())
    fail("'{}' takes {} inputs, but is given {}", entry.getName(), entry.getNumArguments(), inputs.size());
  hub::Builder builder = atStartOf(entry);
  for (auto [index, argument, input] : llvm::enumerate(entry.getArguments(), inputs)) {
    const mlir::Type element = hub::elementTypeOf(argument);
    argument.setType(mlir::RankedTensorType::get(input.shape, element));
    if (!input.value) continue;
    if (input.value.type() != hub::dtypeOf(element))
      fail("input {} holds {}, but is given {}", index, nameOf(hub::dtypeOf(element)), input.value.describe());
    // The caller may write to its tensor again.
    argument.replaceAllUsesWith(builder.constant(input.value.clone(), element));
  }
}

/// The attributes of each of `count` arguments or results.
llvm::SmallVector<mlir::DictionaryAttr> attributesOf(mlir::ArrayAttr attributes, size_t count) {
  llvm::SmallVector<mlir::DictionaryAttr> all;
  if (attributes) llvm::append_range(all, attributes.getAsRange<mlir::DictionaryAttr>());
  all.resize(count);
  return all;
}

/// Returns the positions in `state` of the variables that became arguments and results.
std::vector<size_t> carryState(mlir::ModuleOp module, FuncOp entry, llvm::ArrayRef<Variable> state) {
  const mlir::SymbolTable symbols(module);
  llvm::StringMap<size_t> positions;
  for (auto [position, variable] : llvm::enumerate(state)) positions[variable.name] = position;
  hub::Builder builder = atStartOf(entry);
  Bindings bindings;
  std::vector<size_t> carried;
  for (const mlir::StringAttr name : variablesUsedIn(entry)) {
    auto declared = symbols.lookup<hub::VariableOp>(name);
    if (!declared || !positions.contains(name)) fail("there is no variable '{}'", name.getValue());
    const Variable& variable = state[positions[name]];
    const mlir::Type element = mlir::cast<mlir::TensorType>(declared.getType()).getElementType();
    if (variable.changes) carried.push_back(positions[name]);
    bindings[name] =
        variable.changes
            ? entry.front().addArgument(mlir::RankedTensorType::get(variable.value.shape(), element), entry.getLoc())
            : builder.constant(variable.value, element);
  }
  if (!bindings.empty()) threadVariables(entry, bindings);
  mlir::Operation& end = entry.front().back();
  for (const size_t position : carried)
    end.insertOperands(end.getNumOperands(), bindings[builder.ir.getStringAttr(state[position].name)]);
  return carried;
}

/// Names the last `carried.size()` arguments and results, and pairs them.
void declareState(FuncOp entry, llvm::ArrayRef<size_t> carried, llvm::ArrayRef<Variable> state) {
  mlir::Builder builder(entry.getContext());
  auto arguments = attributesOf(entry.getArgAttrsAttr(), entry.getNumArguments());
  auto results = attributesOf(entry.getResAttrsAttr(), entry.getNumResults());
  for (const size_t position : carried) {
    const mlir::NamedAttribute names(hub::kNamesAttribute, builder.getStrArrayAttr({state[position].name}));
    arguments.push_back(
        builder.getDictionaryAttr({names, {hub::kCarriedAttribute, builder.getI64IntegerAttr(std::ssize(results))}}));
    results.push_back(builder.getDictionaryAttr(names));
  }
  updateSignature(entry);
  entry.setAllArgAttrs(arguments);
  entry.setAllResultAttrs(results);
}

} // namespace

Specialization specialize(mlir::ModuleOp selected, llvm::ArrayRef<Input> inputs, llvm::ArrayRef<Variable> state) {
  OwnedModule module = selected.clone();
  FuncOp entry = entryOf(*module);
  setInputs(entry, inputs);
  std::vector<size_t> carried = carryState(*module, entry, state);
  declareState(entry, carried, state);
  (*module)->removeAttr(hub::kInitializerAttribute);
  for (mlir::Operation& op : llvm::make_early_inc_range(*module->getBody()))
    if (&op != entry) op.erase();
  inferShapes(*module);
  return {std::move(module), std::move(carried)};
}

} // namespace tensmith::passes
