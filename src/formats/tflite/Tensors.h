// The type, the further facts and the data of a tensor in a TFLite file.
#pragma once

#include "formats/tflite/Container.h"

#include <mlir/IR/Builders.h>

namespace tensmith::tflite {

struct TensorDescription {
  mlir::RankedTensorType type;
  /// See tfl::kTensorAttribute.
  mlir::DictionaryAttr facts;
};

/// Throws if the shape, the type or the quantisation makes no sense.
TensorDescription describeTensor(const container::Tensor& tensor, mlir::MLIRContext* context);

/// The op that gives a constant or variable tensor. Null for a tensor that something else must write.
mlir::Operation* createSource(const Container& file, const container::Tensor& tensor, mlir::OpBuilder& builder);

} // namespace tensmith::tflite
