// Conversion between element types.
#include "reference/Elements.h"
#include "reference/Evaluator.h"
#include "support/Elements.h"

namespace tensmith::reference {
namespace {

/// Calls `visit` with a pointer to the elements, for every numeric type but the 16-bit floats.
template <class Visit>
void visitElements(const Tensor& tensor, Visit visit) {
  if (tensor.type() == DType::C64) return visit(tensor.values<std::complex<float>>().data());
  if (tensor.type() == DType::C128) return visit(tensor.values<Complex>().data());
  if (tensor.type() == DType::String) fail("expected numbers, but found {}", nameOf(tensor.type()));
  visitNative(tensor, visit);
}

template <class To, class From>
To convertElement(From x) {
  if constexpr (std::is_same_v<To, bool>) {
    return x != From();
  } else if constexpr (!std::is_arithmetic_v<To>) {
    return To(static_cast<To::value_type>(std::real(x)), static_cast<To::value_type>(std::imag(x)));
  } else if constexpr (!std::is_arithmetic_v<From>) {
    return convertElement<To>(x.real());
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (x >= static_cast<From>(Limits::max())) return Limits::max();
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    return std::isnan(x) ? 0 : static_cast<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

Tensor widenHalves(const Tensor& tensor) {
  // Weights are often f16, and a table is several times faster than the conversion's branches.
  static const std::vector<float> halves = [] {
    std::vector<float> table(1 << 16);
    for (auto [bits, value] : llvm::enumerate(table)) value = halfToFloat(static_cast<uint16_t>(bits));
    return table;
  }();
  Tensor result(DType::F32, tensor.shape());
  float* floats = result.values<float>().data();
  if (tensor.type() == DType::F16)
    llvm::transform(tensor.values<uint16_t>(), floats, [table = halves.data()](uint16_t bits) { return table[bits]; });
  else
    llvm::transform(tensor.values<uint16_t>(), floats, bfloatToFloat);
  return result;
}

} // namespace

Tensor convert(const Tensor& tensor, DType type) {
  if (tensor.type() == type) return tensor;
  if (isHalf(tensor.type())) return convert(widenHalves(tensor), type);
  Tensor result(type, tensor.shape());
  if (isHalf(type)) {
    const Tensor floats = convert(tensor, DType::F32);
    llvm::transform(floats.values<float>(), result.values<uint16_t>().begin(),
                    type == DType::F16 ? floatToHalf : floatToBfloat);
    return result;
  }
  visitElements(tensor, [&]<class From>(const From* from) {
    visitElements(result,
                  [&]<class To>(To* to) { std::transform(from, from + tensor.count(), to, convertElement<To, From>); });
  });
  return result;
}

} // namespace tensmith::reference
