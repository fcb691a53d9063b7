// VHLO's types and attributes are read straight into builtin ones. Its ops are StableHLO's with a version after the
// name, every attribute present, and the members of a struct as attributes of their own.
#include "dialects/stablehlo/Bytecode.h"

#include "dialects/hub/Parsing.h"
#include "dialects/hub/TableOp.h"
#include "dialects/stablehlo/Attributes.h"
#include "dialects/stablehlo/Dialect.h"
#include "support/ChildProcess.h"

#include <llvm/Support/MemoryBuffer.h>
#include <mlir/Bytecode/BytecodeImplementation.h>
#include <mlir/Bytecode/BytecodeReader.h>
#include <mlir/IR/AsmState.h>

namespace tensmith::hlo {
namespace {

using llvm::StringRef;
using mlir::Attribute;
using mlir::Operation;
using mlir::Type;
using Names = std::vector<StringRef>;

//===--- Types and attributes ---===//

/// Decodes one type or attribute. After a fault, which the reader has reported, the rest is read as zeros.
class Decoder {
public:
  explicit Decoder(mlir::DialectBytecodeReader& reader) : reader_(reader), builder_(reader.getContext()) {}

  Type decodeType() { return checked(typeOf(number())); }
  Attribute decodeAttribute() { return checked(attributeOf(number())); }

private:
  template <class Result>
  Result checked(Result result) {
    if (!result && isSound_) reader_.emitError("a type or an attribute is not known, or not valid");
    return isSound_ ? result : Result();
  }

  template <class Value, class Read>
  Value read(Read step) {
    Value value{};
    isSound_ = isSound_ && mlir::succeeded(step(value));
    return value;
  }

  uint64_t number() {
    return read<uint64_t>([&](uint64_t& value) { return reader_.readVarInt(value); });
  }
  int64_t signedNumber() {
    return read<int64_t>([&](int64_t& value) { return reader_.readSignedVarInt(value); });
  }
  Attribute attribute() {
    return read<Attribute>([&](Attribute& value) { return reader_.readAttribute(value); });
  }

  Type type() {
    const Type found = read<Type>([&](Type& value) { return reader_.readType(value); });
    return found ? found : builder_.getF32Type();
  }

  llvm::APFloat real(const llvm::fltSemantics& semantics = llvm::APFloat::IEEEdouble()) {
    if (isSound_)
      if (const mlir::FailureOr<llvm::APFloat> value = reader_.readAPFloatWithKnownSemantics(semantics);
          succeeded(value))
        return *value;
    isSound_ = false;
    return llvm::APFloat(semantics);
  }

  /// The count is not trusted with an allocation.
  template <class Item>
  llvm::SmallVector<Item> list(Item (Decoder::*item)()) {
    llvm::SmallVector<Item> items;
    for (uint64_t count = number(); count > 0 && isSound_; --count) items.push_back((this->*item)());
    return items;
  }

  double scale() { return real().convertToDouble(); }
  mlir::NamedAttribute member() {
    const auto key = mlir::dyn_cast_if_present<mlir::StringAttr>(attribute());
    const Attribute value = attribute();
    return {key && !key.empty() ? key : builder_.getStringAttr("_"), value ? value : builder_.getUnitAttr()};
  }

  auto refusal() {
    return [this] {
      isSound_ = false;
      return reader_.emitError();
    };
  }

  Type tensorType() {
    const auto shape = list(&Decoder::signedNumber);
    return mlir::RankedTensorType::getChecked(refusal(), ShapeRef(shape), type(), Attribute());
  }

  Type quantizedType(bool perAxis) {
    const auto flags = static_cast<unsigned>(number());
    const Type storage = type();
    const Type expressed = type();
    if (!perAxis) {
      const double step = scale();
      const std::array<int64_t, 3> numbers{signedNumber(), signedNumber(), signedNumber()};
      return mlir::quant::UniformQuantizedType::getChecked(refusal(), flags, storage, expressed, step, numbers[0],
                                                           numbers[1], numbers[2]);
    }
    const auto axis = static_cast<int32_t>(number());
    const std::array<int64_t, 2> range{signedNumber(), signedNumber()};
    const auto steps = list(&Decoder::scale);
    return mlir::quant::UniformQuantizedPerAxisType::getChecked(refusal(), flags, storage, expressed, steps,
                                                                list(&Decoder::signedNumber), axis, range[0], range[1]);
  }

