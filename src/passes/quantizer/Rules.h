// What TFLite's integer kernels ask of each op: which have one, and how the scales of their tensors are tied.
#pragma once

#include "passes/quantizer/Grid.h"

namespace tensmith::passes {

/// How the grid of an operand is tied to that of a result.
enum class Tie : uint8_t {
  Free,
  /// They are equal, and the result holds some of the operand's elements, so only the result's range matters.
  Same,
  /// They are equal, and the whole range of the operand matters.
  Averaged,
  /// They are equal, but the operand may be rescaled first. Clipping it to the result's range changes nothing.
  Joined,
  /// As Joined, for an op that can rescale by itself.
  Fused,
};

/// An operand that is quantised as an activation, unlike weights, biases and bounds.
struct Activation {
  mlir::OpOperand* use;
  Tie tie = Tie::Free;
  mlir::Value result;
};

struct Rule {
  /// Why the op has no integer form; empty if it has one.
  llvm::StringRef refusal;
  /// Whether the op is only worth quantising beside others that are. All its float results then share a grid.
  bool follows = false;
  llvm::SmallVector<Activation, 2> activations;
  /// The grid that the kernel demands of the result.
  std::optional<Grid> fixed;
  /// Beyond these bounds of the operands, the result changes by less than a step.
  Interval matters{-HUGE_VAL, HUGE_VAL};
  /// The kernel refuses a result whose scale is below this share of an operand's.
  double finest = 0;
};

/// Whether the value is one that quantisation could replace.
bool isReal(mlir::Value value);

/// For activations of `type`, which is I8 or I16. Reads, assignments and returns are not covered.
Rule ruleOf(mlir::Operation* op, DType type);

/// The bounds of a Clamp that are constant, or the nudged range of a FAKE_QUANT composite with one range.
std::optional<Interval> boundsOf(mlir::Operation* op);
/// The grid of `type` that stands for a FAKE_QUANT composite; nothing for any other op.
std::optional<Grid> fakeQuantGrid(mlir::Operation* op, DType type);
/// Whether the op is a ReLU or a ReLU6, which TFLite has in all types and can fuse.
bool isRelu(mlir::Operation* op);
/// A convolution or a dense layer.
bool isWeighted(mlir::Operation* op);
/// Null if it has none.
mlir::Value biasOf(mlir::Operation* weighted);

} // namespace tensmith::passes
