// Trees from and to TFLite's flatbuffers, by the reader's own schemas.
#include "fuzz/Tree.h"
#include "support/Error.h"

#include <flatbuffers/idl.h>
#include <flatbuffers/util.h>
#include <llvm/ADT/bit.h>

#include <cstring>

namespace tensmith::fuzz {
namespace {

namespace fb = flatbuffers;
using enum Tree::Kind;

struct Schemas {
  fb::Parser model, options;

  Schemas() {
    parse(model, TENSMITH_SOURCES "/src/formats/tflite/Model.fbs");
    parse(options, TENSMITH_SOURCES "/src/dialects/tfl/Options.fbs");
  }

  static void parse(fb::Parser& parser, const char* path) {
    std::string text;
    if (!fb::LoadFile(path, false, &text) || !parser.Parse(text.c_str()))
      throw std::logic_error(format("cannot use the schema '{}': {}", path, parser.error_));
  }
};

const Schemas& schemas() {
  static const Schemas kSchemas;
  return kSchemas;
}

/// The table that a field of `record` refers to. That of a union goes by a tag, and is null if the tag is unknown.
const fb::StructDef* tableOf(const fb::FieldDef& field, const Tree& record) {
  const fb::EnumDef* members = field.value.type.enum_def;
  if (field.name.ends_with("options"))
    members = schemas().options.enums_.Lookup(field.name == "options" ? "tensmith.tflite.schema.BuiltinOptions"
                                                                      : "tensmith.tflite.schema.BuiltinOptions2");
  if (members == nullptr) return field.value.type.struct_def;
  const int64_t tag = record.integerOf(field.name + (field.name.ends_with("options") ? "_tag" : "_type"));
  const fb::EnumVal* member = members->ReverseLookup(tag, true);
  return member == nullptr ? nullptr : member->union_type.struct_def;
}

class Decoder {
public:
  explicit Decoder(llvm::StringRef bytes) : bytes_(bytes), allowance_(std::ssize(bytes) * 4) {}

  Tree root() { return table(follow(0), *schemas().model.root_struct_def_); }

private:
  llvm::StringRef take(size_t at, size_t count) {
    // Tables may be shared, so a small file could make a huge tree.
    allowance_ -= static_cast<int64_t>(count);
    if (at > bytes_.size() || count > bytes_.size() - at || allowance_ < 0) fail("the flatbuffer is damaged");
    return bytes_.substr(at, count);
  }

  uint64_t number(size_t at, size_t width) {
    uint64_t bits = 0;
    std::memcpy(&bits, take(at, width).data(), width);
    return bits;
  }

  size_t follow(size_t at) { return at + number(at, 4); }

  Tree scalar(size_t at, fb::BaseType type) {
    const uint64_t bits = number(at, fb::SizeOf(type));
    if (fb::IsFloat(type)) return Tree::ofReal(llvm::bit_cast<float>(static_cast<uint32_t>(bits)));
    return Tree::ofInteger(llvm::SignExtend64(bits, fb::IsUnsigned(type) ? 64 : 8 * fb::SizeOf(type)),
                           fb::IsBool(type) ? Bool : Integer);
  }

  Tree vector(size_t at, const fb::Type& type) {
    const size_t count = number(at, 4);
    if (fb::IsString(type) || type.element == fb::BASE_TYPE_UCHAR)
      return Tree::ofText(take(at + 4, count), fb::IsString(type) ? Text : Bytes);
    Tree list{List};
    for (size_t item = at + 4; list.children.size() < count; item += fb::SizeOf(type.element))
      list.add("", type.struct_def != nullptr ? table(follow(item), *type.struct_def) : scalar(item, type.element));
    return list;
  }

