// Gives subgraphs what a file says of its tensors and signatures.
#include "dialects/hub/Signature.h"
#include "dialects/tfl/Dialect.h"
#include "export/Prepare.h"
#include "export/tflite/Steps.h"
#include "passes/Rewrite.h"

namespace tensmith::exporter::lite {
namespace {

using mlir::Operation;
using mlir::func::FuncOp;

std::vector<double> scalesOf(Value tensor) {
  const mlir::Type element = hub::elementTypeOf(tensor);
  if (auto each = mlir::dyn_cast<mlir::quant::UniformQuantizedPerAxisType>(element)) return each.getScales();
  return {mlir::cast<mlir::quant::UniformQuantizedType>(element).getScale()};
}

/// The kernels check that a bias has the scale of the products that it is added to, even where it is a plain integer
/// in the hub. Layers may share such a constant, so each gets a copy.
void scaleBias(Operation* op) {
  const std::string name = tfl::sourceName(op);
  const bool isTransposed = name == "TRANSPOSE_CONV";
  const unsigned index = isTransposed ? 3 : 2;
  if (!llvm::is_contained({"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"}, name) ||
      index >= op->getNumOperands())
    return;
  const Value input = op->getOperand(isTransposed ? 2 : 0);
  auto bias = op->getOperand(index).getDefiningOp<tfl::ConstantOp>();
  if (!bias || hub::isQuantized(bias) || !hub::isQuantized(input) || !hub::isQuantized(op->getOperand(1))) return;
  mlir::OpBuilder ir(op);
  const Value own = ir.clone(*bias)->getResult(0);
  op->setOperand(index, own);
  if (bias->use_empty()) bias.erase();
  const auto scales = llvm::map_to_vector(scalesOf(op->getOperand(1)),
                                          [&](double scale) { return static_cast<float>(scale * scalesOf(input)[0]); });
  tfl::setFact(own, "scale", ir.getDenseF32ArrayAttr(scales));
  tfl::setFact(own, "zero_point", ir.getDenseI64ArrayAttr(Shape(scales.size(), 0)));
}

void replaceConstant(hub::ConstantOp constant) {
  mlir::OpBuilder ir(constant);
  const Value tensor = tfl::ConstantOp::create(ir, constant.getLoc(), constant.getType(), constant.getValue());
  const auto quantized = mlir::dyn_cast<mlir::quant::QuantizedType>(hub::elementTypeOf(tensor));
  const auto isLayer = [](Operation* user) {
    return llvm::is_contained({"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"}, tfl::sourceName(user));
  };
  if (quantized && quantized.getStorageTypeMin() == -8 && quantized.getStorageTypeMax() == 7 &&
      llvm::all_of(constant->getUsers(), isLayer))
    tfl::setFact(tensor, "stored_type", ir.getStringAttr("INT4"));
  constant.replaceAllUsesWith(tensor);
  constant.erase();
}

/// The last. A SavedModel's port has it both with and without its `:0`, after the key.
mlir::StringAttr tensorNameAmong(mlir::ArrayAttr names) {
  const auto texts = llvm::to_vector(names.getAsRange<mlir::StringAttr>());
  return texts.size() == 3 && texts[1] == texts[2].str() + ":0" ? texts[1] : texts.back();
}

class Namer {
public:
  Namer(FuncOp function, bool namesTensorsLast)
      : function_(function), builder_(function.getContext()), last_(namesTensorsLast) {}

  /// Names the inputs and outputs, and returns the signature that lists them.
  mlir::Attribute signature(llvm::StringRef key, int64_t subgraph) {
    const mlir::ArrayAttr ofInputs = function_.getArgAttrsAttr(), ofOutputs = function_.getResAttrsAttr();
    function_.removeArgAttrsAttr();
    function_.removeResAttrsAttr();
    const mlir::ArrayAttr inputs = ports(function_.getArguments(), ofInputs, "arg");
    return builder_.getDictionaryAttr(
        {{"key", builder_.getStringAttr(key)},
         {"subgraph", builder_.getI64IntegerAttr(subgraph)},
         {"inputs", inputs},
         {"outputs", ports(function_.front().back().getOperands(), ofOutputs, "result")}});
  }

