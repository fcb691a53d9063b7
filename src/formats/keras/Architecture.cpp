#include "formats/keras/Architecture.h"

#include "support/Error.h"
#include "support/Limits.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include <map>
#include <set>

namespace tensmith::keras {
namespace {

/// Replaces the wrappers of tuples and of shapes by their lists.
bool unwrap(Object& object) {
  const Object& tag = object["class_name"];
  if (!tag.isText() || (tag.text() != "__tuple__" && tag.text() != "TensorShape")) return false;
  const Object& content = object.contains("items") ? object["items"] : object["config"];
  object = (content.isDictionary() ? content["value"] : content).rewritten(unwrap);
  return true;
}

/// Keras 2 refers to a tensor by [layer, call, result], and the first argument of a call adds the keywords to that.
bool isReference(const Object& object) {
  return object.isList() && (object.items().size() == 3 || object.items().size() == 4) && object.at(0).isText() &&
         object.at(1).kind() == Object::Kind::Integer;
}

/// Numbers the tensors of a Functional model, and puts its calls in order.
class Wiring {
public:
  explicit Wiring(Version version) : version_(version) {}

  void addLayer(const LayerRef& layer, const Object& entry) {
    const llvm::StringRef name = entry["name"].textOr(layer->name);
    const auto [place, isNew] = places_.try_emplace(name, Place{layer.get(), calls_.size()});
    if (!isNew) fail("two layers of one model are named '{}'", name);
    if (layer->kind == "InputLayer")
      calls_.push_back({layer, Object::ofList({}), {}});
    else
      for (const Object& node : entry.require("inbound_nodes").items()) calls_.push_back(readCall(layer, node));
    place->second.callCount = calls_.size() - place->second.firstCall;
  }

  Graph finish(const Object& config) {
    Graph graph;
    const auto ports = [&](llvm::StringRef key) {
      return config.require(key).rewritten([&](Object& part) {
        if (!isReference(part)) return false;
        part = refer(part, true);
        return true;
      });
    };
    graph.inputs = ports("input_layers");
    graph.outputs = ports("output_layers");
    graph.tensors = resolve();
    const std::vector<size_t> order = sortCalls(graph.tensors);
    std::vector<size_t> positions(order.size());
    for (const size_t call : order) {
      positions[call] = graph.calls.size();
      graph.calls.push_back(std::move(calls_[call]));
    }
    for (Graph::Origin& origin : graph.tensors) origin.call = positions[origin.call];
    return graph;
  }

private:
  struct Place {
    const Layer* layer;
    size_t firstCall, callCount = 0;
  };

  struct Reference {
    std::string layer;
    int64_t call, result;
    bool isPort;
  };

  Object refer(const Object& triple, bool isPort = false) {
    references_.push_back({triple.at(0).text().str(), triple.at(1).integer(), triple.at(2).integer(), isPort});
    return Object::ofSymbol(references_.size() - 1);
  }

  Call readCall(const LayerRef& layer, const Object& node) {
    if (node.contains("args")) {
      const Object linked = node.rewritten([&](Object& part) {
        if (!part["class_name"].isText() || part["class_name"].text() != "__keras_tensor__") return false;
        part = refer(part["config"].require("keras_history"));
        return true;
      });
      return {layer, linked["args"], linked["kwargs"]};
    }
    Object keywords;
    Object first = node.rewritten([&](Object& part) {
      if (!isReference(part)) return false;
      if (part.items().size() == 4) keywords = part.at(3);
      part = part.at(0).text() == "_CONSTANT_VALUE" ? Object(part.at(2)) : refer(part);
      return true;
    });
    // Only ops keep a list of one.
    if (!layer->isOp() && first.isList() && first.items().size() == 1) first = Object(first.at(0));
    return {layer, Object::ofList({std::move(first)}), keywords.rewritten([&](Object& part) {
              if (!isReference(part)) return false;
              part = refer(part);
              return true;
            })};
  }