  Type typeOf(uint64_t code) {
    if (code >= 10 && code <= 14) return builder_.getIntegerType(4 << (code - 10));
    if (code >= 15 && code <= 19) return builder_.getIntegerType(4 << (code - 15), /*isSigned=*/false);
    switch (code) {
    case 0: return builder_.getI1Type();
    case 1: return mlir::ComplexType::getChecked(refusal(), type());
    case 2: return builder_.getBF16Type();
    case 3: return builder_.getF16Type();
    case 4: return builder_.getF32Type();
    case 5: return builder_.getF64Type();
    case 8: {
      const auto inputs = list(&Decoder::type);
      return builder_.getFunctionType(inputs, list(&Decoder::type));
    }
    case 9: return builder_.getIndexType();
    case 20: return tensorType();
    case 21: attribute(); return tensorType(); // after the bounds of its free dimensions
    case 22: return mlir::OpaqueType::get(builder_.getStringAttr(kStablehlo), "token");
    case 23: return builder_.getTupleType(list(&Decoder::type));
    case 24: return quantizedType(false);
    case 25: return mlir::UnrankedTensorType::getChecked(refusal(), type());
    case 30: return quantizedType(true);
    case 33: return builder_.getNoneType();
    case 34: return builder_.getTF32Type();
    default: return {};
    }
  }

  /// The words are numbered from `first`.
  Attribute enumerator(StringRef tag, uint64_t first = 0) {
    const Names words = vocabularyOf(tag);
    const uint64_t index = number() - first;
    return index < words.size() ? Spelling(builder_.getContext(), kStablehlo).enumerator(tag, words[index])
                                : Attribute();
  }

  Attribute integer() {
    const Type held = type();
    if (!held.isIntOrIndex() || !isSound_) return {};
    const mlir::FailureOr<llvm::APInt> value =
        reader_.readAPIntWithKnownWidth(held.isIndex() ? 64 : held.getIntOrFloatBitWidth());
    return succeeded(value) ? builder_.getIntegerAttr(held, *value) : Attribute();
  }

  Attribute tensor() {
    const auto held = mlir::dyn_cast<mlir::RankedTensorType>(type());
    const auto bytes = read<llvm::ArrayRef<char>>([&](llvm::ArrayRef<char>& value) { return reader_.readBlob(value); });
    bool isSplat = false;
    if (!held || !held.hasStaticShape() ||
        !(held.getElementType().isIntOrIndexOrFloat() || mlir::isa<mlir::ComplexType>(held.getElementType())) ||
        !mlir::DenseElementsAttr::isValidRawBuffer(held, bytes, isSplat))
      return {};
    return mlir::DenseElementsAttr::getFromRawBuffer(held, bytes);
  }

  /// What only a backend reads becomes a unit attribute, which is then dropped.
  Attribute attributeOf(uint64_t code) {
    switch (code) {
    case 1: {
      const auto items = list(&Decoder::attribute);
      return isSound_ ? builder_.getArrayAttr(items) : Attribute();
    }
    case 2: return builder_.getBoolAttr(number() != 0);
    case 3: return enumerator("comparison_direction");
    case 4: return enumerator("comparison_type");
    case 5: return builder_.getI32IntegerAttr(static_cast<int32_t>(number()));
    case 6: return builder_.getDictionaryAttr(list(&Decoder::member));
    case 7: return enumerator("fft_type");
    case 8: {
      auto held = mlir::dyn_cast<mlir::FloatType>(type());
      return held ? builder_.getFloatAttr(held, real(held.getFloatSemantics())) : Attribute();
    }
    case 9: return integer();
    case 10: list(&Decoder::signedNumber), signedNumber(), list(&Decoder::signedNumber); return builder_.getUnitAttr();
    case 11: return enumerator("precision");
    case 12: return enumerator("rng_algorithm");
    case 13: return enumerator("rng_distribution", 1);
    case 14:
      return builder_.getStringAttr(read<StringRef>([&](StringRef& value) { return reader_.readString(value); }));
    case 15: return tensor();
    case 16: return enumerator("transpose", 1);
    case 17: return mlir::TypeAttr::get(type());
    case 18: list(&Decoder::signedNumber); return builder_.getUnitAttr();
    case 19: number(); return builder_.getUnitAttr();
    case 20: real(), real(), signedNumber(), attribute(); return builder_.getUnitAttr();
    default: return {};
    }
  }

  mlir::DialectBytecodeReader& reader_;
  mlir::Builder builder_;
  bool isSound_ = true;
};

struct Encoding : mlir::BytecodeDialectInterface {
  explicit Encoding(mlir::Dialect* dialect) : BytecodeDialectInterface(dialect) {}

