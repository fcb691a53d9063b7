// A Keras model as plain data, the same whichever release of Keras wrote it, and into whichever container.
#pragma once

#include "formats/keras/Object.h"
#include "support/Tensor.h"

#include <llvm/ADT/StringMap.h>

#include <compare>
#include <memory>
#include <optional>

namespace tensmith::keras {

/// The release that wrote a file. Some layers mean what they meant in that release.
struct Version {
  int64_t major = 0, minor = 0;

  auto operator<=>(const Version&) const = default;
};

struct Layer;
using LayerRef = std::shared_ptr<Layer>;

/// One call of a layer. Each symbol in its arguments is a position in the graph's `tensors`.
struct Call {
  LayerRef layer;
  /// A list and a dictionary.
  Object arguments, keywords;
};

/// The inside of a Sequential or Functional model.
struct Graph {
  /// Which result of which call a tensor is.
  struct Origin {
    size_t call, result;
  };

  /// Each comes after those whose results it takes. An input is the call of an InputLayer.
  std::vector<Call> calls;
  std::vector<Origin> tensors;
  /// Symbols, alone or in lists and dictionaries. A Sequential model has none of these, but only its `layers`.
  Object inputs, outputs;
};

struct Layer {
  std::string name;
  /// The class ("Conv2D"), or for an op "ops.Add" in Keras 3 and "tf.math.add" in Keras 2.
  std::string kind;
  /// Whether the class is known to come from outside Keras. An .h5 file does not tell.
  bool custom = false;
  /// The options, without the layers among them.
  Object config;
  /// The layers of a model; a wrapper's layer; a recurrent layer's cell; or the forward and the backward layer.
  std::vector<LayerRef> layers;
  std::optional<Graph> graph;
  /// By the names in Slots.cpp.
  llvm::StringMap<Tensor> weights;
  /// Why its weights cannot be told from those of a custom layer inside it; otherwise empty.
  std::string obstacle;

  bool isOp() const { return llvm::StringRef(kind).contains('.'); }
  bool isModel() const { return kind == "Functional" || kind == "Sequential"; }
  /// The number of spatial axes that the class is named for, or 0.
  int64_t spatialRank() const;
  /// The kind without that number: "Conv1D", "Conv2D" and "Conv3D" are all "ConvND".
  std::string family() const;
  /// "float32", "mixed_float16", "int8_from_float32" and so on.
  llvm::StringRef policy() const;
  /// Such a layer has other weights than its slots.
  bool isQuantized() const { return policy() == "quantized" || policy().contains("_from_"); }
};

/// "conv2d_transpose" and "Conv2DTranspose" give the same, however a release splits the words.
std::string squashed(llvm::StringRef name);

struct Model {
  Version version;
  LayerRef root;
  /// For a Sequential model: its InputLayer, whether the file lists one or not.
  LayerRef input;
};

} // namespace tensmith::keras
