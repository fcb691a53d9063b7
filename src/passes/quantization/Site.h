// One quantised op while it is lowered: the parameters of its types, and the steps that most lowerings share.
#pragma once

#include "dialects/hub/Types.h"
#include "passes/Pass.h"
#include "passes/quantization/FixedPoint.h"

namespace tensmith::passes {

/// A per-tensor quantised type: real = scale * (stored - zeroPoint). Scales are f32, as in TFLite, where the precision
/// of each product and quotient of them decides a multiplier's last bits.
struct Affine {
  float scale;
  int64_t zeroPoint;
  DType type;
  Range range;

  bool sameAs(const Affine& other) const {
    return scale == other.scale && zeroPoint == other.zeroPoint && type == other.type;
  }
};

/// Throws unless the value is quantised per tensor.
Affine affineOf(mlir::Value value);
/// Whether the value is quantised per tensor to 8 or 16 bits, as the integer kernels need.
bool isActivation(mlir::Value value);
/// The logarithm of a scale that TFLite takes for a power of two.
std::optional<int> exponentOf(float scale);
/// The stored integers between the real bounds of a quantised Clamp; nothing for other ops, or bounds that vary.
std::optional<Range> clampRange(mlir::Operation* op);

/// Any quantised type. A per-tensor one has one entry of each kind, and no axis.
struct Channels {
  llvm::SmallVector<double, 1> scales;
  llvm::SmallVector<int64_t, 1> zeroPoints;
  std::optional<int64_t> axis;
};

/// Throws unless the value is quantised.
Channels channelsOf(mlir::Value value);

/// The stored integers that replace an op's result; nothing if the op has no integer kernel for its types.
using Lowered = std::optional<Term>;

class Site : public hub::Builder {
public:
  Site(mlir::Operation* op, Rounding rounding) : Builder(op), op_(op), rounding_(rounding) {}

  bool isFast() const { return rounding_ == Rounding::Fast; }
  Affine result() const { return affineOf(op_->getResult(0)); }

  Term stored(mlir::Value value) { return {*this, value}; }
  /// The stored integers less their zero point, as i32.
  Term centered(mlir::Value value);
  /// The scales as `dtype`, and the zero points as i32, in a shape that broadcasts against the value.
  Term scales(mlir::Value value, DType dtype = DType::F32);
  Term zeroPoints(mlir::Value value);
  /// The product of some dimensions, as an i64 scalar.
  Term count(mlir::Value value, ShapeRef axes);

  Multiplier multiplier(double real) { return multiplierOf(*this, real); }
  /// An integer times a multiplier: a rounded i32, or with fast rounding an f32 that narrow() rounds.
  Term scaled(const Term& x, const Multiplier& by);
  Term scaled(const Term& x, double by) { return scaled(x, multiplier(by)); }

  /// The stored integers that the result may take. If its only use is a Clamp, that is taken in and left unused.
  Range bounds();
  /// The result, from an i32 or f32 count of its steps from zero.
  Term narrow(const Term& steps);
  /// The same for steps of `value`, which become `ratio` steps of the result each.
  Term requantize(mlir::Value value, double ratio);

  Term dequantize(mlir::Value value);
  /// The result, from floats.
  Term quantize(const Term& reals);

private:
  Term alongChannels(mlir::Value value, const Tensor& entries);

  mlir::Operation* op_;
  Rounding rounding_;
  std::optional<Range> bounds_;
};

// The lowerings, by family.

Lowered lowerMap(Site& site, hub::MapOp op);
Lowered lowerCurve(Site& site, hub::MapOp op);
Lowered lowerConcat(Site& site, hub::ConcatOp op);
/// hub.conv, conv_transpose, dense or matmul.
Lowered lowerContraction(Site& site, mlir::Operation* op);
Lowered lowerPool(Site& site, hub::PoolOp op);
Lowered lowerReduce(Site& site, hub::ReduceOp op);
Lowered lowerSoftmax(Site& site, hub::SoftmaxOp op);
Lowered lowerL2Normalization(Site& site, hub::CompositeOp op);
Lowered lowerPowerOfTwoSum(Site& site, hub::CompositeOp op);

/// TFLite's int16 table of a function from [low, high] to a range `resultSpan` wide: 512 straight pieces.
template <class Real>
Tensor interpolatedTable(llvm::function_ref<Real(Real)> function, Real low, Real high, Real resultSpan);

} // namespace tensmith::passes
