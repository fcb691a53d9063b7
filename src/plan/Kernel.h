// Everything that decides the code of one kernel. Equal kernels share their code, so addresses are not part of it.
#pragma once

#include "plan/Expression.h"
#include "target/Target.h"

#include <numbers>
#include <string>
#include <variant>

namespace tensmith::plan {

/// One pointer of a kernel, and how far it moves along each axis of the kernel's domain, in elements.
struct Operand {
  DType type;
  Shape strides;

  bool operator==(const Operand&) const = default;
};

/// Runs the expression at every point, with vectors along the last axis. An item is a step along the first axis.
struct Map {
  int64_t lanes = 1;
  /// The positions of the last axis but one that are done together: by one vector if the last axis is short, or by a
  /// vector each if there are `transposed` operands.
  int64_t rows = 1;
  /// The operands that are contiguous along the last axis but one, and so are read in blocks and transposed.
  llvm::SmallVector<int, 2> transposed;

  bool operator==(const Map&) const = default;
};

/// Folds the value `source` of `prologue` over the domain's trailing `reducedAxes`, then runs the expression.
struct Reduction {
  hub::Fn combine = hub::Fn::Add;
  Expression prologue;
  int source = 0;
  int64_t reducedAxes = 0;
  /// Whether vectors run along the last reduced axis rather than the last kept one.
  bool horizontal = false;
  /// Several registers' worth, so that their latencies overlap.
  int64_t lanes = 1;

  bool operator==(const Reduction&) const = default;
};

/// A length cut into `count` pieces of `size`, and then `tailCount` of `tailSize`.
struct Pieces {
  int64_t size = 1, count = 0, tailSize = 0, tailCount = 0;

  static Pieces of(int64_t length, int64_t size) { return {size, length / size, length % size, length % size ? 1 : 0}; }
  /// As few pieces of at most `size` as there can be, which differ by at most one.
  static Pieces balanced(int64_t length, int64_t size);
  int64_t total() const { return count + tailCount; }
  bool operator==(const Pieces&) const = default;
};

/// A loop of a reduction: how often it runs, and how far the input moves each time.
struct Tap {
  int64_t count, stride;

  bool operator==(const Tap&) const = default;
};

/// Convolution and matrix products. The domain is [batch axes..., row axes..., columns]; only the batch axes move
/// the weights. An item is one panel of columns for one block of row tiles.
struct Contraction {
  int input = -1, weights = -1, bias = -1;
  DType sum = DType::F32;
  int64_t batchAxes = 0;
  /// The trailing row axes that count as one line when rows are cut into tiles.
  int64_t lineAxes = 0;
  /// The sum runs over each tap, outermost first, and then along `depth`.
  llvm::SmallVector<Tap, 3> taps;
  Tap depth{1, 1};
  /// How `pack` neighbouring positions along the depth are multiplied and summed at once.
  DotProduct product = DotProduct::None;
  int64_t pack = 1;
  /// For few columns: each has vectors of its own, which run along the depth.
  bool alongDepth = false;
  /// The distance between steps of weights that are read where they lie. Packed ones, [panel][step][column][pack]
  /// with columns padded to whole vectors, have 0.
  int64_t weightStep = 0;
  Pieces rows, columns;
  int64_t blockTiles = 1;
  /// Whether items count through the blocks more slowly than through the batch.
  bool blocksFirst = false;
  /// Whether each panel fetches the next one's weights while it works.
  bool prefetch = false;
  /// Whether the last step of a run reads a whole pack, of which the excess meets weights of zero.
  bool overreads = false;

  int64_t steps() const;
  bool operator==(const Contraction&) const = default;
};

/// One spatial axis of a Window; see hub::WindowAxis.
struct Slide {
  int64_t input, kernel, stride, dilation, before;

  bool operator==(const Slide&) const = default;
};

/// Depthwise convolution and pooling over the domain [batch, spatial..., channels], skipping padding. The strides of
/// `input` are those of its own pixels. An item is one row.
struct Window {
  /// The weights are [tap...][channel]. Without them, the inputs themselves are combined.
  int input = -1, weights = -1, bias = -1;
  hub::Fn combine = hub::Fn::Add;
  DType sum = DType::F32;
  /// Taken off each input as it is loaded.
  int64_t inputZeroPoint = 0;
  llvm::SmallVector<Slide, 3> slides;
  int64_t lanes = 1;
  /// The register tile: neighbouring outputs along the last spatial axis, and vectors of channels.
  int64_t pixels = 1, vectors = 1;

  bool operator==(const Window&) const = default;
};

/// One side of Winograd's F(tile x tile, 3x3), over the domain [batch, height, width, channels] of the convolution's
/// output pixels. `points` is [(tile + 2)^2][tile][channel]. The last tile of an axis is moved back to end at the edge.
/// An item is a row of tiles.
struct WinogradTransform {
  /// With an `input`, transforms it to the points; without, transforms them back and runs the expression.
  int input = -1, points = -1, bias = -1;
  int64_t tile = 2;
  int64_t pointStride = 0;

  /// On integers the result is exact: the weights are scaled to whole numbers, the sums wrap, and the scale is divided
  /// out at the end.
  bool integer = false;

  /// The polynomials are evaluated at 0, at each of these and its negative, and at infinity. For floats in tiles of 4,
  /// the roots err four times less than 1 and 2.
  llvm::SmallVector<double, 2> abscissas() const {
    if (tile == 2) return {1};
    if (integer) return {1, 2};
    return {std::numbers::sqrt2 / 2, std::numbers::sqrt2};
  }
  /// What the transform of one axis multiplies the result by.
  int64_t scale() const { return !integer ? 1 : tile == 2 ? 2 : 24; }
  /// The part of that which, at infinity, is left to the output transform, so that the weights fit 16 bits.
  int64_t lateScale() const { return integer && tile == 4 ? 4 : 1; }

  bool operator==(const WinogradTransform&) const = default;
};

/// A call of runtime/carried/Routines.cpp on dense operands, without an expression.
struct Routine {
  std::string name;
  Shape parameters;

  bool operator==(const Routine&) const = default;
};

struct Kernel {
  Shape domain;
  std::vector<Operand> operands;
  Expression expression;
  std::variant<Map, Reduction, Contraction, Window, WinogradTransform, Routine> family;
  /// The independent pieces of work, which threads share out.
  int64_t items = 1;

  bool operator==(const Kernel&) const = default;
};

inline Pieces Pieces::balanced(int64_t length, int64_t size) {
  const int64_t pieces = divideUp(length, size);
  const int64_t larger = divideUp(length, pieces);
  const int64_t smaller = pieces * larger - length;
  return {larger, pieces - smaller, smaller > 0 ? larger - 1 : 0, smaller};
}

inline int64_t Contraction::steps() const {
  int64_t count = divideUp(depth.count, pack);
  for (const Tap& tap : taps) count *= tap.count;
  return count;
}

} // namespace tensmith::plan
