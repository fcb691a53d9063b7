// The type, the further facts and the data of a tensor in a TFLite file.
#pragma once

#include "formats/tflite/Container.h"

#include <mlir/IR/Builders.h>

namespace tensmith::tflite {

using container::TensorType;

struct Storage {
  TensorType stored;
  DType type;
  /// The width of an element, where several share a byte.
  int packedBits = 0;
};

inline constexpr auto kStorages = std::to_array<Storage>({
    {TensorType::FLOAT32, DType::F32},   {TensorType::FLOAT16, DType::F16},     {TensorType::BFLOAT16, DType::BF16},
    {TensorType::FLOAT64, DType::F64},   {TensorType::INT8, DType::I8},         {TensorType::INT16, DType::I16},
    {TensorType::INT32, DType::I32},     {TensorType::INT64, DType::I64},       {TensorType::UINT8, DType::U8},
    {TensorType::UINT16, DType::U16},    {TensorType::UINT32, DType::U32},      {TensorType::UINT64, DType::U64},
    {TensorType::COMPLEX64, DType::C64}, {TensorType::COMPLEX128, DType::C128}, {TensorType::BOOL, DType::Bool},
    {TensorType::STRING, DType::String}, {TensorType::INT4, DType::I8, 4},      {TensorType::INT2, DType::I8, 2},
    {TensorType::UINT4, DType::U8, 4},
});

struct TensorDescription {
  mlir::RankedTensorType type;
  /// See tfl::kTensorAttribute.
  mlir::DictionaryAttr facts;
};

/// Throws if the shape, the type or the quantisation makes no sense.
TensorDescription describeTensor(const container::Tensor& tensor, int32_t index, mlir::MLIRContext* context);

/// The segments or the indices of a sparse level; none if `table` is null.
llvm::SmallVector<int32_t> indexVector(container::IndexVector kind, const void* table);

/// The op that gives a constant or variable tensor. Null for a tensor that something else must write.
mlir::Operation* createSource(const Container& file, const container::Tensor& tensor, int32_t index,
                              mlir::OpBuilder& builder);

} // namespace tensmith::tflite
