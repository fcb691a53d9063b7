// XLA's general forms of padding, windows, products, gather and scatter, built from the hub's plainer ops.
// Each follows the StableHLO op of its name, needs static shapes, and throws if its attributes do not fit them.
#pragma once

#include "dialects/hub/Builder.h"

#include <optional>

namespace tensmith::import {

/// `low` and `high` may be negative, and `interior` goes between neighbours.
mlir::Value padGeneral(hub::Builder& builder, mlir::Value input, mlir::Value value, ShapeRef low, ShapeRef high,
                       ShapeRef interior);

/// Combines `a` and `b` as a reduction of that kind does.
mlir::Value combine(hub::Builder& builder, hub::Reduce kind, mlir::Value a, mlir::Value b);

/// Reduces every whole window, without padding or an initial value.
mlir::Value reduceWindows(hub::Builder& builder, hub::Reduce kind, mlir::Value input, ShapeRef window, ShapeRef strides,
                          ShapeRef dilations);

mlir::Value broadcastInDim(hub::Builder& builder, mlir::Value input, ShapeRef axes, ShapeRef shape);

struct DotOperand {
  mlir::Value value;
  Shape batchAxes, contractedAxes;
};

mlir::Value dotGeneral(hub::Builder& builder, const DotOperand& lhs, const DotOperand& rhs);

/// How a tensor of start positions addresses windows of an operand.
struct WindowIndexing {
  /// The axes of the gathered result, or of the updates, that run within a window.
  Shape windowAxes;
  /// The axes of the operand along which a window has size 1, and which have no window axis.
  Shape collapsedAxes;
  /// The operand's axis for each entry of a start position.
  Shape startAxes;
  /// The axis of the positions that lists the entries; their rank if each position is one number.
  int64_t entryAxis;
};

/// Starts are clamped so that the windows fit.
mlir::Value gatherGeneral(hub::Builder& builder, mlir::Value operand, mlir::Value starts,
                          const WindowIndexing& indexing, ShapeRef window);
/// Elements that fall outside the operand are dropped. Without a `kind`, updates replace what was there.
mlir::Value scatterGeneral(hub::Builder& builder, mlir::Value operand, mlir::Value starts, mlir::Value updates,
                           const WindowIndexing& indexing, std::optional<hub::Reduce> kind);

} // namespace tensmith::import
