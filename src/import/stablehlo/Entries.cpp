// The public functions of a module become signatures, with the names and the state that their attributes give them.
#include "dialects/hub/Constants.h"
#include "dialects/hub/Signature.h"
#include "dialects/stablehlo/Dialect.h"
#include "import/Import.h"
#include "import/stablehlo/Importer.h"

namespace tensmith::import {
namespace {

using mlir::func::FuncOp;

/// The names that TensorFlow, JAX and Tensmith write for an argument or a result, the most telling first.
mlir::ArrayAttr namesOf(FuncOp function, bool isResult, unsigned index) {
  mlir::Builder builder(function.getContext());
  llvm::SetVector<mlir::Attribute> names;
  const auto add = [&](mlir::Attribute name) {
    if (const auto text = mlir::dyn_cast_if_present<mlir::StringAttr>(name); text && !text.empty()) names.insert(name);
  };
  for (const llvm::StringRef key : {llvm::StringRef(hub::kNamesAttribute),
                                    {"tf_saved_model.index_path"},
                                    {"tf._user_specified_name"},
                                    {"jax.arg_info"},
                                    {"jax.result_info"}}) {
    const mlir::Attribute value = isResult ? function.getResultAttr(index, key) : function.getArgAttr(index, key);
    if (const auto list = mlir::dyn_cast_if_present<mlir::ArrayAttr>(value)) llvm::for_each(list, add);
    add(value);
  }
  if (const auto entry = function->getAttrOfType<mlir::DictionaryAttr>("tf.entry_function"))
    if (const auto list = entry.getAs<mlir::StringAttr>(isResult ? "outputs" : "inputs"))
      if (const auto parts = llvm::to_vector(llvm::split(list.getValue(), ',')); index < parts.size())
        add(builder.getStringAttr(parts[index]));
  if (!isResult)
    if (const auto named = mlir::dyn_cast<mlir::NameLoc>(function.getArgument(index).getLoc())) add(named.getName());
  return builder.getArrayAttr(names.getArrayRef());
}

llvm::StringRef keyOf(FuncOp function) {
  const auto key = function->getAttrOfType<mlir::StringAttr>(hlo::kSignatureAttribute);
  return key && !key.empty() ? key.getValue() : function.getName();
}

class Entry {
public:
  Entry(FuncOp source, mlir::SymbolTable& symbols)
      : source_(source), symbols_(symbols),
        entry_(FuncOp::create(source.getLoc(), keyOf(source), mlir::FunctionType::get(source.getContext(), {}, {}))),
        builder_(mlir::OpBuilder::atBlockEnd(entry_.addEntryBlock()), source.getLoc()) {
    const mlir::StringAttr key = symbols.insert(entry_);
    if (source.getName() == "main")
      symbols.getOp()->setAttr(hub::kDefaultEntryAttribute, mlir::FlatSymbolRefAttr::get(key));
  }

  void import(xla::Importer& importer) {
    Values arguments;
    for (unsigned index = 0; index < source_.getNumArguments(); ++index) addArgument(index, arguments);
    const Values all = importer.inlineFunction(source_, builder_, arguments);
    if (const size_t declared = xla::tensorTypesOf(source_.getResultTypes()).size(); all.size() != declared)
      fail("the function '{}' declares {} results, but gives {}", source_.getName(), declared, all.size());
    const auto* next = all.begin();
    Values results;
    llvm::SmallVector<mlir::DictionaryAttr> resultNames;
    for (auto [index, type] : llvm::enumerate(source_.getResultTypes()))
      for (size_t part = xla::tensorTypesOf(type).size(); part > 0; --part, ++next) {
        if (const mlir::StringAttr variable = carried_.lookup(static_cast<int64_t>(index))) {
          hub::AssignOp::create(builder_.ir, builder_.location, *next, variable.getValue());
          continue;
        }
        results.push_back(*next);
        resultNames.push_back(named(type, true, index));
      }
    mlir::func::ReturnOp::create(builder_.ir, builder_.location, results);
    entry_.setType(
        builder_.ir.getFunctionType(entry_.front().getArgumentTypes(), mlir::ValueRange(results).getTypes()));
    entry_.setAllArgAttrs(argumentNames_);
    entry_.setAllResultAttrs(resultNames);
  }

private:
  /// The tensors of a tuple have no names.
  mlir::DictionaryAttr named(mlir::Type type, bool isResult, unsigned index) {
    const mlir::ArrayAttr names = namesOf(source_, isResult, index);
    if (names.empty() || !mlir::isa<mlir::TensorType>(type)) return builder_.ir.getDictionaryAttr({});
    return builder_.ir.getDictionaryAttr(builder_.ir.getNamedAttr(hub::kNamesAttribute, names));
  }

