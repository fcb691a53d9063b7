#include "dialects/hub/Types.h"

#include "support/Error.h"

#include <mlir/Dialect/Quant/IR/QuantTypes.h>
#include <mlir/IR/TypeUtilities.h>

namespace tensmith::hub {
namespace {

static_assert(kFree == mlir::ShapedType::kDynamic);

std::optional<DType> integerDType(unsigned width, bool isSigned) {
  if (width == 1) return DType::Bool;
  if (width == 8) return isSigned ? DType::I8 : DType::U8;
  if (width == 16) return isSigned ? DType::I16 : DType::U16;
  if (width == 32) return isSigned ? DType::I32 : DType::U32;
  if (width == 64) return isSigned ? DType::I64 : DType::U64;
  return std::nullopt;
}

std::optional<DType> findDType(mlir::Type type) {
  if (auto integer = mlir::dyn_cast<mlir::IntegerType>(type))
    return integerDType(integer.getWidth(), !integer.isUnsigned());
  if (auto quantized = mlir::dyn_cast<mlir::quant::QuantizedType>(type))
    return integerDType(quantized.getStorageTypeIntegralWidth(), quantized.isSigned());
  if (type.isF32()) return DType::F32;
  if (type.isF64()) return DType::F64;
  if (type.isF16()) return DType::F16;
  if (type.isBF16()) return DType::BF16;
  if (mlir::isa<StringType>(type)) return DType::String;
  if (auto complex = mlir::dyn_cast<mlir::ComplexType>(type)) {
    if (complex.getElementType().isF32()) return DType::C64;
    if (complex.getElementType().isF64()) return DType::C128;
  }
  return std::nullopt;
}

} // namespace

mlir::Type typeFor(DType type, mlir::MLIRContext* context) {
  mlir::Builder builder(context);
  switch (type) {
  case DType::Bool: return builder.getI1Type();
  case DType::F16: return builder.getF16Type();
  case DType::BF16: return builder.getBF16Type();
  case DType::F32: return builder.getF32Type();
  case DType::F64: return builder.getF64Type();
  case DType::C64: return mlir::ComplexType::get(builder.getF32Type());
  case DType::C128: return mlir::ComplexType::get(builder.getF64Type());
  case DType::String: return StringType::get(context);
  default:
    return mlir::IntegerType::get(context, 8 * sizeOf(type),
                                  isSigned(type) ? mlir::IntegerType::Signless : mlir::IntegerType::Unsigned);
  }
}

DType dtypeOf(mlir::Type type) {
  const mlir::Type element = mlir::getElementTypeOrSelf(type);
  if (const std::optional<DType> found = findDType(element)) return *found;
  fail("tensors of {} are not supported", element);
}

mlir::Type elementTypeOf(mlir::Value value) { return mlir::getElementTypeOrSelf(value); }
bool isQuantized(mlir::Value value) { return mlir::isa<mlir::quant::QuantizedType>(elementTypeOf(value)); }

bool hasQuantizedTypes(mlir::Operation* op) {
  return llvm::any_of(op->getOperands(), isQuantized) || llvm::any_of(op->getResults(), isQuantized);
}

bool hasRank(mlir::Value value) { return mlir::isa<mlir::RankedTensorType>(value.getType()); }
bool hasStaticShape(mlir::Value value) { return hasRank(value) && isStatic(shapeOf(value)); }

ShapeRef shapeOf(mlir::Value value) {
  if (!hasRank(value)) fail("a tensor's rank is needed, but is not known");
  return mlir::cast<mlir::RankedTensorType>(value.getType()).getShape();
}

} // namespace tensmith::hub
