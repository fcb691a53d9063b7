// Which weights each class of layer has. A file lists them only by position.
#pragma once

#include "formats/keras/Model.h"

namespace tensmith::keras {

struct Slot {
  /// "kernel", or "cell/kernel" if it belongs to a layer inside that the options do not describe.
  std::string name;
  bool trainable;
};

/// The layer's own weights, in the order in which Keras makes them. None for a class that is not known.
std::vector<Slot> slotsOf(const Layer& layer);

} // namespace tensmith::keras