  /// Of the tensors that come from one source node, the last has its name.
  void nameTheRest() {
    for (const bool constants : {false, true})
      for (Operation& op : llvm::reverse(function_.front())) {
        if (mlir::isa<tfl::ConstantOp>(op) != constants || mlir::isa<tfl::AbsentOp>(op) || op.getNumResults() == 0)
          continue;
        op.setAttr(tfl::kTensorsAttribute,
                   builder_.getArrayAttr(llvm::map_to_vector(op.getResults(), [&](Value result) {
                     return describe(result, lastNodeName(op.getLoc()), tfl::sourceName(&op));
                   })));
      }
    function_.setAllArgAttrs(llvm::map_to_vector(function_.getArguments(), [&](Value argument) {
      return builder_.getDictionaryAttr({{tfl::kTensorAttribute, describe(argument, "", "input")}});
    }));
  }

private:
  mlir::ArrayAttr ports(mlir::ValueRange tensors, mlir::ArrayAttr attributes, llvm::StringRef prefix) {
    llvm::SmallVector<mlir::Attribute> entries;
    for (const auto [position, tensor] : llvm::enumerate(tensors)) {
      auto names =
          attributes
              ? mlir::cast<mlir::DictionaryAttr>(attributes[position]).getAs<mlir::ArrayAttr>(hub::kNamesAttribute)
              : nullptr;
      if (!names || names.empty() || !llvm::all_of(names, llvm::IsaPred<mlir::StringAttr>))
        names = builder_.getStrArrayAttr({format("{}{}", prefix, position)});
      const auto name = last_ ? tensorNameAmong(names) : mlir::cast<mlir::StringAttr>(names[0]);
      ofPorts_[tensor] = name;
      taken_[name] = 0;
      entries.push_back(
          builder_.getDictionaryAttr({{"name", names[0]}, {"position", builder_.getI64IntegerAttr(position)}}));
    }
    return builder_.getArrayAttr(entries);
  }

  /// The tensor's facts. They are set for all the results of an op at once, since they share one attribute.
  mlir::Attribute describe(Value tensor, llvm::StringRef node, llvm::StringRef kind) {
    mlir::NamedAttrList facts(tfl::factsOf(tensor));
    if (hub::hasRank(tensor)) facts.set("has_rank", builder_.getUnitAttr());
    const llvm::StringRef given = ofPorts_.lookup_or(tensor, tfl::tensorName(tensor));
    facts.set("name", builder_.getStringAttr(given.empty() ? freshName(node, kind) : given.str()));
    return facts.getDictionary(builder_.getContext());
  }

  std::string freshName(llvm::StringRef node, llvm::StringRef kind) {
    const std::string stem = node.empty()            ? kind.lower()
                             : taken_.contains(node) ? node.str() + ";" + kind.lower()
                                                     : node.str();
    std::string name = stem;
    while (!taken_.try_emplace(name, 0).second) name = format("{}_{}", stem, ++taken_[stem]);
    return name;
  }

  FuncOp function_;
  mlir::Builder builder_;
  bool last_;
  /// With the last number that was appended to each.
  llvm::StringMap<int> taken_;
  llvm::DenseMap<Value, llvm::StringRef> ofPorts_;
};

} // namespace

void describeTensors(mlir::ModuleOp module, bool namesTensorsLast) {
  mlir::Builder builder(module.getContext());
  llvm::SmallVector<mlir::Attribute> signatures;
  const bool hasDefaultKey = module.lookupSymbol("serving_default") != nullptr;
  for (auto [index, function] : llvm::enumerate(module.getOps<FuncOp>())) {
    llvm::for_each(passes::opsIn<hub::ConstantOp>(function), replaceConstant);
    for (Operation& op : function.front()) scaleBias(&op);
    Namer namer(function, namesTensorsLast);
    const llvm::StringRef key = function.getName() == "main" && !hasDefaultKey ? "serving_default" : function.getName();
    if (function.isPublic()) signatures.push_back(namer.signature(key, static_cast<int64_t>(index)));
    namer.nameTheRest();
    function->setAttr(tfl::kNameAttribute, function.getSymNameAttr());
  }
  module->setAttrs(
      builder.getDictionaryAttr({{tfl::kSignaturesAttribute, builder.getArrayAttr(signatures)},
                                 {tfl::kDescriptionAttribute, builder.getStringAttr("Converted by Tensmith.")}}));
}

} // namespace tensmith::exporter::lite
