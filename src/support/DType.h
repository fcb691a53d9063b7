// The element types that a tensor can store.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <complex>
#include <cstdint>
#include <string>
#include <type_traits>

namespace tensmith {

enum class DType : uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, C64, C128, String };

/// NumPy's name for the type: "float32", "uint8", "bool"; "string" for strings.
llvm::StringRef nameOf(DType type);
/// The bytes of one element; 0 for strings. A bool is one byte that holds 0 or 1.
int64_t sizeOf(DType type);

constexpr bool isSigned(DType type) { return type >= DType::I8 && type <= DType::I64; }
constexpr bool isUnsigned(DType type) { return type >= DType::U8 && type <= DType::U64; }
constexpr bool isInteger(DType type) { return isSigned(type) || isUnsigned(type); }
constexpr bool isFloat(DType type) { return type >= DType::F16 && type <= DType::F64; }
constexpr bool isComplex(DType type) { return type == DType::C64 || type == DType::C128; }

/// The range of an integer or bool type. The maximum of uint64 is cut to that of int64.
int64_t minimumOf(DType type);
int64_t maximumOf(DType type);

/// The DType that the C++ type `T` stores.
template <class T>
constexpr DType dtypeFor() {
  if constexpr (std::is_same_v<T, bool>)
    return DType::Bool;
  else if constexpr (std::is_same_v<T, int8_t>)
    return DType::I8;
  else if constexpr (std::is_same_v<T, int16_t>)
    return DType::I16;
  else if constexpr (std::is_same_v<T, int32_t>)
    return DType::I32;
  else if constexpr (std::is_same_v<T, int64_t>)
    return DType::I64;
  else if constexpr (std::is_same_v<T, uint8_t>)
    return DType::U8;
  else if constexpr (std::is_same_v<T, uint16_t>)
    return DType::U16;
  else if constexpr (std::is_same_v<T, uint32_t>)
    return DType::U32;
  else if constexpr (std::is_same_v<T, uint64_t>)
    return DType::U64;
  else if constexpr (std::is_same_v<T, float>)
    return DType::F32;
  else if constexpr (std::is_same_v<T, double>)
    return DType::F64;
  else if constexpr (std::is_same_v<T, std::complex<float>>)
    return DType::C64;
  else if constexpr (std::is_same_v<T, std::complex<double>>)
    return DType::C128;
  else {
    static_assert(std::is_same_v<T, std::string>, "not a tensor element type");
    return DType::String;
  }
}

/// Conversions of the 16-bit floats, which are stored as their bits. Narrowing rounds to the nearest, ties to even.
float halfToFloat(uint16_t bits);
uint16_t floatToHalf(float value);
float bfloatToFloat(uint16_t bits);
uint16_t floatToBfloat(float value);

} // namespace tensmith
