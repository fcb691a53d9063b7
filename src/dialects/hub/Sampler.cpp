// Resampling, as gathers at constant positions and the arithmetic between them.
#include "dialects/hub/Sampler.h"

#include "dialects/hub/Builder.h"
#include "dialects/hub/Types.h"

namespace tensmith::hub {
namespace {

/// The positions that one axis of the output reads, and the weights of the lower and the higher one.
class AxisSamples {
public:
  AxisSamples(Builder& builder, ResizeOp op, int64_t axis, DType weightType) : builder_(builder), axis_(axis) {
    const int64_t size = shapeOf(op.getResult())[axis];
    const Sampler sampler(op, shapeOf(op.getInput())[axis], size);
    std::array<std::vector<double>, 2> weights;
    const auto note = [&](auto neighbours, auto one) {
      positions_[0].push_back(neighbours.low);
      positions_[1].push_back(neighbours.high);
      weights[0].push_back(static_cast<double>(one - neighbours.fraction));
      weights[1].push_back(static_cast<double>(neighbours.fraction));
    };
    for (int64_t position = 0; position < size; ++position) {
      if (op.getSampling() == Sampling::Nearest)
        positions_[0].push_back(sampler.nearest(position));
      else if (isFloat(weightType))
        note(sampler.inFloat(position), 1.0F);
      else
        note(sampler.inFixedPoint(position), Sampler::kOne);
    }
    Shape shape(4, 1);
    shape[axis] = size;
    if (op.getSampling() == Sampling::Bilinear)
      for (const int side : {0, 1})
        weights_[side] = builder.constant(Tensor::ofReals(weightType, shape, weights[side]));
  }

  mlir::Value pick(mlir::Value image, int side) const {
    const mlir::Value positions =
        builder_.constant(Tensor::ofIntegers(DType::I32, std::ssize(positions_[side]), positions_[side]));
    return builder_.make<GatherOp>(elementTypeOf(image), image, positions, axis_, 0);
  }

  mlir::Value weigh(mlir::Value values, int side) const {
    return builder_.map(Fn::Mul, {builder_.cast(values, dtypeOf(weights_[side])), weights_[side]});
  }

  mlir::Value interpolate(mlir::Value image) const {
    const mlir::Value low = weigh(pick(image, 0), 0);
    return builder_.map(Fn::Add, {low, weigh(pick(image, 1), 1)});
  }

private:
  Builder& builder_;
  int64_t axis_;
  std::array<Shape, 2> positions_;
  std::array<mlir::Value, 2> weights_;
};

DType arithmeticFor(DType type) {
  if (type == DType::I8) return DType::I32;
  if (type == DType::I16) return DType::I64;
  return type == DType::F64 ? type : DType::F32;
}

} // namespace

mlir::Value expandResize(Builder& builder, ResizeOp resize) {
  const mlir::Value image = resize.getInput();
  const DType type = dtypeOf(image);
  const DType arithmetic = arithmeticFor(type);
  const AxisSamples rows(builder, resize, 1, arithmetic);
  const AxisSamples columns(builder, resize, 2, arithmetic);
  // Columns go first, so that the pass which makes the large image reads whole rows.
  if (resize.getSampling() == Sampling::Nearest) return rows.pick(columns.pick(image, 0), 0);
  if (isFloat(type)) return rows.interpolate(columns.interpolate(image));
  if (isInteger(arithmetic)) {
    const mlir::Value fractionBits = builder.integer(2 * llvm::Log2_64(Sampler::kOne), arithmetic);
    return builder.cast(
        builder.map(Fn::RoundingShiftRight, {rows.interpolate(columns.interpolate(image)), fractionBits}), type);
  }
  // Other integers are rounded from floats, so the four terms keep the interpreter's order of operations.
  mlir::Value sum;
  for (const int column : {0, 1}) {
    const mlir::Value narrow = columns.pick(image, column);
    for (const int row : {0, 1}) {
      const mlir::Value term = columns.weigh(rows.weigh(rows.pick(narrow, row), row), column);
      sum = sum ? builder.map(Fn::Add, {sum, term}) : term;
    }
  }
  return builder.cast(builder.map(Fn::Add, {sum, builder.real(0.5)}), type);
}

} // namespace tensmith::hub
