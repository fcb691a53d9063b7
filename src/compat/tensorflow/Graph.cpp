// Graphs, and what can be asked of an operation besides its attributes.
#include "compat/tensorflow/Graph.h"

#include <algorithm>
#include <span>
#include <utility>

using namespace tensmith::compat;

namespace {

TF_DataType typeAt(const tensmith_terminals& terminals, int index) {
  return TF_DataType(index >= 0 && std::cmp_less(index, terminals.count) ? terminals.types[index] : 0);
}

int lengthOf(const TF_Operation* operation, const tensmith_terminals& terminals, const char* side,
             std::string_view name, TF_Status* status) {
  for (size_t index = 0; index < terminals.argument_count; ++index)
    if (terminals.argument_names[index] == name && report(status, TF_OK)) return terminals.argument_lengths[index];
  report(status, TF_INVALID_ARGUMENT,
         "node " + quoted(operation->node->name) + " has no " + side + " " + quoted(std::string(name)));
  return -1;
}

/// Fills an array as far as it has room, and returns the number of items.
template <class Items, class Element, class Convert>
int copyOut(const Items& items, Element* array, int room, Convert convert) {
  const int count = static_cast<int>(items.size());
  for (int index = 0; index < std::min(count, room); ++index) array[index] = convert(items[index]);
  return count;
}

/// Returns the rank.
int readShape(TF_Graph* graph, TF_Output output, int64_t* shape, TF_Status* status) {
  int32_t rank = TENSMITH_FREE;
  if (graph->hasOutput(output, status))
    report(status, tensmith_graph_shape(graph->handle, outletOf(output), &rank, shape));
  return rank;
}

} // namespace

void TF_Graph::catchUp() {
  const size_t known = operations_.size();
  for (int32_t position = static_cast<int32_t>(known), size = tensmith_graph_size(handle); position < size; ++position)
    operations_.push_back({this, position, tensmith_graph_node(handle, position)});
  for (size_t position = known; position < operations_.size(); ++position) {
    TF_Operation& reader = operations_[position];
    int input = 0;
    for (const auto [source, port] : std::span(reader.node->sources, reader.node->inputs.count))
      operations_[source].readers.push_back({port, {&reader, input++}});
    for (const int32_t source : std::span(reader.node->controls, reader.node->control_count))
      operations_[source].readers.push_back({TENSMITH_CONTROL, {&reader, TENSMITH_CONTROL}});
  }
}

TF_Operation* TF_Graph::operation(int32_t position) {
  const std::lock_guard lock(mutex_);
  catchUp();
  return position >= 0 && std::cmp_less(position, operations_.size()) ? &operations_[position] : nullptr;
}

std::vector<TF_Input> TF_Graph::readersOf(TF_Output output) {
  const std::lock_guard lock(mutex_);
  catchUp();
  std::vector<TF_Input> readers;
  for (const auto& [port, reader] : output.oper->readers)
    if (port == output.index) readers.push_back(reader);
  return readers;
}

bool TF_Graph::owns(const TF_Operation* operation, TF_Status* status) const {
  if (operation == nullptr)
    return report(status, TF_INVALID_ARGUMENT,
                  "an operation is NULL, as it is for a name that the graph does not have");
  if (operation->graph == this) return true;
  return report(status, TF_INVALID_ARGUMENT, "node " + quoted(operation->node->name) + " belongs to another graph");
}

bool TF_Graph::hasOutput(TF_Output output, TF_Status* status) const {
  if (!owns(output.oper, status)) return false;
  if (TF_OperationOutputType(output) != 0) return true;
  return report(status, TF_OUT_OF_RANGE,
                "there is no output " + std::to_string(output.index) + " of " + quoted(output.oper->node->name) +
                    ", which has " + std::to_string(output.oper->node->outputs.count));
}

TF_Graph* TF_NewGraph() {
  const auto graph = std::make_shared<TF_Graph>();
  if (tensmith_graph_create(&graph->handle) != TENSMITH_OK) return nullptr;
  return (graph->self = graph).get();
}

void TF_DeleteGraph(TF_Graph* graph) {
  if (graph != nullptr) std::exchange(graph->self, nullptr).reset();
}

TF_Operation* TF_GraphOperationByName(TF_Graph* graph, const char* name) {
  return graph->operation(tensmith_graph_find(graph->handle, name));
}

TF_Operation* TF_GraphNextOperation(TF_Graph* graph, size_t* position) {
  TF_Operation* operation = graph->operation(static_cast<int32_t>(*position));
  if (operation != nullptr) ++*position;
  return operation;
}

