// What convolutions, pools and their gradients share: the layout of images, and windows over sizes that may be free.
#pragma once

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

/// A window that slides over images of [N, spatial..., C].
class SlidingWindow {
public:
  /// `image` has all dimensions of the images.
  SlidingWindow(Builder& builder, llvm::ArrayRef<Size> image, ShapeRef kernel, const hub::WindowOptions& options);

  /// [N, positions..., taps, C], where taps outside the image read `outside`. If that is null they read the nearest
  /// element instead, which without dilation is in the same window.
  mlir::Value patches(mlir::Value image, mlir::Value outside) const;
  /// Places a value of each window so that the unpadded windows of stride 1 over the result, with their taps reversed,
  /// find for each element of the image those that read it.
  mlir::Value spread(mlir::Value values) const;

private:
  struct Axis {
    Size input, before, output;
    int64_t kernel, stride, dilation;

    int64_t span() const { return (kernel - 1) * dilation + 1; }
  };

  Builder& builder_;
  llvm::SmallVector<Axis, 3> axes_;
};

} // namespace tensmith::import::flow
