#include "import/keras/Importer.h"

#include "dialects/hub/Nodes.h"
#include "dialects/hub/Signature.h"
#include "import/Import.h"
#include "import/keras/Table.h"
#include "support/Limits.h"

#include <llvm/Support/SaveAndRestore.h>

namespace tensmith::import::layers {
namespace {

using keras::Layer;
using mlir::Value;
using mlir::func::FuncOp;

/// Leaves a wrapper whose inner layer is not supported.
struct Blocked : std::exception {
  explicit Blocked(const Flow& flow) : flow(flow) {}

  Flow flow;
};

/// No label is put on another, so that a chain of layers that compute nothing stays cheap to see through.
Value unlabelled(Value value) {
  auto label = value.getDefiningOp<hub::LabelOp>();
  return label ? label.getInput() : value;
}

std::optional<DType> halfTypeOf(const Layer& layer, const Flows& given) {
  if (!layer.isOp()) {
    if (layer.policy().ends_with("bfloat16")) return DType::BF16;
    return layer.policy().ends_with("float16") ? std::optional(DType::F16) : std::nullopt;
  }
  llvm::SmallVector<std::optional<DType>> types;
  for (const Flow& flow : given)
    if (isFloat(hub::dtypeOf(flow.value))) types.push_back(flow.half);
  return !types.empty() && llvm::all_equal(types) ? types.front() : std::nullopt;
}

/// Why a layer cannot be imported whatever its arguments are; empty if there is no such reason.
std::string obstacleOf(const Layer& layer, const LayerRow* row) {
  if (layer.kind == "Lambda") return "its Python function is never run";
  if (layer.custom) return "it is a custom layer, whose Python code is not in the file";
  if (row == nullptr) return layer.isOp() ? "this op is not read" : "it is a custom layer, or one that is not read";
  if (layer.isQuantized()) return "Keras has quantised its weights";
  return layer.obstacle;
}

} // namespace

std::vector<const Layer*> inputLayersOf(const keras::Graph& graph) {
  std::vector<const Layer*> inputs;
  for (const Object* port : graph.inputs.leaves()) {
    inputs.push_back(graph.calls[graph.tensors[port->symbol()].call].layer.get());
    if (inputs.back()->kind != "InputLayer") fail("the input '{}' is no InputLayer", inputs.back()->name);
  }
  return inputs;
}

Importer::Importer(const keras::Model& model, mlir::MLIRContext& context)
    : model_(model), builder_(mlir::OpBuilder(&context), mlir::UnknownLoc::get(&context)) {}

mlir::OwningOpRef<mlir::ModuleOp> Importer::run() {
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(builder_.location);
  mlir::OpBuilder& ir = builder_.ir;
  ir.setInsertionPointToEnd(module->getBody());
  auto function = FuncOp::create(ir, builder_.location, "serving_default", ir.getFunctionType({}, {}));
  (*module)->setAttr(hub::kDefaultEntryAttribute, mlir::FlatSymbolRefAttr::get(function));
  variables_.startRound(*module);
  ir.setInsertionPointToEnd(function.addEntryBlock());
  addResults(function, runModel(*model_.root, addArguments(function)));
  return module;
}

//===--- The signature ---===//

Flows Importer::addArguments(FuncOp function) {
  const std::optional<keras::Graph>& graph = model_.root->graph;
  const std::vector<const Layer*> layers =
      graph ? inputLayersOf(*graph) : std::vector<const Layer*>{model_.input.get()};
  const std::vector<const Object*> ports = graph ? graph->inputs.leaves() : std::vector<const Object*>();
  Flows inputs;
  llvm::SmallVector<mlir::DictionaryAttr> attributes;
  for (auto [position, layer] : llvm::enumerate(layers)) {
    const Object& config = layer->config;
    if (config["ragged"].flag()) fail("the input '{}' is ragged, which is not supported", layer->name);
    Shape shape;
    for (const Object& size :
         config.require(config.contains("batch_shape") ? "batch_shape" : "batch_input_shape").items()) {
      shape.push_back(size.isNone() ? kFree : smallInteger(size));
      if (!size.isNone() && shape.back() < 0) fail("the input '{}' has the size {}", layer->name, shape.back());
    }
    if (std::ssize(shape) > kMaxRank)
      fail("the input '{}' has {} axes, past the limit of {}", layer->name, shape.size(), kMaxRank);
    const DType type = layer->policy().starts_with("mixed") ? DType::F32 : dtypeNamed(layer->policy());
    const Value argument =
        function.front().addArgument(mlir::RankedTensorType::get(shape, builder_.type(type)), builder_.location);
    inputs.push_back(isHalf(type) ? Flow{builder_.cast(argument, DType::F32), {}, type} : Flow{argument});
    llvm::SmallVector<llvm::StringRef> names{layer->name};
    if (graph && !llvm::is_contained({llvm::StringRef("input_layers"), {}, names[0]}, ports[position]->key()))
      names.insert(names.begin(), ports[position]->key());
    attributes.push_back(builder_.ir.getDictionaryAttr({{hub::kNamesAttribute, builder_.ir.getStrArrayAttr(names)}}));
  }
  function.setType(builder_.ir.getFunctionType(function.front().getArgumentTypes(), {}));
  function.setAllArgAttrs(attributes);
  return inputs;
}

/// An output has its key if the model returns a dictionary, its layer's name, and the name that model.export() gives.
void Importer::addResults(FuncOp function, const Flows& outputs) {
  const std::optional<keras::Graph>& graph = model_.root->graph;
  const std::vector<const Object*> ports = graph ? graph->outputs.leaves() : std::vector<const Object*>();
  Values values;
  llvm::SmallVector<mlir::DictionaryAttr> attributes;
  llvm::StringSet<> taken;
  for (auto [position, flow] : llvm::enumerate(outputs)) {
    values.push_back(flow.half ? builder_.cast(flow.value, *flow.half) : flow.value);
    auto label = flow.value.getDefiningOp<hub::LabelOp>();
    const std::string byPosition = format("output_{}", position);
    const llvm::StringRef key = graph && ports[position]->key() != "output_layers" ? ports[position]->key() : "";
    llvm::SmallVector<llvm::StringRef> names;
    for (const llvm::StringRef name : {key, label ? label.getLabel() : "", llvm::StringRef(byPosition)})
      if (!name.empty() && taken.insert(name).second) names.push_back(name);
    attributes.push_back(builder_.ir.getDictionaryAttr({{hub::kNamesAttribute, builder_.ir.getStrArrayAttr(names)}}));
  }
  auto end = mlir::func::ReturnOp::create(builder_.ir, function.getLoc(), values);
  function.setType(builder_.ir.getFunctionType(function.getArgumentTypes(), end.getOperandTypes()));
  function.setAllResultAttrs(attributes);
}

//===--- Models ---===//

Flows Importer::runModel(const Layer& model, const Flows& inputs) {
  if (model.graph) return runGraph(*model.graph, inputs);
  Flows flows = inputs;
  for (const keras::LayerRef& layer : model.layers) flows = callWith(*layer, flows);
  return flows;
}

Flows Importer::runGraph(const keras::Graph& graph, const Flows& inputs) {
  const std::vector<const Layer*> inputLayers = inputLayersOf(graph);
  if (inputs.size() != inputLayers.size())
    fail("it takes {} tensors, but is given {}", inputLayers.size(), inputs.size());
  std::vector<Flows> results;
  const auto resolve = [&](const Object& symbol) {
    const auto [producer, position] = graph.tensors[symbol.symbol()];
    const Flows& flows = results[producer];
    if (position < flows.size()) return flows[position];
    if (flows.empty() || !flows.front().isUnknown())
      fail("the layer '{}' has {} results, but result {} is used", graph.calls[producer].layer->name, flows.size(),
           position);
    return flows.front();
  };
  const auto bind = [&](Object& part) {
    if (!part.isSymbol()) return false;
    part = symbolOf(resolve(part));
    return true;
  };
  llvm::DenseMap<const Layer*, Flow> given;
  for (const auto [layer, flow] : llvm::zip(inputLayers, inputs)) given.try_emplace(layer, flow);
  for (const auto& [layer, arguments, keywords] : graph.calls) {
    if (const auto input = given.find(layer.get()); input != given.end())
      results.push_back(callWith(*layer, input->second));
    else if (layer->kind == "InputLayer")
      fail("the InputLayer '{}' is not among the model's inputs", layer->name);
    else
      results.push_back(call(*layer, {layer, arguments.rewritten(bind), keywords.rewritten(bind)}));
  }
  return llvm::map_to_vector<2>(graph.outputs.leaves(), [&](const Object* port) { return resolve(*port); });
}

//===--- Calls ---===//

Object Importer::symbolOf(const Flow& flow) {
  flows_.push_back(flow);
  return Object::ofSymbol(flows_.size() - 1);
}

Flow Importer::flowOf(const Object& symbol) const {
  Flow flow = flows_[symbol.symbol()];
  if (unmasked_.contains(unlabelled(flow.value))) flow.mask = {};
  return flow;
}

void Importer::removeMask(Value value) { unmasked_.insert(unlabelled(value)); }

Flows Importer::callWith(const Layer& layer, llvm::ArrayRef<Flow> inputs) {
  std::vector<Object> symbols;
  for (const Flow& flow : inputs) symbols.push_back(symbolOf(flow));
  return call(layer, {nullptr, Object::ofList({symbols.size() == 1 ? symbols[0] : Object::ofList(symbols)}), {}});
}

Flows Importer::callInner(const Layer& layer, llvm::ArrayRef<Flow> inputs) {
  Flows results = callWith(layer, inputs);
  for (const Flow& flow : results)
    if (flow.isUnknown()) throw Blocked(flow);
  return results;
}

/// A result is labelled "outer/layer", with "@1" for the layer's second call and ":1" for its second result.
Flows Importer::call(const Layer& layer, const keras::Call& call) {
  if (++callCount_ > kMaxInlinedOps) fail("the model makes more calls of layers than the limit of {}", kMaxInlinedOps);
  std::string name = scope_ + layer.name;
  if (const int64_t earlier = callCounts_[name]++) name += format("@{}", earlier);
  const llvm::SaveAndRestore scope(scope_, name + "/");
  const llvm::SaveAndRestore place(builder_.location, hub::nodeLocation(builder_.ir.getContext(), name, layer.kind));
  try {
    const llvm::SaveAndRestore training(training_, call.keywords["training"].flag(training_));
    Flows given;
    for (const Object* leaf : llvm::concat<const Object* const>(call.arguments.leaves(), call.keywords.leaves()))
      if (leaf->isSymbol()) given.push_back(flowOf(*leaf));
    Flows results = convert(layer, call, given);
    for (auto [position, flow] : llvm::enumerate(results))
      flow.value = builder_.make<hub::LabelOp>(hub::elementTypeOf(flow.value), unlabelled(flow.value),
                                               position == 0 ? name : format("{}:{}", name, position));
    return results;
  } catch (const hub::NodeError&) {
    throw;
  } catch (const Error& error) {
    throw hub::NodeError(format("node '{}' ({}): {}", name, layer.kind, error.what()));
  }
}

Flows Importer::convert(const Layer& layer, const keras::Call& call, const Flows& given) {
  const LayerRow* row = findRow(layer);
  std::string reason = obstacleOf(layer, row);
  mlir::Block* block = builder_.ir.getBlock();
  const mlir::Operation* mark = block->empty() ? nullptr : &block->back();
  if (reason.empty()) {
    if (const Flow* unknown = llvm::find_if(given, std::mem_fn(&Flow::isUnknown)); unknown != given.end())
      return {*unknown};
    try {
      Node node(*this, builder_, layer, call);
      row->import(node);
      if (row->masks == Masks::Pass || (row->masks == Masks::PassInKeras3 && !node.isKeras2()))
        node.results.front().mask = node.inputs().front().mask;
      for (Flow& flow : node.results)
        if (!row->statesTypes && hub::dtypeOf(flow.value) == DType::F32) flow.half = halfTypeOf(layer, given);
      return node.results;
    } catch (const Blocked& blocked) {
      return {blocked.flow};
    } catch (const Unsupported& error) {
      reason = error.what();
    }
  }
  while (!block->empty() && &block->back() != mark) block->back().erase();
  reason += "; in Python, call model.export(\"saved_model\") and pass that folder instead";
  const auto values = llvm::map_to_vector(given, std::mem_fn(&Flow::value));
  auto op =
      hub::OpaqueOp::create(builder_.ir, builder_.location, mlir::UnrankedTensorType::get(builder_.type(DType::F32)),
                            values, layer.kind, builder_.ir.getStringAttr(reason));
  return {{op.getResult(0)}};
}

//===--- State ---===//

std::string Importer::stateName(const Layer& layer, size_t index) {
  return format("{}#{}/state_{}", layer.name, serials_.try_emplace(&layer, serials_.size()).first->second, index);
}

Value Importer::readState(Node& node, size_t index, ShapeRef shape) {
  const auto type = mlir::RankedTensorType::get(shape, node.type(node.computeType()));
  const Value state = variables_.read(node, stateName(node.layer(), index), type);
  if (state.getType() != type)
    fail("its state has the shape {} in one call, and {} in another", toString(hub::shapeOf(state)), toString(shape));
  return state;
}

void Importer::assignState(Node& node, size_t index, Value value) {
  variables_.assign(node, stateName(node.layer(), index), value);
}

} // namespace tensmith::import::layers

namespace tensmith::import {

mlir::OwningOpRef<mlir::ModuleOp> fromKeras(const keras::Model& model, mlir::MLIRContext& context) {
  return layers::Importer(model, context).run();
}

} // namespace tensmith::import
