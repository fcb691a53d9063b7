// Describing an operation, and adding it to its graph.
#include "compat/tensorflow/Graph.h"
#include "compat/tensorflow/Messages.h"
#include "compat/tensorflow/Tensor.h"

#include <set>

using namespace tensmith::compat;

struct TF_OperationDescription {
  struct Operand {
    std::vector<tensmith_outlet> tensors;
    bool isList;
  };

  TF_Graph* graph;
  std::string op, name, device;
  std::vector<Operand> operands;
  std::vector<int32_t> controls;
  /// An AttrValue for each name.
  std::map<std::string, std::string> attributes;
  std::set<std::string> colocations;
  /// What a function without a status has found wrong.
  TF_Status fault;
};

namespace {

using Description = TF_OperationDescription;

void addOperand(Description* description, std::span<const TF_Output> inputs, bool isList) {
  Description::Operand operand{.isList = isList};
  for (const TF_Output input : inputs)
    if (description->graph->owns(input.oper, &description->fault)) operand.tensors.push_back(outletOf(input));
  description->operands.push_back(std::move(operand));
}

void set(Description* description, const char* name, const Attribute& attribute) {
  std::string value = attribute.encode();
  if (const auto known = description->attributes.find(name);
      known != description->attributes.end() && known->second != value)
    report(&description->fault, TF_INVALID_ARGUMENT, "its attribute " + quoted(name) + " is given two values");
  description->attributes[name] = std::move(value);
}

template <class Integer>
Attribute integers(TF_AttrType type, const Integer* values, int count) {
  return {.type = type, .isList = true, .integers = {values, values + count}};
}

Attribute texts(TF_AttrType type, const void* const* values, const size_t* lengths, int count) {
  Attribute attribute{.type = type, .isList = true};
  for (int index = 0; index < count; ++index) attribute.texts.emplace_back(textOf(values[index], lengths[index]));
  return attribute;
}

Attribute single(Attribute list) {
  list.isList = false;
  return list;
}

bool checkMessage(std::string_view message, const char* kind, TF_Status* status) {
  return report(status, isWellFormed(message) ? TF_OK : TF_INVALID_ARGUMENT, std::string("the bytes are no ") + kind);
}

void setShapeMessages(Description* description, const char* name, const Attribute& shapes, TF_Status* status) {
  report(status, TF_OK);
  for (const std::string& shape : shapes.texts)
    if (!checkMessage(shape, "TensorShapeProto", status)) return;
  set(description, name, shapes);
}

void setTensors(Description* description, const char* name, std::span<TF_Tensor* const> tensors, bool isList,
                TF_Status* status) {
  Attribute attribute{.type = TF_ATTR_TENSOR, .isList = isList};
  for (const TF_Tensor* tensor : tensors) {
    TensorView holder;
    tensmith_tensor view;
    if (!holder.show(tensor, view, status)) return;
    attribute.texts.push_back(encodeTensor(view, tensor->type));
  }
  set(description, name, attribute);
  report(status, TF_OK);
}

} // namespace

TF_OperationDescription* TF_NewOperation(TF_Graph* graph, const char* op_type, const char* name) {
  return new Description{graph, op_type, name};
}

TF_Operation* TF_FinishOperation(Description* description, TF_Status* status) {
  const std::unique_ptr<Description> owner(description);
  if (const TF_Status& fault = description->fault; fault.code != TF_OK) {
    report(status, fault.code, "node " + quoted(description->name) + " (" + description->op + "): " + fault.message);
    return nullptr;
  }
  if (const std::set<std::string>& groups = description->colocations; !groups.empty())
    description->attributes["_class"] =
        Attribute{.type = TF_ATTR_STRING, .isList = true, .texts = {groups.begin(), groups.end()}}.encode();
  std::vector<tensmith_operand> operands;
  operands.reserve(description->operands.size());
  for (const auto& [tensors, isList] : description->operands)
    operands.push_back({tensors.data(), tensors.size(), isList});
  const std::string node = encodeNode(description->name, description->op, description->device, description->attributes);
  int32_t position = -1;
  report(status,
         tensmith_graph_add(description->graph->handle, {node.data(), node.size()}, operands.data(), operands.size(),
                            description->controls.data(), description->controls.size(), &position));
  return description->graph->operation(position);
}

void TF_AddInput(Description* description, TF_Output input) { addOperand(description, {&input, 1}, /*isList=*/false); }

