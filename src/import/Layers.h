// Layers of neural networks that the hub has no op for, built from those that it has.
#pragma once

#include "import/Builder.h"

namespace tensmith::import {

/// Between [N, C, spatial...] and [N, spatial..., C].
mlir::Value channelsLast(hub::Builder& builder, mlir::Value input);
mlir::Value channelsFirst(hub::Builder& builder, mlir::Value input);

/// A vector with axes of size 1 after it, so that it broadcasts along `axis` of a tensor of `rank`.
mlir::Value alongAxis(hub::Builder& builder, mlir::Value vector, int64_t axis, int64_t rank);

mlir::Value softmaxAlong(hub::Builder& builder, mlir::Value input, int64_t axis, bool logarithm = false);

/// A new `axis` whose elements are weighted sums along the old one. `positions` and `weights` are [size, taps].
mlir::Value resampleAlong(hub::Builder& builder, mlir::Value input, int64_t axis, mlir::Value positions,
                          mlir::Value weights);

/// Vectors with an entry for each channel. `scale` and `offset` may be null.
struct BatchNormalization {
  mlir::Value scale, offset, mean, variance;
  double epsilon;
};

/// (x - mean) / sqrt(variance + epsilon) * scale + offset along `axis`, as one product and one sum, which fold into the
/// layer before.
mlir::Value normalizeBatch(Builder& builder, mlir::Value input, int64_t axis, const BatchNormalization& terms);

struct ResponseNormalization {
  int64_t radius;
  double bias, alpha, beta;
};

/// For each element, the sum of those within `radius` along the last axis.
mlir::Value sumNeighbours(Builder& builder, mlir::Value input, int64_t radius);
/// bias + alpha * s, where s sums the squares within `radius` channels.
mlir::Value responseEnergy(Builder& builder, mlir::Value input, const ResponseNormalization& options);
/// x * energy ^ -beta.
mlir::Value normalizeResponse(Builder& builder, mlir::Value input, const ResponseNormalization& options);
/// The same as a composite, which is TFLite's op of that name.
mlir::Value normalizeResponseWhole(Builder& builder, mlir::Value input, const ResponseNormalization& options);

/// The integers onto which fake quantisation rounds.
struct Levels {
  /// Throws unless there are from 2 to 16 bits.
  Levels(int64_t bits, bool narrow);

  float first, last;
};

/// A range that has moved by less than a step, so that zero is one of its levels. All three are f32.
struct NudgedRange {
  mlir::Value low, high, step;
};

/// Throws if the range is empty.
NudgedRange nudge(Builder& builder, float low, float high, Levels levels);
/// A range from 0 to 0 has only that level.
NudgedRange nudge(Builder& builder, mlir::Value low, mlir::Value high, Levels levels);
/// The nearest level to each element; ties go up.
mlir::Value fakeQuantize(Builder& builder, mlir::Value input, const NudgedRange& range);

} // namespace tensmith::import
