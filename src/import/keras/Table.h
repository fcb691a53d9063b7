// The table of Keras's layers and ops. Each file of this folder holds the rows of one family.
#pragma once

#include "import/keras/Node.h"

namespace tensmith::import::layers {

/// What becomes of the mask of a layer's input.
enum class Masks : uint8_t {
  /// The results have the masks that the row's function gives them, which is usually none.
  Own,
  Pass,
  PassInKeras3,
};

struct LayerRow {
  /// Layer::family() of each class or op that the row serves, separated by spaces.
  llvm::StringLiteral families;
  void (*import)(Node&);
  Masks masks = Masks::Own;
  /// Whether the function says which results Keras holds in 16 bits. Otherwise the policy or the operands decide.
  bool statesTypes = false;
};

using Family = llvm::ArrayRef<LayerRow>;

Family activationLayers();
Family arrayOps();
Family attentionLayers();
Family contractionLayers();
Family elementwiseOps();
Family imageLayers();
Family mergingLayers();
Family normalizationLayers();
Family recurrentLayers();
Family structureLayers();

/// Null if there is none.
const LayerRow* findRow(const keras::Layer& layer);

} // namespace tensmith::import::layers
