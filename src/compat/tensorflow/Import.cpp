// Importing a GraphDef: its options and its results.
#include "compat/tensorflow/Graph.h"

#include <algorithm>

using namespace tensmith::compat;

struct TF_ImportGraphDefOptions {
  /// A node of the GraphDef, and a port.
  using Name = std::pair<std::string, int>;

  std::string prefix, device;
  bool uniqueNames = false, uniquePrefix = false;
  std::map<Name, TF_Output> mappings;
  std::vector<TF_Operation*> controls;
  std::vector<Name> outputs, operations;
};

struct TF_ImportGraphDefResults {
  std::vector<TF_Output> outputs;
  std::vector<TF_Operation*> operations;
  /// Of the missing mappings. The pointers lead into the strings, which a deque never moves.
  std::deque<std::string> names;
  std::vector<const char*> namePointers;
  std::vector<int> ports;
};

using Options = TF_ImportGraphDefOptions;
using Results = TF_ImportGraphDefResults;

Options* TF_NewImportGraphDefOptions() { return new Options; }
void TF_DeleteImportGraphDefOptions(Options* options) { delete options; }
void TF_ImportGraphDefOptionsSetPrefix(Options* options, const char* prefix) { options->prefix = prefix; }
void TF_ImportGraphDefOptionsSetDefaultDevice(Options* options, const char* device) { options->device = device; }
void TF_ImportGraphDefOptionsSetUniquifyNames(Options* options, unsigned char uniquify) {
  options->uniqueNames = uniquify != 0;
}
void TF_ImportGraphDefOptionsSetUniquifyPrefix(Options* options, unsigned char uniquify) {
  options->uniquePrefix = uniquify != 0;
}

void TF_ImportGraphDefOptionsAddInputMapping(Options* options, const char* name, int index, TF_Output replacement) {
  options->mappings[{name, index}] = replacement;
}

void TF_ImportGraphDefOptionsRemapControlDependency(Options* options, const char* name, TF_Operation* replacement) {
  options->mappings[{name, TENSMITH_CONTROL}] = {replacement, TENSMITH_CONTROL};
}

void TF_ImportGraphDefOptionsAddControlDependency(Options* options, TF_Operation* operation) {
  options->controls.push_back(operation);
}

void TF_ImportGraphDefOptionsAddReturnOutput(Options* options, const char* name, int index) {
  options->outputs.emplace_back(name, index);
}

void TF_ImportGraphDefOptionsAddReturnOperation(Options* options, const char* name) {
  options->operations.emplace_back(name, TENSMITH_CONTROL);
}

int TF_ImportGraphDefOptionsNumReturnOutputs(const Options* options) {
  return static_cast<int>(options->outputs.size());
}
int TF_ImportGraphDefOptionsNumReturnOperations(const Options* options) {
  return static_cast<int>(options->operations.size());
}

Results* TF_GraphImportGraphDefWithResults(TF_Graph* graph, const TF_Buffer* graph_def, const Options* options,
                                           TF_Status* status) {
  static const Options kDefaults;
  if (options == nullptr) options = &kDefaults;
  std::vector<tensmith_link> mappings, wanted;
  std::vector<int32_t> controls;
  for (const auto& [name, replacement] : options->mappings) {
    if (!graph->owns(replacement.oper, status)) return nullptr;
    mappings.push_back({name.first.c_str(), name.second, outletOf(replacement)});
  }
  for (const TF_Operation* control : options->controls) {
    if (!graph->owns(control, status)) return nullptr;
    controls.push_back(control->position);
  }
  for (const auto* names : {&options->outputs, &options->operations})
    for (const auto& [name, port] : *names) wanted.push_back({name.c_str(), port});
  const tensmith_import how{.prefix = options->prefix.c_str(),
                            .default_device = options->device.c_str(),
                            .unique_names = options->uniqueNames,
                            .unique_prefix = options->uniquePrefix,
                            .mappings = mappings.data(),
                            .mapping_count = mappings.size(),
                            .controls = controls.data(),
                            .control_count = controls.size(),
                            .wanted = wanted.data(),
                            .wanted_count = wanted.size()};
  const tensmith_bytes bytes{static_cast<const char*>(graph_def->data), graph_def->length};
  if (!report(status, tensmith_graph_import(graph->handle, bytes, &how))) return nullptr;

  auto* results = new Results;
  for (const tensmith_link& link : wanted)
    if (results->outputs.size() < options->outputs.size())
      results->outputs.push_back(graph->output(link.outlet));
    else
      results->operations.push_back(graph->operation(link.outlet.node));
  for (const tensmith_link& link : mappings) {
    if (link.is_missing == 0) continue;
    results->namePointers.push_back(results->names.emplace_back(link.name).c_str());
    results->ports.push_back(link.port);
  }
  return results;
}

void TF_GraphImportGraphDef(TF_Graph* graph, const TF_Buffer* graph_def, const Options* options, TF_Status* status) {
  delete TF_GraphImportGraphDefWithResults(graph, graph_def, options, status);
}

void TF_GraphImportGraphDefWithReturnOutputs(TF_Graph* graph, const TF_Buffer* graph_def, const Options* options,
                                             TF_Output* outputs, int count, TF_Status* status) {
  const int asked = TF_ImportGraphDefOptionsNumReturnOutputs(options);
  if (!report(status, asked == count && (count == 0 || outputs != nullptr) ? TF_OK : TF_INVALID_ARGUMENT,
              "the options ask for " + std::to_string(asked) + " outputs, but there is room for " +
                  std::to_string(outputs == nullptr ? 0 : count)))
    return;
  if (const std::unique_ptr<Results> results(TF_GraphImportGraphDefWithResults(graph, graph_def, options, status));
      results)
    std::ranges::copy(results->outputs, outputs);
}

void TF_ImportGraphDefResultsReturnOutputs(Results* results, int* count, TF_Output** outputs) {
  *count = static_cast<int>(results->outputs.size());
  *outputs = results->outputs.data();
}

void TF_ImportGraphDefResultsReturnOperations(Results* results, int* count, TF_Operation*** operations) {
  *count = static_cast<int>(results->operations.size());
  *operations = results->operations.data();
}

void TF_ImportGraphDefResultsMissingUnusedInputMappings(Results* results, int* count, const char*** names,
                                                        int** indices) {
  *count = static_cast<int>(results->ports.size());
  *names = results->namePointers.data();
  *indices = results->ports.data();
}

void TF_DeleteImportGraphDefResults(Results* results) { delete results; }