  /// A nested model may count its own construction as a call. Keras 3 does so only among the model's ports. Keras 2
  /// does so everywhere or nowhere, and since every listed call is used, the lowest number is the first call.
  std::vector<Graph::Origin> resolve() const {
    llvm::StringMap<int64_t> lowest;
    for (const Reference& reference : references_) {
      int64_t& least = lowest.try_emplace(reference.layer, 1).first->second;
      least = std::clamp<int64_t>(reference.call, 0, least);
    }
    std::vector<Graph::Origin> origins;
    for (const auto& [name, number, result, isPort] : references_) {
      const auto place = places_.find(name);
      if (place == places_.end()) fail("it refers to a layer '{}' that it does not have", name);
      const Layer& layer = *place->second.layer;
      const bool skips = version_.major >= 3 ? isPort && layer.graph && number > 0 : lowest.lookup(name) > 0;
      const size_t call = layer.kind == "InputLayer" ? 0 : static_cast<size_t>(number) - (skips ? 1 : 0);
      if (call >= place->second.callCount || result < 0)
        fail("it refers to result {} of call {} of '{}', which has {} calls", result, number, name,
             place->second.callCount);
      origins.push_back({place->second.firstCall + call, static_cast<size_t>(result)});
    }
    return origins;
  }

  /// The order of the file, as far as dependencies allow.
  std::vector<size_t> sortCalls(llvm::ArrayRef<Graph::Origin> origins) const {
    std::vector<std::vector<size_t>> readers(calls_.size());
    std::vector<size_t> awaited(calls_.size());
    std::set<size_t> ready;
    for (auto [index, call] : llvm::enumerate(calls_)) {
      for (const Object* leaf : llvm::concat<const Object* const>(call.arguments.leaves(), call.keywords.leaves())) {
        if (!leaf->isSymbol()) continue;
        readers[origins[leaf->symbol()].call].push_back(index);
        ++awaited[index];
      }
      if (awaited[index] == 0) ready.insert(index);
    }
    std::vector<size_t> order;
    while (!ready.empty()) {
      order.push_back(ready.extract(ready.begin()).value());
      for (const size_t reader : readers[order.back()])
        if (--awaited[reader] == 0) ready.insert(reader);
    }
    for (auto [call, count] : llvm::zip(calls_, awaited))
      if (count > 0) fail("the layer '{}' depends on a cycle of layers", call.layer->name);
    return order;
  }

  Version version_;
  llvm::StringMap<Place> places_;
  std::vector<Call> calls_;
  std::vector<Reference> references_;
};

class Architect {
public:
  explicit Architect(Version version) : version_(version) {}

  LayerRef read(const Object& entry) {
    LayerRef layer = identify(entry);
    // The same layer may stand in several models.
    if (const Object& id = entry["shared_object_id"]; !id.isNone()) {
      const auto [known, isNew] = shared_.try_emplace({id.integer(), layer->name}, layer);
      if (!isNew && extents_.contains(known->second.get())) return known->second;
    }
    return finish(layer, entry);
  }

private:
  /// How many levels of layers a layer holds, and how many calls of them one call of it makes.
  struct Extent {
    int64_t depth = 0, calls = 0;
  };

  LayerRef finish(const LayerRef& layer, const Object& entry) {
    if (!layer->custom) readParts(*layer, entry["config"]);
    Extent extent;
    for (const LayerRef& inner : layer->layers) {
      extent.depth = std::max(extent.depth, extents_.lookup(inner.get()).depth + 1);
      if (!layer->graph) extent.calls += extents_.lookup(inner.get()).calls + 1;
    }
    if (layer->graph)
      for (const Call& call : layer->graph->calls) extent.calls += extents_.lookup(call.layer.get()).calls + 1;
    if (extent.depth > kMaxLayerDepth) fail("its models nest deeper than the limit of {}", kMaxLayerDepth);
    if (extent.calls > kMaxInlinedOps)
      fail("'{}' makes {} calls of layers, past the limit of {}", layer->name, extent.calls, kMaxInlinedOps);
    extents_[layer.get()] = extent;
    return layer;
  }

