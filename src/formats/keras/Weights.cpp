#include "formats/keras/Weights.h"

#include "formats/keras/Slots.h"
#include "support/Error.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/StringExtras.h>

namespace tensmith::keras {
namespace {

class ByClass {
public:
  explicit ByClass(const Hdf5& file) : file_(file) {}

  /// `path` is empty, or ends in a slash.
  void read(Layer& layer, const std::string& path) {
    if (layer.custom || !visited_.insert(&layer).second) return;
    // SpectralNormalization's own weights serve only training.
    if (!layer.isQuantized() && layer.kind != "SpectralNormalization") readOwn(layer, path);
    if (layer.kind == "Bidirectional") {
      read(*layer.layers[0], path + "forward_layer/");
      read(*layer.layers[1], path + "backward_layer/");
    } else if (layer.kind == "StackedRNNCells") {
      readList(layer.layers, path + "cells");
    } else if (layer.isModel() || layer.kind == "Pipeline") {
      readList(layer.layers, firstOf(path, {"layers", "_layers", "_layer_checkpoint_dependencies"}));
    } else if (!layer.layers.empty()) {
      read(*layer.layers[0], path + (layer.kind == "RNN" ? "cell/" : "layer/"));
    }
    earlier_.try_emplace(layer.kind + " " + layer.name, &layer);
  }

private:
  /// Releases differ in the attribute under which they first meet a layer.
  std::string firstOf(const std::string& path, llvm::ArrayRef<std::string> names) const {
    for (const std::string& name : names)
      if (!file_.children(path + name).empty()) return path + name;
    return path + names.front();
  }

  void readOwn(Layer& layer, const std::string& path) const {
    llvm::MapVector<std::string, std::vector<std::string>, llvm::StringMap<unsigned>> parts;
    for (const Slot& slot : slotsOf(layer)) {
      const auto [part, name] = llvm::StringRef(slot.name).split('/');
      parts[name.empty() ? path : firstOf(path, {part.str(), "_" + part.str()}) + "/"].push_back(slot.name);
    }
    for (const auto& [part, names] : parts) {
      const size_t stored = file_.children(part + "vars").size();
      if (stored != names.size())
        fail("the layer '{}' ({}) needs {} weights, but '{}vars' has {}", layer.name, layer.kind, names.size(), part,
             stored);
      for (auto [position, name] : llvm::enumerate(names))
        layer.weights[name] = file_.dataset(format("{}vars/{}", part, position));
    }
  }

  /// The groups of a list are named by class and counter. Releases differ in what advances the counter, but in all of
  /// them the groups of a class are in the order of its layers, without those that were stored earlier.
  void readList(std::vector<LayerRef>& layers, const std::string& path) {
    llvm::StringMap<std::map<uint64_t, std::string>> groups;
    for (const std::string& child : file_.children(path)) {
      const auto [stem, suffix] = llvm::StringRef(child).rsplit('_');
      uint64_t counter = 0;
      const bool counted = !suffix.getAsInteger(10, counter);
      groups[squashed(counted ? stem : child)][counted ? counter : 0] = child;
    }
    llvm::StringMap<size_t> waiting;
    for (const LayerRef& layer : layers) ++waiting[layer->kind];
    for (const LayerRef& layer : layers) {
      std::map<uint64_t, std::string>& left = groups[squashed(layer->kind)];
      const bool tooFew = left.size() < waiting[layer->kind]--;
      if (layer->isOp() || visited_.contains(layer.get())) continue;
      const std::string group = left.empty() ? squashed(layer->kind) : left.begin()->second;
      const llvm::ArrayRef<std::string> owner = file_.attribute(format("{}/{}/vars", path, group), "name");
      const bool isOthers = !owner.empty() && owner.front() != layer->name;
      // A file does not always mark a layer that an earlier model shares.
      const Layer* twin = earlier_.lookup(layer->kind + " " + layer->name);
      if (twin != nullptr && (owner.empty() ? tooFew : isOthers)) {
        *layer = *twin;
        continue;
      }
      if (isOthers && !slotsOf(*layer).empty())
        fail("the weights at '{}/{}' are those of '{}', not of '{}'", path, group, owner.front(), layer->name);
      if (!left.empty()) left.erase(left.begin());
      read(*layer, format("{}/{}/", path, group));
    }
  }

