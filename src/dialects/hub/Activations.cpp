#include "dialects/hub/Activations.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Types.h"
#include "support/Error.h"

#include <array>
#include <limits>

namespace tensmith::hub {
namespace {

constexpr llvm::StringLiteral kLinear = "linear";

struct Activation {
  llvm::StringLiteral name;
  Fn fn;
  /// The bounds of a Clamp.
  double low = 0, high = 0;
};

constexpr auto kActivations = std::to_array<Activation>({
    {"tanh", Fn::Tanh},
    {"sigmoid", Fn::Logistic},
    {"relu", Fn::Clamp, 0, std::numeric_limits<double>::infinity()},
    {"relu6", Fn::Clamp, 0, 6},
    {"relu_n1_to_1", Fn::Clamp, -1, 1},
});

const Activation& find(llvm::StringRef name) {
  for (const Activation& activation : kActivations)
    if (activation.name == name) return activation;
  fail("there is no activation named '{}'", name);
}

bool isScalar(mlir::Value value, double wanted) {
  const Tensor tensor = constantOf(value);
  return tensor && tensor.rank() == 0 && tensor.realAt(0) == wanted;
}

} // namespace

void checkActivation(llvm::StringRef name) {
  if (name != kLinear) find(name);
}

mlir::Value activate(Builder& builder, llvm::StringRef name, mlir::Value input) {
  if (name == kLinear) return input;
  const Activation& activation = find(name);
  if (activation.fn != Fn::Clamp) return builder.map(activation.fn, input);
  const DType type = dtypeOf(input);
  return builder.map(Fn::Clamp, {input, builder.real(activation.low, type), builder.real(activation.high, type)});
}

Activated activationOf(mlir::Value value) {
  auto map = value.getDefiningOp<MapOp>();
  if (!map) return {kLinear, value};
  const mlir::ValueRange inputs = map.getInputs();
  for (const Activation& activation : kActivations) {
    if (activation.fn != map.getFn()) continue;
    if (activation.fn != Fn::Clamp || (isScalar(inputs[1], activation.low) && isScalar(inputs[2], activation.high)))
      return {activation.name, inputs[0]};
  }
  return {kLinear, value};
}

} // namespace tensmith::hub
