#include "dialects/tf/SavedModel.h"

#include "dialects/hub/TableOp.h"
#include "dialects/tf/transforms/Dataflow.h"

namespace tensmith::tf {
namespace {

using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;

constexpr llvm::StringLiteral kGlobal = "tf_saved_model.global_tensor", kAsset = "tf_saved_model.asset",
                              kInitializers = "tf_saved_model.session_initializer";
constexpr llvm::StringLiteral kBoundInputAttribute = "tf_saved_model.bound_input";

void requireString(Operation* op, llvm::StringRef name) {
  if (!op->hasAttrOfType<mlir::StringAttr>(name)) fail("it needs the string '{}'", name);
}

void checkGlobal(Operation* op) {
  requireString(op, "sym_name");
  const auto type = op->getAttrOfType<mlir::TypeAttr>("type");
  if (!type || !mlir::isa<mlir::TensorType>(type.getValue())) fail("it needs a tensor's 'type'");
}

void checkAsset(Operation* op) {
  requireString(op, "sym_name");
  requireString(op, "filename");
}

Value handleOf(mlir::OpBuilder& builder, Operation* global) {
  const auto name = global->getAttrOfType<mlir::StringAttr>("sym_name");
  const mlir::Type held =
      ResourceType::get(builder.getContext(), global->getAttrOfType<mlir::TypeAttr>("type").getValue());
  return create(builder, hub::nodeLocation(builder.getContext(), name, "VarHandleOp"), "VarHandleOp", {},
                mlir::RankedTensorType::get({}, held), builder.getNamedAttr("shared_name", name))
      ->getResult(0);
}

void bindInputs(FuncOp function, const mlir::SymbolTable& symbols) {
  auto builder = mlir::OpBuilder::atBlockBegin(&function.front());
  llvm::BitVector bound(function.getNumArguments());
  for (mlir::BlockArgument argument : function.getArguments()) {
    const llvm::StringRef name = calleeOf(function.getArgAttr(argument.getArgNumber(), kBoundInputAttribute));
    if (name.empty()) continue;
    Operation* source = symbols.lookup(name);
    if (!is(source, kGlobal) && !is(source, kAsset))
      fail("the function '{}' is bound to '{}', which is no global_tensor or asset", function.getName(), name);
    const auto file = source->getAttrOfType<mlir::StringAttr>("filename");
    const Value value = is(source, kGlobal)
                            ? handleOf(builder, source)
                            : createConstant(builder, source->getLoc(), Tensor::of<std::string>({}, file.str()));
    argument.replaceAllUsesWith(castTo(builder, value, argument.getType()));
    bound.set(argument.getArgNumber());
  }
  // It fails only for a type that is not a function's.
  std::ignore = function.eraseArguments(bound);
}

FuncOp restorerOf(llvm::ArrayRef<Operation*> globals) {
  mlir::OpBuilder builder(globals.front()->getContext());
  auto function = FuncOp::create(builder.getUnknownLoc(), "restore_globals", builder.getFunctionType({}, {}));
  function.setPrivate();
  function->setAttr(kInitializerTypeAttribute, builder.getStringAttr("restore_op"));
  builder.setInsertionPointToEnd(function.addEntryBlock());
  for (Operation* global : globals) {
    auto value = global->getAttrOfType<mlir::ElementsAttr>("value");
    if (!value) continue;
    Operation* constant =
        create(builder, global->getLoc(), "Const", {}, value.getType(), builder.getNamedAttr("value", value));
    create(builder, global->getLoc(), "AssignVariableOp", {handleOf(builder, global), constant->getResult(0)}, {});
  }
  mlir::func::ReturnOp::create(builder, function.getLoc());
  return function;
}

} // namespace

SavedModelDialect::SavedModelDialect(mlir::MLIRContext* context)
    : Dialect(getDialectNamespace(), context, mlir::TypeID::get<SavedModelDialect>()) {
  registerTableOp(*this, {.name = "global_tensor", .check = checkGlobal});
  registerTableOp(*this, {.name = "asset", .check = checkAsset});
  registerTableOp(*this, {.name = "session_initializer"});
}

void lowerGlobals(mlir::ModuleOp module) {
  mlir::SymbolTable symbols(module);
  for (FuncOp function : module.getOps<FuncOp>())
    if (!function.isExternal()) bindInputs(function, symbols);
  if (const Ops globals = opsNamed(module, kGlobal); !globals.empty()) symbols.insert(restorerOf(globals));
  // Older text does not say on the functions themselves that they are initialisers.
  for (Operation* list : opsNamed(module, kInitializers))
    list->getAttrDictionary().walk([&](mlir::SymbolRefAttr symbol) {
      if (auto function = symbols.lookup<FuncOp>(calleeOf(symbol));
          function && !function->hasAttr(kInitializerTypeAttribute))
        function->setAttr(kInitializerTypeAttribute, mlir::StringAttr::get(module.getContext(), "init_op"));
    });
  for (FuncOp function : module.getOps<FuncOp>())
    if (function->hasAttr(kInitializerTypeAttribute)) function.setPrivate();
  for (const llvm::StringRef name : {kGlobal, kAsset, kInitializers})
    for (Operation* op : opsNamed(module, name)) {
      if (!op->use_empty()) fail("{} has no results", name);
      op->erase();
    }
  // Under these semantics, TensorFlow would refuse the variables' handles.
  module->removeAttr("tf_saved_model.semantics");
}

} // namespace tensmith::tf
