// Rewrites that express the hub's ops by the few that have kernels, in the forms that suit a target.
#pragma once

#include "dialects/hub/Builder.h"
#include "plan/Settings.h"

namespace tensmith::plan {

/// A copy of a function after all rewrites. It lets go of the constants that they made when it goes.
class LoweredFunction {
public:
  LoweredFunction(mlir::func::FuncOp function, const Settings& settings);
  LoweredFunction(const LoweredFunction&) = delete;
  LoweredFunction& operator=(const LoweredFunction&) = delete;
  ~LoweredFunction();

  mlir::Block& body() const { return function_.get().front(); }

private:
  mlir::OwningOpRef<mlir::func::FuncOp> function_;
  llvm::SmallVector<mlir::ElementsAttr> madeConstants_;
};

/// On an integer convolution: Convolution::largestExactTile, which follows from the types that it had at first.
inline constexpr llvm::StringLiteral kExactTileAttribute = "plan.exact_tile";

/// A rewrite builds before `op`, and returns what replaces its result, or null if it kept the op or replaced the uses
/// itself.
using Rewrite = mlir::Value(hub::Builder& builder, mlir::Operation* op, const Settings& settings);

/// Integer contractions get the operand types that the target multiplies fastest, and 32-bit sums if those suffice.
Rewrite narrowSums, widenFactors;
/// Transposed convolutions become plain ones, and a depthwise one keeps its number of channels.
Rewrite splitTransposedConvolution, repeatChannels;
/// Softmax, arg-reductions, means and whole-image pools become sums, maxima and maps.
Rewrite expandReductions;
/// The padding of a convolution becomes a pad, and pads become concatenations.
Rewrite separatePadding, expandPad;

/// Splits `batches` into images, or else single images into rows. Leaves the ops that it replaces behind, dead.
void splitIntoBands(mlir::Block& block, bool batches, const Settings& settings);

/// A constant for `value` if it follows from constants alone, and else `value`.
mlir::Value folded(hub::Builder& builder, mlir::Value value);
/// The bytes that a cast adds to an element; 0 for other ops.
int64_t castGrowth(mlir::Operation* op);
/// Whether each output channel reads the input channel of the same number alone.
bool isDepthwise(hub::ConvOp op);
/// A constant vector along `axis` of a tensor of `rank`.
mlir::Value constantAlong(hub::Builder& builder, const Tensor& vector, int64_t axis, int64_t rank);

} // namespace tensmith::plan
