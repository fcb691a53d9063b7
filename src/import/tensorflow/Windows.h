// What convolutions, pools and their gradients share: the layout of images, and the attributes of windows.
#pragma once

#include "import/SlidingWindow.h"
#include "import/tensorflow/Node.h"

namespace tensmith::import::flow {

/// The layout and the window attributes of an op on images with `axes` spatial axes.
class Images {
public:
  Images(Node& node, int64_t axes) : node_(node), axes_(axes), channelsFirst_(node.hasChannelsFirst()) {}

  /// An input with its channels last.
  mlir::Value input(size_t index = 0) const;
  /// An image with its channels last, in the op's layout.
  mlir::Value restore(mlir::Value image) const;
  /// A list with an entry for each axis of an image, in the order of channels last.
  template <class List>
  List reordered(List list, llvm::StringRef role) const {
    if (std::ssize(list) != axes_ + 2) fail("its {} must have {} entries, but has {}", role, axes_ + 2, list.size());
    if (channelsFirst_) std::rotate(list.begin() + 1, list.begin() + 2, list.end());
    return list;
  }
  /// The spatial entries of such a list, whose others must be 1. An empty list gives ones.
  Shape spatialEntries(Shape list, llvm::StringRef role) const;
  /// With the op's `padding` and `explicit_paddings`.
  hub::WindowOptions window(const Shape& strides, const Shape& dilations = {}) const;
  hub::WindowOptions window() const { return window(node_.listOption("strides"), node_.listOption("dilations")); }

private:
  Node& node_;
  int64_t axes_;
  bool channelsFirst_;
};

} // namespace tensmith::import::flow
