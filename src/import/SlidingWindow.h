// Windows over images whose sizes may be free, and the gradients of convolutions and pools, all in the hub's layouts.
#pragma once

#include "import/Builder.h"
#include "import/Sizes.h"

namespace tensmith::import {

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

/// The gradients of hub.conv, from that of its result. `image` has all dimensions of its input.
mlir::Value convInputGradient(Builder& builder, mlir::Value gradient, mlir::Value filter, llvm::ArrayRef<Size> image,
                              const hub::WindowOptions& options, int64_t groups);
mlir::Value convFilterGradient(Builder& builder, mlir::Value gradient, mlir::Value image, ShapeRef kernel,
                               const hub::WindowOptions& options, int64_t groups);

/// The gradient of a Sum or Mean pool.
mlir::Value sumPoolGradient(Builder& builder, hub::Reduce kind, mlir::Value gradient, Sizes image, ShapeRef kernel,
                            const hub::WindowOptions& options);
/// All of a window's gradient goes to its first maximum.
mlir::Value maxPoolGradient(Builder& builder, mlir::Value gradient, mlir::Value image, ShapeRef kernel,
                            const hub::WindowOptions& options);

/// For each window and channel, the element of `from` at the tap where `scores` is greatest. Both are patches.
mlir::Value atBestTap(Builder& builder, mlir::Value scores, mlir::Value from);
/// The element of `from`, which has the shape of `image`, at the first maximum of each window.
mlir::Value atMaxima(Builder& builder, mlir::Value image, mlir::Value from, ShapeRef kernel,
                     const hub::WindowOptions& options);
/// The row-major position of each element.
mlir::Value placesIn(Builder& builder, llvm::ArrayRef<Size> shape);
/// Zeros of `shape`, with `values` added at their row-major `places`.
mlir::Value addAt(Builder& builder, llvm::ArrayRef<Size> shape, mlir::Value places, mlir::Value values);

} // namespace tensmith::import
