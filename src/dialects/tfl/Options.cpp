#include "dialects/tfl/Options.h"

#include "dialects/tfl/Options_bfbs_generated.h"
#include "support/Error.h"

#include <flatbuffers/reflection.h>
#include <mlir/IR/Builders.h>

#include <cstring>

namespace tensmith::tfl {
namespace {

using reflection::Field;

const reflection::Schema& schema() {
  static const std::vector<uint8_t> kAligned(tflite::schema::AllOptionsBinarySchema::data(),
                                             tflite::schema::AllOptionsBinarySchema::data() +
                                                 tflite::schema::AllOptionsBinarySchema::size());
  return *reflection::GetSchema(kAligned.data());
}

std::string qualified(llvm::StringRef name) { return "tensmith.tflite.schema." + name.str(); }

const reflection::Object* tableOf(const Builtin& builtin) {
  return builtin.options.empty() ? nullptr : schema().objects()->LookupByKey(qualified(builtin.options).c_str());
}

/// The table that a union holds, if it is the op's.
const flatbuffers::Table* matching(const Builtin& builtin, StoredOptions stored, llvm::StringRef unionName) {
  const auto* member = schema().enums()->LookupByKey(qualified(unionName).c_str())->values()->LookupByKey(stored.tag);
  return member != nullptr && member->name()->c_str() == builtin.options ? stored.table : nullptr;
}

const reflection::Enum* enumOf(const Field& field) {
  const int index = field.type()->index();
  return index < 0 ? nullptr : schema().enums()->Get(index);
}

bool verifyField(const flatbuffers::Table& table, const Field& field, flatbuffers::Verifier& verifier) {
  const reflection::BaseType type = field.type()->base_type();
  if (flatbuffers::IsScalar(type)) {
    const size_t size = flatbuffers::GetTypeSize(type);
    const uint8_t* address = table.GetAddressOf(field.offset());
    return address == nullptr || verifier.VerifyFromPointer(address, size);
  }
  if (!table.VerifyOffset(verifier, field.offset())) return false;
  const auto* start = table.GetPointer<const uint8_t*>(field.offset());
  const size_t size = type == reflection::String ? 1 : flatbuffers::GetTypeSize(field.type()->element());
  return start == nullptr || verifier.VerifyVectorOrString(start, size);
}

mlir::Attribute readScalar(const flatbuffers::Table* table, const Field& field, mlir::Builder& builder) {
  const reflection::BaseType type = field.type()->base_type();
  if (flatbuffers::IsFloat(type))
    return builder.getF32FloatAttr(
        static_cast<float>(table ? flatbuffers::GetAnyFieldF(*table, field) : field.default_real()));
  const int64_t value = table ? flatbuffers::GetAnyFieldI(*table, field) : field.default_integer();
  if (type == reflection::Bool) return builder.getBoolAttr(value != 0);
  const reflection::Enum* names = enumOf(field);
  if (names == nullptr) return builder.getI64IntegerAttr(value);
  const reflection::EnumVal* enumerator = names->values()->LookupByKey(value);
  if (enumerator == nullptr) fail("its option '{}' has the unknown value {}", field.name()->str(), value);
  return builder.getStringAttr(enumerator->name()->str());
}

bool holdsBytes(const Field& field) {
  return field.type()->base_type() == reflection::String || field.type()->element() == reflection::UByte;
}

mlir::Attribute readVector(const flatbuffers::VectorOfAny& vector, const Field& field, mlir::Builder& builder) {
  if (holdsBytes(field))
    return builder.getStringAttr(llvm::StringRef(reinterpret_cast<const char*>(vector.Data()), vector.size()));
  const reflection::BaseType element = field.type()->element();
  if (element == reflection::Float)
    return builder.getDenseF32ArrayAttr({reinterpret_cast<const float*>(vector.Data()), vector.size()});
  llvm::SmallVector<int64_t> values;
  for (size_t i = 0; i < vector.size(); ++i) values.push_back(flatbuffers::GetAnyVectorElemI(&vector, element, i));
  return builder.getDenseI64ArrayAttr(values);
}

bool fits(mlir::Attribute attribute, const Field& field) {
  const reflection::BaseType type = field.type()->base_type();
  if (!flatbuffers::IsScalar(type)) {
    if (holdsBytes(field)) return mlir::isa<mlir::StringAttr>(attribute);
    if (field.type()->element() == reflection::Float) return mlir::isa<mlir::DenseF32ArrayAttr>(attribute);
    return mlir::isa<mlir::DenseI64ArrayAttr>(attribute);
  }
  if (flatbuffers::IsFloat(type)) return mlir::isa<mlir::FloatAttr>(attribute);
  const reflection::Enum* names = enumOf(field);
  auto number = mlir::dyn_cast<mlir::IntegerAttr>(attribute);
  if (names == nullptr) return number && number.getValue().getBitWidth() <= 64;
  auto name = mlir::dyn_cast<mlir::StringAttr>(attribute);
  for (const reflection::EnumVal* enumerator : *names->values())
    if (name && name.getValue() == enumerator->name()->c_str()) return true;
  return false;
}

flatbuffers::uoffset_t writeVector(mlir::Attribute attribute, const Field& field, flatbuffers::FlatBufferBuilder& out) {
  if (auto text = mlir::dyn_cast<mlir::StringAttr>(attribute)) return out.CreateString(text.data(), text.size()).o;
  if (auto reals = mlir::dyn_cast<mlir::DenseF32ArrayAttr>(attribute))
    return out.CreateVector(reals.asArrayRef().data(), reals.size()).o;
  const ShapeRef values = mlir::cast<mlir::DenseI64ArrayAttr>(attribute);
  switch (flatbuffers::GetTypeSize(field.type()->element())) {
  case 1: return out.CreateVector(std::vector<uint8_t>(values.begin(), values.end())).o;
  case 4: return out.CreateVector(std::vector<int32_t>(values.begin(), values.end())).o;
  default: return out.CreateVector(values.data(), values.size()).o;
  }
}

void writeScalar(mlir::Attribute attribute, const Field& field, flatbuffers::FlatBufferBuilder& out) {
  if (auto real = mlir::dyn_cast<mlir::FloatAttr>(attribute))
    return out.AddElement<float>(field.offset(), static_cast<float>(real.getValueAsDouble()));
  int64_t value = 0;
  if (auto name = mlir::dyn_cast<mlir::StringAttr>(attribute)) {
    for (const reflection::EnumVal* enumerator : *enumOf(field)->values())
      if (name.getValue() == enumerator->name()->c_str()) value = enumerator->value();
  } else {
    const llvm::APInt number = mlir::cast<mlir::IntegerAttr>(attribute).getValue();
    value = number.getBitWidth() == 1 ? static_cast<int64_t>(number.getBoolValue()) : number.getSExtValue();
  }
  if (value == field.default_integer()) return;
  const size_t bytes = flatbuffers::GetTypeSize(field.type()->base_type());
  if (!llvm::isIntN(8 * bytes, value) && !llvm::isUIntN(8 * bytes, value))
    fail("its option '{}' is {}, which does not fit in {} bits", field.name()->str(), value, 8 * bytes);
  if (bytes == 1) return out.AddElement(field.offset(), static_cast<int8_t>(value));
  if (bytes == 4) return out.AddElement(field.offset(), static_cast<int32_t>(value));
  out.AddElement(field.offset(), value);
}

} // namespace

mlir::DictionaryAttr defaultOptions(const Builtin& builtin, mlir::MLIRContext* context) {
  flatbuffers::Verifier unused(nullptr, 0, flatbuffers::Verifier::Options());
  return readOptions(builtin, {}, {}, unused, context);
}

OptionsSlot slotOf(const Builtin& builtin) {
  for (const bool second : {false, true})
    for (const reflection::EnumVal* member :
         *schema().enums()->LookupByKey(qualified(second ? "BuiltinOptions2" : "BuiltinOptions").c_str())->values())
      if (member->name()->c_str() == builtin.options) return {static_cast<int>(member->value()), second};
  return {};
}

flatbuffers::uoffset_t writeOptions(const Builtin& builtin, mlir::DictionaryAttr attributes,
                                    flatbuffers::FlatBufferBuilder& out) {
  llvm::SmallVector<std::pair<const Field*, flatbuffers::Offset<void>>> given;
  for (const Field* field : *tableOf(builtin)->fields())
    if (const mlir::Attribute value = attributes.get(field->name()->c_str()))
      given.emplace_back(field,
                         flatbuffers::IsScalar(field->type()->base_type()) ? 0 : writeVector(value, *field, out));
  const flatbuffers::uoffset_t start = out.StartTable();
  for (const auto& [field, vector] : given)
    vector.IsNull() ? writeScalar(attributes.get(field->name()->c_str()), *field, out)
                    : out.AddOffset(field->offset(), vector);
  return out.EndTable(start);
}

mlir::DictionaryAttr readOptions(const Builtin& builtin, StoredOptions first, StoredOptions second,
                                 flatbuffers::Verifier& verifier, mlir::MLIRContext* context) {
  mlir::Builder builder(context);
  mlir::NamedAttrList options;
  const reflection::Object* object = tableOf(builtin);
  if (object == nullptr) return options.getDictionary(context);
  const flatbuffers::Table* table = matching(builtin, first, "BuiltinOptions");
  if (table == nullptr) table = matching(builtin, second, "BuiltinOptions2");
  for (const Field* field : *object->fields()) {
    if (field->deprecated()) continue;
    const char* name = field->name()->c_str();
    if (table != nullptr && !verifyField(*table, *field, verifier)) fail("its option '{}' lies outside the file", name);
    if (flatbuffers::IsScalar(field->type()->base_type()))
      options.append(name, readScalar(table, *field, builder));
    else if (table != nullptr && table->CheckField(field->offset()))
      options.append(name, readVector(*flatbuffers::GetFieldAnyV(*table, *field), *field, builder));
  }
  return options.getDictionary(context);
}

void checkOptions(const Builtin& builtin, mlir::DictionaryAttr attributes) {
  const reflection::Object* object = tableOf(builtin);
  for (const mlir::NamedAttribute attribute : attributes) {
    const std::string name = attribute.getName().str();
    if (llvm::is_contained(name, '.')) continue;
    const Field* field = object ? object->fields()->LookupByKey(name.c_str()) : nullptr;
    if (field == nullptr) fail("it has no option '{}'", name);
    if (!fits(attribute.getValue(), *field)) fail("its option '{}' cannot be {}", name, attribute.getValue());
  }
  if (object == nullptr) return;
  for (const Field* field : *object->fields())
    if (!field->deprecated() && flatbuffers::IsScalar(field->type()->base_type()) &&
        !attributes.contains(field->name()->c_str()))
      fail("it lacks the option '{}'", field->name()->str());
}

} // namespace tensmith::tfl
