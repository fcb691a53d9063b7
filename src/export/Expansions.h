// What several exporters need to say a hub op by plainer ones, or by its name in TensorFlow.
#pragma once

#include "dialects/hub/RoutineOps.h"
#include "import/Expression.h"

namespace tensmith::exporter {

/// The function by those that XLA has. Null if it is one of them.
mlir::Value expandFunction(hub::MapOp op, import::Builder& builder);

/// What leaves the other operand of a reduction as it is.
mlir::Value identityOf(import::Builder& builder, hub::Reduce kind, DType type);

/// A pad that mirrors, as slices that are reversed and joined. `amounts` has a (before, after) pair for each axis.
mlir::Value mirroredPad(import::Builder& builder, mlir::Value input, ShapeRef amounts, hub::PadMode mode);

/// The op in f32 if it adds up 16-bit floats, which TensorFlow and XLA would round after every term; else null.
mlir::Value withWideSums(import::Builder& builder, mlir::Operation* op);

/// A (before, after) pair for each axis of a window over these `lengths`.
import::Sizes paddingOf(import::Builder& builder, const hub::Window& window, llvm::ArrayRef<import::Size> lengths);
import::Sizes spatialSizes(import::Builder& builder, mlir::Value image);

/// TensorFlow's name for a Fourier transform: "FFT", "IRFFT2D".
std::string transformName(hub::RoutineOp op);
/// Whether it is an op of TensorFlow's whose decomposition no other format can hold.
bool needsTensorFlow(hub::CompositeOp op);

} // namespace tensmith::exporter
