// The levels that a quantised tensor can take, and the rounding of constants and weights to them.
#pragma once

#include "dialects/hub/Builder.h"
#include "passes/quantizer/Recipe.h"

namespace tensmith::passes {

/// real = scale * (stored - zeroPoint)
struct Grid {
  float scale = 1;
  int64_t zeroPoint = 0;
  DType type = DType::I8;

  /// The finest grid that has a level at zero and spans the interval. That of int16 is always symmetric.
  static Grid covering(Interval interval, DType type, bool symmetric = false);

  Interval span() const;
  mlir::Type elementType(mlir::MLIRContext* context) const;
  /// The nearest levels, as stored integers.
  Tensor store(const Tensor& reals) const;

  bool operator==(const Grid&) const = default;
};

/// Of an f32 tensor, with zero. Nothing if an element is not finite.
std::optional<Interval> extremesOf(const Tensor& reals);

/// Weights as int8 from -127 to 127, with one scale for each slice of the first axis or one for all.
struct RoundedWeights {
  /// Weights that already lie on such a grid, as FakeQuant leaves them, keep it. With `search`, a short row takes the
  /// scale, among some near its own, that rounds it best. No scale is below its entry in `leastScales`, if any.
  static RoundedWeights of(const Tensor& reals, bool perChannel, bool search, llvm::ArrayRef<double> leastScales = {});

  double scaleOf(int64_t channel) const { return scales[scales.size() == 1 ? 0 : channel]; }
  mlir::Value build(hub::Builder& builder) const;

  Tensor stored;
  std::vector<double> scales;
};

/// Symmetric integers with one scale, or with one for each slice of the first axis.
mlir::Type symmetricType(mlir::MLIRContext* context, DType type, llvm::ArrayRef<double> scales);

} // namespace tensmith::passes