void TF_AddInputList(Description* description, const TF_Output* inputs, int count) {
  addOperand(description, {inputs, inputs + count}, /*isList=*/true);
}

void TF_AddControlInput(Description* description, TF_Operation* input) {
  if (description->graph->owns(input, &description->fault)) description->controls.push_back(input->position);
}

void TF_SetDevice(Description* description, const char* device) { description->device = device; }

void TF_ColocateWith(Description* description, TF_Operation* other) {
  description->colocations.insert(std::string("loc:@") + other->node->name);
}

void TF_SetAttrString(Description* description, const char* name, const void* value, size_t length) {
  set(description, name, single(texts(TF_ATTR_STRING, &value, &length, 1)));
}

void TF_SetAttrStringList(Description* description, const char* name, const void* const* values, const size_t* lengths,
                          int count) {
  const Attribute list = texts(TF_ATTR_STRING, values, lengths, count);
  if (std::string_view(name) == "_class")
    description->colocations = {list.texts.begin(), list.texts.end()};
  else
    set(description, name, list);
}

void TF_SetAttrInt(Description* description, const char* name, int64_t value) {
  set(description, name, single(integers(TF_ATTR_INT, &value, 1)));
}

void TF_SetAttrIntList(Description* description, const char* name, const int64_t* values, int count) {
  set(description, name, integers(TF_ATTR_INT, values, count));
}

void TF_SetAttrFloat(Description* description, const char* name, float value) {
  set(description, name, {.type = TF_ATTR_FLOAT, .reals = {value}});
}

void TF_SetAttrFloatList(Description* description, const char* name, const float* values, int count) {
  set(description, name, {.type = TF_ATTR_FLOAT, .isList = true, .reals = {values, values + count}});
}

void TF_SetAttrBool(Description* description, const char* name, unsigned char value) {
  set(description, name, single(integers(TF_ATTR_BOOL, &value, 1)));
}

void TF_SetAttrBoolList(Description* description, const char* name, const unsigned char* values, int count) {
  set(description, name, integers(TF_ATTR_BOOL, values, count));
}

void TF_SetAttrType(Description* description, const char* name, TF_DataType value) {
  set(description, name, single(integers(TF_ATTR_TYPE, &value, 1)));
}

void TF_SetAttrTypeList(Description* description, const char* name, const TF_DataType* values, int count) {
  set(description, name, integers(TF_ATTR_TYPE, values, count));
}

void TF_SetAttrShape(Description* description, const char* name, const int64_t* dims, int num_dims) {
  set(description, name, {.type = TF_ATTR_SHAPE, .texts = {encodeShape(dims, num_dims)}});
}

void TF_SetAttrShapeList(Description* description, const char* name, const int64_t* const* dims, const int* num_dims,
                         int count) {
  Attribute list{.type = TF_ATTR_SHAPE, .isList = true};
  for (int index = 0; index < count; ++index) list.texts.push_back(encodeShape(dims[index], num_dims[index]));
  set(description, name, list);
}

void TF_SetAttrTensor(Description* description, const char* name, TF_Tensor* value, TF_Status* status) {
  setTensors(description, name, {&value, 1}, /*isList=*/false, status);
}

void TF_SetAttrTensorList(Description* description, const char* name, TF_Tensor* const* values, int count,
                          TF_Status* status) {
  setTensors(description, name, {values, values + count}, /*isList=*/true, status);
}

void TF_SetAttrFuncName(Description* description, const char* name, const char* value, size_t length) {
  set(description, name, {.type = TF_ATTR_FUNC, .texts = {encodeCallee({value, length})}});
}

void TF_SetAttrPlaceholder(Description* description, const char* name, const char* placeholder) {
  set(description, name, {.type = TF_ATTR_PLACEHOLDER, .texts = {placeholder}});
}

void TF_SetAttrTensorShapeProto(Description* description, const char* name, const void* proto, size_t length,
                                TF_Status* status) {
  setShapeMessages(description, name, single(texts(TF_ATTR_SHAPE, &proto, &length, 1)), status);
}

void TF_SetAttrTensorShapeProtoList(Description* description, const char* name, const void* const* protos,
                                    const size_t* lengths, int count, TF_Status* status) {
  setShapeMessages(description, name, texts(TF_ATTR_SHAPE, protos, lengths, count), status);
}

void TF_SetAttrValueProto(Description* description, const char* name, const void* proto, size_t length,
                          TF_Status* status) {
  if (checkMessage(textOf(proto, length), "AttrValue", status)) description->attributes[name] = textOf(proto, length);
}
