#include "driver/source/Signature.h"

#include "dialects/hub/Signature.h"
#include "dialects/hub/Types.h"
#include "driver/source/Archive.h"
#include "reference/Evaluator.h"
#include "support/Decimal.h"
#include "support/ErrorKinds.h"
#include "support/TensorLimits.h"

#include <mlir/Dialect/Quant/IR/QuantTypes.h>
#include <mlir/IR/TypeUtilities.h>

namespace tensmith::driver {
namespace {

Port portOf(mlir::Type type, mlir::ArrayAttr attribute, std::string positionalName) {
  std::vector<std::string> names;
  if (attribute)
    for (const mlir::Attribute name : attribute)
      if (auto text = mlir::dyn_cast<mlir::StringAttr>(name); text && !text.empty()) names.push_back(text.str());
  if (names.empty()) names.push_back(std::move(positionalName));
  return Port::of(type, std::move(names));
}

std::string describeNamed(const Port& port) { return format("'{}' ({})", port.name(), port.describe()); }

/// A name that is shown wins over another port's alias, and any name over a position, which is `stem` and a number.
std::optional<size_t> findPort(llvm::ArrayRef<Port> ports, llvm::StringRef stem, llvm::StringRef name) {
  for (const auto [index, port] : llvm::enumerate(ports))
    if (port.name() == name) return index;
  for (const auto [index, port] : llvm::enumerate(ports))
    if (llvm::is_contained(port.names, name)) return index;
  if (size_t index = 0; name.consume_front(stem) && !name.getAsInteger(10, index) && index < ports.size()) return index;
  return std::nullopt;
}

std::string describeAll(llvm::ArrayRef<Port> ports) {
  return ports.empty() ? "none" : llvm::join(llvm::map_range(ports, describeNamed), ", ");
}

void checkLimits(const Port& input, ShapeRef shape) {
  try {
    checkTensorLimits(input.type, shape);
  } catch (const Error& error) {
    fail("input '{}': {}", input.name(), error.what());
  }
}

Tensor acceptOne(const Port& port, const Tensor& given) {
  if (port.type == DType::BF16 && given.type() == DType::F32)
    return acceptOne(port, reference::convert(given, DType::BF16));
  if (given.type() == port.type && port.admits(given.shape())) return given;
  std::string advice;
  if (port.quantization && isFloat(given.type())) {
    const auto [scale, zeroPoint] = *port.quantization;
    advice = format("; it is quantised, so give round(x / {}) {} {}", decimal(scale), zeroPoint < 0 ? "-" : "+",
                    std::abs(zeroPoint));
  } else if (port.admits(given.shape()) && given.type() != DType::String && port.type != DType::String) {
    advice = format("; convert it with astype('{}')", nameOf(port.type == DType::BF16 ? DType::F32 : port.type));
  }
  const std::string message =
      format("input '{}' must be {}, but is given {}{}", port.name(), port.describe(), given.describe(), advice);
  if (given.type() == port.type) throw ShapeError(message);
  throw TypeError(message);
}

} // namespace

Port Port::of(mlir::Type type, std::vector<std::string> names) {
  Port port{std::move(names), hub::dtypeOf(type)};
  if (auto ranked = mlir::dyn_cast<mlir::RankedTensorType>(type)) port.shape = Shape(ranked.getShape());
  if (auto quantized = mlir::dyn_cast<mlir::quant::UniformQuantizedType>(mlir::getElementTypeOrSelf(type)))
    port.quantization = {quantized.getScale(), quantized.getZeroPoint()};
  return port;
}

std::string Port::describe() const { return format("{} {}", nameOf(type), shape ? toString(*shape) : "of any shape"); }

bool Port::admits(ShapeRef given) const {
  return !shape || mlir::succeeded(mlir::verifyCompatibleShape(*shape, given));
}

Signature Signature::of(mlir::func::FuncOp entry) {
  Signature signature{.key = entry.getName().str()};
  for (const auto [index, type] : llvm::enumerate(entry.getArgumentTypes()))
    signature.inputs.push_back(
        portOf(type, entry.getArgAttrOfType<mlir::ArrayAttr>(index, hub::kNamesAttribute), format("arg{}", index)));
  for (const Port& input : signature.inputs)
    if (input.shape) checkLimits(input, *input.shape);
  for (const auto [index, type] : llvm::enumerate(entry.getResultTypes()))
    signature.outputs.push_back(portOf(type, entry.getResultAttrOfType<mlir::ArrayAttr>(index, hub::kNamesAttribute),
                                       format("result{}", index)));
  return signature;
}

std::optional<size_t> Signature::findInput(llvm::StringRef name) const { return findPort(inputs, "arg", name); }

size_t Signature::inputNamed(llvm::StringRef name) const {
  if (const std::optional<size_t> index = findInput(name)) return *index;
  failWith<NameError>("there is no input '{}': '{}' takes {}", name, key, describeAll(inputs));
}

size_t Signature::outputNamed(llvm::StringRef name) const {
  if (const std::optional<size_t> index = findPort(outputs, "result", name)) return *index;
  failWith<NameError>("there is no output '{}': '{}' gives {}", name, key, describeAll(outputs));
}

std::vector<std::optional<Shape>> Signature::statedShapes(llvm::ArrayRef<import::Feed> feeds) const {
  std::vector<std::optional<Shape>> shapes(inputs.size());
  for (const import::Feed& feed : feeds) {
    const size_t index = inputNamed(feed.name);
    const Port& port = inputs[index];
    if (!feed.shape) continue;
    if (shapes[index]) fail("the shape of input '{}' is given twice", port.name());
    if (!port.admits(*feed.shape))
      fail("input '{}' is {}, so it cannot have the shape {}", port.name(), port.describe(), toString(*feed.shape));
    checkLimits(port, *feed.shape);
    shapes[index] = feed.shape;
  }
  return shapes;
}

Tensors Signature::arrange(llvm::ArrayRef<NamedTensor> given) const {
  Tensors arranged(inputs.size());
  for (const auto& [name, tensor] : given) {
    const size_t index = inputNamed(name);
    if (arranged[index]) fail("input '{}' is given twice", inputs[index].name());
    arranged[index] = tensor;
  }
  return arranged;
}

Tensors Signature::accept(Tensors given) const {
  if (given.size() != inputs.size())
    failWith<MissingError>("'{}' takes {} inputs, but is given {}", key, inputs.size(), given.size());
  std::vector<std::string> missing;
  for (const auto [port, tensor] : llvm::zip(inputs, given))
    if (!tensor) missing.push_back(describeNamed(port));
  if (missing.size() == 1) failWith<MissingError>("input {} is missing", missing[0]);
  if (!missing.empty()) failWith<MissingError>("{} inputs are missing: {}", missing.size(), llvm::join(missing, ", "));
  for (auto [port, tensor] : llvm::zip(inputs, given)) tensor = acceptOne(port, tensor);
  return given;
}

void transfer(Archive& archive, Quantization& quantization) {
  auto& [scale, zeroPoint] = quantization;
  archive(scale, zeroPoint);
}

void transfer(Archive& archive, Port& port) {
  auto& [names, type, shape, quantization] = port;
  archive(names, type, shape, quantization);
}

void transfer(Archive& archive, Signature& signature) {
  auto& [key, inputs, outputs] = signature;
  archive(key, inputs, outputs);
}

} // namespace tensmith::driver
