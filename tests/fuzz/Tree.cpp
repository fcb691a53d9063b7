// Trees from and to JSON and protocol buffers.
#include "fuzz/Tree.h"

#include "support/Error.h"

#include <google/protobuf/message.h>
#include <llvm/Support/JSON.h>

#include <cmath>

namespace tensmith::fuzz {
namespace {

namespace json = llvm::json;
namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;
using enum Tree::Kind;

Tree treeOf(const json::Value& value) {
  if (const auto flag = value.getAsBoolean()) return Tree::ofInteger(*flag ? 1 : 0, Bool);
  if (const auto integer = value.getAsInteger()) return Tree::ofInteger(*integer);
  if (const auto real = value.getAsNumber()) return Tree::ofReal(*real);
  if (const auto text = value.getAsString()) return Tree::ofText(*text);
  Tree tree;
  if (const json::Array* items = value.getAsArray()) {
    tree.kind = List;
    for (const json::Value& item : *items) tree.add("", treeOf(item));
  } else if (const json::Object* members = value.getAsObject()) {
    tree.kind = Record;
    for (const auto* member : json::sortedElements(*members)) tree.add(member->first, treeOf(member->second));
  }
  return tree;
}

std::string asUtf8(const std::string& text) { return json::isUTF8(text) ? text : json::fixUTF8(text); }

void print(const Tree& tree, json::OStream& out) {
  switch (tree.kind) {
  case Null: return out.value(nullptr);
  case Bool: return out.value(tree.integer != 0);
  case Integer: return out.value(tree.integer);
  case Real: return std::isfinite(tree.real) ? out.value(tree.real) : out.rawValue(tree.real < 0 ? "-1e999" : "1e999");
  case Text: return out.value(asUtf8(tree.text));
  case Bytes: return out.value(json::Array(llvm::StringRef(tree.text).bytes()));
  case List: return out.array([&] { llvm::for_each(tree.children, [&](const Tree& item) { print(item, out); }); });
  case Record:
    return out.object([&] {
      for (const Tree& member : tree.children) {
        out.attributeBegin(asUtf8(member.key));
        print(member, out);
        out.attributeEnd();
      }
    });
  }
}

bool isNamedMap(const Field& field) {
  return field.is_map() && field.message_type()->map_key()->cpp_type() == Field::CPPTYPE_STRING;
}

/// A field's value, or for a repeated one the item at `index`.
Tree valueOf(const pb::Message& message, const Field* field, int index = 0) {
  using Access = pb::Reflection;
  const auto get = [&](auto single, auto item) -> decltype(auto) {
    const Access* access = message.GetReflection();
    return field->is_repeated() ? (access->*item)(message, field, index) : (access->*single)(message, field);
  };
  switch (field->cpp_type()) {
  case Field::CPPTYPE_INT32: return Tree::ofInteger(get(&Access::GetInt32, &Access::GetRepeatedInt32));
  case Field::CPPTYPE_INT64: return Tree::ofInteger(get(&Access::GetInt64, &Access::GetRepeatedInt64));
  case Field::CPPTYPE_UINT32: return Tree::ofInteger(get(&Access::GetUInt32, &Access::GetRepeatedUInt32));
  case Field::CPPTYPE_UINT64: return Tree::ofInteger(get(&Access::GetUInt64, &Access::GetRepeatedUInt64));
  case Field::CPPTYPE_ENUM: return Tree::ofInteger(get(&Access::GetEnumValue, &Access::GetRepeatedEnumValue));
  case Field::CPPTYPE_BOOL: return Tree::ofInteger(get(&Access::GetBool, &Access::GetRepeatedBool) ? 1 : 0, Bool);
  case Field::CPPTYPE_FLOAT: return Tree::ofReal(get(&Access::GetFloat, &Access::GetRepeatedFloat));
  case Field::CPPTYPE_DOUBLE: return Tree::ofReal(get(&Access::GetDouble, &Access::GetRepeatedDouble));
  case Field::CPPTYPE_STRING:
    return Tree::ofText(get(&Access::GetString, &Access::GetRepeatedString),
                        field->name() == "tensor_content" ? Bytes : Text);
  case Field::CPPTYPE_MESSAGE:
    return fromMessage(field->is_repeated() ? message.GetReflection()->GetRepeatedMessage(message, field, index)
                                            : message.GetReflection()->GetMessage(message, field));
  }
  return {};
}

/// Sets a field, or adds an item to a repeated one.
void store(const Tree& tree, pb::Message& message, const Field* field) {
  using Access = pb::Reflection;
  const Access* access = message.GetReflection();
  const auto put = [&](auto single, auto item, auto value) {
    (access->*(field->is_repeated() ? item : single))(&message, field, std::move(value));
  };
  switch (field->cpp_type()) {
  case Field::CPPTYPE_INT32: return put(&Access::SetInt32, &Access::AddInt32, tree.integer);
  case Field::CPPTYPE_INT64: return put(&Access::SetInt64, &Access::AddInt64, tree.integer);
  case Field::CPPTYPE_UINT32: return put(&Access::SetUInt32, &Access::AddUInt32, tree.integer);
  case Field::CPPTYPE_UINT64: return put(&Access::SetUInt64, &Access::AddUInt64, tree.integer);
  case Field::CPPTYPE_ENUM: return put(&Access::SetEnumValue, &Access::AddEnumValue, tree.integer);
  case Field::CPPTYPE_BOOL: return put(&Access::SetBool, &Access::AddBool, tree.integer != 0);
  case Field::CPPTYPE_FLOAT: return put(&Access::SetFloat, &Access::AddFloat, tree.number());
  case Field::CPPTYPE_DOUBLE: return put(&Access::SetDouble, &Access::AddDouble, tree.number());
  case Field::CPPTYPE_STRING: return put(&Access::SetString, &Access::AddString, tree.text);
  case Field::CPPTYPE_MESSAGE:
    return toMessage(tree, field->is_repeated() ? *access->AddMessage(&message, field)
                                                : *access->MutableMessage(&message, field));
  }
}

} // namespace

const Tree* Tree::find(llvm::StringRef name) const {
  const auto found = std::ranges::find(children, name, &Tree::key);
  return found == children.end() ? nullptr : &*found;
}

Tree fromJson(llvm::StringRef text) {
  llvm::Expected<json::Value> value = json::parse(text);
  if (!value) throw Error(llvm::toString(value.takeError()));
  return treeOf(*value);
}

std::string toJson(const Tree& tree) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  json::OStream out(stream);
  print(tree, out);
  return text;
}

