#include "passes/recurrent/Gates.h"

#include "dialects/hub/Types.h"
#include "passes/quantization/Term.h"
#include "support/Error.h"

#include <mlir/Dialect/Quant/IR/QuantTypes.h>

namespace tensmith::passes {
namespace {

/// `integers` as symmetric int8 with a scale for each row. Old files label such weights as uint8.
mlir::Value withRowScales(hub::Builder& builder, mlir::Value integers, llvm::ArrayRef<double> scales) {
  if (sizeOf(hub::dtypeOf(integers)) != 1)
    fail("quantised weights of a float layer must have 8 bits, not {}", 8 * sizeOf(hub::dtypeOf(integers)));
  const std::vector<int64_t> zeroPoints(scales.size(), 0);
  return builder.bitcast(integers, mlir::quant::UniformQuantizedPerAxisType::get(
                                       mlir::quant::QuantizationFlags::Signed, builder.type(DType::I8),
                                       builder.type(DType::F32), scales, zeroPoints, 0, INT8_MIN, INT8_MAX));
}

} // namespace

mlir::Value joinStored(hub::Builder& builder, mlir::ValueRange gates) {
  if (gates.empty()) return {};
  const auto parts = llvm::map_to_vector(gates, [&](mlir::Value gate) { return Term(builder, gate).value(); });
  return parts.size() == 1 ? parts.front() : builder.concat(parts, 0);
}

mlir::Value joinGates(hub::Builder& builder, mlir::ValueRange gates) {
  const mlir::Value joined = joinStored(builder, gates);
  if (gates.empty() || !hub::isQuantized(gates.front())) return joined;
  std::vector<double> scales;
  for (const mlir::Value gate : gates) llvm::append_range(scales, rowScalesOf(gate));
  return withRowScales(builder, joined, scales);
}

mlir::Value rowsOf(hub::Builder& builder, mlir::Value weights, int64_t first, int64_t count) {
  if (!mlir::isa<mlir::quant::UniformQuantizedPerAxisType>(hub::elementTypeOf(weights)))
    return builder.sliceAxis(weights, 0, first, first + count);
  const mlir::Value rows = builder.sliceAxis(Term(builder, weights).value(), 0, first, first + count);
  return withRowScales(builder, rows, llvm::ArrayRef(rowScalesOf(weights)).slice(first, count));
}

mlir::Value gateOf(hub::Builder& builder, mlir::Value sums, int64_t gate, int64_t units) {
  return builder.sliceAxis(sums, 1, gate * units, (gate + 1) * units);
}

std::vector<double> rowScalesOf(mlir::Value weights) {
  if (!hub::hasStaticShape(weights)) fail("the shape of quantised weights must not depend on data");
  const mlir::Type element = hub::elementTypeOf(weights);
  const size_t rows = hub::shapeOf(weights).front();
  if (const auto whole = mlir::dyn_cast<mlir::quant::UniformQuantizedType>(element))
    return std::vector<double>(rows, whole.getScale());
  const auto each = mlir::dyn_cast<mlir::quant::UniformQuantizedPerAxisType>(element);
  if (!each || each.getQuantizedDimension() != 0 || each.getScales().size() != rows)
    fail("the weights must have one scale, or one for each of their {} rows", rows);
  return each.getScales();
}

} // namespace tensmith::passes