void TF_GraphToGraphDef(TF_Graph* graph, TF_Buffer* graph_def, TF_Status* status) {
  encodeInto(graph_def, status, tensmith_graph_encode, graph->handle);
}

void TF_GraphVersions(TF_Graph* graph, TF_Buffer* version_def, TF_Status* status) {
  encodeInto(version_def, status, tensmith_graph_encode_versions, graph->handle);
}

int TF_GraphGetTensorNumDims(TF_Graph* graph, TF_Output output, TF_Status* status) {
  int64_t shape[TENSMITH_MAX_RANK];
  return readShape(graph, output, shape, status);
}

void TF_GraphGetTensorShape(TF_Graph* graph, TF_Output output, int64_t* dims, int num_dims, TF_Status* status) {
  int64_t shape[TENSMITH_MAX_RANK];
  const int rank = readShape(graph, output, shape, status);
  if (status->code != TF_OK) return;
  if (rank == num_dims)
    std::copy_n(shape, std::max(rank, 0), dims);
  else
    report(status, TF_INVALID_ARGUMENT,
           "that output of " + quoted(output.oper->node->name) + " has rank " + std::to_string(rank) + ", not " +
               std::to_string(num_dims));
}

void TF_GraphSetTensorShape(TF_Graph* graph, TF_Output output, const int64_t* dims, int num_dims, TF_Status* status) {
  if (graph->hasOutput(output, status))
    report(status, tensmith_graph_refine_shape(graph->handle, outletOf(output), num_dims, dims));
}

const char* TF_OperationName(TF_Operation* operation) { return operation->node->name; }
const char* TF_OperationOpType(TF_Operation* operation) { return operation->node->op; }
const char* TF_OperationDevice(TF_Operation* operation) { return operation->node->device; }

void TF_OperationToNodeDef(TF_Operation* operation, TF_Buffer* node_def, TF_Status* status) {
  encodeInto(node_def, status, tensmith_graph_encode_node, operation->graph->handle, operation->position);
}

int TF_OperationNumOutputs(TF_Operation* operation) { return static_cast<int>(operation->node->outputs.count); }
int TF_OperationNumInputs(TF_Operation* operation) { return static_cast<int>(operation->node->inputs.count); }
TF_DataType TF_OperationOutputType(TF_Output output) { return typeAt(output.oper->node->outputs, output.index); }
TF_DataType TF_OperationInputType(TF_Input input) { return typeAt(input.oper->node->inputs, input.index); }

int TF_OperationOutputListLength(TF_Operation* operation, const char* name, TF_Status* status) {
  return lengthOf(operation, operation->node->outputs, "output", name, status);
}

int TF_OperationInputListLength(TF_Operation* operation, const char* name, TF_Status* status) {
  return lengthOf(operation, operation->node->inputs, "input", name, status);
}

TF_Output TF_OperationInput(TF_Input input) {
  if (TF_OperationInputType(input) == 0) return {nullptr, -1};
  return input.oper->graph->output(input.oper->node->sources[input.index]);
}

void TF_OperationAllInputs(TF_Operation* operation, TF_Output* inputs, int room) {
  copyOut(std::span(operation->node->sources, operation->node->inputs.count), inputs, room,
          [&](tensmith_outlet source) { return operation->graph->output(source); });
}

int TF_OperationOutputNumConsumers(TF_Output output) { return TF_OperationOutputConsumers(output, nullptr, 0); }
int TF_OperationNumControlInputs(TF_Operation* operation) { return static_cast<int>(operation->node->control_count); }
int TF_OperationNumControlOutputs(TF_Operation* operation) {
  return TF_OperationGetControlOutputs(operation, nullptr, 0);
}

int TF_OperationOutputConsumers(TF_Output output, TF_Input* consumers, int room) {
  return copyOut(output.oper->graph->readersOf(output), consumers, room, std::identity());
}

int TF_OperationGetControlInputs(TF_Operation* operation, TF_Operation** inputs, int room) {
  return copyOut(std::span(operation->node->controls, operation->node->control_count), inputs, room,
                 [&](int32_t source) { return operation->graph->operation(source); });
}

int TF_OperationGetControlOutputs(TF_Operation* operation, TF_Operation** outputs, int room) {
  return copyOut(operation->graph->readersOf({operation, TENSMITH_CONTROL}), outputs, room,
                 [](TF_Input reader) { return reader.oper; });
}