  void addArgument(unsigned index, Values& arguments) {
    const mlir::Type declared = source_.getArgumentTypes()[index];
    const auto initial = source_.getArgAttrOfType<mlir::ElementsAttr>(index, hlo::kInitialValueAttribute);
    const auto result = source_.getArgAttrOfType<mlir::IntegerAttr>(index, hub::kCarriedAttribute);
    for (const mlir::Type type : xla::tensorTypesOf(declared)) {
      if (!initial || !result) {
        arguments.push_back(entry_.front().addArgument(type, source_.getLoc()));
        argumentNames_.push_back(named(declared, false, index));
        continue;
      }
      const auto position = static_cast<int64_t>(result.getValue().getLimitedValue(INT32_MAX));
      if (position >= source_.getNumResults() || carried_.contains(position) ||
          hub::dtypeOf(source_.getResultTypes()[position]) != hub::dtypeOf(type) ||
          hub::dtypeOf(initial.getType()) != hub::dtypeOf(type))
        fail("argument {} of '{}' cannot be carried by result {}", index, source_.getName(), position);
      carried_[position] = addVariable(index, type, hub::toTensor(initial));
      arguments.push_back(hub::ReadOp::create(builder_.ir, builder_.location, type, carried_[position].getValue()));
    }
  }

  mlir::StringAttr addVariable(unsigned index, mlir::Type type, const Tensor& initial) {
    const mlir::ArrayAttr names = namesOf(source_, false, index);
    const llvm::StringRef name = names.empty() ? "state" : mlir::cast<mlir::StringAttr>(names[0]).getValue();
    // Signatures share the state that they give one name.
    if (auto known = symbols_.lookup<hub::VariableOp>(name); known && !names.empty() && known.getType() == type)
      return known.getSymNameAttr();
    mlir::OpBuilder detached(source_.getContext());
    const mlir::StringAttr variable = symbols_.insert(hub::VariableOp::create(detached, source_.getLoc(), name, type));
    Builder setup(mlir::OpBuilder::atBlockTerminator(&initializer().front()), source_.getLoc());
    hub::AssignOp::create(setup.ir, setup.location, setup.constant(initial), variable.getValue());
    return variable;
  }

  FuncOp initializer() {
    mlir::Operation* module = symbols_.getOp();
    if (const auto known = module->getAttrOfType<mlir::FlatSymbolRefAttr>(hub::kInitializerAttribute))
      return symbols_.lookup<FuncOp>(known.getValue());
    FuncOp function = FuncOp::create(source_.getLoc(), "initialize", builder_.ir.getFunctionType({}, {}));
    function.setPrivate();
    mlir::OpBuilder end = mlir::OpBuilder::atBlockEnd(function.addEntryBlock());
    mlir::func::ReturnOp::create(end, source_.getLoc());
    module->setAttr(hub::kInitializerAttribute, mlir::FlatSymbolRefAttr::get(symbols_.insert(function)));
    return function;
  }

  FuncOp source_;
  mlir::SymbolTable& symbols_;
  FuncOp entry_;
  Builder builder_;
  llvm::SmallVector<mlir::DictionaryAttr> argumentNames_;
  /// The variable that each of these results sets.
  llvm::DenseMap<int64_t, mlir::StringAttr> carried_;
};

/// Importing leaves broadcasts that no op needed, and the samples from which it told what a region does.
void removeUnused(mlir::ModuleOp module) {
  std::vector<mlir::Operation*> ops;
  module.walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation* op) { ops.push_back(op); });
  for (mlir::Operation* op : llvm::reverse(ops))
    if (op->getNumResults() > 0 && op->getNumRegions() == 0 && op->use_empty() && mlir::isMemoryEffectFree(op))
      op->erase();
}

} // namespace

mlir::OwningOpRef<mlir::ModuleOp> fromStablehlo(mlir::ModuleOp source) {
  source.getContext()->loadDialect<hub::HubDialect>();
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(source.getLoc());
  mlir::SymbolTable symbols(*module);
  xla::Importer importer(source);
  // A module that XLA can compile starts at @main, whatever its visibility and that of its callees.
  const auto main = source.lookupSymbol<FuncOp>("main");
  for (FuncOp function : source.getOps<FuncOp>())
    if (function == main || (function.isPublic() && !function.isExternal())) Entry(function, symbols).import(importer);
  removeUnused(*module);
  return module;
}

} // namespace tensmith::import