Tree fromMessage(const pb::Message& message) {
  const pb::Reflection* access = message.GetReflection();
  std::vector<const Field*> fields;
  access->ListFields(message, &fields);
  Tree record{Record};
  for (const Field* field : fields) {
    if (!field->is_repeated()) {
      record.add(field->name(), valueOf(message, field));
      continue;
    }
    Tree& items = record.add(field->name(), {isNamedMap(*field) ? Record : List});
    for (int index = 0; index < access->FieldSize(message, field); ++index) {
      if (items.kind == List) {
        items.add("", valueOf(message, field, index));
        continue;
      }
      const pb::Message& entry = access->GetRepeatedMessage(message, field, index);
      items.add(valueOf(entry, field->message_type()->map_key()).text,
                valueOf(entry, field->message_type()->map_value()));
    }
  }
  return record;
}

void toMessage(const Tree& tree, pb::Message& message) {
  for (const Tree& member : tree.children) {
    const Field* field = message.GetDescriptor()->FindFieldByName(member.key);
    if (field == nullptr) continue;
    if (!field->is_repeated()) {
      store(member, message, field);
      continue;
    }
    for (const Tree& item : member.children) {
      if (!isNamedMap(*field)) {
        store(item, message, field);
        continue;
      }
      pb::Message& entry = *message.GetReflection()->AddMessage(&message, field);
      store(Tree::ofText(item.key), entry, field->message_type()->map_key());
      store(item, entry, field->message_type()->map_value());
    }
  }
}

} // namespace tensmith::fuzz