  const Hdf5& file_;
  llvm::DenseSet<const Layer*> visited_;
  llvm::StringMap<const Layer*> earlier_;
};

/// The order of a layer's flat list: the trainable weights of all that it holds, and then the others.
class FlatOrder {
public:
  struct Place {
    Layer* layer;
    std::string name;
  };
  using Places = std::vector<Place>;

  FlatOrder(Layer& layer, Version version) : version_(version) {
    Places fixed;
    collect(layer, places, fixed);
    llvm::append_range(places, fixed);
  }

  Places places;
  /// Whether some layer has no slots. It may be custom, and have weights all the same.
  bool hasSlotless = false;

private:
  void collect(Layer& layer, Places& trainable, Places& fixed) {
    if (!seen_.insert(&layer).second) return;
    const bool frozen = !layer.config["trainable"].flag(true);
    const std::vector<Slot> slots = layer.isQuantized() ? std::vector<Slot>() : slotsOf(layer);
    if (slots.empty() && layer.layers.empty()) hasSlotless = true;
    for (const Slot& slot : slots) (slot.trainable && !frozen ? trainable : fixed).push_back({&layer, slot.name});
    // A frozen model of Keras 2 still puts last what its layers hold fixed.
    Places last;
    for (const LayerRef& inner : layer.layers)
      collect(*inner, frozen ? fixed : trainable, frozen && version_.major < 3 ? last : fixed);
    llvm::append_range(fixed, last);
  }

  Version version_;
  llvm::DenseSet<const Layer*> seen_;
};

/// A list that outgrows an attribute is split over several.
std::vector<std::string> weightNames(const Hdf5& file, const std::string& group) {
  std::vector<std::string> names = file.attribute(group, "weight_names");
  for (size_t piece = 0;; ++piece) {
    const llvm::ArrayRef<std::string> more = file.attribute(group, format("weight_names{}", piece));
    if (more.empty()) return names;
    llvm::append_range(names, more);
  }
}

/// Weights of one shape could change places unnoticed, so the usual names must be where they are expected.
void checkName(llvm::StringRef stored, const FlatOrder::Place& place) {
  const auto last = [](llvm::StringRef path) { return path.substr(path.rfind('/') + 1).split(':').first; };
  const auto isUsual = [](llvm::StringRef name) {
    return llvm::is_contained({"kernel", "bias", "gamma", "beta", "moving_mean", "moving_variance"}, name);
  };
  if (isUsual(last(stored)) && last(stored) != last(place.name))
    fail("the weight '{}' stands where the {} of '{}' should", stored, place.name, place.layer->name);
}

void readFlatList(const Hdf5& file, Layer& layer, Version version) {
  const std::string group = "model_weights/" + layer.name;
  const std::vector<std::string> names = weightNames(file, group);
  const FlatOrder order(layer, version);
  if (names.size() > order.places.size() && order.hasSlotless) {
    layer.obstacle = format("the file has {} weights for it, of which Keras's own layers explain {}", names.size(),
                            order.places.size());
    return;
  }
  if (names.size() != order.places.size())
    fail("the layer '{}' ({}) needs {} weights, but the file has {}", layer.name, layer.kind, order.places.size(),
         names.size());
  for (auto [name, place] : llvm::zip(names, order.places)) {
    checkName(name, place);
    place.layer->weights[place.name] = file.dataset(format("{}/{}", group, name));
  }
}

} // namespace

void readWeightsByClass(const Hdf5& file, Model& model) { ByClass(file).read(*model.root, ""); }

void readWeightsByList(const Hdf5& file, Model& model) {
  for (const LayerRef& layer : model.root->layers) readFlatList(file, *layer, model.version);
}

} // namespace tensmith::keras
