// From the tfl dialect as LiteRT's converter prints it to the form that says what a file says.
#include "dialects/hub/Constants.h"
#include "dialects/hub/Nodes.h"
#include "dialects/hub/Types.h"
#include "dialects/tf/Dialect.h"
#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/Options.h"
#include "formats/tflite/Loops.h"
#include "formats/tflite/Text.h"

#include <llvm/ADT/StringSwitch.h>
#include <mlir/Transforms/RegionUtils.h>

namespace tensmith::tflite {
namespace {

using llvm::StringRef;
using mlir::Attribute;
using mlir::DictionaryAttr;
using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;

constexpr llvm::StringLiteral kIntermediates[] = {"input_to_input_intermediate", "input_to_forget_intermediate",
                                                  "input_to_cell_intermediate", "input_to_output_intermediate",
                                                  "effective_hidden_scale_intermediate"};

template <class T>
T required(Operation* op, StringRef name) {
  auto attribute = op->getAttrOfType<T>(name);
  if (!attribute) fail("it lacks the attribute '{}', or has one of another kind", name);
  return attribute;
}

/// A file gives a tensor of unknown rank no dimensions.
mlir::Type adopted(mlir::Type type) {
  auto tensor = mlir::dyn_cast<mlir::TensorType>(type);
  if (!tensor) return type;
  mlir::Type element = tensor.getElementType();
  mlir::MLIRContext* context = type.getContext();
  if (mlir::isa<mlir::quant::CalibratedQuantizedType>(element)) {
    element = hub::typeFor(DType::F32, context);
  } else if (element.getDialect().getNamespace() == "tf_type") {
    const StringRef name = tf::typeName(element);
    element = name == "resource" || name == "variant" ? tfl::OtherType::get(context, name.upper())
                                                      : hub::typeFor(tf::dtypeOf(element), context);
  }
  return mlir::RankedTensorType::get(tensor.hasRank() ? tensor.getShape() : ShapeRef(), element);
}

/// The stored integers of a quantised constant have no sign of their own.
mlir::ElementsAttr adopted(mlir::ElementsAttr value, mlir::Type result) {
  const DType type = hub::dtypeOf(result);
  if (type == DType::String) return hub::toAttribute(tf::toTensor(value), value.getContext());
  const Tensor held = hub::toTensor(value);
  // LiteRT's own reader calls an int64 bias int32, and keeps its elements as they are.
  return hub::toAttribute(sizeOf(held.type()) == sizeOf(type) ? held.reinterpreted(type, held.shape()) : held,
                          value.getContext());
}

Attribute adoptedOption(Attribute value) {
  mlir::Builder builder(value.getContext());
  if (auto number = mlir::dyn_cast<mlir::IntegerAttr>(value); number && !mlir::isa<mlir::BoolAttr>(value))
    return builder.getI64IntegerAttr(number.getValue().sextOrTrunc(64).getSExtValue());
  if (auto type = mlir::dyn_cast<mlir::TypeAttr>(value))
    return builder.getStringAttr(tf::typeName(type.getValue()).upper());
  auto list = mlir::dyn_cast<mlir::ArrayAttr>(value);
  if (list && llvm::all_of(list, llvm::IsaPred<mlir::IntegerAttr>))
    return builder.getDenseI64ArrayAttr(llvm::map_to_vector(list, [](Attribute item) {
      return mlir::cast<mlir::IntegerAttr>(item).getValue().sextOrTrunc(64).getSExtValue();
    }));
  if (list && llvm::all_of(list, llvm::IsaPred<mlir::FloatAttr>))
    return builder.getDenseF32ArrayAttr(llvm::map_to_vector(
        list, [](Attribute item) { return static_cast<float>(mlir::cast<mlir::FloatAttr>(item).getValueAsDouble()); }));
  return value;
}

/// The inputs of a recurrent op that are its state, which LiteRT prints as constant zeros.
Shape statePositionsOf(StringRef name) {
  return llvm::StringSwitch<Shape>(name)
      .Cases({"LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"}, {18, 19})
      .Cases({"RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "SVDF"}, {4})
      .Case("BIDIRECTIONAL_SEQUENCE_LSTM", {35, 36, 37, 38})
      .Case("BIDIRECTIONAL_SEQUENCE_RNN", {4, 8})
      .Default({});
}

class Adopter {
public:
  explicit Adopter(mlir::ModuleOp module) : module_(module), ir_(module.getContext()), symbols_(module) {}

  void run() {
    if (auto main = symbols_.lookup<FuncOp>("main")) main->moveBefore(&module_.front());
    functions_ = llvm::to_vector(module_.getOps<FuncOp>());
    // It grows as regions become functions.
    for (size_t index = 0; index < functions_.size(); ++index) adopt(functions_[index]);
    llvm::SmallVector<Attribute> signatures;
    for (const auto [index, function] : llvm::enumerate(functions_))
      name(function, static_cast<int64_t>(index), signatures);
    const auto metadata = module_->getAttrOfType<DictionaryAttr>(tfl::kMetadataAttribute);
    const auto description = module_->getAttrOfType<mlir::StringAttr>(tfl::kDescriptionAttribute);
    module_->setAttrs(ir_.getDictionaryAttr({{tfl::kSignaturesAttribute, ir_.getArrayAttr(signatures)}}));
    if (description) module_->setAttr(tfl::kDescriptionAttribute, description);
    for (const mlir::NamedAttribute entry : metadata ? metadata : ir_.getDictionaryAttr({}))
      tfl::setMetadata(module_, entry.getName(), mlir::dyn_cast<mlir::StringAttr>(entry.getValue()));
  }

private:
  void adopt(FuncOp function) {
    for (Value argument : function.getArguments()) argument.setType(adopted(argument.getType()));
    for (Operation& op : llvm::make_early_inc_range(function.front().without_terminator())) {
      for (Value result : op.getResults()) result.setType(adopted(result.getType()));
      ir_.setInsertionPoint(&op);
      Operation* replacement = hub::atNode(&op, [&] { return translate(&op); });
      if (const StringRef name = hub::nodeName(op.getLoc());
          !name.empty() && op.getNumResults() == 1 && !mlir::isa<tfl::AbsentOp>(replacement))
        tfl::setFact(replacement->getResult(0), "name", ir_.getStringAttr(name));
      op.replaceAllUsesWith(replacement->getResults());
      op.erase();
    }
    for (Operation& op : llvm::make_early_inc_range(function.front()))
      if (mlir::isa<tfl::ConstantOp>(op) && op.use_empty()) op.erase();
    function.setType(
        ir_.getFunctionType(function.front().getArgumentTypes(), function.front().back().getOperandTypes()));
  }

  Operation* translate(Operation* op) {
    const StringRef name = op->getName().getStringRef();
    const mlir::Location location = op->getLoc();
    if (name == "tfl.no_value") {
      if (op->getNumResults() != 1 || op->getResult(0).getType() != ir_.getNoneType())
        fail("it must have one result, of the type none");
      return tfl::AbsentOp::create(ir_, location, ir_.getNoneType());
    }
    const bool isConstant =
        llvm::is_contained({"tfl.pseudo_const", "tfl.pseudo_qconst", "arith.constant", "tf.Const"}, name);
    if (isConstant || name.starts_with("tfl.pseudo_sparse")) return constant(op, isConstant);
    if (name == "tfl.while")
      return builtin(op, "WHILE", {{"cond_subgraph_index", outlined(op, 0)}, {"body_subgraph_index", outlined(op, 1)}});
    if (name == "tfl.if") return branch(op);
    if (name == "tf.If")
      return builtin(
          op, "IF",
          {{"then_subgraph_index", called(op, "then_branch")}, {"else_subgraph_index", called(op, "else_branch")}});
    if (name == "tfl.call_once")
      return builtin(op, "CALL_ONCE",
                     {{"init_subgraph_index", numberOf(required<mlir::StringAttr>(op, "session_init_function"))}});
    if (name == "tfl.custom")
      return builtin(op, "CUSTOM",
                     {{tfl::kCustomCodeAttribute, required<mlir::StringAttr>(op, "custom_code")},
                      {tfl::kCustomOptionsAttribute, required<mlir::StringAttr>(op, "custom_option")}});
    if (name == "stablehlo.composite") {
      const auto options = op->getAttrOfType<DictionaryAttr>("composite_attributes");
      return builtin(op, "STABLEHLO_COMPOSITE",
                     {{"name", required<mlir::StringAttr>(op, "name")},
                      {"decomposition_subgraph_index", called(op, "decomposition")},
                      {"composite_attributes",
                       ir_.getStringAttr(tfl::writeFlexOptions(options ? options : ir_.getDictionaryAttr({})))}});
    }
    if (tfl::findBuiltin(name) != nullptr) return plain(op);
    if (!name.starts_with("tfl.") || op->getNumRegions() != 0) fail("it is not a TFLite op");
    return ir_.clone(*op);
  }

  Operation* constant(Operation* op, bool isDense) {
    if (op->getNumResults() != 1) fail("a constant has one result, not {}", op->getNumResults());
    auto type = mlir::dyn_cast<mlir::TensorType>(op->getResult(0).getType());
    if (!type) fail("a constant must be a tensor");
    const mlir::ElementsAttr value =
        adopted(required<mlir::ElementsAttr>(op, isDense ? "value" : "compressed_data"), type);
    if (hub::dtypeOf(value.getType()) != hub::dtypeOf(type)) type = type.clone(value.getElementType());
    if (isDense) return tfl::ConstantOp::create(ir_, op->getLoc(), type.clone(value.getShapedType().getShape()), value);
    const auto layout = required<DictionaryAttr>(op, "s_param");
    auto order = layout.getAs<mlir::DenseI64ArrayAttr>("traversal_order"),
         blocks = layout.getAs<mlir::DenseI64ArrayAttr>("block_map");
    auto levels = layout.getAs<mlir::ArrayAttr>("levels");
    if (!order || !blocks || !levels || !llvm::all_of(levels, llvm::IsaPred<DictionaryAttr>))
      fail("its 's_param' is not a sparsity parameter");
    return tfl::SparseConstantOp::create(ir_, op->getLoc(), type, value, order, blocks, levels);
  }

  Operation* builtin(Operation* op, StringRef name, llvm::ArrayRef<mlir::NamedAttribute> given) {
    mlir::OperationState state(op->getLoc(), "tfl." + name.lower(), op->getOperands(), op->getResultTypes());
    state.addAttributes(tfl::defaultOptions(*tfl::findBuiltin(state.name.getStringRef()), ir_.getContext()).getValue());
    for (const mlir::NamedAttribute option : given) state.attributes.set(option.getName(), option.getValue());
    return ir_.create(state);
  }

  /// An op with a builtin's name, whose attributes are mostly its options.
  Operation* plain(Operation* op) {
    const std::string name = tfl::sourceName(op);
    mlir::NamedAttrList options;
    llvm::SmallVector<Attribute> intermediates;
    for (const StringRef key : kIntermediates)
      if (auto type = op->getAttrOfType<mlir::TypeAttr>(key))
        intermediates.push_back(ir_.getDictionaryAttr({{"type", mlir::TypeAttr::get(adopted(type.getValue()))}}));
    if (!intermediates.empty()) options.set(tfl::kIntermediatesAttribute, ir_.getArrayAttr(intermediates));
    if (name == "ADD" || name == "SUB") options.set("pot_scale_int16", ir_.getBoolAttr(false));
    // These repeat the type of the last result.
    const auto typed = llvm::StringSwitch<StringRef>(name)
                           .Cases({"ARG_MAX", "ARG_MIN"}, "output_type")
                           .Case("SHAPE", "out_type")
                           .Case("UNIQUE", "idx_out_type")
                           .Default("");
    if (!typed.empty() && op->getNumResults() > 0)
      options.set(typed, ir_.getStringAttr(nameOf(hub::dtypeOf(op->getResults().back())).upper()));
    for (const mlir::NamedAttribute attribute : op->getAttrDictionary()) {
      const StringRef key = attribute.getName();
      if (!key.contains('.') && !llvm::is_contained(kIntermediates, key) && key != "qtype" && key != "volatile")
        options.set(key, adoptedOption(attribute.getValue()));
    }
    for (const int64_t position : statePositionsOf(name))
      if (position < op->getNumOperands() && op->getOperand(position).getDefiningOp<tfl::ConstantOp>())
        op->setOperand(position, tfl::VariableOp::create(ir_, op->getLoc(), op->getOperand(position).getType()));
    return builtin(op, name, options.getAttrs());
  }

  Attribute numberOf(StringRef symbol) {
    const auto* found = llvm::find(functions_, symbols_.lookup<FuncOp>(symbol));
    if (found == functions_.end()) fail("there is no function '{}'", symbol);
    return ir_.getI64IntegerAttr(found - functions_.begin());
  }

  Attribute called(Operation* op, StringRef key) {
    return numberOf(required<mlir::FlatSymbolRefAttr>(op, key).getValue());
  }

  /// The subgraph of a region: the function that it only calls, or else a new one.
  Attribute outlined(Operation* op, unsigned index) {
    if (op->getNumRegions() != 2 || !op->getRegion(index).hasOneBlock() || op->getRegion(index).front().empty())
      fail("it needs two regions of one block");
    mlir::Region& region = op->getRegion(index);
    mlir::Block& block = region.front();
    if (Operation* call = onlyCallIn(region)) return called(call, "callee");
    llvm::SetVector<Value> outer;
    mlir::getUsedValuesDefinedAbove(region, region, outer);
    for (const Value value : outer) {
      if (!mlir::isa_and_present<tfl::ConstantOp, tfl::AbsentOp>(value.getDefiningOp()))
        fail("its region uses a value from outside that is not a constant");
      mlir::replaceAllUsesInRegionWith(
          value, mlir::OpBuilder::atBlockBegin(&block).clone(*value.getDefiningOp())->getResult(0), region);
    }
    mlir::OpBuilder atEnd = mlir::OpBuilder::atBlockEnd(&block);
    mlir::func::ReturnOp::create(atEnd, op->getLoc(), block.back().getOperands())->getPrevNode()->erase();
    auto function = FuncOp::create(op->getLoc(), "region", ir_.getFunctionType({}, {}));
    function.setPrivate();
    function.getBody().takeBody(region);
    symbols_.insert(function);
    functions_.push_back(function);
    return ir_.getI64IntegerAttr(std::ssize(functions_) - 1);
  }

  /// What the branches use from outside becomes their inputs.
  Operation* branch(Operation* op) {
    llvm::SetVector<Value> outer;
    mlir::getUsedValuesDefinedAbove(op->getRegions(), outer);
    outer.remove_if(
        [](Value value) { return mlir::isa_and_present<tfl::ConstantOp, tfl::AbsentOp>(value.getDefiningOp()); });
    op->insertOperands(op->getNumOperands(), outer.getArrayRef());
    for (mlir::Region& region : op->getRegions())
      for (const Value value : region.empty() ? llvm::ArrayRef<Value>() : outer.getArrayRef())
        mlir::replaceAllUsesInRegionWith(value, region.addArgument(value.getType(), value.getLoc()), region);
    return builtin(op, "IF", {{"then_subgraph_index", outlined(op, 0)}, {"else_subgraph_index", outlined(op, 1)}});
  }

  /// Names a function's inputs and outputs, and adds its signature if it is exported.
  void name(FuncOp function, int64_t subgraph, llvm::SmallVector<Attribute>& signatures) {
    const auto firstText = [](Attribute list) {
      auto array = mlir::dyn_cast_if_present<mlir::ArrayAttr>(list);
      return array && !array.empty() ? mlir::dyn_cast<mlir::StringAttr>(array[0]) : nullptr;
    };
    const auto ports = [&](StringRef role, mlir::ValueRange tensors) {
      llvm::SmallVector<Attribute> entries;
      for (unsigned position = 0; position < tensors.size(); ++position) {
        constexpr llvm::StringLiteral kPath = "tf_saved_model.index_path";
        if (auto key = firstText(role == "inputs" ? function.getArgAttr(position, kPath)
                                                  : function.getResultAttr(position, kPath)))
          entries.push_back(ir_.getDictionaryAttr({{"name", key}, {"position", ir_.getI64IntegerAttr(position)}}));
      }
      role == "inputs" ? function.removeArgAttrsAttr() : function.removeResAttrsAttr();
      for (auto [tensor, name] : llvm::zip(tensors, tf::entryNames(function, role)))
        tfl::setFact(tensor, "name", ir_.getStringAttr(name));
      return ir_.getArrayAttr(entries);
    };
    const Attribute inputs = ports("inputs", function.getArguments());
    const Attribute outputs = ports("outputs", function.front().back().getOperands());
    if (const mlir::StringAttr key = firstText(function->getAttr("tf_saved_model.exported_names")))
      signatures.push_back(ir_.getDictionaryAttr(
          {{"key", key}, {"subgraph", ir_.getI64IntegerAttr(subgraph)}, {"inputs", inputs}, {"outputs", outputs}}));
    function->setDiscardableAttrs(ir_.getDictionaryAttr({{tfl::kNameAttribute, function.getSymNameAttr()}}));
  }

  mlir::ModuleOp module_;
  mlir::OpBuilder ir_;
  mlir::SymbolTable symbols_;
  llvm::SmallVector<FuncOp> functions_;
};

} // namespace

void adoptLiteRtForms(mlir::ModuleOp module) {
  if (module->hasAttr(tfl::kSignaturesAttribute)) return;
  outlineLoops(module);
  Adopter(module).run();
}

} // namespace tensmith::tflite
