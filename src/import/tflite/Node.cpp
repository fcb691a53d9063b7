#include "import/tflite/Node.h"

#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/Options.h"
#include "import/Sizes.h"
#include "import/tflite/Importer.h"

#include <llvm/Support/Endian.h>

namespace tensmith::import::lite {

using hub::Fn;
using mlir::Value;

Node::Node(Importer& importer, mlir::Operation* source, const mlir::OpBuilder& ir, Values inputs)
    : import::Node(source, ir, std::move(inputs)), importer_(importer) {}

//===--- State ---===//

void Node::assignInput(size_t index, Value value) {
  const Value before = input(index);
  if (auto variable = source()->getOperand(index).getDefiningOp<tfl::VariableOp>())
    assignVariable(importer_.nameOf(variable), reshape(value, hub::shapeOf(before)));
}

Value Node::handle(llvm::StringRef name) { return integer(importer_.variables().handleOf(name)); }

std::string Node::resourceInput(size_t index) const {
  const Tensor known = evaluateKnown(input(index));
  if (!isResource(source()->getOperand(index).getType())) fail("input {} must be a resource", index);
  if (!known) unsupported("its resource is chosen at run time");
  return importer_.variables().resourceOf(known.integerAt(0));
}

std::string Node::ownName() const { return importer_.nameOf(source()); }
Value Node::readVariable(llvm::StringRef name, mlir::Type type) {
  return importer_.variables().read(*this, name, type);
}
void Node::assignVariable(llvm::StringRef name, Value value) { importer_.variables().assign(*this, name, value); }

//===--- Results ---===//

mlir::TensorType Node::hubType(mlir::Type type) const { return hubTypeOf(type); }

llvm::SmallVector<mlir::Type> Node::intermediates() const {
  llvm::SmallVector<mlir::Type> types;
  if (auto tensors = source()->getAttrOfType<mlir::ArrayAttr>(tfl::kIntermediatesAttribute))
    for (auto facts : tensors.getAsRange<mlir::DictionaryAttr>())
      types.push_back(hubTypeOf(facts.getAs<mlir::TypeAttr>("type").getValue()).getElementType());
  return types;
}

//===--- Options ---===//

llvm::ArrayRef<uint8_t> Node::customBytes() const {
  auto bytes = source()->getAttrOfType<mlir::StringAttr>(tfl::kCustomOptionsAttribute);
  return llvm::arrayRefFromStringRef(bytes ? bytes.getValue() : "");
}

Shape Node::customWords(size_t count) const {
  const llvm::ArrayRef<uint8_t> bytes = customBytes();
  if (bytes.size() < 4 * count) fail("its options need {} bytes, but have {}", 4 * count, bytes.size());
  return llvm::map_to_vector<6>(llvm::seq(count), [&](size_t index) -> int64_t {
    return static_cast<int32_t>(llvm::support::endian::read32le(&bytes[4 * index]));
  });
}

mlir::DictionaryAttr Node::readOptions() {
  if (source()->hasAttr(tfl::kCustomCodeAttribute)) return tfl::readFlexOptions(customBytes(), ir.getContext());
  return ir.getDictionaryAttr(llvm::filter_to_vector(
      source()->getAttrs(), [](mlir::NamedAttribute entry) { return !entry.getName().strref().contains('.'); }));
}

hub::WindowOptions Node::window(llvm::StringRef letters) {
  hub::WindowOptions window{.padding = textOption("padding") == "SAME" ? hub::Padding::Same : hub::Padding::Explicit};
  for (const char letter : letters) {
    window.strides.push_back(intOption(format("stride_{}", letter)));
    window.dilations.push_back(intOption(format("dilation_{}_factor", letter), 1));
  }
  return window;
}

//===--- Building ---===//

Value Node::activate(Value value) {
  const llvm::StringRef function = textOption("fused_activation_function");
  if (function == "NONE") return value;
  if (function == "RELU") return clamp(value, 0, HUGE_VAL);
  if (function == "RELU6") return clamp(value, 0, 6);
  if (function == "RELU_N1_TO_1") return clamp(value, -1, 1);
  unsupported("its fused activation is {}", function);
}

Values Node::composite(mlir::ValueRange inputs, Definition define) {
  return composite(tfl::sourceName(source()), options(), inputs, define);
}

Value Node::realComposite(llvm::function_ref<Value(mlir::ValueRange)> define) {
  return composite(inputs(), [&](mlir::ValueRange arguments) {
    const Value result = define(llvm::map_to_vector(arguments, [&](Value value) {
      return hub::isQuantized(value) ? map(Fn::Dequantize, value, type(DType::F32)) : value;
    }));
    return Values{mlir::isa<mlir::quant::QuantizedType>(element()) ? map(Fn::Quantize, result, element()) : result};
  })[0];
}

hub::Padding paddingOfWord(int64_t word) {
  if (word != 1 && word != 2) fail("its padding must be 1 (same) or 2 (valid), but is {}", word);
  return word == 1 ? hub::Padding::Same : hub::Padding::Explicit;
}

} // namespace tensmith::import::lite