  Type readType(mlir::DialectBytecodeReader& reader) const override { return Decoder(reader).decodeType(); }
  Attribute readAttribute(mlir::DialectBytecodeReader& reader) const override {
    return Decoder(reader).decodeAttribute();
  }
};

//===--- Ops ---===//

struct Version {
  /// Null for the ops that become those of the func dialect.
  const OpInfo* info;
  /// In the order of the file, which is alphabetical.
  Names properties;
};

/// The properties that a second version of an op added to its first.
bool cameLater(StringRef property) {
  return property.ends_with("batching_dims") || property == "result_accuracy" || property == "algorithm";
}

const llvm::StringMap<Version>& versions() {
  static const auto all = [] {
    llvm::StringMap<Version> rows{
        {"func_v1", {nullptr, {"arg_attrs", "function_type", "res_attrs", "sym_name", "sym_visibility"}}},
        {"call_v1", {nullptr, {"callee"}}}};
    for (const OpInfo& info : hloOps()) {
      Names names;
      for (const Field& field : info.fields)
        llvm::append_range(names, field.kind == Field::Kind::Struct ? vocabularyOf(field.tag) : Names{field.name});
      Names first = names;
      llvm::erase_if(first, cameLater);
      if (info.name == "dynamic_conv") llvm::erase(names, "padding");
      if (llvm::is_contained(names, "algorithm")) {
        names = first;
        names.insert(names.end(),
                     {"accumulation_type", "allow_imprecise_accumulation", "lhs_component_count", "lhs_precision_type",
                      "num_primitive_operations", "rhs_component_count", "rhs_precision_type"});
      }
      llvm::sort(first);
      llvm::sort(names);
      if (names != first) rows[(info.name + "_v2").str()] = {&info, names};
      rows[(info.name + "_v1").str()] = {&info, first};
    }
    return rows;
  }();
  return all;
}

struct Properties : mlir::BytecodeOpInterface::FallbackModel<Properties> {
  static mlir::LogicalResult readProperties(mlir::DialectBytecodeReader& reader, mlir::OperationState& state) {
    for (const StringRef name : versions().at(state.name.stripDialect()).properties) {
      Attribute value;
      if (mlir::failed(reader.readAttribute(value))) return mlir::failure();
      state.attributes.set(name, value);
    }
    return mlir::success();
  }

  static void writeProperties(Operation*, mlir::DialectBytecodeWriter&) {}
};

struct VhloDialect : mlir::Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(VhloDialect)
  static constexpr llvm::StringLiteral getDialectNamespace() { return "vhlo"; }

