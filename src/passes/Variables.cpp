#include "passes/Variables.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Signature.h"
#include "passes/Core.h"
#include "passes/Pipeline.h"
#include "passes/Rewrite.h"
#include "reference/Interpreter.h"
#include "reference/Strided.h"

namespace tensmith::passes {
namespace {

using mlir::Operation;
using mlir::Value;
using Names = llvm::SetVector<mlir::StringAttr>;

Names assignedIn(Operation* root) {
  Names names;
  root->walk([&](hub::AssignOp assign) { names.insert(assign.getVariableAttr().getAttr()); });
  return names;
}

Values valuesOf(const Names& names, const Bindings& bindings) {
  return llvm::map_to_vector(names, [&](mlir::StringAttr name) { return bindings.lookup(name); });
}

void rebind(Bindings& bindings, const Names& names, mlir::ValueRange values) {
  for (auto [name, value] : llvm::zip(names, values)) bindings[name] = value;
}

void appendOperands(Operation* op, mlir::ValueRange values) { op->insertOperands(op->getNumOperands(), values); }

/// Gives `op` further results like `models`, and returns them.
Operation* withMoreResults(Operation* op, mlir::ValueRange models) {
  llvm::SmallVector<mlir::Type> types(op->getResultTypes());
  llvm::append_range(types, models.getTypes());
  Operation* wider = rebuild(op, op->getOperands(), types);
  op->replaceAllUsesWith(wider->getResults().drop_back(models.size()));
  op->erase();
  return wider;
}

/// Copies the test of a loop to the builder's place, for the carried `values`.
Value copyTest(mlir::OpBuilder builder, hub::WhileOp loop, mlir::ValueRange values) {
  mlir::Block& test = loop.getCondition().front();
  mlir::IRMapping copies;
  copies.map(test.getArguments(), values);
  for (Operation& op : test.without_terminator()) builder.clone(op, copies);
  return copies.lookupOrDefault(test.back().getOperand(0));
}

/// A condition yields nothing but its bool. One that assigns therefore moves before the loop and to the end of the
/// body, and the loop carries the bool.
void moveTestIntoBody(hub::WhileOp loop) {
  Operation* yield = &loop.getBody().front().back();
  const Value first = copyTest(mlir::OpBuilder(loop), loop, loop.getInitial());
  appendOperands(yield, copyTest(mlir::OpBuilder(yield), loop, yield->getOperands()));
  appendOperands(loop, first);
  loop.getBody().addArgument(first.getType(), loop.getLoc());
  mlir::Block& test = loop.getCondition().front();
  test.back().setOperand(0, test.addArgument(first.getType(), loop.getLoc()));
  while (&test.front() != &test.back()) test.back().getPrevNode()->erase();
  withMoreResults(loop, first);
}

bool assignsInTest(hub::WhileOp loop) {
  return llvm::any_of(loop.getCondition().front(), [](Operation& op) { return !assignedIn(&op).empty(); });
}

void thread(mlir::Block& block, Bindings& bindings);

void threadControlFlow(Operation* op, Bindings& bindings) {
  const Names names = assignedIn(op);
  const Values before = valuesOf(names, bindings);
  const bool isLoop = mlir::isa<hub::WhileOp>(op);
  for (mlir::Region& region : op->getRegions()) {
    mlir::Block& block = region.front();
    for (auto [name, value] : llvm::zip(names, before))
      bindings[name] = isLoop ? block.addArgument(value.getType(), op->getLoc()) : value;
    thread(block, bindings);
    if (!isLoop || region.getRegionNumber() == 1) appendOperands(&block.back(), valuesOf(names, bindings));
  }
  if (isLoop) appendOperands(op, before);
  rebind(bindings, names, withMoreResults(op, before)->getResults().take_back(names.size()));
}

/// The binding of the variable that `op` reads or assigns as `value`.
Value& bindingFor(Operation* op, mlir::FlatSymbolRefAttr name, Value value, Bindings& bindings) {
  Value& held = bindings[name.getAttr()];
  hub::atNode(op, [&] {
    if (hub::dtypeOf(held) != hub::dtypeOf(value))
      fail("the variable '{}' holds {}, but is used as {}", name.getValue(), nameOf(hub::dtypeOf(held)),
           nameOf(hub::dtypeOf(value)));
  });
  return held;
}

void thread(mlir::Block& block, Bindings& bindings) {
  for (Operation& op : llvm::make_early_inc_range(block)) {
    hub::Builder builder(&op);
    if (auto read = mlir::dyn_cast<hub::ReadOp>(op)) {
      forward(builder, read.getResult(), bindingFor(read, read.getVariableAttr(), read, bindings));
      read.erase();
    } else if (auto assign = mlir::dyn_cast<hub::AssignOp>(op)) {
      Value& held = bindingFor(assign, assign.getVariableAttr(), assign.getValue(), bindings);
      held = builder.bitcast(assign.getValue(), hub::elementTypeOf(held));
      assign.erase();
    } else if (mlir::isa<hub::WhileOp, hub::IfOp>(op)) {
      threadControlFlow(&op, bindings);
    }
  }
}

/// A free dimension starts empty.
Tensor zerosOf(hub::VariableOp variable) {
  const auto type = mlir::cast<mlir::TensorType>(variable.getType());
  Shape shape = type.hasRank() ? Shape(type.getShape()) : Shape{kFree};
  llvm::replace(shape, kFree, int64_t{0});
  const auto quantized = mlir::dyn_cast<mlir::quant::UniformQuantizedType>(type.getElementType());
  if (!quantized) return {hub::dtypeOf(type), shape};
  return reference::broadcastTo(Tensor::ofIntegers(hub::dtypeOf(type), {}, quantized.getZeroPoint()), shape);
}

void runInitializer(mlir::ModuleOp model, llvm::StringRef name, std::vector<Variable>& state, const Options& options) {
  const hub::BlobScope temporaries(model.getContext());
  const OwnedModule copy = model.clone();
  auto initializer = copy.get().lookupSymbol<mlir::func::FuncOp>(name);
  if (!initializer || initializer.getNumArguments() != 0 || initializer.getNumResults() != 0)
    fail("the initialiser '{}' must be a function without arguments or results", name);
  initializer.setPublic();
  copy.get()->removeAttr(hub::kInitializerAttribute);
  const OwnedModule selected = select(*copy, name);
  requireSupported(*selected);
  const Specialization specialized = specialize(*selected, {}, state);
  lowerForExecution(*specialized.module, {.rounding = options.rounding, .verify = options.verify});
  const auto before = llvm::map_to_vector(specialized.state, [&](size_t index) { return state[index].value; });
  const reference::Tensors after = reference::run(entryOf(*specialized.module), before);
  for (auto [index, value] : llvm::zip(specialized.state, after)) state[index].value = value;
  temporaries.releaseUnless(model);
}

} // namespace

std::vector<mlir::StringAttr> variablesUsedIn(Operation* root) {
  Names names;
  root->walk([&](Operation* op) {
    if (auto read = mlir::dyn_cast<hub::ReadOp>(op)) names.insert(read.getVariableAttr().getAttr());
    if (auto assign = mlir::dyn_cast<hub::AssignOp>(op)) names.insert(assign.getVariableAttr().getAttr());
  });
  return {names.begin(), names.end()};
}

llvm::DenseSet<mlir::StringAttr> changingVariables(mlir::ModuleOp module) {
  llvm::DenseSet<mlir::StringAttr> names;
  for (hub::VariableOp variable : module.getOps<hub::VariableOp>())
    if (variable->hasAttr(hub::kChangesAttribute)) names.insert(variable.getSymNameAttr());
  const mlir::SymbolTable symbols(module);
  llvm::SetVector<Operation*> reached;
  for (auto function : module.getOps<mlir::func::FuncOp>())
    if (function.isPublic()) reached.insert(function);
  for (size_t i = 0; i < reached.size(); ++i) {
    names.insert_range(assignedIn(reached[i]));
    for (mlir::func::CallOp call : opsIn<mlir::func::CallOp>(reached[i]))
      if (Operation* callee = symbols.lookup(call.getCallee())) reached.insert(callee);
  }
  return names;
}

void threadVariables(mlir::func::FuncOp function, Bindings& bindings) {
  for (hub::CompositeOp op : opsIn<hub::CompositeOp>(function))
    if (!variablesUsedIn(op).empty()) replaceByRegion(op, op.getDecomposition(), op.getInputs());
  for (hub::WhileOp loop : opsIn<hub::WhileOp>(function))
    if (assignsInTest(loop)) moveTestIntoBody(loop);
  thread(function.front(), bindings);
}

llvm::StringMap<Tensor> valuesByName(llvm::ArrayRef<Variable> state) {
  llvm::StringMap<Tensor> values;
  for (const Variable& variable : state) values[variable.name] = variable.value;
  return values;
}

std::vector<Variable> initialState(mlir::ModuleOp model, const Options& options) {
  std::vector<Variable> state;
  for (hub::VariableOp variable : model.getOps<hub::VariableOp>())
    state.push_back({variable.getSymName().str(), hub::atNode(variable, [&] { return zerosOf(variable); })});
  if (state.empty()) return state;
  if (const auto name = model->getAttrOfType<mlir::FlatSymbolRefAttr>(hub::kInitializerAttribute))
    runInitializer(model, name.getValue(), state, options);

  const llvm::DenseSet<mlir::StringAttr> assigned = changingVariables(model);
  for (Variable& variable : state)
    variable.changes = assigned.contains(mlir::StringAttr::get(model.getContext(), variable.name));
  return state;
}

} // namespace tensmith::passes