  LayerRef identify(const Object& entry) const {
    auto layer = std::make_shared<Layer>();
    const Object& config = entry.require("config");
    layer->kind = entry.require("class_name").text();
    layer->name = config["name"].textOr(entry["name"].textOr(layer->kind));
    layer->config = config.rewritten([](Object& part) {
      if (!llvm::is_contained({"layers", "layer", "backward_layer", "cell", "cells"}, part.key())) return false;
      part = Object();
      return true;
    });
    const llvm::StringRef module = entry["module"].textOr("");
    const llvm::StringRef package = module.split('.').first;
    layer->custom = layer->isOp() || (entry.contains("module") && package != "keras" && package != "tf_keras");
    if (layer->custom) return layer;

    // Without a module, an op of Keras 3 differs from the layer of its name in that it cannot be frozen.
    const bool isOp = module.empty() ? version_.major >= 3 && !config.contains("trainable") &&
                                           !config.contains("layers") && layer->kind != "InputLayer"
                                     : module.contains(".ops") || module.contains(".activations.activations");
    if (isOp) layer->kind = "ops." + layer->kind;
    if (layer->kind == "TFOpLambda" || layer->kind == "SlicingOpLambda")
      layer->kind = "tf." + config.require("function").text().str();
    if (layer->kind == "Model" && config.contains("layers")) layer->kind = "Functional";
    if (layer->kind == "GroupQueryAttention") layer->kind = "GroupedQueryAttention";
    return layer;
  }

  void readParts(Layer& layer, const Object& config) {
    if (layer.kind == "Functional") {
      Wiring wiring(version_);
      for (const Object& entry : config.require("layers").items())
        wiring.addLayer(layer.layers.emplace_back(read(entry)), entry);
      layer.graph = wiring.finish(config);
    } else if (layer.kind == "Sequential" || layer.kind == "Pipeline" || layer.kind == "StackedRNNCells") {
      // Early releases write a Sequential model as a bare list.
      const Object& list =
          config.isList() ? config : config.require(layer.kind == "StackedRNNCells" ? "cells" : "layers");
      for (const Object& entry : list.items()) layer.layers.push_back(read(entry));
    } else if (layer.kind == "Bidirectional") {
      // Without a backward layer of its own, that is a second one of the same options.
      if (inBidirectional_) fail("the Bidirectional layer '{}' lies within another", layer.name);
      const llvm::SaveAndRestore inside(inBidirectional_, true);
      const Object& forward = config.require("layer");
      for (const Object* entry : {&forward, config["backward_layer"].isNone() ? &forward : &config["backward_layer"]})
        layer.layers.push_back(finish(identify(*entry), *entry));
    } else if (layer.kind == "TimeDistributed" || layer.kind == "SpectralNormalization" || layer.kind == "RNN") {
      layer.layers.push_back(read(config.require(layer.kind == "RNN" ? "cell" : "layer")));
    }
  }

  Version version_;
  std::map<std::pair<int64_t, std::string>, LayerRef> shared_;
  /// For each finished layer.
  llvm::DenseMap<const Layer*, Extent> extents_;
  bool inBidirectional_ = false;
};

/// The first layer of a Sequential model, or of the model that it starts with, may state the input's shape.
LayerRef inputOf(const Layer& model, const Object& builtShape) {
  for (const Layer* outer = &model; outer->isModel() && !outer->layers.empty(); outer = outer->layers.front().get()) {
    const LayerRef& first = outer->layers.front();
    if (first->kind == "InputLayer") return first;
    if (first->config["batch_input_shape"].isNone()) continue;
    return std::make_shared<Layer>(
        Layer{.name = first->name + "_input", .kind = "InputLayer", .config = first->config});
  }
  if (!builtShape.isList())
    fail("its Sequential model has no input shape: give it a keras.Input, or call it once, before saving it");
  const Object config = Object::parse(R"({"batch_shape": null})").rewritten([&](Object& part) {
    if (!part.isNone()) return false;
    part = builtShape;
    return true;
  });
  return std::make_shared<Layer>(Layer{.name = "input", .kind = "InputLayer", .config = config});
}

} // namespace

Model readArchitecture(const Object& description, Version version) {
  const Object plain = description.rewritten(unwrap);
  Model model{version, Architect(version).read(plain)};
  if (model.root->custom || !model.root->isModel())
    fail("its model is of the class {}, whose Python code is not in the file; in Python, call "
         "model.export(\"saved_model\") and pass that folder instead",
         model.root->kind);
  if (model.root->kind == "Sequential") {
    const Object& built = plain["config"]["build_input_shape"];
    model.input = inputOf(*model.root, built.isNone() ? plain["build_config"]["input_shape"] : built);
  }
  return model;
}

} // namespace tensmith::keras
