#include "compat/tensorflow/Messages.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace tensmith::compat {
namespace {

using protozero::pbf_reader;
using protozero::pbf_tag_type;
using protozero::pbf_wire_type;
using protozero::pbf_writer;

/// The fields of an AttrValue follow this one in the order of TF_AttrType. Its list has no placeholders.
constexpr pbf_tag_type kList = 1, kListOfFunctions = 9;
constexpr pbf_tag_type kShapeDimension = 2, kShapeUnknownRank = 3, kDimensionSize = 1;
constexpr pbf_tag_type kTensorType = 1, kTensorShape = 2, kTensorContent = 4, kTensorString = 8;
constexpr pbf_tag_type kName = 1, kNodeOp = 2, kNodeDevice = 4, kNodeAttribute = 5, kEntryValue = 2;
constexpr pbf_tag_type kConfigThreads = 2;

pbf_tag_type fieldOf(TF_AttrType type, bool inList) {
  return inList && type == TF_ATTR_FUNC ? kListOfFunctions : kList + 1 + type;
}

bool holdsIntegers(TF_AttrType type) { return type == TF_ATTR_INT || type == TF_ATTR_BOOL || type == TF_ATTR_TYPE; }

pbf_reader readerOf(std::string_view message) { return {message.data(), message.size()}; }

/// The last value of an integer field, or 0.
int64_t integerIn(pbf_reader message, pbf_tag_type field) {
  int64_t value = 0;
  while (message.next(field, pbf_wire_type::varint)) value = message.get_int64();
  return value;
}

void readElements(pbf_reader& field, Attribute& attribute) {
  const bool isFunction = attribute.isList && field.tag() == kListOfFunctions;
  if (field.tag() > fieldOf(TF_ATTR_FUNC, attribute.isList)) return field.skip();
  const TF_AttrType type = *(attribute.type = isFunction ? TF_ATTR_FUNC : TF_AttrType(field.tag() - kList - 1));
  if (holdsIntegers(type) && attribute.isList)
    for (const int64_t value : field.get_packed_int64()) attribute.integers.push_back(value);
  else if (holdsIntegers(type))
    attribute.integers.push_back(field.get_int64());
  else if (type == TF_ATTR_FLOAT && attribute.isList)
    for (const float value : field.get_packed_float()) attribute.reals.push_back(value);
  else if (type == TF_ATTR_FLOAT)
    attribute.reals.push_back(field.get_float());
  else
    attribute.texts.push_back(field.get_bytes());
}

} // namespace

std::string Attribute::encode() const {
  std::string elements, list;
  pbf_writer writer(elements);
  const pbf_tag_type field = fieldOf(*type, isList);
  for (const int64_t value : integers) writer.add_int64(field, value);
  for (const float value : reals) writer.add_float(field, value);
  for (const std::string& value : texts) writer.add_bytes(field, value);
  if (!isList) return elements;
  pbf_writer(list).add_message(kList, elements);
  return list;
}

Attribute Attribute::decode(std::string_view message) {
  Attribute attribute;
  pbf_reader fields = readerOf(message);
  // Fields that the graph kept without knowing them follow the value.
  if (!fields.next()) return attribute;
  attribute.isList = fields.tag() == kList;
  const auto fits = [](const pbf_reader& field) {
    const bool isInteger =
        field.tag() < fieldOf(TF_ATTR_SHAPE, false) && holdsIntegers(TF_AttrType(field.tag() - kList - 1));
    if (field.tag() == fieldOf(TF_ATTR_FLOAT, false)) return field.wire_type() == pbf_wire_type::fixed32;
    return field.wire_type() == (isInteger ? pbf_wire_type::varint : pbf_wire_type::length_delimited);
  };
  if (!attribute.isList && fits(fields)) readElements(fields, attribute);
  if (!attribute.isList || fields.wire_type() != pbf_wire_type::length_delimited) return attribute;
  for (pbf_reader list = fields.get_message(); list.next();)
    if (list.tag() > kList && list.wire_type() == pbf_wire_type::length_delimited)
      readElements(list, attribute);
    else
      list.skip();
  return attribute;
}

bool isWellFormed(std::string_view message) {
  try {
    for (pbf_reader fields = readerOf(message); fields.next();) fields.skip();
    return true;
  } catch (const protozero::exception&) {
    return false;
  }
}

std::string encodeShape(const int64_t* dims, int rank) {
  std::string message;
  pbf_writer shape(message);
  if (rank < 0) shape.add_bool(kShapeUnknownRank, true);
  for (int axis = 0; axis < rank; ++axis) pbf_writer(shape, kShapeDimension).add_int64(kDimensionSize, dims[axis]);
  return message;
}

std::optional<std::vector<int64_t>> decodeShape(std::string_view message) {
  if (integerIn(readerOf(message), kShapeUnknownRank) != 0) return std::nullopt;
  std::vector<int64_t> dims;
  for (pbf_reader shape = readerOf(message); shape.next(kShapeDimension, pbf_wire_type::length_delimited);)
    dims.push_back(integerIn(shape.get_message(), kDimensionSize));
  return dims;
}

std::string encodeTensor(const tensmith_tensor& tensor, TF_DataType type) {
  std::string message;
  pbf_writer writer(message);
  writer.add_enum(kTensorType, type);
  writer.add_message(kTensorShape, encodeShape(tensor.shape, tensor.rank));
  const size_t bytes = tensmith_tensor_size(&tensor);
  if (type != TF_STRING)
    writer.add_bytes(kTensorContent, static_cast<const char*>(tensor.data), bytes);
  else
    for (const auto [data, size] : std::span(static_cast<tensmith_bytes*>(tensor.data), bytes / sizeof(tensmith_bytes)))
      writer.add_bytes(kTensorString, data, size);
  return message;
}

TF_DataType typeOfTensorProto(std::string_view message) {
  return TF_DataType(integerIn(readerOf(message), kTensorType));
}

std::string encodeCallee(std::string_view name) {
  std::string message;
  pbf_writer(message).add_bytes(kName, name.data(), name.size());
  return message;
}

std::string encodeNode(const std::string& name, const std::string& op, const std::string& device,
                       const std::map<std::string, std::string>& attributes) {
  std::string message;
  pbf_writer node(message);
  node.add_bytes(kName, name);
  node.add_bytes(kNodeOp, op);
  node.add_bytes(kNodeDevice, device);
  for (const auto& [key, value] : attributes) {
    pbf_writer entry(node, kNodeAttribute);
    entry.add_bytes(kName, key);
    entry.add_message(kEntryValue, value);
  }
  return message;
}

int32_t threadsOfConfig(std::string_view message) {
  return static_cast<int32_t>(integerIn(readerOf(message), kConfigThreads));
}

} // namespace tensmith::compat