  explicit VhloDialect(mlir::MLIRContext* context) : Dialect("vhlo", context, mlir::TypeID::get<VhloDialect>()) {
    allowUnknownOperations();
    addInterfaces<Encoding>();
    for (const StringRef name : versions().keys()) {
      registerTableOp(*this, {.name = name.str(), .hasOwnEncoding = true});
      mlir::OperationName(("vhlo." + name).str(), context).attachInterface<Properties>();
    }
  }
};

/// Takes the members of a struct out of `attributes`.
Attribute recordOf(const Field& field, mlir::NamedAttrList& attributes, const Spelling& spelling) {
  std::vector<std::string> members;
  for (const StringRef name : vocabularyOf(field.tag)) {
    const Attribute value = attributes.erase(name);
    if (const auto number = mlir::dyn_cast_if_present<mlir::IntegerAttr>(value)) {
      members.push_back(tensmith::format("{} = {}", name, number.getValue().getSExtValue()));
    } else if (value) {
      checkField({field.name, Field::Kind::Integers}, value);
      if (const Shape list = integersOf(value); !list.empty() || field.tag == "conv")
        members.push_back(tensmith::format("{} = [{}]", name, llvm::iterator_range(ShapeRef(list))));
    }
  }
  return spelling.record(field.tag, (field.tag == "conv" ? "raw " : "") + llvm::join(members, ", "));
}

void respell(const Version& version, mlir::NamedAttrList& attributes, const Spelling& spelling) {
  for (const Field& field : version.info->fields) {
    Attribute value =
        field.kind == Field::Kind::Struct ? recordOf(field, attributes, spelling) : attributes.get(field.name);
    const auto items = mlir::dyn_cast_if_present<mlir::ArrayAttr>(value);
    if (!value || mlir::isa<mlir::UnitAttr>(value) || (items && llvm::all_of(items, llvm::IsaPred<mlir::UnitAttr>))) {
      attributes.erase(field.name);
      continue;
    }
    if (const auto text = mlir::dyn_cast<mlir::StringAttr>(value); text && field.kind == Field::Kind::Symbol)
      value = mlir::FlatSymbolRefAttr::get(text);
    checkField(field, value);
    if (field.kind == Field::Kind::Integers && field.name != "padding")
      value = field.name == "window_reversal" ? spelling.flags(integersOf(value)) : spelling.list(integersOf(value));
    attributes.set(field.name, value);
  }
  for (const StringRef name : version.properties)
    if (version.info->find(name) == nullptr) attributes.erase(name);
}

/// VHLO spells what is absent as empty, and a symbol as a string.
void respellFunction(mlir::NamedAttrList& attributes) {
  for (const StringRef name : {"arg_attrs", "res_attrs", "sym_visibility"}) {
    const auto items = mlir::dyn_cast_if_present<mlir::ArrayAttr>(attributes.get(name));
    const auto text = mlir::dyn_cast_if_present<mlir::StringAttr>(attributes.get(name));
    if ((items && items.empty()) || (text && text.empty())) attributes.erase(name);
  }
  if (const auto callee = mlir::dyn_cast_if_present<mlir::StringAttr>(attributes.get("callee")))
    attributes.set("callee", mlir::FlatSymbolRefAttr::get(callee));
}

void upgrade(Operation* op) {
  if (!mlir::isa_and_present<VhloDialect>(op->getDialect()) || !op->isRegistered()) return;
  const Version& version = versions().at(op->getName().stripDialect());
  const StringRef stem = op->getName().stripDialect().rsplit('_').first;
  const bool isFunc =
      version.info == nullptr || (stem == "return" && op->getParentOp()->getName().stripDialect() == "func_v1");
  mlir::OperationState state(op->getLoc(), ((isFunc ? "func." : "stablehlo.") + stem).str(), op->getOperands(),
                             op->getResultTypes(), op->getAttrs());
  if (isFunc)
    respellFunction(state.attributes);
  else
    respell(version, state.attributes, Spelling(op->getContext(), kStablehlo));
  for (mlir::Region& region : op->getRegions()) state.addRegion()->takeBody(region);
  op->replaceAllUsesWith(mlir::OpBuilder(op).create(state));
  op->erase();
}

/// The memory that reading and printing may take for each byte of a file.
constexpr size_t kMostGrowth = 64;

/// MLIR's reader trusts the counts and the references in a file, so this runs in a child process.
void printAsText(StringRef bytes, mlir::MLIRContext* context, llvm::raw_ostream& out) {
  std::string fault;
  const mlir::ScopedDiagnosticHandler handler(context, [&](mlir::Diagnostic& diagnostic) {
    if (fault.empty()) fault = diagnostic.str();
  });
  // The copy is aligned as the reader needs it.
  const auto buffer = llvm::MemoryBuffer::getMemBufferCopy(bytes);
  mlir::Block holder;
  if (mlir::failed(mlir::readBytecodeFile(*buffer, &holder, {context, /*verifyAfterParse=*/false}))) throw Error(fault);
  if (!llvm::hasSingleElement(holder) || !mlir::isa<mlir::ModuleOp>(holder.front())) fail("it holds no module");
  const mlir::OwningOpRef module = mlir::cast<mlir::ModuleOp>(holder.front());
  module.get()->remove();
  module.get().walk(upgrade);
  module.get().print(out, mlir::OpPrintingFlags().printGenericOpForm().enableDebugInfo());
}

} // namespace

bool isBytecode(StringRef bytes) {
  // The name of the producer follows the magic number and a byte for the format's version.
  return bytes.starts_with("ML\xEFR") && bytes.substr(5).starts_with("StableHLO");
}

mlir::OwningOpRef<mlir::ModuleOp> readPortable(StringRef bytes, mlir::MLIRContext* context) {
  loadDialects(context);
  context->loadDialect<VhloDialect>();
  try {
    if (!isBytecode(bytes)) fail("it is not in the portable form");
    std::optional<std::string> text = outputOfChild({bytes.size(), kMostGrowth * bytes.size()},
                                                    [&](llvm::raw_ostream& out) { printAsText(bytes, context, out); });
    if (!text) fail("it is damaged");
    return parseModule(MappedFile(llvm::MemoryBuffer::getMemBuffer(*text, "its text")), *context);
  } catch (const Error& error) {
    fail("its StableHLO bytecode cannot be read: {}; export text instead, with "
         "jax.export.export(jax.jit(f))(*inputs).mlir_module(), and give that .mlir file",
         error.what());
  }
}

} // namespace tensmith::hlo