  Tree table(size_t at, const fb::StructDef& definition) {
    const size_t layout = at - llvm::SignExtend64<32>(number(at, 4));
    const size_t layoutBytes = number(layout, 2);
    Tree record{Record};
    for (const fb::FieldDef* field : definition.fields.vec) {
      const fb::Type& type = field->value.type;
      const size_t offset = field->value.offset < layoutBytes ? number(layout + field->value.offset, 2) : 0;
      if (offset == 0) {
        // An option that has its default is as worth changing as any other.
        if (definition.name.ends_with("Options") && fb::IsInteger(type.base_type))
          record.add(field->name, Tree::ofInteger(std::stoll(field->value.constant)));
      } else if (fb::IsScalar(type.base_type)) {
        record.add(field->name, scalar(at + offset, type.base_type));
      } else if (fb::IsString(type) || fb::IsVector(type)) {
        record.add(field->name, vector(follow(at + offset), type));
      } else if (const fb::StructDef* inner = tableOf(*field, record)) {
        record.add(field->name, table(follow(at + offset), *inner));
      }
    }
    return record;
  }

  llvm::StringRef bytes_;
  int64_t allowance_;
};

class Encoder {
public:
  std::string root(const Tree& tree) {
    out_.Finish(table(tree, *schemas().model.root_struct_def_), "TFL3");
    return {reinterpret_cast<const char*>(out_.GetBufferPointer()), out_.GetSize()};
  }

private:
  using Offset = fb::Offset<void>;

  fb::uoffset_t scalar(const Tree& tree, fb::BaseType type) {
    if (fb::IsFloat(type)) return out_.PushElement(static_cast<float>(tree.number()));
    switch (fb::SizeOf(type)) {
    case 1: return out_.PushElement(static_cast<uint8_t>(tree.integer));
    case 2: return out_.PushElement(static_cast<uint16_t>(tree.integer));
    case 4: return out_.PushElement(static_cast<uint32_t>(tree.integer));
    default: return out_.PushElement(tree.integer);
    }
  }

  Offset vector(const Tree& tree, const fb::Type& type) {
    if (fb::IsString(type) || (type.element == fb::BASE_TYPE_UCHAR && tree.kind != List))
      return out_.CreateString(tree.text).Union();
    if (type.struct_def != nullptr) {
      std::vector<Offset> tables;
      tables.reserve(tree.children.size());
      for (const Tree& item : tree.children) tables.push_back(table(item, *type.struct_def));
      return out_.CreateVector(tables).Union();
    }
    out_.StartVector(tree.children.size(), fb::SizeOf(type.element));
    for (const Tree& item : llvm::reverse(tree.children)) scalar(item, type.element);
    return out_.EndVector(tree.children.size());
  }

  Offset table(const Tree& record, const fb::StructDef& definition) {
    std::vector<std::pair<fb::voffset_t, Offset>> references;
    for (const fb::FieldDef* field : definition.fields.vec) {
      const Tree* member = record.find(field->name);
      const fb::Type& type = field->value.type;
      if (member == nullptr || fb::IsScalar(type.base_type)) continue;
      if (fb::IsString(type) || fb::IsVector(type))
        references.emplace_back(field->value.offset, vector(*member, type));
      else if (const fb::StructDef* inner = tableOf(*field, record))
        references.emplace_back(field->value.offset, table(*member, *inner));
    }
    const fb::uoffset_t start = out_.StartTable();
    for (const auto& [slot, target] : references) out_.AddOffset(slot, target);
    for (const fb::FieldDef* field : definition.fields.vec)
      if (const Tree* member = record.find(field->name); member != nullptr && fb::IsScalar(field->value.type.base_type))
        out_.TrackField(field->value.offset, scalar(*member, field->value.type.base_type));
    return out_.EndTable(start);
  }

  fb::FlatBufferBuilder out_;
};

} // namespace

Tree fromTflite(llvm::StringRef bytes) { return Decoder(bytes).root(); }
std::string toTflite(const Tree& tree) { return Encoder().root(tree); }

} // namespace tensmith::fuzz
