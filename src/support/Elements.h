// The elements of a tensor as the C++ type that stores them.
#pragma once

#include "support/Error.h"
#include "support/Tensor.h"

namespace tensmith {

/// The 16-bit floats, which have no C++ type.
constexpr bool isHalf(DType type) { return type == DType::F16 || type == DType::BF16; }

/// Calls `visit` with a pointer to the elements of a tensor whose type is bool, an integer, f32 or f64.
template <class Visit>
auto visitNative(const Tensor& tensor, Visit visit) {
  void* data = tensor.data();
  switch (tensor.type()) {
  case DType::Bool: return visit(static_cast<bool*>(data));
  case DType::I8: return visit(static_cast<int8_t*>(data));
  case DType::I16: return visit(static_cast<int16_t*>(data));
  case DType::I32: return visit(static_cast<int32_t*>(data));
  case DType::I64: return visit(static_cast<int64_t*>(data));
  case DType::U8: return visit(static_cast<uint8_t*>(data));
  case DType::U16: return visit(static_cast<uint16_t*>(data));
  case DType::U32: return visit(static_cast<uint32_t*>(data));
  case DType::U64: return visit(static_cast<uint64_t*>(data));
  case DType::F32: return visit(static_cast<float*>(data));
  case DType::F64: return visit(static_cast<double*>(data));
  default: fail("expected real numbers, but found {}", nameOf(tensor.type()));
  }
}

} // namespace tensmith
