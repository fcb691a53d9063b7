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
  if (names == nullptr) return mlir::isa<mlir::IntegerAttr>(attribute);
  auto name = mlir::dyn_cast<mlir::StringAttr>(attribute);
  for (const reflection::EnumVal* enumerator : *names->values())
    if (name && name.getValue() == enumerator->name()->c_str()) return true;
  return false;
}

} // namespace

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
