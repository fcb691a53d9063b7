// Reading the attributes of an operation.
#include "compat/tensorflow/Graph.h"
#include "compat/tensorflow/Messages.h"
#include "compat/tensorflow/Tensor.h"

#include <algorithm>
#include <cstring>

using namespace tensmith::compat;

namespace {

/// In the order of TF_AttrType, as tensmith_node has them.
constexpr std::string_view kKinds[] = {"string", "int",    "float",       "bool", "type",
                                       "shape",  "tensor", "placeholder", "func"};

std::string kindOf(TF_AttrType type, bool isList) { return std::string(kKinds[type]) + (isList ? "s" : ""); }

/// An empty list gets the type that its op declares. TensorFlow's functions differ in their code for a `missing` one.
std::optional<Attribute> read(TF_Operation* operation, const char* name, TF_Status* status,
                              TF_Code missing = TF_INVALID_ARGUMENT) {
  tensmith_bytes bytes{};
  if (!report(status, tensmith_graph_encode_attribute(operation->graph->handle, operation->position, name, &bytes),
              missing))
    return std::nullopt;
  const std::unique_ptr<const char, decltype(&tensmith_free)> owner(bytes.data, tensmith_free);
  Attribute attribute = Attribute::decode({bytes.data, bytes.size});
  const tensmith_node& node = *operation->node;
  for (size_t index = 0; index < node.attribute_count && !attribute.type; ++index)
    for (size_t type = 0; type < std::size(kKinds) && node.attribute_names[index] == std::string_view(name); ++type)
      if (node.attribute_kinds[index] == kindOf(TF_AttrType(type), true)) attribute = {TF_AttrType(type), true};
  return attribute;
}

/// Has no elements after a failure, and no more than `room`.
Attribute readAs(TF_AttrType type, bool isList, TF_Operation* operation, const char* name, int room, TF_Status* status,
                 TF_Code missing = TF_INVALID_ARGUMENT) {
  std::optional<Attribute> attribute = read(operation, name, status, missing);
  if (!attribute) return {};
  if (attribute->isList != isList || attribute->type.value_or(type) != type) {
    report(status, TF_INVALID_ARGUMENT,
           "the attribute " + quoted(name) + " of " + quoted(operation->node->name) + " is not of the kind " +
               kindOf(type, isList));
    return {};
  }
  const auto cut = [&](auto& list) { list.resize(std::min<size_t>(list.size(), std::max(room, 0))); };
  cut(attribute->integers);
  cut(attribute->reals);
  cut(attribute->texts);
  return *std::move(attribute);
}

template <class Number>
void readNumbers(TF_AttrType type, bool isList, TF_Operation* operation, const char* name, Number* values, int room,
                 TF_Status* status) {
  const Attribute attribute =
      readAs(type, isList, operation, name, room, status, isList ? TF_INVALID_ARGUMENT : TF_NOT_FOUND);
  if constexpr (std::is_same_v<Number, float>)
    std::ranges::copy(attribute.reals, values);
  else
    std::ranges::transform(attribute.integers, values, [](int64_t value) { return static_cast<Number>(value); });
}

void readTensors(bool isList, TF_Operation* operation, const char* name, TF_Tensor** values, int room,
                 TF_Status* status) {
  for (const std::string& message : readAs(TF_ATTR_TENSOR, isList, operation, name, room, status, TF_NOT_FOUND).texts)
    if ((*values++ = decodeTensor(message, status)) == nullptr) return;
}

/// Copies each item into the storage, and notes its place and its length, which is -1 if it is absent.
template <class Item, class Element, class Place, class Length>
void pack(const std::vector<std::optional<Item>>& items, Place* places, Length* lengths, Element* storage, size_t room,
          TF_Status* status) {
  for (const std::optional<Item>& item : items) {
    *places++ = storage;
    *lengths++ = item ? static_cast<Length>(item->size()) : static_cast<Length>(-1);
    if (!item) continue;
    if (item->size() > room) {
      report(status, TF_INVALID_ARGUMENT, "the storage is too small for the list; TF_AttrMetadata has its total_size");
      return;
    }
    storage = std::ranges::copy(*item, storage).out;
    room -= item->size();
  }
}

bool hasAttribute(TF_Operation* operation, int position) {
  return position >= 0 && position < TF_OperationGetNumAttrs(operation);
}

} // namespace

int TF_OperationGetNumAttrs(TF_Operation* operation) { return static_cast<int>(operation->node->attribute_count); }

int TF_OperationGetAttrNameLength(TF_Operation* operation, int position) {
  return hasAttribute(operation, position) ? static_cast<int>(std::strlen(operation->node->attribute_names[position]))
                                           : -1;
}

void TF_OperationGetAttrName(TF_Operation* operation, int position, char* name, TF_Status* status) {
  if (report(status, hasAttribute(operation, position) ? TF_OK : TF_OUT_OF_RANGE,
             "node " + quoted(operation->node->name) + " has no attribute " + std::to_string(position)))
    std::ranges::copy(std::string_view(operation->node->attribute_names[position]), name);
}

TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation* operation, const char* name, TF_Status* status) {
  const std::optional<Attribute> attribute = read(operation, name, status);
  if (!attribute) return {};
  if (!attribute->type) {
    report(status, TF_INVALID_ARGUMENT,
           "the attribute " + quoted(name) + " of " + quoted(operation->node->name) + " is empty, and has no type");
    return {};
  }
  const TF_AttrType type = *attribute->type;
  TF_AttrMetadata metadata{attribute->isList, attribute->isList ? static_cast<int64_t>(attribute->size()) : -1, type,
                           -1};
  if (type != TF_ATTR_STRING && type != TF_ATTR_SHAPE) return metadata;
  metadata.total_size = 0;
  for (const std::string& text : attribute->texts)
    if (type == TF_ATTR_STRING)
      metadata.total_size += std::ssize(text);
    else if (const auto dims = decodeShape(text))
      metadata.total_size += std::ssize(*dims);
    else if (!attribute->isList)
      metadata.total_size = -1;
  return metadata;
}

void TF_OperationGetAttrString(TF_Operation* operation, const char* name, void* value, size_t room, TF_Status* status) {
  for (const std::string& text : readAs(TF_ATTR_STRING, false, operation, name, 1, status).texts)
    text.copy(static_cast<char*>(value), room);
}

void TF_OperationGetAttrStringList(TF_Operation* operation, const char* name, void** values, size_t* lengths, int room,
                                   void* storage, size_t storage_size, TF_Status* status) {
  const std::vector<std::string> texts = readAs(TF_ATTR_STRING, true, operation, name, room, status).texts;
  pack<std::string>({texts.begin(), texts.end()}, values, lengths, static_cast<char*>(storage), storage_size, status);
}

void TF_OperationGetAttrInt(TF_Operation* operation, const char* name, int64_t* value, TF_Status* status) {
  readNumbers(TF_ATTR_INT, false, operation, name, value, 1, status);
}

void TF_OperationGetAttrIntList(TF_Operation* operation, const char* name, int64_t* values, int room,
                                TF_Status* status) {
  readNumbers(TF_ATTR_INT, true, operation, name, values, room, status);
}

void TF_OperationGetAttrFloat(TF_Operation* operation, const char* name, float* value, TF_Status* status) {
  readNumbers(TF_ATTR_FLOAT, false, operation, name, value, 1, status);
}

void TF_OperationGetAttrFloatList(TF_Operation* operation, const char* name, float* values, int room,
                                  TF_Status* status) {
  readNumbers(TF_ATTR_FLOAT, true, operation, name, values, room, status);
}

void TF_OperationGetAttrBool(TF_Operation* operation, const char* name, unsigned char* value, TF_Status* status) {
  readNumbers(TF_ATTR_BOOL, false, operation, name, value, 1, status);
}

void TF_OperationGetAttrBoolList(TF_Operation* operation, const char* name, unsigned char* values, int room,
                                 TF_Status* status) {
  readNumbers(TF_ATTR_BOOL, true, operation, name, values, room, status);
}

void TF_OperationGetAttrType(TF_Operation* operation, const char* name, TF_DataType* value, TF_Status* status) {
  readNumbers(TF_ATTR_TYPE, false, operation, name, value, 1, status);
}

void TF_OperationGetAttrTypeList(TF_Operation* operation, const char* name, TF_DataType* values, int room,
                                 TF_Status* status) {
  readNumbers(TF_ATTR_TYPE, true, operation, name, values, room, status);
}

void TF_OperationGetAttrShape(TF_Operation* operation, const char* name, int64_t* dims, int room, TF_Status* status) {
  for (const std::string& message : readAs(TF_ATTR_SHAPE, false, operation, name, 1, status, TF_NOT_FOUND).texts)
    if (const auto known = decodeShape(message))
      std::copy_n(known->begin(), std::clamp<ptrdiff_t>(room, 0, std::ssize(*known)), dims);
}

void TF_OperationGetAttrShapeList(TF_Operation* operation, const char* name, int64_t** dims, int* num_dims, int room,
                                  int64_t* storage, int storage_size, TF_Status* status) {
  std::vector<std::optional<std::vector<int64_t>>> shapes;
  std::ranges::transform(readAs(TF_ATTR_SHAPE, true, operation, name, room, status, TF_NOT_FOUND).texts,
                         std::back_inserter(shapes), decodeShape);
  pack(shapes, dims, num_dims, storage, std::max(storage_size, 0), status);
}

void TF_OperationGetAttrTensor(TF_Operation* operation, const char* name, TF_Tensor** value, TF_Status* status) {
  *value = nullptr;
  readTensors(false, operation, name, value, 1, status);
}

void TF_OperationGetAttrTensorList(TF_Operation* operation, const char* name, TF_Tensor** values, int room,
                                   TF_Status* status) {
  readTensors(true, operation, name, values, room, status);
}

void TF_OperationGetAttrTensorShapeProto(TF_Operation* operation, const char* name, TF_Buffer* value,
                                         TF_Status* status) {
  for (const std::string& message : readAs(TF_ATTR_SHAPE, false, operation, name, 1, status).texts)
    if (report(status, value->data == nullptr ? TF_OK : TF_INVALID_ARGUMENT, "the buffer to fill is not empty"))
      *value = *std::unique_ptr<TF_Buffer>(TF_NewBufferFromString(message.data(), message.size()));
}

void TF_OperationGetAttrTensorShapeProtoList(TF_Operation* operation, const char* name, TF_Buffer** values, int room,
                                             TF_Status* status) {
  for (const std::string& message : readAs(TF_ATTR_SHAPE, true, operation, name, room, status).texts)
    *values++ = TF_NewBufferFromString(message.data(), message.size());
}

void TF_OperationGetAttrValueProto(TF_Operation* operation, const char* name, TF_Buffer* value, TF_Status* status) {
  encodeInto(value, status, tensmith_graph_encode_attribute, operation->graph->handle, operation->position, name);
}
